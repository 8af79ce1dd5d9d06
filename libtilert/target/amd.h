#pragma once

#include "target/target.h"

namespace tilert {

std::vector<Target> amd_targets();

/// An MFMA of CDNA or a WMMA of RDNA: c[side, side] += a[side, k] · b[k, side].
struct AmdInstruction {
  std::string name;  ///< As after `__builtin_amdgcn_`, but with no wave size: "mfma_f32_16x16x16f16".
  int64_t side = 0;
  int64_t k = 0;
  DType a;  ///< Each with the lanes that one thread holds.
  DType b;
  DType c;
  layout::FragmentLayout accumulator;
};

/// All that the target has, which is more than its atoms use; none unless it is AMD's.
std::vector<AmdInstruction> amd_instructions(const Target& target);

}  // namespace tilert
