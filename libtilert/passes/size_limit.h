#pragma once

#include "ir/program.h"

namespace tilert::passes {

/// Throws if thread IR has too many operations to compile, counting a shared one at each use and an unrolled one in
/// each copy. Its own time is bounded, so it can go before whatever walks those.
void check_size(const ir::Program& program);

}  // namespace tilert::passes
