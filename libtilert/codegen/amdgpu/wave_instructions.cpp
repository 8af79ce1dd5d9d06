#include "codegen/amdgpu/wave_instructions.h"

#include <llvm/IR/IntrinsicsAMDGPU.h>

#include <algorithm>

#include "codegen/amdgpu/limits.h"
#include "support/error.h"

namespace tilert::codegen {
namespace {

using namespace llvm::Intrinsic;
using enum llvm::AtomicOrdering;

constexpr int kWarpLanes = 32;

}  // namespace

bool WaveInstructions::emit(const ir::Stmt& stmt) {
  using namespace ir;
  return dispatch<Barrier, BarrierCount, SyncWarp, Shuffle, Ballot, Match, ActiveLanes, Elect, Exit, AtomicLoad,
                  AtomicStore, MbarrierInit, MbarrierArrive, MbarrierWait, CpAsyncArrive, Mma>(stmt);
}

void WaveInstructions::between_fences(ID barrier, const char* scope_name) {
  b_.CreateFence(Release, scope(scope_name));
  b_.CreateIntrinsic(barrier, {});
  b_.CreateFence(Acquire, scope(scope_name));
}

void WaveInstructions::emit(const ir::Barrier& /*op*/) { between_fences(amdgcn_s_barrier, "workgroup"); }

void WaveInstructions::emit(const ir::SyncWarp& /*op*/) { between_fences(amdgcn_wave_barrier, "wavefront"); }

void WaveInstructions::emit(const ir::BarrierCount& op) {
  Value* vote = b_.CreateZExt(value_of(op.predicate), b_.getInt32Ty());
  emit(ir::Barrier{});  // Others may still be reading the last count.
  b_.CreateStore(b_.getInt32(0), tally_)->setAtomic(Monotonic, scope("workgroup"));
  emit(ir::Barrier{});
  b_.CreateAtomicRMW(llvm::AtomicRMWInst::Add, tally_, vote, {}, Monotonic, scope("workgroup"));
  emit(ir::Barrier{});
  emitter_.define(op.result, b_.CreateLoad(b_.getInt32Ty(), tally_));
}

/// A lane that would look beyond its group reads itself, but Xor may look into an earlier group of its warp.
Value* WaveInstructions::source_lane(const ir::Shuffle& op) {
  const auto width = static_cast<double>(op.width);
  const Number own = Number(b_, thread_) & static_cast<double>(target_.warp_size - 1);
  const Number given = Number(b_, value_of(op.lane)) & (std::max<double>(width, kWarpLanes) - 1);
  const Number first = own & -width;
  if (op.mode == ir::ShuffleMode::Index) return (first + (given & (width - 1))).value();
  if (op.mode == ir::ShuffleMode::Up) return select(own - given >= first, own - given, own).value();
  const Number other =
      op.mode == ir::ShuffleMode::Xor ? own.with(b_.CreateXor(own.value(), given.value())) : own + given;
  return select(other < first + width, other, own).value();
}

void WaveInstructions::emit(const ir::Shuffle& op) {
  const Term value = emitter_.evaluate(op.value);
  const int64_t flip = op.mode == ir::ShuffleMode::Xor ? op.lane.as_integer().value_or(-1) : -1;
  // ds_swizzle needs no address: its pattern keeps the five bits of a lane's number, and flips some.
  const bool is_swizzle = flip >= 0 && flip < std::min<int64_t>(op.width, kWarpLanes);
  Value* selector = is_swizzle ? b_.getInt32(flip << 10 | 0x1F) : b_.CreateShl(source_lane(op), 2);
  const int words = value.type.bits() > 32 ? 2 : 1;
  Arithmetic& arithmetic = emitter_.arithmetic();
  Value* bits = arithmetic.to_bits(value, 32 * words);
  Value* sent = b_.CreateBitCast(bits, arithmetic.type_of(kInt32.with_lanes(words)));
  llvm::SmallVector<Value*> received;
  for (int word = 0; word < words; ++word) {
    Value* part = arithmetic.lane(sent, word);
    received.push_back(is_swizzle ? b_.CreateIntrinsic(amdgcn_ds_swizzle, {part, selector})
                                  : b_.CreateIntrinsic(amdgcn_ds_bpermute, {selector, part}));
  }
  emitter_.define(op.result,
                  arithmetic.from_bits(b_.CreateBitCast(arithmetic.pack(received), bits->getType()), value.type));
}

Value* WaveInstructions::wave_votes(Value* predicate) {
  return b_.CreateIntrinsic(b_.getIntNTy(target_.warp_size), amdgcn_ballot, {predicate});
}

Value* WaveInstructions::warp_votes(Value* predicate) {
  Value* votes = wave_votes(predicate);
  Value* first_lane = b_.CreateAnd(thread_, target_.warp_size - kWarpLanes);
  return b_.CreateTrunc(b_.CreateLShr(votes, b_.CreateZExt(first_lane, votes->getType())), b_.getInt32Ty());
}

void WaveInstructions::emit(const ir::Ballot& op) {
  Value* predicate = value_of(op.predicate);
  emitter_.define(op.result, op.width > kWarpLanes ? wave_votes(predicate)
                                                   : b_.CreateAnd(warp_votes(predicate), value_of(op.mask)));
}

/// The lanes that agree with this one on every bit.
void WaveInstructions::emit(const ir::Match& op) {
  const Term value = emitter_.evaluate(op.value);
  const int count = 8 * value.type.bytes();
  Value* bits = emitter_.arithmetic().to_bits(value, count);
  Value* agreeing = b_.CreateAnd(warp_votes(b_.getTrue()), value_of(op.mask));
  for (int place = 0; place < count; ++place) {
    Value* is_set = b_.CreateTrunc(b_.CreateLShr(bits, place), b_.getInt1Ty());
    Value* with_it_set = warp_votes(is_set);
    agreeing = b_.CreateAnd(agreeing, b_.CreateSelect(is_set, with_it_set, b_.CreateNot(with_it_set)));
  }
  emitter_.define(op.result, agreeing);
}

void WaveInstructions::emit(const ir::ActiveLanes& op) { emitter_.define(op.result, warp_votes(b_.getTrue())); }

void WaveInstructions::emit(const ir::Elect& op) {
  emitter_.define(op.result, b_.CreateIsNull(b_.CreateAnd(thread_, kWarpLanes - 1)));
}

void WaveInstructions::emit(const ir::Exit& /*op*/) { emitter_.end_thread(); }

void WaveInstructions::emit(const ir::AtomicLoad& op) {
  emitter_.define(op.result,
                  emitter_.load_atomically(emitter_.address_of(op.from), op.result.type(), op.order, scope("agent")));
}

void WaveInstructions::emit(const ir::AtomicStore& op) {
  const Term value = emitter_.evaluate(op.value);
  emitter_.store_atomically(emitter_.address_of(op.to), value, op.order, scope("agent"));
}

// An mbarrier is two words. The second is how many arrivals a phase takes. The first counts them round two phases,
// so the parity is whether it has reached the second.

Value* WaveInstructions::expected_arrivals(Value* barrier) {
  return b_.CreateLoad(b_.getInt32Ty(), b_.CreateConstGEP1_32(b_.getInt32Ty(), barrier, 1));
}

void WaveInstructions::emit(const ir::MbarrierInit& op) {
  b_.CreateStore(b_.getInt64(op.arrivals << 32), emitter_.address_of(op.barrier));
}

void WaveInstructions::emit(const ir::MbarrierArrive& op) {
  Value* barrier = emitter_.address_of(op.barrier);
  const Number last = Number(b_, expected_arrivals(barrier)) * 2 - 1;
  b_.CreateAtomicRMW(llvm::AtomicRMWInst::UIncWrap, barrier, last.value(), {}, Release, scope("workgroup"));
}

/// The copies were done at once.
void WaveInstructions::emit(const ir::CpAsyncArrive& op) {
  if (op.counts) emit(ir::MbarrierArrive{op.barrier});
}

void WaveInstructions::emit(const ir::MbarrierWait& op) {
  Value* barrier = emitter_.address_of(op.barrier);
  Value* awaits_odd = b_.CreateTrunc(value_of(op.parity), b_.getInt1Ty());
  Value* expected = expected_arrivals(barrier);
  llvm::Function* function = b_.GetInsertBlock()->getParent();
  auto* waiting = llvm::BasicBlock::Create(b_.getContext(), "waiting", function);
  auto* completed = llvm::BasicBlock::Create(b_.getContext(), "completed", function);
  b_.CreateBr(waiting);
  b_.SetInsertPoint(waiting);
  b_.CreateIntrinsic(amdgcn_s_sleep, {b_.getInt32(1)});
  Value* arrivals = emitter_.load_atomically(barrier, kInt32, ir::MemoryOrder::Acquire, scope("workgroup"));
  b_.CreateCondBr(b_.CreateICmpEQ(b_.CreateICmpUGE(arrivals, expected), awaits_odd), waiting, completed);
  b_.SetInsertPoint(completed);
}

void WaveInstructions::emit(const ir::Mma& op) {
  const AmdInstruction* instruction = find_instruction(matrix_instructions_, op);
  expect(instruction != nullptr, "a matrix instruction that the target lacks has reached code generation");
  std::string name = "llvm.amdgcn." + instruction->name;
  std::ranges::replace(name, '_', '.');
  const ID id = lookupIntrinsicID(name);

  Arithmetic& arithmetic = emitter_.arithmetic();
  const auto read = [&](const ir::Element& first, llvm::Type* type) {
    return b_.CreateAlignedLoad(type, emitter_.address_of(first), llvm::Align(first.buffer->type.bytes()));
  };
  llvm::Type* sum = arithmetic.type_of(instruction->c);
  Value* c = read(op.c, sum);
  std::vector<Value*> operands;
  if (!isOverloaded(id)) {
    // An MFMA, with no broadcasts among its lanes.
    llvm::Type* input = getType(b_.getContext(), id)->getParamType(0);
    operands = {read(op.a, input), read(op.b, input), c, b_.getInt32(0), b_.getInt32(0), b_.getInt32(0)};
  } else {
    const DType a = instruction->a;
    llvm::Type* input = arithmetic.type_of(a.scalar_bits() == 8 ? kInt32.with_lanes(a.bytes() / 4) : a);
    operands = {read(op.a, input), read(op.b, input), c};
    // Both are signed, and the sum wraps.
    if (!a.is_float()) operands = {b_.getTrue(), operands[0], b_.getTrue(), operands[1], c, b_.getFalse()};
  }
  b_.CreateAlignedStore(b_.CreateIntrinsic(sum, id, operands), emitter_.address_of(op.c),
                        llvm::Align(op.c.buffer->type.bytes()));
}

}  // namespace tilert::codegen
