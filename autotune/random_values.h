#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "autotune/search.h"
#include "support/dtype.h"

namespace tilert::autotune {

/// The same `seed` gives the same elements, on any number of cores. With no range, floats are uniform in [-1, 1] and
/// integers of 8 bits or fewer in their whole range. Wider integers are 0 or 1, since they are often indices.
void fill_random(std::span<std::byte> elements, DType type, uint64_t seed, std::optional<Range> range = {});

}  // namespace tilert::autotune
