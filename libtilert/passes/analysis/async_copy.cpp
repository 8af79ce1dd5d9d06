#include "passes/analysis/async_copy.h"

#include <algorithm>
#include <numeric>

#include "ir/tally.h"
#include "passes/lower/lower.h"

namespace tilert::passes {
namespace {

constexpr int64_t kMinCpAsyncBytes = 4;
constexpr int64_t kMaxBoxExtent = 256;
constexpr int kMaxTensorMapRank = 5;
constexpr int64_t kBoxAlignment = 128;

/// Whether the copy only moves whole bytes between boxes of one constant shape, with the tile's inside its buffer.
bool moves_bytes(const Region& tensor, const Region& tile) {
  const std::optional<std::vector<int64_t>> extents = as_integers(varying_extents(tile));
  if (tensor.buffer->type != tile.buffer->type || !extents || extents != as_integers(varying_extents(tensor)) ||
      tensor.extents.back().is_integer(1) || tile.extents.back().is_integer(1)) {
    return false;
  }
  for (int dim = 0; dim < tile.buffer->rank(); ++dim) {
    const Expr last = index_sum(tile.origin[dim], tile.extents[dim] - 1);
    const bool is_inside =
        (is_within(tile.origin[dim], tile.buffer->shape[dim]) & is_within(last, tile.buffer->shape[dim])).is_integer(1);
    if (!is_inside && !tile.extents[dim].is_integer(1)) return false;
  }
  return true;
}

/// The alignment in bytes of a multiple of that many elements; 1 also if that may lie within a byte.
int64_t alignment_of(int64_t elements, DType type) {
  constexpr int64_t kBits = 8 * kTensorAlignment;
  const int64_t bits = type.is_packed() ? type.bits() : 8 * type.bytes();
  return std::max<int64_t>(std::gcd(std::gcd(elements, kBits) * bits, kBits) / 8, 1);
}

/// In bytes, what the start and the length of each row of the region are multiples of; 1 if rows are not contiguous.
int64_t row_alignment(const Region& region) {
  const std::vector<Expr> strides = region.buffer->element_strides();
  if (!strides.back().is_integer(1)) return 1;
  int64_t elements = std::gcd(region.extents.back().range().divisor, region.origin.back().range().divisor);
  for (size_t dim = 0; dim + 1 < strides.size(); ++dim) elements = std::gcd(elements, strides[dim].range().divisor);
  return alignment_of(elements, region.buffer->type);
}

int64_t transfer_alignment(const Context& context, const Region& tensor, const Region& tile) {
  const bool is_plain =
      context.annotation(storage_of(tensor.buffer)) == nullptr && context.may_assume_aligned(tensor.buffer);
  return is_plain && moves_bytes(tensor, tile) ? std::gcd(row_alignment(tensor), row_alignment(tile)) : 1;
}

/// In bytes, what the place where the tensor's edge may cut a row is a multiple of.
int64_t edge_alignment(const Buffer& tensor) { return alignment_of(tensor.shape.back().range().divisor, tensor.type); }

/// The most of `extent` that one box can cover, so that boxes tile it in multiples of `step`; 0 if nothing does.
int64_t box_extent(int64_t extent, int64_t step) {
  if (extent <= kMaxBoxExtent) return extent;
  int64_t size = kMaxBoxExtent / step * step;
  while (size > 0 && extent % size != 0) size -= step;
  return size;
}

/// The width and height of a box that tiles the region and lands in one piece of shared memory.
std::optional<std::pair<int64_t, int64_t>> box_for(const Context& context, const Region& tile) {
  const SharedLayout layout = context.shared_layout(tile.buffer);
  const std::vector<int64_t> extents = constant_extents(tile);
  const int64_t rows = extents.size() > 1 ? extents.end()[-2] : 1;
  const bool is_line = rows == 1 && layout.swizzle_bytes == 0;
  const int64_t width =
      is_line ? box_extent(extents.back() / layout.packing, kBoxAlignment) * layout.packing : layout.panel_columns();
  const int64_t height = box_extent(rows, SharedLayout::kPatternRows);
  if (product(extents) != rows * extents.back() || width == 0 || width > kMaxBoxExtent * layout.packing ||
      height == 0 || extents.back() % width != 0) {
    return std::nullopt;
  }
  const int64_t step = layout.swizzle_bytes == 0
                           ? kBoxAlignment / std::gcd(kBoxAlignment, layout.element_bytes) * layout.packing
                           : SharedLayout::kPatternRows * width;
  const bool is_one_box = width * height == product(extents);
  const bool is_aligned = (is_line || tile.origin.back().range().is_multiple_of(width)) &&
                          panel_offset(context, {tile.buffer, tile.origin}).range().is_multiple_of(step) &&
                          (is_one_box || width * height % step == 0);
  return is_aligned ? std::optional(std::pair(width, height)) : std::nullopt;
}

}  // namespace

int64_t transfer_lanes(const Context& context, const Region& tensor, const Region& tile) {
  const int64_t bytes = std::gcd(transfer_alignment(context, tensor, tile), edge_alignment(*tensor.buffer));
  return bytes >= kMinCpAsyncBytes ? context.shared_layout(tile.buffer).elements_in(bytes) : 0;
}

int64_t cp_async_lanes(const Context& context, const Region& tensor, const Region& tile) {
  return context.target.has_cp_async ? transfer_lanes(context, tensor, tile) : 0;
}

std::optional<TensorMap> tensor_map_for(const Context& context, const Region& from, const Region& to) {
  const bool is_store = to.buffer->scope == Scope::Global;
  const Region& region = is_store ? to : from;
  const Region& tile = is_store ? from : to;
  const BufferRef& tensor = region.buffer;
  if (!context.target.has_tma || !context.program().settings.allow_tma || tensor->scope != Scope::Global ||
      tile.buffer->scope != Scope::Shared || transfer_alignment(context, region, tile) < kTensorAlignment) {
    return std::nullopt;
  }
  const auto is_coordinate = [&](const Expr& value) {
    return value.range().min >= (is_store ? 0 : INT32_MIN) && value.range().max <= INT32_MAX;
  };
  // TMA goes through the async proxy, which is not ordered with this kernel's other accesses to the tensor.
  const Tally others = tally(context.kernel.body, *tensor);
  const bool is_alone =
      is_store ? others.reads == 0 && edge_alignment(*tensor) == kTensorAlignment : others.writes == 0;
  const bool is_describable = !tensor->base && context.parameter_of(tensor) && tensor->rank() <= kMaxTensorMapRank &&
                              tensor->type.lanes == 1 &&
                              (!tensor->type.is_packed() || tensor->shape.back().range().is_multiple_of(2));
  const auto box = box_for(context, tile);
  if (!is_alone || !is_describable || !box || !std::ranges::all_of(region.origin, is_coordinate)) return std::nullopt;

  TensorMap map{tensor, {box->first}, context.shared_layout(tile.buffer).swizzle_bytes};
  for (int dim = tensor->rank() - 2; dim >= 0; --dim)
    map.box.push_back(region.extents[dim].is_integer(1) ? 1 : box->second);
  return map;
}

bool fills_whole_lines(const BufferRef& tile) { return tile->bytes() % kBoxAlignment == 0; }

int64_t use_tensor_map(Context& context, const TensorMap& map) {
  context.assume_aligned(map.tensor);
  context.assume_nonempty(map.tensor);
  std::vector<TensorMap>& maps = context.kernel.tensor_maps;
  const auto found = std::ranges::find_if(maps, [&](const TensorMap& each) {
    return each.tensor == map.tensor && each.box == map.box && each.swizzle_bytes == map.swizzle_bytes;
  });
  const int64_t index = found - maps.begin();
  if (found == maps.end()) maps.push_back(map);
  return index;
}

}  // namespace tilert::passes
