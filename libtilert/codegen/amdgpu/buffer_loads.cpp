#include "codegen/amdgpu/buffer_loads.h"

#include <llvm/ADT/SmallPtrSet.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>

#include <bit>

#include "ir/linear.h"

namespace tilert::codegen {
namespace {

using namespace llvm::Intrinsic;

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kDescriptorSpace = 8;
constexpr uint32_t kBound = uint32_t{1} << 31;

/// The last word of a descriptor: 32-bit data and, on RDNA, the mode that compares just the offset with the bound.
uint32_t descriptor_flags(const Target& target) { return target.warp_size == 64 ? 0x0002'0000 : 0x3100'4000; }

/// Whether it may differ among the lanes of a wave. A wrong "no" costs only speed: LLVM then loops over the values.
bool varies(const Value* value, llvm::SmallPtrSetImpl<const Value*>& seen) {
  const auto* instruction = llvm::dyn_cast<llvm::Instruction>(value);
  if (instruction == nullptr || !seen.insert(value).second) return false;
  if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(value)) {
    if (load->getPointerAddressSpace() != kGlobalSpace) return true;
  } else if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(value)) {
    if (call->isConvergent() || call->getIntrinsicID() == amdgcn_workitem_id_x) return true;
  } else if (instruction->isAtomic()) {
    return true;
  }
  return llvm::any_of(instruction->operands(), [&](const Value* operand) { return varies(operand, seen); });
}

bool varies(const Value* value) {
  llvm::SmallPtrSet<const Value*, 16> seen;
  return varies(value, seen);
}

}  // namespace

Value* load_through_descriptor(Emitter& emitter, const Target& target, Value* condition, const ir::Expr& load) {
  const DType element = load->buffer->type;
  const ir::Expr& offset = load->operands[0];
  const int bytes = load.type().bytes();
  // What the offset reads might itself be readable only under the condition.
  if (element.element().is_packed() || bytes > target.vector_bytes || !std::has_single_bit<unsigned>(bytes) ||
      offset->reads_memory || !ir::is_index_type(offset.type()) || !varies(condition)) {
    return nullptr;
  }
  const ir::Linear whole = ir::Linear::of(offset);
  ir::Linear shared{offset.type()};
  ir::Linear own{.type = offset.type(), .constant = whole.constant};
  for (const ir::Linear::Term& term : whole.terms)
    (varies(emitter.evaluate(term.atom).value) ? own : shared).terms.push_back(term);
  // A wave's part of an int32 offset could overflow where the whole does not.
  const ir::Range limits = ir::Range::of(offset.type());
  const bool is_exact = offset.type() == kInt64 || (shared.min() >= limits.min && shared.max() <= limits.max);
  if (!is_exact || own.min() < 0 || own.max() * element.bytes() + bytes > kBound) return nullptr;

  Builder& b = emitter.builder();
  Value* base = emitter.address_of({load->buffer, {shared.build()}});
  if (varies(base)) return nullptr;
  Value* descriptor =
      b.CreateIntrinsic(b.getPtrTy(kDescriptorSpace), amdgcn_make_buffer_rsrc,
                        {base, b.getInt16(0), b.getInt64(kBound), b.getInt32(descriptor_flags(target))});
  Value* place = emitter.evaluate(ir::cast(own.build(), kInt32) * element.bytes()).value;
  Arithmetic& arithmetic = emitter.arithmetic();
  llvm::Type* words = bytes < 4 ? b.getIntNTy(8 * bytes) : arithmetic.type_of(kInt32.with_lanes(bytes / 4));
  Value* loaded = b.CreateIntrinsic(
      words, amdgcn_raw_ptr_buffer_load,
      {descriptor, b.CreateSelect(condition, place, b.getInt32(kBound)), b.getInt32(0), b.getInt32(0)});
  return arithmetic.from_stored(b.CreateBitCast(loaded, arithmetic.stored_type_of(load.type())), load.type());
}

}  // namespace tilert::codegen
