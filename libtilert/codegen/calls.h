#pragma once

// The ops of ir/call_ops.h in LLVM. A call that cannot be made is an error without a location.

#include "codegen/emitter.h"
#include "ir/call_ops.h"
#include "support/error.h"

namespace tilert::codegen {

void take_address(Emitter& emitter, const ir::TakeAddress& op);

/// Calls an intrinsic or a function of a library. Returns false if the call is left to the host.
bool call_linked(Emitter& emitter, const Unit& unit, const ir::CallFunction& op);

/// Calls the host::Callee at `callee`, and returns whether that failed.
Value* call_registered(Emitter& emitter, const ir::CallFunction& op, Value* callee);

}  // namespace tilert::codegen
