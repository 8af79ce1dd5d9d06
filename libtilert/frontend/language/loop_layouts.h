#pragma once

// Which thread runs each iteration of a T.Parallel, where the kernel has said so.

#include "frontend/language/layout_objects.h"
#include "frontend/trace/builder.h"
#include "ir/tile_ops.h"

namespace tilert::frontend {

/// Makes `loop` follow `given`, which may be null, or else the layout of a fragment that the passes cannot keep.
/// The kernel's allocations from `first_own` on were made in its body.
void follow_layouts(Interpreter& in, ir::Parallel& loop, const Layout* given, size_t first_own);

}  // namespace tilert::frontend
