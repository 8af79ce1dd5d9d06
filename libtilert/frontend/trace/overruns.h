#pragma once

#include "ir/program.h"

namespace tilert::frontend {

/// Enlarges each fragment that a `T.Parallel` surely stores beyond, to the extents of that loop. TileLang gives a
/// fragment the registers that its loops need, whatever its shape, and kernels that it ships rely on that.
void grow_overrun_fragments(ir::Kernel& kernel);

}  // namespace tilert::frontend
