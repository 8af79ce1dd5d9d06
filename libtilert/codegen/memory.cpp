// The emitter's loads, stores and atomics.

#include <llvm/IR/Module.h>

#include "codegen/emitter.h"
#include "ir/linear.h"
#include "support/error.h"

namespace tilert::codegen {
namespace {

ir::ExprKind kind_of(ir::Combine combine) {
  using enum ir::ExprKind;
  return std::array{Add, Max, Min, And, Or, Xor}.at(static_cast<size_t>(combine));
}

llvm::AtomicOrdering ordering_of(ir::MemoryOrder order) {
  using enum llvm::AtomicOrdering;
  return std::array{Monotonic, Acquire, Release, AcquireRelease, SequentiallyConsistent}.at(static_cast<size_t>(order));
}

llvm::AtomicRMWInst::BinOp operation_of(ir::Combine combine, DType type) {
  using enum llvm::AtomicRMWInst::BinOp;
  if (type.is_float()) return FAdd;
  const bool is_signed = type.is_signed();
  return std::array{Add, is_signed ? Max : UMax, is_signed ? Min : UMin, And, Or, Xor}.at(static_cast<size_t>(combine));
}

/// An atomic need not be seen by other GPUs, which would cost more.
llvm::SyncScope::ID device_scope(const Unit& unit) {
  if (unit.target.runs_on_host()) return llvm::SyncScope::System;
  return unit.module.getContext().getOrInsertSyncScopeID(unit.target.isa == Isa::Amdgpu ? "agent" : "device");
}

}  // namespace

/// The constant part comes last: the accesses of an unrolled loop then share one register and differ in an immediate.
Value* Emitter::address_in(const ir::Buffer& buffer, const ir::Expr& offset) {
  Value* address = base_of(buffer);
  expect(address != nullptr, "a buffer belongs to neither the program nor the kernel");
  const ir::Expr units = buffer.type.is_packed() ? offset / 2 : offset;
  const int64_t fixed = ir::is_index_type(units.type()) ? ir::Linear::of(units).constant : 0;
  const ir::Expr varying = fixed == 0 ? units : units - fixed;
  if (!varying.is_integer(0)) {
    const bool is_short = unit_.module.getDataLayout().getIndexTypeSizeInBits(address->getType()) == 32;
    Value* index = arithmetic_->cast(compute(varying), is_short ? kInt32 : kInt64);
    address = b_.CreateGEP(b_.getIntNTy(8 * buffer.type.bytes()), address, index);
  }
  return fixed == 0 ? address : b_.CreateConstGEP1_64(b_.getInt8Ty(), address, fixed * buffer.type.bytes());
}

/// How far up its byte a packed element lies: 0 or 4 bits.
Value* Emitter::place_in_byte(const ir::Expr& offset) { return compute_value(ir::cast(offset % 2 * 4, kUInt8)); }

llvm::Align Emitter::alignment_of(DType type) const {
  if (unit_.target.runs_on_host()) return llvm::Align(type.element().bytes());
  return llvm::commonAlignment(llvm::Align(unit_.target.vector_bytes), type.bytes());
}

Value* Emitter::load(const ir::Buffer& buffer, const ir::Expr& offset, DType type) {
  Value* address = address_in(buffer, offset);
  before_access(buffer, address, type, ir::Access::Read);
  Value* stored = emit_load(buffer, address, type);
  return arithmetic_->from_stored(type.is_packed() ? b_.CreateLShr(stored, place_in_byte(offset)) : stored, type);
}

void Emitter::store(const ir::Buffer& buffer, const ir::Expr& offset, const Term& term) {
  if (term.type.is_packed()) return store_nibble(buffer, offset, term.value);
  Value* address = address_in(buffer, offset);
  before_access(buffer, address, term.type, ir::Access::Write);
  emit_store(buffer, address, {arithmetic_->to_stored(term), term.type});
}

/// Flips the bits that differ, since the other half of the byte may be another thread's to write.
void Emitter::store_nibble(const ir::Buffer& buffer, const ir::Expr& offset, Value* nibble) {
  Value* address = address_in(buffer, offset);
  Value* place = place_in_byte(offset);
  const bool is_private =
      buffer.scope == ir::Scope::Local || (buffer.scope == ir::Scope::Shared && unit_.kernel.threads == 1);
  before_access(buffer, address, kUInt8, is_private ? ir::Access::Write : ir::Access::Update);
  llvm::LoadInst* old = b_.CreateLoad(b_.getInt8Ty(), address);
  Value* mask = b_.CreateShl(b_.getInt8(0xF), place);
  Value* placed = b_.CreateShl(nibble, place);
  if (is_private) return void(b_.CreateStore(b_.CreateOr(b_.CreateAnd(old, b_.CreateNot(mask)), placed), address));
  old->setAtomic(llvm::AtomicOrdering::Monotonic, device_scope(unit_));
  emit_atomic({.combine = ir::Combine::Xor}, address, {b_.CreateXor(b_.CreateAnd(old, mask), placed), kUInt8});
}

Value* Emitter::emit_load(const ir::Buffer& /*buffer*/, Value* address, DType type) {
  return b_.CreateAlignedLoad(arithmetic_->stored_type_of(type), address, alignment_of(type));
}

void Emitter::emit_store(const ir::Buffer& /*buffer*/, Value* address, const Term& term) {
  b_.CreateAlignedStore(term.value, address, alignment_of(term.type));
}

void Emitter::emit(const ir::Store& op) {
  const Term value = evaluate(op.value);
  store(*op.to.buffer, offset_of(op.to), value);
}

void Emitter::emit(const ir::Atomic& op) {
  const ir::Buffer& buffer = *op.to.buffer;
  const Term operand = evaluate(op.value);
  const DType type = operand.type;
  Value* previous = nullptr;
  if (buffer.scope == ir::Scope::Local) {
    previous = load(buffer, offset_of(op.to), type);
    store(buffer, offset_of(op.to), {arithmetic_->apply(kind_of(op.combine), {{previous, type}, operand}), type});
  } else if (type.element().is_packed()) {
    throw Error(ErrorCode::Unsupported, format("there is no atomic of {}", type.name()), location());
  } else {
    Value* address = address_of(op.to);
    before_access(buffer, address, type, ir::Access::Update);
    previous = emit_atomic(op, address, operand);
  }
  if (op.previous) define(op.previous, previous);
}

Value* Emitter::emit_atomic(const ir::Atomic& op, Value* address, const Term& operand) {
  const DType element = operand.type.element();
  if (operand.type.lanes > 1) {
    llvm::SmallVector<Value*> previous;
    for (int lane = 0; lane < operand.type.lanes; ++lane) {
      Value* place = b_.CreateConstGEP1_64(b_.getIntNTy(element.bits()), address, lane);
      previous.push_back(emit_atomic(op, place, {arithmetic_->lane(operand.value, lane), element}));
    }
    return arithmetic_->pack(previous);
  }
  const bool adds_floats = op.combine == ir::Combine::Add && operand.value->getType()->isFloatingPointTy();
  if (!element.is_integer() && !adds_floats) return compare_and_swap(op, address, operand);
  return b_.CreateAtomicRMW(operation_of(op.combine, element), address, operand.value, {}, ordering_of(op.order),
                            device_scope(unit_));
}

Value* Emitter::load_atomically(Value* address, DType type, ir::MemoryOrder order, llvm::SyncScope::ID scope) {
  llvm::LoadInst* bits = b_.CreateLoad(b_.getIntNTy(type.bits()), address);
  bits->setAtomic(ordering_of(order), scope);
  return arithmetic_->from_bits(bits, type);
}

void Emitter::store_atomically(Value* address, const Term& term, ir::MemoryOrder order, llvm::SyncScope::ID scope) {
  b_.CreateStore(arithmetic_->to_bits(term, term.type.bits()), address)->setAtomic(ordering_of(order), scope);
}

Value* Emitter::compare_and_swap(const ir::Atomic& op, Value* address, const Term& operand) {
  const int bits = operand.type.bits();
  llvm::LoadInst* guess = b_.CreateLoad(b_.getIntNTy(bits), address);
  guess->setAtomic(llvm::AtomicOrdering::Monotonic, device_scope(unit_));
  llvm::BasicBlock* retry = new_block("retry");
  llvm::BasicBlock* swapped = new_block("swapped");
  enter(retry);
  llvm::PHINode* expected = b_.CreatePHI(guess->getType(), 2);
  expected->addIncoming(guess, guess->getParent());
  const Term previous{arithmetic_->from_bits(expected, operand.type), operand.type};
  const Term combined{arithmetic_->apply(kind_of(op.combine), {previous, operand}), operand.type};
  Value* outcome = b_.CreateAtomicCmpXchg(address, expected, arithmetic_->to_bits(combined, bits), {},
                                          ordering_of(op.order), llvm::AtomicOrdering::Monotonic, device_scope(unit_));
  expected->addIncoming(b_.CreateExtractValue(outcome, 0), retry);
  b_.CreateCondBr(b_.CreateExtractValue(outcome, 1), swapped, retry);
  enter(swapped);
  return previous.value;
}

}  // namespace tilert::codegen
