#pragma once

// The matrix instructions of one warp, after the PTX manual. Each takes the calls of all 32 lanes.

#include "runtime/host/call.h"

namespace tilert::runtime {

/// Lane i gives the address of row i % 8 of matrix i / 8.
struct MatrixMove {
  ElementOperand registers;
  ElementOperand row;
  Word count;
  Word transpose;
};

struct MmaOperands {
  ElementOperand a;
  ElementOperand b;
  ElementOperand c;
  int64_t m;
  int64_t n;
  int64_t k;
  Word saturates;
};

struct SparseMmaOperands : MmaOperands {
  ElementOperand metadata;
  int64_t selector;
};

struct ScaledMmaOperands : MmaOperands {
  ElementOperand a_scales;
  ElementOperand b_scales;
  int64_t a_selector;
  int64_t b_selector;
};

struct BitMmaOperands : MmaOperands {
  Word counts_common;
};

void load_matrix(Calls warp);
void store_matrix(Calls warp);
/// Dense, sparse or block-scaled. Returns false if the metadata of a sparse one is invalid.
bool mma(Calls warp);
void bit_mma(Calls warp);

}  // namespace tilert::runtime
