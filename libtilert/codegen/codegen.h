#pragma once

// From thread IR to device code. Nothing here names LLVM, and every function is safe to call from many threads.
// What the target cannot do is an Unsupported error at the statement that asks for it.

#include <string>

#include "artifact/artifact.h"
#include "ir/program.h"
#include "target/target.h"

namespace tilert::codegen {

/// PTX, an AMD code object, or an object file for the CPU and the simulator, with one function for each kernel.
DeviceCode generate(const ir::Program& program, const Target& target);

/// The same code for people to read: optimised LLVM IR, and PTX or assembly.
std::string llvm_listing(const ir::Program& program, const Target& target);
std::string assembly_listing(const ir::Program& program, const Target& target);

/// The symbol of `program.kernels[kernel]`, which profilers show: "matmul_kernel", then "matmul_kernel_1".
std::string function_name(const ir::Program& program, size_t kernel);

/// The extensions of the instruction set that host code may use, as Artifact::host_features lists them.
const std::string& host_features();

}  // namespace tilert::codegen
