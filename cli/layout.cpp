#include <algorithm>
#include <map>

#include "cli/banks.h"
#include "cli/commands.h"
#include "cli/library.h"
#include "cli/output.h"
#include "cli/picture.h"
#include "cli/private_api.h"
#include "support/integer.h"

namespace tilert::cli {
namespace {

using layout::Table;

/// The part of the last two dimensions that is shown, with `run` elements in each cell.
class Window {
 public:
  Window(const Table& table, int64_t run, const LayoutOptions& options)
      : run_(run), width_(table.shape.back()), height_(table.shape.size() > 1 ? table.shape.end()[-2] : 1) {
    const int64_t most = options.output.empty() ? 16 : 64;
    picture.rows = indices("--rows", options.rows, height_, 1, most);
    picture.columns = indices("--columns", options.columns, width_, run, most);
    picture.cells.assign(picture.rows.size(), std::vector<Picture::Cell>(picture.columns.size(), {"-"}));
    if (std::ssize(picture.rows) * std::ssize(picture.columns) * run < product(table.shape)) {
      picture.heading.push_back(format("This is [{}{}:{}, {}:{}]; --rows and --columns choose another part.",
                                       table.shape.size() > 2 ? "0, " : "", picture.rows[0], picture.rows.back() + 1,
                                       picture.columns[0], picture.columns.back() + run));
    }
  }

  /// Null if it is out of sight.
  Picture::Cell* cell_of(int64_t element) {
    const int64_t row = element / width_ - picture.rows[0];
    const int64_t column = element % width_ / run_ - picture.columns[0] / run_;
    const bool is_shown =
        row >= 0 && row < std::ssize(picture.rows) && column >= 0 && column < std::ssize(picture.columns);
    return is_shown ? &picture.cells[row][column] : nullptr;
  }
  int64_t matrix_elements() const { return width_ * height_; }

  Picture picture;

 private:
  static std::vector<int64_t> indices(const char* flag, const std::vector<int64_t>& range, int64_t extent, int64_t step,
                                      int64_t most) {
    const int64_t first = range.empty() ? 0 : range[0];
    const int64_t end = std::min(range.empty() ? most * step : range[1], extent);
    if (first >= end) fail(ErrorCode::InvalidArgument, "{} {} holds none of the {}", flag, join(range, ":"), extent);
    std::vector<int64_t> all;
    for (int64_t index = first / step * step; index < end; index += step) all.push_back(index);
    return all;
  }

  int64_t run_;
  int64_t width_;
  int64_t height_;
};

std::string describe(const Table& table) {
  const std::string tile = format("{}[{}]", table.type, join(table.shape, ", "));
  if (table.holders.empty()) {
    const int64_t bits = (std::ranges::max(table.offsets) + 1) * table.element_bits;
    return format("shared {}, {}", tile, format_bytes(ceil_div(bits, int64_t{8})));
  }
  return format("fragment {}, {} with {} each", tile,
                counted(std::ranges::max(table.holders, {}, &Table::Holder::thread).thread + 1, "thread"),
                counted(std::ranges::max(table.holders, {}, &Table::Holder::slot).slot + 1, "element"));
}

std::string describe(const Conflict& conflict) {
  return conflict.ways > 1 ? format("{}-way conflict", conflict.ways) : "no conflict";
}

Picture draw_fragment(const Table& table, const LayoutOptions& options) {
  Window window(table, 1, options);
  bool has_replicas = false;
  for (const auto& [element, thread, slot] : table.holders) {
    Picture::Cell* cell = window.cell_of(element);
    if (cell == nullptr || cell->text.ends_with('+')) continue;
    if (cell->colour < 0) {
      *cell = {format("{}:{}", thread, slot), (thread % Picture::kColours + Picture::kColours) % Picture::kColours};
    } else if (!cell->text.starts_with(format("{}:", thread))) {
      cell->text += '+';
      has_replicas = true;
    }
  }
  std::vector<std::string>& heading = window.picture.heading;
  heading.insert(heading.begin(), format("A cell is thread:register, counting a thread's registers in elements{}.",
                                         has_replicas ? "; + says that other threads hold it too" : ""));
  return window.picture;
}

/// The worst of those that have one name and width, as the copies of an unrolled loop do.
std::vector<Table::Access> distinct_accesses(const Table& table) {
  std::vector<Table::Access> distinct;
  for (const Table::Access& access : table.accesses) {
    const auto same = std::ranges::find_if(
        distinct, [&](const Table::Access& each) { return each.name == access.name && each.bytes == access.bytes; });
    if (same == distinct.end()) {
      distinct.push_back(access);
    } else if (worst_conflict(access).ways > worst_conflict(*same).ways) {
      *same = access;
    }
  }
  return distinct;
}

/// Lists the accesses under the picture, and returns the conflict of the one that is to be marked in it.
Conflict list_accesses(const std::vector<Table::Access>& accesses, size_t marked, Picture& picture) {
  if (marked > accesses.size())
    fail(ErrorCode::InvalidArgument, "there is no access {}, only {}", marked, accesses.size());
  if (accesses.empty()) return {};
  const auto ways = [](const Table::Access& access) { return std::pair(access.bytes, worst_conflict(access).ways); };
  if (marked == 0) marked = accesses.rend() - std::ranges::max_element(accesses.rbegin(), accesses.rend(), {}, ways);
  for (size_t number = 1; number <= accesses.size(); ++number) {
    const Table::Access& access = accesses[number - 1];
    picture.footing.push_back(format("{}{} {}, {} a lane: {}", number == marked ? '>' : ' ', number, access.name,
                                     counted(access.bytes, "byte"), describe(worst_conflict(access))));
  }
  picture.footing.push_back(
      format("* marks what the lanes of access {} that are served at once touch, and ! a conflict.", marked));
  return worst_conflict(accesses[marked - 1]);
}

Picture draw_tile(const Table& table, const LayoutOptions& options) {
  const int64_t run = run_of(table);
  Window window(table, run, options);
  const Conflict conflict = list_accesses(distinct_accesses(table), options.access, window.picture);
  for (int64_t element = 0; element < std::ssize(table.offsets); ++element) {
    Picture::Cell* cell = window.cell_of(element % window.matrix_elements());
    if (cell == nullptr) continue;
    const int64_t byte = table.offsets[element] * table.element_bits / 8;
    if (cell->colour < 0) {
      const int64_t last = bank_of(byte + (run * table.element_bits - 1) / 8);
      *cell = {last == bank_of(byte) ? std::to_string(last) : format("{}-{}", bank_of(byte), last), bank_of(byte)};
    }
    if (conflict.words.contains(byte / kBankBytes)) cell->mark = std::max(cell->mark, Picture::Mark::Touched);
    if (conflict.clashing.contains(byte / kBankBytes)) cell->mark = Picture::Mark::Clashing;
  }
  std::vector<std::string>& heading = window.picture.heading;
  heading.insert(heading.begin(), format("A cell gives the banks of {}.", counted(run, "element")));
  return window.picture;
}

void show(const Table& table, const LayoutOptions& options) {
  Picture picture = table.holders.empty() ? draw_tile(table, options) : draw_fragment(table, options);
  picture.heading.insert(picture.heading.begin(), format("{}: {}", table.name, describe(table)));
  options.output.empty() ? print(to_text(picture)) : write_file(options.output, {to_svg(picture)});
}

void show_named(const std::string& name, const LayoutOptions& options) {
  if (!options.buffer.empty()) fail(ErrorCode::InvalidArgument, "--buffer needs a kernel, which '{}' is not", name);
  const std::optional<DType> type = DType::parse(options.dtype);
  if (!type) fail(ErrorCode::InvalidArgument, "'{}' is not a dtype", options.dtype);
  Table table;
  require(tilert_private_named_layout(name.c_str(), &options.shape, &*type, &table));
  if (table.holders.empty()) table.accesses = usual_accesses(table);
  show(table, options);
}

void list_buffers(const std::vector<Table>& tables) {
  std::vector<std::vector<std::string>> rows{{"buffer", "layout", "worst access"}};
  for (const Table& table : tables) {
    std::string worst;
    int64_t ways = 0;
    for (const Table::Access& access : table.accesses) {
      const Conflict conflict = worst_conflict(access);
      if (conflict.ways > ways) worst = describe(conflict) + (conflict.ways > 1 ? " at " + access.name : "");
      ways = std::max(ways, conflict.ways);
    }
    rows.push_back({table.name, describe(table), or_dash(worst)});
  }
  print(tabulate(rows));
}

}  // namespace

void show_layout(const KernelOptions& kernel, const LayoutOptions& options) {
  if (!options.output.empty() && !options.output.ends_with(".svg"))
    fail(ErrorCode::InvalidArgument, "-o writes SVG, so {} should end in .svg", options.output);
  if (!kernel.name.starts_with("std.") && !KernelName::parse(kernel.name).path.ends_with(".py"))
    return show_named(kernel.name, options);

  const Request owner(kernel);
  const tilert_request request = owner.get();
  std::vector<Table> tables;
  require(tilert_private_layouts(&request, options.target.c_str(), &tables));
  std::map<std::string, int> seen;
  for (Table& table : tables) {
    if (const int count = ++seen[table.name]; count > 1) table.name += format(".{}", count);
  }
  if (options.buffer.empty() && options.output.empty()) return list_buffers(tables);
  const auto found = std::ranges::find(tables, options.buffer, &Table::name);
  if (found != tables.end()) return show(*found, options);
  throw Error(ErrorCode::NotFound, options.buffer.empty()
                                       ? "a picture shows one buffer; name it with --buffer"
                                       : format("the kernel keeps no fragment or shared tile '{}'", options.buffer))
      .note("it has {}", tables.empty() ? "none" : join(tables, ", ", [](const Table& table) { return table.name; }));
}

}  // namespace tilert::cli
