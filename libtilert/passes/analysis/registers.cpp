#include "passes/analysis/registers.h"

#include <algorithm>

#include "passes/build.h"

namespace tilert::passes {

int64_t most_registers(const Kernel& kernel, const Target& target) {
  int64_t most = registers_at_launch(kernel.threads, kernel.min_blocks,
                                     {target.block_registers, target.thread_registers, target.warp_size});
  if (target.isa == Isa::Amdgpu) return most;
  walk(kernel.body, [&](const Stmt& stmt) {
    if (const auto* request = stmt.as<SetRegisters>()) most = std::max(most, request->count);
  });
  return most;
}

FragmentRegisters fragment_registers(const Kernel& kernel) {
  const std::vector<Touch> used = touches(kernel.body);
  FragmentRegisters registers;
  for (const Allocation& allocation : kernel.allocations) {
    const BufferRef& buffer = allocation.buffer;
    const std::optional<FragmentLayout>& layout = allocation.layout;
    if (buffer->scope != Scope::Fragment || !uses_buffer(used, buffer)) continue;
    const int64_t elements = layout ? layout->register_count() : ceil_div(buffer->element_count(), kernel.threads);
    const int64_t count = ceil_div(elements * buffer->type.bytes(), 4);
    registers.all += count;
    if (layout) registers.operands += count;
  }
  return registers;
}

}  // namespace tilert::passes
