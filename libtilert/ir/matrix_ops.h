#pragma once

// The forms of mma.sync that take more than Mma says. They are hardware ops, as those of hardware_ops.h are.

#include "ir/hardware_ops.h"

namespace tilert::ir {

/// mma.sp: `a` holds two of every four elements along k.
struct SparseMma : Mma {
  static constexpr std::string_view kName = "sparse_mma";
  Element metadata;      ///< One register, with the positions of those.
  int64_t selector = 0;  ///< Which lanes of each four supply it.

  void fields(Fields& f) {  // NOLINT(*-derived-method-shadowing-base-method)
    Mma::fields(f);
    f.element("metadata", metadata, Access::Read);
    f.number("selector", selector);
  }
};

/// mma.kind::mxf4nvf4.block_scale.scale_vec::4X: each 16 elements along k of a and of b have a ue4m3 factor.
struct ScaledMma : Mma {
  static constexpr std::string_view kName = "scaled_mma";
  Element a_scales;  ///< One register, as is `b_scales`.
  Element b_scales;
  int64_t a_selector = 0;  ///< Which two lanes of each four supply a's.
  int64_t b_selector = 0;  ///< Which one supplies b's.

  void fields(Fields& f) {  // NOLINT(*-derived-method-shadowing-base-method)
    Mma::fields(f);
    f.element("a_scales", a_scales, Access::Read);
    f.element("b_scales", b_scales, Access::Read);
    f.number("a_selector", a_selector);
    f.number("b_selector", b_selector);
  }
};

/// mma.b1.xor.popc: c[m, n] += the count of the k at which the bits of a and b differ. They lie in integers of any
/// type, the lowest first. The shape is m8n8k128, m16n8k128 or m16n8k256.
struct BitMma : Mma {
  static constexpr std::string_view kName = "bit_mma";
  bool counts_common = false;  ///< and.popc: the count of those at which both are set.

  void fields(Fields& f) {  // NOLINT(*-derived-method-shadowing-base-method)
    Mma::fields(f);
    f.flag("counts_common", counts_common);
  }
};

using MatrixOps = OpList<SparseMma, ScaledMma, BitMma>;

/// A dense mma.sync also adds 8-bit floats into float16. That is no MatrixAtom, since T.gemm sums them in float32, so
/// this gives the sum of the atom that has its shapes.
inline DType sum_with_same_operands(DType input, DType sum) {
  return input.is_float() && input.bits() == 8 && sum == kFloat16 ? kFloat32 : sum;
}

}  // namespace tilert::ir
