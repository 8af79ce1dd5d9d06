#pragma once

#include <cstddef>
#include <cstdint>

#include "support/dtype.h"

namespace tilert {

/// A signed float of 16 bits or fewer. Codes are given without the sign bit, but for `nan`.
struct NarrowFloat {
  int bits;
  int mantissa_bits;
  int bias;
  uint64_t largest;   ///< The largest finite code.
  uint64_t infinity;  ///< 0 if there is none.
  uint64_t nan;       ///< What a NaN becomes: the largest value, if the format has none.

  static NarrowFloat of(DType type);
  uint64_t sign() const { return uint64_t{1} << (bits - 1); }
  /// What too large a value becomes.
  uint64_t overflow() const { return bits == 16 ? infinity : largest; }
  bool has_negative_zero() const { return nan != sign(); }
};

/// The bits of the `type` float nearest to `value`, ties to even. Floats of 8 bits or fewer saturate; the others
/// overflow to infinity. float8_e8m0fnu takes the magnitude and rounds it up, so that what it scales cannot overflow.
uint64_t encode_float(double value, DType type);
double decode_float(uint64_t bits, DType type);
/// The largest that is finite.
double largest_float(DType type);

/// `value` cut to the width of an integer or bool `type`, then sign- or zero-extended again.
int64_t wrap_integer(int64_t value, DType type);

/// Element `index` of an array of any scalar type.
double load_element(const void* array, size_t index, DType type);
/// Stores the nearest float, or the value truncated to an integer that it must fit.
void store_element(void* array, size_t index, DType type, double value);

}  // namespace tilert
