#pragma once

// Short ways to write the IR that passes emit.

#include <algorithm>
#include <functional>

#include "passes/context.h"

namespace tilert::passes {

using Indices = std::vector<Expr>;
using LoopBody = std::function<Block(const Expr&)>;
using NestBody = std::function<Block(const Indices&)>;

/// A loop; with an extent of 1, just its body.
Block serial(const Expr& extent, const LoopBody& body);
Block unrolled(int64_t extent, const LoopBody& body);
Block serial_nest(const Indices& extents, const NestBody& body);
Block parallel(const Indices& extents, const NestBody& body);
/// `body` under a condition, which may be a constant.
Block when(const Expr& condition, Block body);
/// Appends a Let, and returns its variable.
Var let(Block& block, std::string name, const Expr& value);
Expr load(const Element& element, int64_t lanes = 1);

/// Any integer as int32 or int64, the types whose sums are simplified.
Expr as_index(const Expr& value);
/// `a + b` and `a < b` for integers of any two types.
Expr index_sum(const Expr& a, const Expr& b);
Expr index_less(const Expr& a, const Expr& b);
/// Whether 0 <= index < extent.
Expr is_within(const Expr& index, const Expr& extent);
Expr in_bounds(const Element& element);
/// The row-major position of `indices` in `shape`, and the reverse.
Expr linearize(const Indices& indices, const Indices& shape);
Indices delinearize(Expr position, const Indices& shape);

/// The region's extents without those that are the constant 1.
Indices varying_extents(const Region& region);
/// The element at `indices`, which has an entry for each varying extent.
Element element_at(const Region& region, const Indices& indices);
/// The element at (row, column) of the last two dimensions or, if `transposed`, at (column, row).
Element matrix_element(const Region& region, const Expr& row, const Expr& column, bool transposed = false);
std::vector<int64_t> constant_extents(const Region& region);

/// What a reduction starts from, and how it takes in a value.
Expr identity_of(const Reduce& reduce);
Expr join_values(const Reduce& reduce, const Expr& a, const Expr& b);
/// An element of the source as the reduction sees it.
Expr reduction_input(const Reduce& reduce, const Expr& element);

/// Puts one buffer in the place of another.
class BufferSwap final : public Rewriter {
 public:
  BufferSwap(BufferRef from, BufferRef to) : Rewriter(Definitions::Keep), from_(std::move(from)), to_(std::move(to)) {}

 private:
  BufferRef on_buffer(const BufferRef& buffer) override { return buffer == from_ ? to_ : buffer; }

  BufferRef from_;
  BufferRef to_;
};

template <class T>
void add_once(std::vector<T>& list, const T& item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(item);
}

inline bool is_memory(const BufferRef& buffer) {
  return buffer->scope == Scope::Global || buffer->scope == Scope::Shared;
}
bool is_tile_op(const Stmt& stmt);
/// Whether `test` is true of the statement, or of one at any depth inside it.
bool any_within(const Stmt& stmt, const std::function<bool(const Stmt&)>& test);
bool holds_tile_op(const Stmt& stmt);
/// Whether the two are one buffer, or shared tiles that have been placed to overlap.
bool share_memory(const Kernel& kernel, const BufferRef& a, const BufferRef& b);
/// Whether the op signals or waits for other threads than those of a plain Barrier.
bool orders_by_hand(const Stmt& stmt);
/// Whether a Break or Continue in `body` acts on the loop whose body it is.
bool leaves_early(const Block& body);
/// The statement's own, or all those of a Parallel, which is never taken apart.
inline std::vector<Touch> touches_of_step(const Stmt& stmt) {
  return stmt.is<Parallel>() ? touches(stmt) : own_touches(stmt);
}
bool writes(const std::vector<Touch>& touches, const BufferRef& buffer);
bool reads(const std::vector<Touch>& touches, const BufferRef& buffer);
inline bool uses_buffer(const std::vector<Touch>& touches, const BufferRef& buffer) {
  return reads(touches, buffer) || writes(touches, buffer);
}

}  // namespace tilert::passes
