#pragma once

#include "passes/context.h"

namespace tilert::passes {

/// For a target that has none. The CPU, which is the reference for all, keeps such buffers in shared memory and
/// multiplies at once. On a GPU that would be of no use, so the kernel is refused.
void do_without_tensor_memory(Context& context);

}  // namespace tilert::passes
