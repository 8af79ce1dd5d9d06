#pragma once

#include "codegen/machine.h"
#include "codegen/unit.h"

namespace tilert::codegen {

Machine nvptx_machine(const Target& target, const ir::Program& program);

/// Writes a PTX entry whose parameters are in the order that ir::Program gives.
void emit_for_nvptx(const Unit& unit);

}  // namespace tilert::codegen
