#include "frontend/named_layouts.h"

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "frontend/language/language.h"
#include "frontend/language/layout_tables.h"
#include "frontend/python/modules.h"
#include "frontend/python/operations.h"
#include "frontend/trace/buffers.h"
#include "support/integer.h"

namespace tilert::frontend {
namespace {

using layout::Table;
using Shape = std::vector<int64_t>;

constexpr const char* kScope = R"(
import tilelang
import tilelang.language as T
from tilelang.cuda.intrinsics import *
from tilelang.rocm.intrinsics import *
)";

/// What is shown for each name that takes other arguments than a tile or two indices.
std::string usual_form(const std::string& name) {
  static const std::map<std::string, std::string> kForms{
      {"get_swizzle_layout", "lambda i, j: get_swizzle_layout(i, j, tile.shape[-1], tile.dtype)"},
      {"make_fully_replicated_layout_fragment", "make_fully_replicated_layout_fragment(tile, 32)"},
      {"metal_ct_store_index_map", "metal_ct_store_32x16_to_16x32_layout"},
  };
  const auto found = kForms.find(name);
  return found != kForms.end() ? found->second : name;
}

/// The name of an index map has two, as in "mma_store_32x8_to_shared_16x16_layout".
std::vector<Shape> shapes_in(const std::string& name) {
  static const std::map<std::string, std::vector<Shape>> kUnsaid{{"mma_store_index_map", {{32, 8}, {16, 16}}},
                                                                 {"mma_store_index_map_fp64", {{32, 2}, {8, 8}}},
                                                                 {"mfma_store_index_map", {{64, 4}, {16, 16}}},
                                                                 {"mfma_store_index_map_32x32", {{64, 16}, {32, 32}}}};
  if (const auto found = kUnsaid.find(name); found != kUnsaid.end()) return found->second;
  std::vector<Shape> shapes;
  if (name.find_first_of(" (") != std::string::npos) return shapes;
  for (const std::string& word : split_words(name, "_")) {
    Shape shape(2);
    char times = 0;
    if (std::istringstream(word) >> shape[0] >> times >> shape[1] && times == 'x') shapes.push_back(shape);
  }
  return shapes;
}

/// The two results of an index map at each point of `domain`.
std::array<Shape, 2> results_of(Interpreter& in, const Value& function, const Shape& domain) {
  const Layout map = layout_from(in, ir::constants(domain), function);
  const Layout::Indices at = map.counters();
  const Layout::Indices results = map.map(at);
  return {tabulate(in, results.front(), at, domain), tabulate(in, results.back(), at, domain)};
}

Table from_elements(Interpreter& in, const Value& function, const Shape& shape) {
  const auto [threads, slots] = results_of(in, function, shape);
  Table table{.shape = shape};
  for (int64_t element = 0; element < product(shape); ++element)
    table.holders.push_back({element, threads[element], slots[element]});
  return table;
}

Table from_lanes(Interpreter& in, const Value& function, const Shape& lanes, const Shape& shape) {
  const auto [rows, columns] = results_of(in, function, lanes);
  Table table{.shape = shape};
  for (int64_t at = 0; at < product(lanes); ++at) {
    const Table::Holder holder{rows[at] * shape[1] + columns[at], at / lanes[1], at % lanes[1]};
    // Some maps take no slot, and only say where each lane points.
    if (holder.slot == 0 || holder.element != table.holders.back().element) table.holders.push_back(holder);
  }
  return table;
}

Table index_map_table(Interpreter& in, const Value& function, const std::string& name) {
  const std::vector<Shape> shapes = shapes_in(name);
  if (!name.starts_with("shared_")) return from_lanes(in, function, shapes[0], shapes[1]);
  // Some transposes keep the shape of their base in their name.
  Table table = from_elements(in, function, shapes[0]);
  std::set<std::pair<int64_t, int64_t>> places;
  for (const Table::Holder& holder : table.holders) places.emplace(holder.thread, holder.slot);
  return places.size() == table.holders.size() ? table : from_elements(in, function, {shapes[0][1], shapes[0][0]});
}

Table layout_table(Interpreter& in, const Layout& layout, DType type) {
  Table table;
  if (layout.thread) {
    const Held held = hold_elements(in, layout);
    std::map<int64_t, int64_t> taken;
    for (int64_t at = 0; at < std::ssize(held.threads); ++at) {
      const int64_t slot = held.registers.empty() ? taken[held.threads[at]]++ : held.registers[at];
      table.holders.push_back({at / layout.replicas, held.threads[at], slot});
    }
  } else {
    table = {.type = type.name(), .element_bits = type.bits(), .offsets = place_elements(in, layout, "tile").offsets};
  }
  table.shape = *ir::as_integers(layout.shape);
  return table;
}

Table table_of(const std::string& expression, const ir::BufferRef& tile, const Target& target) {
  const Source source{std::make_shared<SourceFile>(SourceFile{"<layouts>", kScope})};
  Interpreter in(standard_library(), source, {{"layout", expression}}, target);
  const Value buffer = in.make<BufferValue>(tile);
  in.modules->main().bind("tile", buffer);
  Value value = in.parameters.take(in, "layout").value();
  if (value.object() == nullptr || !value.object()->is_callable()) {
    std::vector<std::string> names = in.modules->embedded("mma_layout").attribute_names();
    std::ranges::copy(in.library.names_in("tilelang"), std::back_inserter(names));
    throw Error(ErrorCode::NotFound, format("there is no layout '{}'{}", expression, did_you_mean(expression, names)));
  }
  if (value.as<Layout>() != nullptr) return layout_table(in, *value.as<Layout>(), tile->type);
  if (shapes_in(expression).size() == 2) return index_map_table(in, value, expression);
  if (!expression.starts_with("make_")) return layout_table(in, layout_from(in, tile->shape, value), tile->type);
  value = call(in, value, {shapes_in(expression).empty() ? Values{buffer} : Values()});
  if (value.as<Layout>() == nullptr) wrong_type(value, format("what {} gives", expression), "a layout");
  return layout_table(in, *value.as<Layout>(), tile->type);
}

}  // namespace

Table named_layout(const std::string& expression, const ir::BufferRef& tile, const Target& target) {
  return table_of(usual_form(expression), tile, target);
}

}  // namespace tilert::frontend
