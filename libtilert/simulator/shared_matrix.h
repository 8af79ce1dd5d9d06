#pragma once

#include "simulator/checked_gang.h"

namespace tilert::simulator {

/// A matrix in shared memory, as a descriptor of wgmma or tcgen05 gives it. It is made of core matrices: 8 lines of 16
/// bytes, or of the swizzle's width if it has one. The lines run along K in a K-major matrix, and along M or N in an
/// MN-major one.
class SharedMatrix {
 public:
  /// `shared` is the memory of the block that holds it.
  SharedMatrix(CheckedGang& gang, const Accessor& who, const std::byte* shared, DType type, Word descriptor,
               bool mn_major);

  /// Decodes `count` rows or columns, from `first` on, into `into[(mn - first) * mn_step + k * k_step]`.
  void read(int first, int count, int depth, float* into, int mn_step, int k_step) const;
  ChunkBytes k_major_chunk(int64_t mn, int64_t k_chunk) const;

 private:
  ChunkBytes mn_major_chunk(int64_t mn_chunk, int64_t k) const;
  ChunkBytes chunk_at(int64_t offset) const;

  Memory& memory_;
  const std::byte* shared_;
  const Accessor& who_;
  DType type_;
  bool mn_major_;
  int64_t start_;
  int64_t leading_;
  int64_t stride_;
  int64_t swizzle_;
};

}  // namespace tilert::simulator
