// A shared tile whose layout no swizzle describes becomes a row of elements, and each access computes its place there.
// Later passes then need know nothing of it: what they prove about neighbours, they prove of the real addresses.

#include <algorithm>

#include "ir/call_ops.h"
#include "ir/shared_tiles.h"
#include "passes/build.h"
#include "passes/expand.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

class Flattener final : public Rewriter {
 public:
  Flattener(BufferRef tile, BufferRef row, IndexMap map)
      : Rewriter(Definitions::Keep), tile_(std::move(tile)), row_(std::move(row)), map_(std::move(map)) {}

 private:
  void on_element(Element& element) override {
    if (element.buffer != tile_) return;
    Rewriter at_element;
    for (size_t dim = 0; dim < map_.indices.size(); ++dim)
      at_element.bind(map_.indices[dim], cast(element.indices[dim], kInt32));
    element = {row_, {at_element.rewrite(map_.offset)}};
  }
  BufferRef on_buffer(const BufferRef& buffer) override { return buffer == tile_ ? row_ : buffer; }

  BufferRef tile_;
  BufferRef row_;
  IndexMap map_;
};

IndexMap swizzle_map(const Context& context, const BufferRef& tile) {
  IndexMap map;
  for (const Expr& extent : tile->shape) map.indices.push_back(counter("i", extent));
  Indices corner = map.indices;
  corner.end()[-2] = corner.back() = constant(0);
  map.offset =
      linearize(corner, tile->shape) + context.shared_layout(tile).offset(map.indices.end()[-2], map.indices.back());
  return map;
}

void flatten(Context& context, const BufferRef& tile, const IndexMap& map) {
  expand_regions(context, [&](const BufferRef& buffer) { return buffer == tile; });
  const int64_t span = std::ranges::max(element_offsets(context.kernel.allocation(tile))) + 1;
  const BufferRef row = make_buffer(tile->name, tile->type, Scope::Shared, {span}, tile->location);
  Flattener(tile, row, map).rewrite(context.kernel.body);
  context.kernel.allocation(tile) = {.buffer = row, .keeps_layout = true};
}

template <class Ops>
bool is_touched_by(const Kernel& kernel, const BufferRef& tile, Ops ops) {
  bool found = false;
  walk(kernel.body,
       [&](const Stmt& stmt) { found = found || (is_among(stmt, ops) && uses_buffer(own_touches(stmt), tile)); });
  return found;
}

void apply(Context& context, const Allocation& given) {
  const Kernel& kernel = context.kernel;
  const BufferRef& tile = given.buffer;
  const bool is_gpu = context.target.isa != Isa::Host;
  // Without TMA a bulk copy goes element by element, and its bytes must still land in order.
  const bool is_filled_in_order = !context.target.has_tma && is_touched_by(kernel, tile, OpList<BulkCopy>{});
  if (!given.index_map && (given.swizzle_bytes == 0 || (is_gpu && !is_filled_in_order))) return;

  const bool shows_layout = is_touched_by(kernel, tile, HardwareOps{}) || is_touched_by(kernel, tile, CallOps{});
  const bool feeds_engine = is_touched_by(kernel, tile, OpList<Gemm, StartCopy>{});
  if (shows_layout || (is_gpu && !feeds_engine))
    return flatten(context, tile, given.index_map ? *given.index_map : swizzle_map(context, tile));
  if (is_gpu)
    context.remark(tile->location, "the layout of {} is set aside, since its gemm or copy needs a swizzle", tile->name);
  context.kernel.allocation(tile) = {tile};
}

}  // namespace

void apply_layouts(Context& context) {
  for (const Allocation& allocation : std::vector(context.kernel.allocations)) {
    if (allocation.keeps_layout) apply(context, allocation);
  }
}

}  // namespace tilert::passes
