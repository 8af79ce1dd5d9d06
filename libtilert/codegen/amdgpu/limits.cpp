#include "codegen/amdgpu/limits.h"

#include <algorithm>

namespace tilert::codegen {

const AmdInstruction* find_instruction(std::span<const AmdInstruction> instructions, const ir::Mma& op) {
  const auto found = std::ranges::find_if(instructions, [&](const AmdInstruction& each) {
    return each.side == op.m && each.side == op.n && each.k == op.k && each.a.element() == op.a.buffer->type &&
           each.b.element() == op.b.buffer->type && each.c.element() == op.c.buffer->type;
  });
  return found == instructions.end() || op.saturates ? nullptr : &*found;
}

std::string amdgpu_lacks(const ir::Stmt& stmt, const Target& target) {
  if (stmt.is<ir::GridBarrier>()) return "barrier for the whole grid";
  if (stmt.is<ir::Print>() && !target.simulated) return "printing";
  const auto* barrier = stmt.as<ir::Barrier>();
  return barrier != nullptr && barrier->threads != 0 ? "barriers for some of a block's threads" : "";
}

}  // namespace tilert::codegen
