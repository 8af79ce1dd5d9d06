// Layouts that the kernel chooses for itself.

#include <algorithm>

#include "frontend/language/language.h"
#include "frontend/language/layout_tables.h"
#include "frontend/language/threads.h"
#include "frontend/python/containers.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "frontend/trace/builder.h"
#include "ir/linear.h"
#include "ir/shared_tiles.h"

namespace tilert::frontend {
namespace {

ir::IndexMap index_map(Builder& builder, const ir::Buffer& tensor, const Layout& layout) {
  if (!std::ranges::equal(layout.shape, tensor.shape, ir::same, ir::widen, ir::widen))
    throw mistake("{} has the shape {}, but its layout has {}", tensor.name, spell_shape(tensor.shape),
                  spell_shape(layout.shape));
  ir::IndexMap map{layout.counters(), ir::constant(0, kInt64)};
  const Layout::Indices physical = layout.map(map.indices);
  const Layout::Indices spans = layout.physical_shape();
  ir::Expr room = ir::constant(1, kInt64);
  ir::Expr needed = room;
  for (const ir::Expr& extent : tensor.shape) room = room * ir::widen(extent);
  for (size_t dim = 0; dim < std::min(physical.size(), spans.size()); ++dim) {
    map.offset = map.offset * ir::widen(spans[dim]) + ir::widen(physical[dim]);
    needed = needed * ir::widen(spans[dim]);
  }
  builder.require(needed <= room, format("the layout of {} needs more room than its shape {} has", tensor.name,
                                         spell_shape(tensor.shape)));
  return map;
}

/// Visits the entries of a dict whose keys are buffers.
Value for_each_buffer(Call& call, const char* parameter,
                      const std::function<void(const ir::BufferRef&, const Value&)>& visit) {
  for (const auto& [key, value] :
       std::vector(to_dict(call[parameter], format("the argument of {}", call.name)).entries())) {
    const ir::BufferRef buffer = to_region(call.in, key, "a key").buffer;
    if (buffer->scope == ir::Scope::Global && buffer->base)
      throw unsupported("tilert annotates whole tensors, not the view {}", buffer->name);
    visit(buffer, value);
  }
  return {};
}

Error comes_too_late(const ir::Buffer& buffer) {
  return mistake("an instruction has already counted through the memory of {}, so its layout cannot change",
                 buffer.name)
      .note("annotate it before its first use");
}

void annotate_tensor(Builder& builder, const ir::BufferRef& tensor, const Layout& layout) {
  if (layout.thread || !tensor->strides.empty())
    throw unsupported("the layout of the global tensor {} must be a plain T.Layout(shape, function)", tensor->name);
  if (builder.stepped.contains(tensor) && !annotated_layout(builder, tensor)) throw comes_too_late(*tensor);
  ir::IndexMap map = index_map(builder, *tensor, layout);
  builder.check_host_value(map.offset, format("the layout of {}", tensor->name), map.indices);
  builder.annotation(tensor).index_map = std::move(map);
}

ir::Allocation& allocation_of(Builder& builder, const ir::BufferRef& buffer) {
  std::vector<ir::Allocation>& all = builder.kernel().allocations;
  const auto found = std::ranges::find(all, ir::storage_of(buffer), &ir::Allocation::buffer);
  if (found == all.end()) throw mistake("{} belongs to another kernel", buffer->name);
  return *found;
}

/// `layout` over the elements of `tile`, of which it covers all in another shape, or the last dimensions.
Layout fitted(const Layout& layout, const ir::Buffer& tile) {
  if (std::ranges::equal(layout.shape, tile.shape, ir::same)) return layout;
  const int64_t count = constant_factor(layout.shape);
  const bool is_suffix = layout.shape.size() <= tile.shape.size() &&
                         std::equal(layout.shape.rbegin(), layout.shape.rend(), tile.shape.rbegin(), ir::same);
  if (!ir::as_integers(layout.shape) || (count != tile.element_count() && !is_suffix))
    throw mistake("{} has the shape {}, but its layout has {}", tile.name, spell_shape(tile.shape),
                  spell_shape(layout.shape));
  const ir::BufferRef whole = ir::make_buffer("", tile.type, tile.scope, tile.extents());
  const ir::BufferRef part = ir::make_buffer("", tile.type, tile.scope, *ir::as_integers(layout.shape));
  Layout result;
  result.shape = tile.shape;
  result.index = [=](const Indices& at) {
    const ir::Expr position = position_of({whole, at});
    Indices physical = layout.map(element_at_position(part, position % count).indices);
    physical.insert(physical.begin(), position / count);
    return physical;
  };
  return result;
}

/// The width of the hardware's swizzle that puts each element at these offsets, if one does. 0 is row-major.
std::optional<int64_t> swizzle_of(const ir::BufferRef& tile, const std::vector<int64_t>& offsets) {
  for (const int64_t width : {128, 64, 32, 0}) {
    const ir::Allocation swizzled{.buffer = tile, .swizzle_bytes = width};
    const layout::SharedLayout shape = ir::shared_layout_of(swizzled);
    const bool fits = width == 0 || (shape.rows % layout::SharedLayout::kPatternRows == 0 &&
                                     shape.element_bytes <= layout::SharedLayout::kChunkBytes &&
                                     shape.columns % shape.panel_columns() == 0);
    if (fits && ir::element_offsets(swizzled) == offsets) return width;
  }
  return std::nullopt;
}

void annotate_tile(Interpreter& in, const ir::BufferRef& buffer, const Layout& layout) {
  ir::Allocation& allocation = allocation_of(in.builder(), buffer);
  const ir::Buffer& tile = *allocation.buffer;
  if (layout.thread) throw mistake("the layout of the shared tile {} must be a T.Layout, not a T.Fragment", tile.name);
  if (buffer->element_count() != tile.element_count() || buffer->type.bits() != tile.type.bits())
    throw unsupported("tilert cannot give a layout to a view of another size or width").note("annotate {}", tile.name);
  const Layout shown = fitted(layout, *buffer);
  const Placed placed = place_elements(in, fitted(shown, tile), tile.name);
  if (in.builder().stepped.contains(allocation.buffer) && placed.offsets != ir::element_offsets(allocation))
    throw comes_too_late(tile);
  const std::optional<int64_t> swizzle = swizzle_of(allocation.buffer, placed.offsets);
  allocation.keeps_layout = true;
  allocation.swizzle_bytes = swizzle.value_or(0);
  allocation.index_map = swizzle ? std::nullopt : std::optional(placed.map);
}

/// What it cannot hand to the passes, they report as set aside.
void annotate_fragment(Interpreter& in, const ir::BufferRef& fragment, const Value& given) {
  Builder& builder = in.builder();
  const Layout* layout = given.as<Layout>();
  if (layout == nullptr || !layout->thread)
    throw mistake("the layout of the fragment {} must be a T.Fragment, which says what each thread holds",
                  fragment->name);
  allocation_of(builder, fragment).keeps_layout = true;
  if (builder.reducers.contains(fragment) || !std::ranges::equal(layout->shape, fragment->shape, ir::same)) return;
  const std::optional<layout::FragmentLayout> digits = fragment->base ? std::nullopt : as_kept_digits(in, *layout);
  if (digits) allocation_of(builder, fragment).layout = digits;
  if (!digits) builder.unkept_layouts[fragment] = given;
}

Value annotate_layout(Call& call) {
  return for_each_buffer(call, "layout_map", [&](const ir::BufferRef& buffer, const Value& given) {
    if (buffer->scope == ir::Scope::Fragment) return annotate_fragment(call.in, buffer, given);
    const Layout layout =
        given.as<Layout>() != nullptr ? *given.as<Layout>() : layout_from(call.in, buffer->shape, given);
    if (buffer->scope == ir::Scope::Global) return annotate_tensor(call.in.builder(), buffer, layout);
    if (buffer->scope == ir::Scope::Shared) return annotate_tile(call.in, buffer, layout);
    allocation_of(call.in.builder(), buffer).keeps_layout = true;
  });
}

Value annotate_safe_value(Call& call) {
  return for_each_buffer(call, "safe_value_map", [&](const ir::BufferRef& tensor, const Value& value) {
    if (tensor->scope != ir::Scope::Global) return;
    to_real(value, "a safe value");
    call.in.builder().annotation(tensor).safe_value = to_expr(value, tensor->type, "a safe value");
  });
}

}  // namespace

void define_layouts(Library& library) {
  library.function("T.annotate_layout", "layout_map", annotate_layout);
  library.function("T.annotate_safe_value", "safe_value_map", annotate_safe_value);
}

}  // namespace tilert::frontend
