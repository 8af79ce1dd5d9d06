#pragma once

#include "passes/build.h"

namespace tilert::passes {

/// A gemm's operand in shared memory, indexed by (m or n, k) from the start of one group's part of it.
struct SharedOperand {
  enum class Reader : uint8_t { Wgmma, Tcgen05 };

  const Region& region;
  bool is_mn_major;
  Expr start;

  Element at(const Expr& mn, const Expr& k) const { return matrix_element(region, start + mn, k, is_mn_major); }
  /// The uint64 matrix descriptor of its first slice, and what to add to that for another.
  Expr descriptor(const Context& context, Reader reader) const;
  Expr descriptor_step(const Context& context, int64_t mn, int64_t k) const;
};

}  // namespace tilert::passes
