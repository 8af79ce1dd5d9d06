#pragma once

#include "codegen/emitter.h"
#include "ir/hardware_ops.h"
#include "target/amd.h"

namespace tilert::codegen {

/// Spells each hardware op that AMD's GPUs have, or can stand in for.
///
/// The IR's warp is 32 threads, so a wave of 64 is two warps. Its lanes run in step, so no op needs its mask to wait.
class WaveInstructions {
 public:
  /// `tally` is a word of shared memory, if the kernel has a BarrierCount.
  WaveInstructions(Emitter& emitter, const Target& target, Value* thread, Value* tally)
      : emitter_(emitter), b_(emitter.builder()), target_(target), thread_(thread), tally_(tally) {}

  /// Returns whether it knows the op.
  bool emit(const ir::Stmt& stmt);

 private:
  template <ir::Op... Ops>
  bool dispatch(const ir::Stmt& stmt) {
    return ((stmt.is<Ops>() && (emit(*stmt.as<Ops>()), true)) || ...);
  }

  void emit(const ir::Barrier& op);
  void emit(const ir::BarrierCount& op);
  void emit(const ir::SyncWarp& op);
  void emit(const ir::Shuffle& op);
  void emit(const ir::Ballot& op);
  void emit(const ir::Match& op);
  void emit(const ir::ActiveLanes& op);
  void emit(const ir::Elect& op);
  void emit(const ir::Exit& op);
  void emit(const ir::AtomicLoad& op);
  void emit(const ir::AtomicStore& op);
  void emit(const ir::MbarrierInit& op);
  void emit(const ir::MbarrierArrive& op);
  void emit(const ir::MbarrierWait& op);
  void emit(const ir::CpAsyncArrive& op);
  void emit(const ir::Mma& op);

  Value* value_of(const ir::Expr& expr) { return emitter_.evaluate(expr).value; }
  llvm::SyncScope::ID scope(const char* name) const { return b_.getContext().getOrInsertSyncScopeID(name); }
  void between_fences(llvm::Intrinsic::ID barrier, const char* scope_name);
  Value* source_lane(const ir::Shuffle& op);
  Value* wave_votes(Value* predicate);
  Value* warp_votes(Value* predicate);
  Value* expected_arrivals(Value* barrier);

  Emitter& emitter_;
  Builder& b_;
  const Target& target_;
  Value* thread_;
  Value* tally_;
  std::vector<AmdInstruction> matrix_instructions_ = amd_instructions(target_);
};

}  // namespace tilert::codegen
