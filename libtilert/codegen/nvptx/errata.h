#pragma once

#include <string>

namespace tilert::codegen {

/// The same PTX without the instructions that NVIDIA's assembler is known to get wrong.
std::string avoid_errata(std::string ptx);

}  // namespace tilert::codegen
