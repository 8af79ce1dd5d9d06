#pragma once

// The comparison of what a trial wrote with the reference. It runs on every core.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "support/dtype.h"

namespace tilert::autotune {

/// Fills what a kernel should write. It is NaN in every float type, and not the NaN that arithmetic gives.
inline constexpr uint8_t kPoison = 0xFF;

/// How far results that were computed in `type` may differ when only the order of operations does. 0 for integers.
double tolerance_of(DType type);

struct Survey {
  /// The root mean square of the finite elements that are not poison, nor a sentinel such as a mask of -1e9: values of
  /// about one size, 256 or more, that stand far above all the rest. Those would excuse any error in the others.
  double typical_magnitude = 0;
  std::optional<size_t> first_non_finite;
  bool has_poison = false;
};

Survey survey(std::span<const std::byte> elements, DType type);

struct Mismatch {
  size_t count = 0;
  size_t first = 0;
};

/// An element matches if its bits are those wanted, or |got - want| <= tolerance * (|want| + typical_magnitude).
/// The second term is what makes this sound for long sums, whose error does not shrink when their terms cancel.
/// Any NaN matches any other, but poison matches only poison.
std::optional<Mismatch> compare(std::span<const std::byte> got, std::span<const std::byte> want, DType type,
                                double tolerance, double typical_magnitude);

}  // namespace tilert::autotune
