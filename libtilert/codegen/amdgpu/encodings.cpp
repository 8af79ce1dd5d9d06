#include "codegen/amdgpu/encodings.h"

#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>

#include "support/error.h"
#include "support/text.h"

namespace tilert::codegen {

/// SIInstrInfo::pseudoToMCOpcode, whose header LLVM does not install. Negative if the part has no such instruction.
int encoding_of(const llvm::TargetInstrInfo* instructions,
                int opcode) asm("_ZNK4llvm11SIInstrInfo16pseudoToMCOpcodeEi");

namespace {

char identity = 0;

class EncodingCheck final : public llvm::MachineFunctionPass {
 public:
  EncodingCheck() : MachineFunctionPass(identity) {}

 protected:
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override {
    usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(usage);
  }

  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    const llvm::TargetInstrInfo* instructions = function.getSubtarget().getInstrInfo();
    for (const llvm::MachineBasicBlock& block : function) {
      for (const llvm::MachineInstr& instruction : block.instrs()) {
        if (encoding_of(instructions, static_cast<int>(instruction.getOpcode())) >= 0) continue;
        bug(format("LLVM chose {}, which the part lacks", instructions->getName(instruction.getOpcode()).lower()));
      }
    }
    return false;
  }
};

}  // namespace

llvm::Pass* make_encoding_check() { return new EncodingCheck; }

}  // namespace tilert::codegen
