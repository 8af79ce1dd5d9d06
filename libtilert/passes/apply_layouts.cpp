// A shared tile whose layout no swizzle describes becomes a row of elements, and each access computes its place there.
// Later passes then need know nothing of it: what they prove about neighbours, they prove of the real addresses.

#include <algorithm>

#include "ir/call_ops.h"
#include "ir/matrix_ops.h"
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
    if (element.buffer == tile_) element = {row_, {offset_at(map_, element.indices)}};
  }
  BufferRef on_buffer(const BufferRef& buffer) override { return buffer == tile_ ? row_ : buffer; }

  BufferRef tile_;
  BufferRef row_;
  IndexMap map_;
};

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

bool is_seen_as_bytes(const Kernel& kernel, const BufferRef& buffer) {
  return is_touched_by(kernel, buffer, HardwareOps{}) || is_touched_by(kernel, buffer, MatrixOps{}) ||
         is_touched_by(kernel, buffer, CallOps{});
}

void apply_to_tile(Context& context, const Allocation& given) {
  const Kernel& kernel = context.kernel;
  const BufferRef& tile = given.buffer;
  const bool is_gpu = context.target.isa != Isa::Host;
  // Without TMA a bulk copy goes element by element, and its bytes must still land in order.
  const bool is_filled_in_order = !context.target.has_tma && is_touched_by(kernel, tile, OpList<BulkCopy>{});
  if (!given.index_map && (given.swizzle_bytes == 0 || (is_gpu && !is_filled_in_order))) return;

  const bool feeds_engine = is_touched_by(kernel, tile, OpList<Gemm, StartCopy>{});
  if (is_seen_as_bytes(kernel, tile) || (is_gpu && !feeds_engine)) return flatten(context, tile, index_map_of(given));
  if (is_gpu)
    context.remark(tile->location, "the layout of {} is set aside, since its gemm or copy needs a swizzle", tile->name);
  context.kernel.allocation(tile) = {tile};
}

/// For an annotated fragment or array whose Allocation could not be given the layout.
void set_aside(Context& context, const BufferRef& buffer) {
  const Buffer& given = *buffer;
  if (given.scope == Scope::Local && is_seen_as_bytes(context.kernel, buffer)) {
    throw Error(
        ErrorCode::Unsupported,
        format("tilert cannot lay out the local array {}, whose bytes an instruction or a call takes", given.name),
        given.location)
        .note("apply the layout to its indices instead");
  }
  if (context.is_collapsed()) return;
  context.remark(
      given.location, "the layout of {} is set aside, since {}", given.name,
      given.scope == Scope::Fragment
          ? "tilert keeps one only if it is for the whole fragment in its own shape and type, and its threads "
            "count evenly along each dimension and divide the block's"
          : "only tensors, shared tiles and fragments have one");
}

}  // namespace

void apply_layouts(Context& context) {
  for (const Allocation& allocation : std::vector(context.kernel.allocations)) {
    if (!allocation.keeps_layout || allocation.layout) continue;
    allocation.buffer->scope == Scope::Shared ? apply_to_tile(context, allocation)
                                              : set_aside(context, allocation.buffer);
  }
}

}  // namespace tilert::passes
