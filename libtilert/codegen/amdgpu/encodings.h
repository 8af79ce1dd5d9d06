#pragma once

namespace llvm {
class Pass;
}

namespace tilert::codegen {

/// For some intrinsics LLVM chooses an instruction that the part lacks, and crashes when it first asks for its size.
/// This pass must come before that. It throws an Internal error that names the instruction.
llvm::Pass* make_encoding_check();

}  // namespace tilert::codegen
