#include "passes/analysis/liveness.h"
#include "passes/passes.h"

namespace tilert::passes {

void swizzle_tiles(Context& context) {
  // A bulk copy writes one run of bytes.
  std::set<BufferRef> linear;
  walk(context.kernel.body, [&](const Stmt& stmt) {
    if (const auto* copy = stmt.as<BulkCopy>()) linear.insert(copy->to.buffer);
  });
  for (const Allocation& allocation : context.kernel.allocations) {
    if (allocation.buffer->scope != Scope::Shared) continue;
    if (!linear.contains(allocation.buffer) && !allocation.keeps_layout) context.swizzle(allocation.buffer);
    if (is_overwritten_before_reads(context.kernel.body, allocation.buffer))
      context.transient.insert(allocation.buffer);
  }
}

}  // namespace tilert::passes
