#pragma once

#include "codegen/machine.h"
#include "codegen/unit.h"

namespace tilert::codegen {

Machine amdgpu_machine(const Target& target);

/// Writes an AMDGPU kernel whose parameters are in the order that ir::Program gives. Its shared memory is static.
void emit_for_amdgpu(const Unit& unit);

}  // namespace tilert::codegen
