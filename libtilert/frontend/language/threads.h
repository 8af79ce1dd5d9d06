#pragma once

// What the files for per-thread code have in common.

#include "frontend/language/regions.h"
#include "ir/hardware_ops.h"
#include "support/warps.h"

namespace tilert::frontend {

/// Emits an op whose first field is its result, and returns that.
template <ir::Op Op>
ir::Expr emit_for_result(Builder& builder, DType type, Op op) {
  op.result = ir::variable(std::string(Op::kName), type);
  builder.emit(op);
  return op.result;
}

/// The body of a function that emits `op` and nothing else.
template <ir::Op Op>
Native::Body emits(Op op) {
  return [op](Call& call) {
    call.in.builder().emit(op);
    return Value();
  };
}

/// A value that goes on acting as a run-time one, even where it can be told at compile time.
Value at_run_time(const ir::Expr& expr);
ir::Expr int32_argument(const Call& call, std::string_view parameter);
/// A compile-time integer from `least` to `most`.
int64_t integer_within(const Call& call, std::string_view parameter, int64_t least, int64_t most);
/// Whether a global element is inside its tensor.
ir::Expr in_bounds(const ir::Element& element);
/// The row-major position of an element in its buffer, and the reverse.
ir::Expr position_of(const ir::Element& element);
ir::Element element_at_position(const ir::BufferRef& buffer, ir::Expr position);
/// A scalar that each thread has for itself.
ir::Element thread_variable(Builder& builder, std::string name, const ir::Expr& first_value);

// barriers.cpp
ir::Element mbarrier_argument(const Call& call, std::string_view parameter);

// clusters.cpp
/// The `cluster_dims` of a launch over `grid`.
std::array<int64_t, 3> cluster_argument(const Call& call, const std::array<ir::Expr, 3>& grid);
/// Comes last in a kernel: keeps each block running for as long as others may reach into it.
void end_cluster(Builder& builder);
ir::Expr rank_argument(const Call& call, std::string_view parameter);
/// Emits `copy` of `from` for a call that may have a `cluster_mask`. The blocks in the mask are given it, with the
/// region that the first of them names; the others are given no mask.
void emit_multicast(const Call& call, const ir::Region& from,
                    const std::function<void(const ir::Region& from, const ir::Expr& mask)>& copy);

// roles.cpp
/// Throws if the kernel's warp groups are sure to wait for registers for ever.
/// Drops all its requests if the warps of a group make theirs in separate branches, which PTX leaves undefined.
void settle_register_requests(ir::Kernel& kernel);

}  // namespace tilert::frontend
