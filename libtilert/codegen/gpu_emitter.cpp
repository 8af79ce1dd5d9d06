#include "codegen/gpu_emitter.h"

#include <llvm/IR/ConstantRange.h>

#include <algorithm>

#include "ir/hardware_ops.h"

namespace tilert::codegen {

GpuEmitter::GpuEmitter(const Unit& unit) : Emitter(unit) {
  for (const ir::Touch& touch : ir::touches(unit.kernel.body))
    if (touch.writes()) written_.insert(ir::storage_of(touch.buffer).get());
  ir::walk(unit.kernel.body, [&](const ir::Stmt& stmt) {
    if (const auto* store = stmt.as<ir::TmaStore>())
      written_.insert(unit.kernel.tensor_maps.at(store->tensor_map).tensor.get());
  });
}

std::vector<llvm::Type*> GpuEmitter::argument_types() {
  std::vector<llvm::Type*> types;
  for (const Argument& argument : arguments())
    types.push_back(argument.buffer ? b_.getPtrTy(kGlobalSpace) : arithmetic_->stored_type_of(argument.var.type()));
  return types;
}

Value* GpuEmitter::special_register(llvm::Intrinsic::ID name, int64_t limit) {
  llvm::CallInst* value = b_.CreateIntrinsic(name, {});
  value->addRangeRetAttr({llvm::APInt(32, 0), llvm::APInt(32, limit)});
  return value;
}

bool GpuEmitter::stays_constant(const ir::Buffer& tensor) const {
  return std::ranges::none_of(written_, [&](const ir::Buffer* written) { return ir::may_alias(*written, tensor); });
}

/// Printing the message would make ptxas serialise every wgmma of the kernel.
void GpuEmitter::emit_failure(const std::string& /*message*/) { b_.CreateIntrinsic(llvm::Intrinsic::trap, {}); }

/// The GPU gives some number for a division by zero, where LLVM might drop the code around it.
Value* GpuEmitter::guard_divisor(Value* divisor) {
  return b_.CreateBinaryIntrinsic(llvm::Intrinsic::umax, divisor, llvm::ConstantInt::get(divisor->getType(), 1));
}

Value* GpuEmitter::shared_window_address(Value* pointer) { return b_.CreatePtrToInt(pointer, b_.getInt32Ty()); }

Value* GpuEmitter::emit_load(const ir::Buffer& buffer, Value* address, DType type) {
  auto* load = llvm::cast<llvm::LoadInst>(Emitter::emit_load(buffer, address, type));
  if (buffer.scope == ir::Scope::Global && stays_constant(buffer))
    load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(b_.getContext(), {}));
  return load;
}

}  // namespace tilert::codegen
