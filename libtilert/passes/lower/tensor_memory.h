#pragma once

#include "passes/analysis/tensor_memory.h"

namespace tilert::passes {

/// The part of lower_tiles for the ops that name tensor memory, which it replaces by addresses.
void lower_tensor_memory(Context& context);

}  // namespace tilert::passes
