#pragma once

// The number formats, from their definitions. None of this uses the library's own conversions.

#include <cstdint>
#include <vector>

#include "support/dtype.h"

namespace tilert::test {

/// Holds every value of every type exactly.
using Real = long double;

inline const std::vector kIntegerTypes{kInt4, kInt8, kInt16, kInt32, kInt64, kUInt4, kUInt8, kUInt16, kUInt32, kUInt64};
inline const std::vector kFloatTypes{kFloat8E4M3, kFloat8E5M2, kFloat16, kBFloat16, kFloat32, kFloat64};
/// These are mostly converted, and seldom computed with.
inline const std::vector kStorageFloatTypes{kFloat4E2M1,     kFloat4E2M1Unpacked, kFloat6E2M3,
                                            kFloat6E3M2,     kFloat8E3M4,         kFloat8E4M3Fnuz,
                                            kFloat8E5M2Fnuz, kFloat8E4M3B11Fnuz,  kFloat8E8M0};

uint64_t mask_of(DType type);
Real value_of(uint64_t bits, DType type);

/// What a Cast makes of a float. To a float: the nearest, ties to even, and those of 8 bits or fewer saturate;
/// but a scale is the next power of two from the magnitude up. To an integer:
/// truncated and saturated, and 0 for a NaN.
uint64_t bits_of(Real value, DType type);

/// Whether the bits are equal, or both are NaNs.
bool same_value(uint64_t a, uint64_t b, DType type);

/// How many units in the last place of `type` lie between `bits` and `exact`.
double ulps_between(uint64_t bits, Real exact, DType type);

/// Every code of a type of up to 16 bits. Of a wider one the extremes, and `count` seeded values of every magnitude.
std::vector<uint64_t> samples_of(DType type, int count);

}  // namespace tilert::test
