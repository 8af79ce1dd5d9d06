#pragma once

#include <array>

#include "passes/context.h"

namespace tilert::passes {

/// How a gemm is cut into matrix instructions. The warps, or warp groups, form a grid over c, each taking one
/// rectangle; any that are left over repeat the work of the others.
struct GemmPlan {
  /// The plan that choose_gemms recorded in the op.
  GemmPlan(const Context& context, const Gemm& gemm);
  GemmPlan(const Context& context, const Gemm& gemm, const MatrixAtom& with, int64_t along_m, int64_t along_n);

  FragmentLayout a_layout() const { return along_rows(atom->a); }
  /// For what goes with each row of a, or each column of b, given how one instruction holds it.
  FragmentLayout along_rows(const FragmentLayout& operand) const;
  FragmentLayout along_columns(const FragmentLayout& operand) const;
  FragmentLayout c_layout() const;
  /// This plan with as many instructions interleaved along m (0) or n (1) as are worth it.
  GemmPlan interleaved(int dim) const;
  /// Where in a rectangle the instruction of this number has its first row (0) or column (1).
  Expr start_of(int dim, const Expr& instruction) const;

  const MatrixAtom* atom;
  int64_t groups_m;
  int64_t groups_n;
  int64_t repeats;
  int64_t rows;  ///< Of each rectangle, as is `columns`.
  int64_t columns;
  int64_t depth;
  /// How many columns one instruction covers, or 0 if no width suits.
  int64_t instruction_columns;
  /// So many neighbouring instructions take every so manyth row, and column. The same lane then wants neighbours along
  /// m or n, which it can load at once from an operand whose rows run that way.
  std::array<int64_t, 2> interleaving{1, 1};
};

/// Whether the target's gemms may interleave their instructions. It takes the place of a load that transposes.
inline bool interleaves(const Target& target) { return target.isa == Isa::Amdgpu; }

/// Why no matrix descriptor can name the slices of a shared operand that are `depth` deep; empty if one can.
std::string descriptor_obstacle(const Context& context, const Region& operand, bool is_mn_major, int64_t depth);

/// Whether the two are made of instructions of one shape.
bool have_one_shape(const Context& context, const Gemm& first, const Gemm& second);

/// Whether the op's instruction reads shared memory by itself, through the async proxy.
bool is_warp_group_gemm(const Context& context, const Stmt& stmt);

}  // namespace tilert::passes
