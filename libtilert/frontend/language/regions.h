#pragma once

// What the operations on whole regions have in common.

#include "frontend/python/library.h"
#include "frontend/trace/builder.h"

namespace tilert::frontend {

using Indices = std::vector<ir::Expr>;

struct Transfer {
  ir::Region from;
  ir::Region to;
};

/// A tile operation casts each element, which cannot make a vector of a scalar or change a vector's length.
void check_lanes(const ir::Buffer& from, const ir::Buffer& to);

/// The regions that `T.copy` of these two arguments covers. Without their extents of 1 they have one shape.
Transfer pair_up(const Call& call, std::string_view from, std::string_view to);

/// `T.copy` of a pair of regions: by the block together, or by each thread if either is local.
void emit_copy(const Call& call, const Transfer& transfer);
ir::Eviction eviction_of(const Call& call);

/// The element of `region` at `indices`, which has one for each extent that is not 1.
ir::Element element_at(const ir::Region& region, const Indices& indices);
ir::Expr load_at(const ir::Region& region, const Indices& indices);

/// Independent iterations: shared among the block's threads or, if `per_thread`, all run by each.
void for_all(const Call& call, const std::vector<ir::Expr>& extents, bool per_thread,
             const std::function<void(const Indices&)>& body);

/// The extents of a region that must be a tile: constant, and not in global memory.
std::vector<int64_t> tile_extents(const ir::Region& region, std::string_view what);

/// The argument `dim`, which may count from the end.
int64_t axis_of(const Call& call, const ir::Region& region, int64_t fallback);

ir::ExprKind kind_of(ir::Combine combine);
inline ir::Expr joined(ir::Combine combine, const ir::Expr& a, const ir::Expr& b) {
  return ir::binary(kind_of(combine), a, b);
}

inline bool is_local(const ir::Region& region) { return region.buffer->scope == ir::Scope::Local; }

/// "a_tile (128, 64)".
std::string spell(const ir::Region& region);

}  // namespace tilert::frontend
