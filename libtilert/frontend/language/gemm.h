#pragma once

#include "frontend/python/library.h"
#include "ir/tile_ops.h"

namespace tilert::frontend {

/// An argument that must be a matrix in a tile. Its rows and columns are those after the transposition.
struct Matrix {
  Matrix(const Call& call, const char* parameter, bool transposed);
  ir::Expr at(const ir::Expr& row, const ir::Expr& column) const;

  ir::Region region;
  bool is_transposed;
  int64_t rows = 0;
  int64_t columns = 0;
};

/// How a call differs from one of T.gemm.
struct GemmForm {
  const char* a = "A";  ///< The name of the parameter.
  int64_t a_share = 1;  ///< A holds one in so many of its columns, as B does.
  int64_t b_share = 1;
};

/// The op that a call with the parameters of `T.gemm` asks for, its shapes and types checked.
ir::Gemm checked_gemm(const Call& call, const GemmForm& form = {});

/// A flag that asks for the matrix units of a pair of blocks.
bool pair_argument(const Call& call, std::string_view parameter);

}  // namespace tilert::frontend
