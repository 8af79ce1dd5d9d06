#pragma once

// Where the elements of a shared tile lie.

#include "ir/program.h"
#include "layout/shared_layout.h"

namespace tilert::ir {

/// Of the last two dimensions.
layout::SharedLayout shared_layout_of(const Allocation& tile);

/// For each element in row-major order, its offset in elements.
std::vector<int64_t> element_offsets(const Allocation& tile);

}  // namespace tilert::ir
