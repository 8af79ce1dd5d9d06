#pragma once

#include <span>
#include <string>

#include "ir/hardware_ops.h"
#include "target/amd.h"

namespace tilert::codegen {

/// Null if none has the op's shape and types.
const AmdInstruction* find_instruction(std::span<const AmdInstruction> instructions, const ir::Mma& op);

/// Names what an AMD target is missing for an op that every NVIDIA one has, or returns nothing.
std::string amdgpu_lacks(const ir::Stmt& stmt, const Target& target);

}  // namespace tilert::codegen
