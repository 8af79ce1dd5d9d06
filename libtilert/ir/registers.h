#pragma once

#include <algorithm>
#include <cstdint>

#include "support/integer.h"

namespace tilert::ir {

/// Registers are handed out in multiples of this.
inline constexpr int64_t kRegisterGranule = 8;

/// Of a multiprocessor; by default NVIDIA's.
struct RegisterFile {
  int64_t total = 65536;
  int64_t most_for_a_thread = 256;
  int64_t warp_size = 32;
};

/// How many registers each thread can start with, if a multiprocessor is to hold `blocks` blocks of `threads`.
constexpr int64_t registers_at_launch(int64_t threads, int64_t blocks, const RegisterFile& file = {}) {
  // Each of a multiprocessor's four schedulers has a quarter of the registers, for its own warps.
  const int64_t share = file.total / round_up(threads * blocks, 4 * file.warp_size);
  return std::min(file.most_for_a_thread, share / kRegisterGranule * kRegisterGranule);
}

}  // namespace tilert::ir
