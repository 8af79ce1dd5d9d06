#pragma once

#include <string>

#include "ir/buffer.h"
#include "layout/table.h"
#include "target/target.h"

namespace tilert::frontend {

/// Evaluates a Python expression among TileLang's layout functions, in which `tile` is that shared buffer. It may give
/// a layout, a function that makes one of a buffer, or an index map.
layout::Table named_layout(const std::string& expression, const ir::BufferRef& tile, const Target& target);

}  // namespace tilert::frontend
