#pragma once

// Puts a gemm's operands where its instruction needs them.

#include "passes/build.h"

namespace tilert::passes {

bool is_whole_matrix_fragment(const Region& region);

/// Collects the statements that must go around one that takes matrices.
class OperandMover {
 public:
  OperandMover(Context& context, Location location) : context_(context), location_(std::move(location)) {}

  /// Whether the fragment already has another layout.
  bool conflicts(const BufferRef& fragment, const FragmentLayout& wanted) const;

  /// Leaves an operand that is no fragment where it is.
  void to_shared(Region& operand);
  void to_registers(Region& operand, const FragmentLayout& layout, Access access);
  /// Puts a new tile in the operand's place.
  void replace(Region& operand, Scope scope, DType type, Access access);
  /// Fills in the zeros of a sparse gemm, or applies the factors of a block-scaled one, which is then an ordinary one.
  void make_dense(Gemm& gemm);

  Block around(Stmt stmt);

 private:
  Region computed_tile(const Region& source, DType type, const std::vector<int64_t>& shape,
                       const std::function<Expr(const Expr&, const Expr&)>& element);
  void fill_in_zeros(Gemm& gemm);
  Region scaled(Region operand, bool is_mn_major, Region scales, int64_t depth);

  Context& context_;
  Location location_;
  Block before_;
  Block after_;
};

}  // namespace tilert::passes
