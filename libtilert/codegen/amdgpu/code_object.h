#pragma once

#include <string>
#include <string_view>

namespace tilert::codegen {

/// Links an object that LLVM has just written for AMDGPU into the shared object that ROCm loads.
///
/// One object that imports nothing needs only addresses for its sections, a few relative relocations and a table of its
/// kernels. lld would do the same, but it reads and writes files, installs signal handlers, resets LLVM's options and
/// runs on one thread at a time. The tests compare the two.
std::string link_code_object(std::string_view object);

}  // namespace tilert::codegen
