#pragma once

#include <vector>

#include "artifact/artifact.h"
#include "codegen/machine.h"
#include "codegen/unit.h"

namespace tilert::codegen {

Machine host_machine(const Target& target);

/// Writes a host::Entry for the CPU or the simulator, and adds the places that it names to `sites`.
void emit_for_host(const Unit& unit, std::vector<DeviceCode::Site>& sites);

}  // namespace tilert::codegen
