#pragma once

// LLVM's own complaints name no line of a kernel, and no target that would do.

#include <functional>

#include "ir/program.h"
#include "support/error.h"
#include "target/target.h"

namespace tilert::codegen {

/// Throws if the program cannot be compiled for the target.
using Compile = std::function<void(const ir::Program&, const Target&)>;

/// `program` has failed with this error. If the kernel's own calls may be why, returns one that says so, and that names
/// the targets for which `compile` takes the same intrinsic.
Error blame_calls(const Error& error, const ir::Program& program, const Target& target, const Compile& compile);

}  // namespace tilert::codegen
