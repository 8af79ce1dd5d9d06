#include <algorithm>

#include "passes/build.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

/// More copies of a statement than this would index more values than there are registers.
constexpr int64_t kMaxCopies = 1024;
/// A reference runs once, so its time to compile counts for more: large tiles stay in local memory.
constexpr int64_t kMaxPlainCopies = 16;

bool indexes_registers(const For& loop) {
  return std::ranges::any_of(touches(loop.body), [&](const Touch& touch) {
    return touch.buffer->scope == Scope::Local && !touch.indices.empty() && depends_on(touch.indices[0], loop.index);
  });
}

/// Returns the most copies that unrolling makes of any statement in the block.
int64_t unroll_block(Block& block, int64_t limit) {
  int64_t most = 1;
  for (Stmt& stmt : block) {
    int64_t copies = 1;
    for (Block* inner : blocks_of(stmt)) copies = std::max(copies, unroll_block(*inner, limit));
    if (auto* loop = stmt.as<For>(); loop != nullptr && loop->extent.as_integer()) {
      const int64_t extent = std::clamp<int64_t>(loop->extent->integer, 1, kMaxCopies + 1);
      loop->unroll = loop->unroll || (copies * extent <= limit && indexes_registers(*loop));
      if (loop->unroll) copies = std::min(copies * extent, kMaxCopies + 1);
    }
    most = std::max(most, copies);
  }
  return most;
}

}  // namespace

void unroll_loops(Context& context) {
  if (context.target.isa == Isa::Host) return;
  Block& body = context.kernel.body;
  // An accumulator that a wgmma is still writing cannot be moved to memory.
  unroll_block(body, context.options.plain && !contains<Wgmma>(body) ? kMaxPlainCopies : kMaxCopies);
}

}  // namespace tilert::passes
