#pragma once

// Layouts as tables, for `tilert layout`.

#include "compiler/compiler.h"
#include "layout/table.h"

namespace tilert::compiler {

/// Of each fragment and shared tile of the fast variant. A tile's accesses are those of the first warp that makes
/// each, in the first block and the first iteration of every loop.
std::vector<layout::Table> kernel_layouts(const Request& request);

/// An operand of a matrix instruction, as in "m16n8k16.f32.f16:A", or what frontend::named_layout takes.
layout::Table named_layout(const std::string& name, const std::vector<int64_t>& shape, DType type);

}  // namespace tilert::compiler
