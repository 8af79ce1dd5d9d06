#pragma once

// The plain lowerings of tile ops to loops, right for any shape, type and target.

#include "passes/context.h"

namespace tilert::passes {

/// Whether each thread runs the op by itself, on its own Local buffer.
bool is_private(const Context& context, const Stmt& stmt);

Block expand_copy(const Context& context, const Stmt& stmt);
Block expand_fill(const Context& context, const Stmt& stmt);

/// Leaves no op with a region of a chosen buffer, so that its elements need not form a box: a copy or a fill becomes
/// loops, and any other op works on a tile of its own.
void expand_regions(Context& context, const std::function<bool(const BufferRef&)>& is_chosen);

/// A gemm for one CPU thread: a register-blocked kernel of vector multiply-adds over a packed copy of b.
Block vector_gemm(Context& context, const Gemm& gemm);

/// Whether the CPU can load any run of such elements as a vector.
inline bool has_vectors(DType type) { return !type.is_bool() && !type.is_packed() && type.lanes == 1; }

/// Likewise a Reduce that isolate_reductions has left on whole fragments, if the first says that it can be.
bool reduces_by_vectors(const Context& context, const Reduce& reduce);
Block vector_reduce(Context& context, const Reduce& reduce);

/// The type in which products are summed into an accumulator of this type.
DType summation_type(DType accumulator);
Expr multiply_add(const Expr& a, const Expr& b, const Expr& sum);

}  // namespace tilert::passes
