#include "frontend/trace/overruns.h"

#include <algorithm>
#include <map>

#include "frontend/limits.h"
#include "frontend/trace/buffers.h"
#include "ir/ops.h"
#include "ir/tile_ops.h"
#include "ir/walk.h"

namespace tilert::frontend {
namespace {

class Grower final : public ir::Rewriter {
 public:
  explicit Grower(ir::Kernel& kernel) : Rewriter(Definitions::Keep) {
    ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
      if (const auto* loop = stmt.as<ir::Parallel>()) note_stores(*loop, loop->body, stmt.location);
    });
    if (grown_.empty()) return;
    // A view or a layout depends on the shape.
    for (const ir::Touch& touch : ir::touches(kernel.body)) grown_.erase(touch.buffer->base);
    for (ir::Allocation& allocation : kernel.allocations) {
      if (allocation.layout) grown_.erase(allocation.buffer);
      allocation.buffer = on_buffer(allocation.buffer);
    }
  }

  bool has_work() const { return !grown_.empty(); }

 private:
  /// Those under a branch may never go beyond the shape.
  void note_stores(const ir::Parallel& loop, const ir::Block& block, const Location& location) {
    for (const ir::Stmt& stmt : block) {
      if (const auto* inner = stmt.as<ir::Parallel>()) note_stores(loop, inner->body, location);
      const auto* store = stmt.as<ir::Store>();
      if (store != nullptr && store->to.buffer->scope == ir::Scope::Fragment && !store->to.buffer->base)
        make_room(store->to, loop, location);
    }
  }

  void make_room(const ir::Element& element, const ir::Parallel& loop, const Location& location) {
    for (size_t dim = 0; dim < element.indices.size(); ++dim) {
      const auto index = std::ranges::find(loop.indices, element.indices[dim].node(), &ir::Expr::node);
      if (index == loop.indices.end()) continue;
      const ir::Expr& extent = loop.extents[index - loop.indices.begin()];
      const ir::BufferRef current = on_buffer(element.buffer);
      if (extent.as_integer() <= current->shape[dim].as_integer()) continue;
      ir::Buffer larger = *current;
      larger.shape[dim] = extent;
      if (constant_factor(larger.shape) > limits::kTileElements)
        throw compile_error(location, "this loop stores far beyond {}", larger.name);
      grown_[element.buffer] = ir::make_buffer(std::move(larger));
    }
  }

  ir::BufferRef on_buffer(const ir::BufferRef& buffer) override {
    const auto found = grown_.find(buffer);
    return found == grown_.end() ? buffer : found->second;
  }

  std::map<ir::BufferRef, ir::BufferRef> grown_;
};

}  // namespace

void grow_overrun_fragments(ir::Kernel& kernel) {
  if (Grower grower(kernel); grower.has_work()) grower.rewrite(kernel.body);
}

}  // namespace tilert::frontend
