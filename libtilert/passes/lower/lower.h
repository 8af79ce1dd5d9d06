#pragma once

// The parts of lower_tiles. Each turns one tile op into what a thread does, still indexing buffers as tile IR does;
// lower_addresses then turns indices into offsets.

#include "passes/build.h"

namespace tilert::passes {

/// Shares a tile among the threads so that neighbours touch neighbouring vectors of such elements.
FragmentLayout coalesced_layout(const Context& context, const std::vector<int64_t>& shape, int64_t element_bytes);
Block lower_parallel(Context& context, const Parallel& loop);

/// Runs `body`, whose iterations are independent, for each value of the counter `lane`: with vector accesses where they
/// are proved or tested to be whole and aligned.
Block vectorize(Context& context, Block body, const Var& lane);
/// Does that for the loops of one thread that say For::is_vector.
void lower_vector_loops(Context& context);

/// Sets Reduce::scratch, if shuffles cannot join all the threads that share a row.
void allocate_scratch(Context& context, Reduce& reduce, const Location& location);
Block lower_reduce(Context& context, const Reduce& reduce);

Block lower_gemm(Context& context, const Gemm& gemm);
Block lower_start_copy(Context& context, const StartCopy& copy);
/// An element of a tensor as TMA names it.
Indices tma_coordinates(const Element& element);

/// The rows and columns of the pieces in which each warp would store a tile by stmatrix; empty if the layout allows
/// none.
std::vector<int64_t> matrix_store_piece(const Context& context, const FragmentLayout& layout, DType type);
Block lower_store_by_warps(Context& context, const StoreByWarps& store);

/// The number of this thread's warp in the block, in a form that the assembler knows to be the same across the warp.
Expr uniform_warp(Context& context);
/// Turns each Team into a branch, and the barriers inside it into ones among its threads.
void lower_teams(Context& context);

/// In elements, before a swizzled tile's XOR.
Expr panel_offset(const Context& context, const Element& element);
/// In elements, for a tensor that no user's layout has permuted.
Expr tensor_offset(const Element& element);
/// Guards accesses to tensors, gives every access one offset, and turns fragments into Local arrays.
void lower_addresses(Context& context);

}  // namespace tilert::passes
