#include "frontend/language/layout_tables.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "frontend/language/threads.h"
#include "frontend/limits.h"
#include "frontend/python/interpreter.h"
#include "frontend/trace/buffers.h"
#include "ir/printer.h"
#include "ir/tabulator.h"
#include "support/integer.h"

namespace tilert::frontend {
namespace {

using Column = std::vector<int64_t>;

std::vector<int64_t> constant_shape(const Layout& layout) {
  const std::optional<std::vector<int64_t>> shape = ir::as_integers(layout.shape);
  const int64_t count = constant_factor(layout.shape);
  if (!shape || count == 0 || count > limits::kTileElements)
    throw mistake("no tile has the shape {} of this layout", spell_shape(layout.shape));
  return *shape;
}

/// How many values of its parts are kept together while `expr` is tabulated.
size_t columns_at_once(const ir::Expr& expr) {
  size_t most = 1;
  for (size_t at = 0; at < expr->operands.size(); ++at) most = std::max(most, at + columns_at_once(expr->operands[at]));
  return most;
}

/// The physical indices as one, counted row-major through as many values as each takes.
Placed flatten(Interpreter& in, const Layout& layout) {
  const std::vector<int64_t> shape = constant_shape(layout);
  Placed placed{{layout.counters(), ir::constant(0)}, Column(product(shape))};
  int64_t room = 1;
  for (const ir::Expr& index : layout.map(placed.map.indices)) {
    const Column values = tabulate(in, index, placed.map.indices, shape);
    const auto [least, most] = std::ranges::minmax(values);
    if (least < 0) throw mistake("an index of a layout cannot be negative, as {} is", ir::print(index));
    if (most >= limits::kTileElements / room) throw mistake("this layout reaches further than any tile");
    room *= most + 1;
    placed.map.offset = placed.map.offset * (most + 1) + ir::cast(index, kInt32);
    for (size_t at = 0; at < values.size(); ++at) placed.offsets[at] = placed.offsets[at] * (most + 1) + values[at];
  }
  return placed;
}

std::string spell_position(int64_t position, std::vector<int64_t> shape) {
  for (size_t dim = shape.size(); dim-- > 0;) position /= std::exchange(shape[dim], position % shape[dim]);
  return format("[{}]", join(shape, ", "));
}

/// A digit, with what a step of it adds to the thread and to the register.
struct Step {
  layout::Digit digit;
  int64_t thread = 0;
  int64_t slot = 0;
};

/// Cuts each dimension of `shape` where the thread or the register stops going up evenly.
std::vector<Step> steps_of(const Held& held, const std::vector<int64_t>& shape) {
  const auto slot = [&](int64_t at) { return held.registers.empty() ? 0 : held.registers[at]; };
  std::vector<Step> steps;
  int64_t pitch = 1;
  for (int dim = static_cast<int>(shape.size()); dim-- > 0; pitch *= shape[dim]) {
    for (int64_t stride = 1; stride < shape[dim]; stride *= steps.back().digit.extent) {
      Step step{{1, dim, stride}, held.threads[stride * pitch], slot(stride * pitch)};
      int64_t& count = step.digit.extent;
      while (count * stride < shape[dim] && held.threads[count * stride * pitch] == count * step.thread &&
             slot(count * stride * pitch) == count * step.slot)
        ++count;
      steps.push_back(step);
    }
  }
  return steps;
}

bool gives_threads(const std::vector<Step>& steps, const Held& held, const std::vector<int64_t>& shape) {
  Column threads(held.threads.size());
  for (const auto& [digit, thread, slot] : steps) {
    const int64_t pitch = product(std::span(shape).subspan(digit.dim + 1));
    for (int64_t at = 0; at < std::ssize(threads); ++at)
      threads[at] += at / pitch % shape[digit.dim] / digit.stride % digit.extent * thread;
  }
  return threads == held.threads;
}

using Inverse = std::function<ir::Element(const ir::Expr&)>;

/// The XOR undoes itself.
Inverse undo_swizzle(const ir::Allocation& tile) {
  return [buffer = tile.buffer, layout = ir::shared_layout_of(tile)](const ir::Expr& wide) {
    const ir::Expr offset = ir::cast(wide, kInt32);
    const int64_t width = layout.panel_columns();
    const ir::Expr row = offset / width % layout.rows;
    const ir::Expr panel = offset / (width * layout.rows) % (layout.columns / width);
    const ir::Expr column = panel * width + layout.offset(row, offset % width) % width;
    const ir::Expr matrix = offset / (layout.rows * layout.columns);
    return element_at_position(buffer, (matrix * layout.rows + row) * layout.columns + column);
  };
}

/// Empty unless the offset is a sum of digits of the indices, which division gives back.
Inverse undo_digits(Interpreter& in, const ir::BufferRef& buffer, const ir::IndexMap& map) {
  if (!buffer->constant_shape() || constant_factor(buffer->shape) > limits::kTileElements) return {};
  const std::vector<int64_t> shape = buffer->extents();
  // As a fragment that gives each element to the thread with the number of its offset.
  const Held offsets{tabulate(in, map.offset, map.indices, shape)};
  if (offsets.threads.empty()) return {};
  std::vector<Step> steps = steps_of(offsets, shape);
  std::ranges::sort(steps, std::greater(), &Step::thread);
  if (!gives_threads(steps, offsets, shape) || (!steps.empty() && steps.back().thread < 1)) return {};

  const Inverse inverse = [buffer, steps](const ir::Expr& offset) {
    ir::Element element{buffer, ir::Region::whole(buffer).origin};
    ir::Expr rest = ir::cast(offset, kInt32);
    for (const auto& [digit, pitch, slot] : steps) {
      element.indices[digit.dim] = element.indices[digit.dim] + rest / pitch * digit.stride;
      rest = rest % pitch;
    }
    return element;
  };
  const int64_t span = std::ranges::max(offsets.threads) + 1;
  const ir::Var offset = ir::counter("offset", ir::constant(span));
  const Column back = tabulate(in, ir::offset_at(map, inverse(offset).indices), {offset}, {span});
  return back == tabulate(in, offset, {offset}, {span}) ? inverse : nullptr;
}

const ir::Allocation* find_tile(Builder& builder, const ir::BufferRef& buffer) {
  if (buffer->scope != ir::Scope::Shared) return nullptr;
  const std::vector<ir::Allocation>& all = builder.kernel().allocations;
  const auto found = std::ranges::find(all, buffer, &ir::Allocation::buffer);
  return found != all.end() ? &*found : nullptr;
}

bool keeps_runs(const ir::IndexMap& map, const ir::Expr& row, int count) {
  Layout::Indices first = map.indices;
  first.back() = ir::counter("run", (row + (count - 1)) / count) * count;
  Layout::Indices later = first;
  const ir::Var step = ir::counter("step", ir::constant(count, row.type()));
  later.back() = later.back() + step;
  return (offset_at(map, later) - offset_at(map, first) - ir::cast(step, map.offset.type())).is_integer(0);
}

}  // namespace

Column tabulate(Interpreter& in, const ir::Expr& expr, const std::vector<ir::Var>& indices,
                const std::vector<int64_t>& shape) {
  constexpr int64_t kOperationsInStep = 256;
  in.count_steps(product(shape) * expr->size / kOperationsInStep);
  in.reserve(product(shape), (4 + indices.size() + columns_at_once(expr)) * sizeof(int64_t));
  std::optional<Column> values = ir::Tabulator(indices, shape).evaluate(expr);
  if (!values)
    throw mistake("a layout must be integer arithmetic on its own indices alone, which {} is not", ir::print(expr));
  return *std::move(values);
}

Placed place_elements(Interpreter& in, const Layout& layout, const std::string& name) {
  Placed placed = flatten(in, layout);
  std::vector<bool> is_taken(std::ranges::max(placed.offsets) + 1);
  for (int64_t at = 0; at < std::ssize(placed.offsets); ++at) {
    const int64_t offset = placed.offsets[at];
    if (is_taken[offset]) {
      const int64_t first = std::ranges::find(placed.offsets, offset) - placed.offsets.begin();
      throw mistake("this layout puts {0}{1} and {0}{2} in the same place", name,
                    spell_position(first, constant_shape(layout)), spell_position(at, constant_shape(layout)));
    }
    is_taken[offset] = true;
  }
  return placed;
}

Held hold_elements(Interpreter& in, const Layout& fragment) {
  std::vector<int64_t> shape = constant_shape(fragment);
  Layout::Indices indices = fragment.counters();
  const ir::Var replica = ir::counter("replica", ir::constant(fragment.replicas));
  const ir::Expr thread = fragment.thread(indices, replica);
  indices.push_back(replica);
  shape.push_back(fragment.replicas);
  Held held{tabulate(in, thread, indices, shape)};
  for (const int64_t slot : fragment.index ? flatten(in, fragment).offsets : Column())
    held.registers.insert(held.registers.end(), fragment.replicas, slot);
  return held;
}

std::optional<layout::FragmentLayout> as_digits(Interpreter& in, const Layout& fragment) {
  layout::FragmentLayout result{constant_shape(fragment)};
  std::vector<int64_t> shape = result.shape;
  shape.push_back(fragment.replicas);
  const Held held = hold_elements(in, fragment);
  std::vector<Step> steps = steps_of(held, shape);
  if (!gives_threads(steps, held, shape)) return std::nullopt;

  std::ranges::stable_sort(steps, {}, [](const Step& step) { return std::pair(step.thread, step.slot); });
  for (const auto& [digit, thread, slot] : steps) {
    const bool replicates = digit.dim == std::ssize(result.shape);
    const bool is_uneven = replicates && fragment.replicas % (digit.stride * digit.extent) != 0;
    if (is_uneven || (thread == 0 ? replicates : thread != result.thread_count())) return std::nullopt;
    (thread == 0 ? result.registers : result.threads).push_back(replicates ? layout::Digit{digit.extent} : digit);
  }
  return result.canonical();
}

std::optional<layout::FragmentLayout> as_kept_digits(Interpreter& in, const Layout& fragment) {
  std::optional<layout::FragmentLayout> digits = as_digits(in, fragment);
  return digits && in.builder().kernel().threads % digits->thread_count() == 0 ? digits : std::nullopt;
}

std::function<Layout::Indices(const ir::Expr&)> invert(Interpreter& in, const Layout& layout) {
  // As a fragment that gives each element to the thread with the number of its offset.
  Layout spread;
  spread.shape = layout.shape;
  spread.thread = [map = flatten(in, layout).map](const Layout::Indices& at, const ir::Expr& /*replica*/) {
    return offset_at(map, at);
  };
  const std::optional<layout::FragmentLayout> digits = as_digits(in, spread);
  if (!digits || !digits->registers.empty()) return {};
  return [digits](const ir::Expr& offset) {
    Layout::Indices indices(digits->shape.size(), ir::constant(0));
    ir::Expr rest = ir::cast(offset, kInt32);
    for (const layout::Digit& digit : digits->threads) {
      indices[digit.dim] = indices[digit.dim] + rest % digit.extent * digit.stride;
      rest = rest / digit.extent;
    }
    return indices;
  };
}

std::optional<ir::IndexMap> annotated_layout(Builder& builder, const ir::BufferRef& buffer) {
  for (const ir::TensorAnnotation& each : builder.program.annotations) {
    if (each.tensor == buffer) return each.index_map;
  }
  const ir::Allocation* tile = find_tile(builder, buffer);
  if (tile == nullptr || (!tile->index_map && tile->swizzle_bytes == 0)) return std::nullopt;
  return ir::index_map_of(*tile);
}

Inverse elements_by_offset(Interpreter& in, const ir::BufferRef& buffer) {
  const ir::Allocation* tile = find_tile(in.builder(), buffer);
  if (tile != nullptr && !tile->index_map) return undo_swizzle(*tile);
  if (Inverse inverse = undo_digits(in, buffer, annotated_layout(in.builder(), buffer).value())) return inverse;
  throw unsupported("tilert cannot tell which elements of {} its layout puts side by side", buffer->name)
      .note("access them one by one");
}

Inverse neighbours_in_memory(Interpreter& in, const ir::Element& first, int count) {
  const ir::BufferRef& buffer = first.buffer;
  const std::optional<ir::IndexMap> map = annotated_layout(in.builder(), buffer);
  if (!map || count == 1) return {};
  const ir::Allocation* tile = find_tile(in.builder(), buffer);
  const bool is_swizzle = tile != nullptr && !tile->index_map;
  if (is_swizzle ? buffer->type.bytes_of(count) <= layout::SharedLayout::kChunkBytes
                 : keeps_runs(*map, buffer->shape.back(), count))
    return {};
  return [inverse = elements_by_offset(in, buffer), start = ir::cast(ir::offset_at(*map, first.indices), kInt32)](
             const ir::Expr& step) { return inverse(start + step); };
}

}  // namespace tilert::frontend
