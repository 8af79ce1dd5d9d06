#pragma once

// Where the elements of a shared tile lie.

#include "ir/program.h"
#include "layout/shared_layout.h"

namespace tilert::ir {

/// Of the last two dimensions.
layout::SharedLayout shared_layout_of(const Allocation& tile);

/// The tile's own index map, or the one that its swizzle comes to.
IndexMap index_map_of(const Allocation& tile);
Expr offset_at(const IndexMap& map, const std::vector<Expr>& indices);

/// For each element in row-major order, its offset in elements.
std::vector<int64_t> element_offsets(const Allocation& tile);

}  // namespace tilert::ir
