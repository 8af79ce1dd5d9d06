#pragma once

// The LLVM modules that a kernel imports.

#include "ir/program.h"

namespace llvm {
class Module;
}

namespace tilert::codegen {

/// What a library's symbol is called once it is linked, so that it cannot clash with a kernel's own.
inline std::string linked_name(const std::string& name) { return "imported_" + name; }

/// Before the kernels are written: copies into `module` the library functions that they call, and all that those need.
void link_libraries(llvm::Module& module, const ir::Program& program);

/// Afterwards: puts the body of each such function in place of its calls.
void inline_libraries(llvm::Module& module, const ir::Program& program);

}  // namespace tilert::codegen
