#pragma once

#include <algorithm>
#include <cstdint>

#include "support/integer.h"

namespace tilert::ir {

/// Registers are handed out in multiples of this.
inline constexpr int64_t kRegisterGranule = 8;

/// How many registers each thread can start with, if a multiprocessor is to hold `blocks` blocks of `threads`.
constexpr int64_t registers_at_launch(int64_t threads, int64_t blocks) {
  constexpr int64_t kPerMultiprocessor = 65536;
  constexpr int64_t kPerThread = 256;
  // Each of a multiprocessor's four schedulers has a quarter of the registers, for its own warps.
  constexpr int64_t kOneWarpEach = 128;
  const int64_t share = kPerMultiprocessor / round_up(threads * blocks, kOneWarpEach);
  return std::min(kPerThread, share / kRegisterGranule * kRegisterGranule);
}

}  // namespace tilert::ir
