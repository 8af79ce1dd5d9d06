#pragma once

#include "codegen/emitter.h"

namespace tilert::codegen {

/// Loads from a tensor if `condition` holds and gives zeros if not, with no branch; null if it cannot.
///
/// A buffer load adds a 32-bit offset of each lane's to a base that the wave shares, and gives zeros beyond a bound.
/// All of the address that is the same across the wave goes into the base, so the tensor may be of any size. The lanes
/// for which the condition fails are given an offset beyond the bound.
Value* load_through_descriptor(Emitter& emitter, const Target& target, Value* condition, const ir::Expr& load);

}  // namespace tilert::codegen
