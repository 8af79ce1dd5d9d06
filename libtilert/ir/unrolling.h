#pragma once

#include "ir/ops.h"

namespace tilert::ir {

/// Whether the loop is written out once for each index: it asks to be, and would not grow too long.
bool is_unrolled(const For& loop);

}  // namespace tilert::ir
