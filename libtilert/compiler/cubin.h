#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tilert::compiler {

/// What NVIDIA's assembler, or LLVM in an AMD code object, gave each thread of a function.
struct ThreadResources {
  int64_t registers = 0;
  int64_t stack_bytes = 0;  ///< Spilled registers, and arrays with a run-time index.
};

/// Nothing, if `cubin` is not an ELF file that says.
std::optional<ThreadResources> resources_in(std::string_view cubin, std::string_view function);

}  // namespace tilert::compiler
