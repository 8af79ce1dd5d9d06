#pragma once

// The arithmetic of mma.sync and wgmma, and which lane holds which element. In the manual's terms, a lane's `group` is
// lane / 4 and its place in the group is lane % 4. A warp of a wgmma holds 16 rows as a warp of an mma.sync does.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "support/dtype.h"

namespace tilert::runtime {

inline constexpr int kWarpRows = 16;
/// K fills this many bytes in a dense wgmma.
inline constexpr int kDepthBytes = 32;
inline constexpr int kMostDepth = 64;
inline constexpr int kMostColumns = 256;

bool is_supported(DType input, DType accumulator);

/// Decodes `count` neighbouring input elements into every `stride`th float. A float32 is read as tf32.
void decode(DType input, const std::byte* from, int count, float* into, int stride);

/// 16 rows of A, with kMostDepth floats from one row to the next.
struct WarpA {
  std::array<float, size_t{kWarpRows} * kMostDepth> elements{};

  /// From the `count` 32-bit registers of a lane. An instruction of 8 rows has one.
  void load(DType input, int lane, const std::byte* registers, int count = 4);
  /// Moves the elements of a sparse A to their places, given each lane's metadata. Returns false if the two positions
  /// in some group are not in rising order, for which the manual defines nothing.
  bool spread(DType input, std::span<const uint32_t, 32> metadata, int selector);
};

/// Decodes the `count` 32-bit registers of a lane of an mma.sync into b[k * 8 + n].
void load_b(DType input, int lane, const std::byte* registers, int count, float* b);

/// product[m * columns + n] = the sum over k of a[m, k] · b[k * columns + n]. `columns` is a multiple of 8.
void multiply(const WarpA& a, const float* b, int depth, int columns, float* product);

/// Adds a lane's share of `product` to its columns / 2 accumulators, or overwrites them.
void accumulate(DType accumulator, int lane, const float* product, int columns, bool add, std::byte* registers);
/// The same for an mma.sync into int32, which may have 8 rows and may saturate.
void accumulate_integers(int lane, const float* product, int rows, bool saturates, std::byte* registers);

}  // namespace tilert::runtime
