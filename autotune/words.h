#pragma once

// For loops over every element of a tensor, which take the elements as bits and run on every core.

#include <cstddef>
#include <cstdint>

#include "support/dtype.h"

namespace tilert::autotune {

inline constexpr size_t kChunk = size_t{1} << 18;  // Elements of one parallel task.

/// Calls `visit` with a zero of the unsigned integer type that is as wide as one lane of `type`, or a byte.
template <class Visit>
auto with_word(DType type, Visit visit) {
  switch (type.scalar_bits()) {
    case 4:
    case 8: return visit(uint8_t{});
    case 16: return visit(uint16_t{});
    case 32: return visit(uint32_t{});
    default: return visit(uint64_t{});
  }
}

}  // namespace tilert::autotune
