#pragma once

#include "ir/registers.h"
#include "passes/context.h"

namespace tilert::passes {

/// What a thread needs besides its fragments.
inline constexpr int64_t kWorkingRegisters = 40;

/// The most that any thread of the kernel has, given what it asks for with SetRegisters.
int64_t most_registers(const Kernel& kernel, const Target& target);

/// What fragments take of each thread, were they all live at once.
struct FragmentRegisters {
  int64_t operands = 0;  ///< Those whose layout a gemm or the user has fixed.
  int64_t all = 0;
};
FragmentRegisters fragment_registers(const Kernel& kernel);

}  // namespace tilert::passes
