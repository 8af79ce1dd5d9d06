#include "codegen/nvptx/nvptx.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>

#include "codegen/gpu_emitter.h"
#include "codegen/nvptx/instructions.h"
#include "codegen/nvptx/ptx_arithmetic.h"
#include "support/text.h"

namespace tilert::codegen {
namespace {

using namespace llvm::Intrinsic;

class NvptxEmitter final : public GpuEmitter {
 public:
  explicit NvptxEmitter(const Unit& unit) : GpuEmitter(unit), instructions_(*this, unit) {
    arithmetic_ = std::make_unique<PtxArithmetic>(b_, unit.target);
  }

  void run() {
    std::vector<llvm::Type*> types = argument_types();
    const size_t first_map = types.size();
    types.resize(first_map + unit_.kernel.tensor_maps.size(), b_.getPtrTy());

    llvm::Function* function = begin_function(types);
    function->setCallingConv(llvm::CallingConv::PTX_Kernel);
    function->setConvergent();
    function->addFnAttr("nvvm.maxntid", std::to_string(unit_.kernel.threads));
    function->addFnAttr("nvvm.minctasm", std::to_string(unit_.kernel.min_blocks));
    if (unit_.kernel.cluster_blocks() > 1) function->addFnAttr("nvvm.cluster_dim", join(unit_.kernel.cluster, ","));

    Launch launch{.shared = shared_memory(),
                  .thread_index = special_register(nvvm_read_ptx_sreg_tid_x, unit_.kernel.threads),
                  .block_index = {special_register(nvvm_read_ptx_sreg_ctaid_x, INT32_MAX),
                                  special_register(nvvm_read_ptx_sreg_ctaid_y, UINT16_MAX),
                                  special_register(nvvm_read_ptx_sreg_ctaid_z, UINT16_MAX)}};
    for (llvm::Argument& argument : function->args())
      argument.getArgNo() < first_map ? launch.arguments.push_back(&argument) : declare_tensor_map(argument);
    emit_kernel(launch);
  }

 private:
  Value* shared_memory() {
    constexpr const char* kName = "shared_memory";
    llvm::Type* type = llvm::ArrayType::get(b_.getInt8Ty(), 0);
    return unit_.module.getOrInsertGlobal(kName, type, [&] {
      auto* memory = new llvm::GlobalVariable(unit_.module, type, false, llvm::GlobalValue::ExternalLinkage, nullptr,
                                              kName, nullptr, llvm::GlobalValue::NotThreadLocal, kSharedSpace);
      memory->setAlignment(llvm::Align(1024));
      return memory;
    });
  }

  /// Unless it is a grid constant, the map is copied to the stack, where TMA cannot read it.
  void declare_tensor_map(llvm::Argument& argument) {
    llvm::AttrBuilder attributes(b_.getContext());
    attributes.addByValAttr(llvm::ArrayType::get(b_.getInt8Ty(), 128));
    argument.addAttrs(attributes.addAlignmentAttr(64).addAttribute("nvvm.grid_constant"));
    instructions_.tensor_maps.push_back(&argument);
  }

  void emit_own(const ir::Stmt& stmt) override { instructions_.emit(stmt); }

  /// A load that may be moved up must not follow a wait for the kernel that writes the tensor.
  bool stays_constant(const ir::Buffer& tensor) const override {
    return !starts_early_ && GpuEmitter::stays_constant(tensor);
  }

  /// LLVM ignores the order of most atomics here, so fences around a relaxed one give it.
  Value* emit_atomic(const ir::Atomic& op, Value* address, const Term& operand) override {
    using enum ir::MemoryOrder;
    const auto fence = [&](llvm::AtomicOrdering ordering) {
      b_.CreateFence(ordering, b_.getContext().getOrInsertSyncScopeID("device"));
    };
    if (op.order == Release || op.order == AcqRel) fence(llvm::AtomicOrdering::AcquireRelease);
    if (op.order == SeqCst) fence(llvm::AtomicOrdering::SequentiallyConsistent);
    Value* previous = op.combine == ir::Combine::Add ? add_vector(address, operand) : nullptr;
    if (previous == nullptr) previous = Emitter::emit_atomic({.combine = op.combine}, address, operand);
    if (op.order != Relaxed && op.order != Release) fence(llvm::AtomicOrdering::AcquireRelease);
    return previous;
  }

  /// Adds a vector of floats to global memory in one instruction, which LLVM lacks; null if the GPU does too.
  Value* add_vector(Value* address, const Term& operand) {
    const DType type = operand.type;
    const bool is_half = type.is_float() && type.scalar_bits() == 16;
    const bool is_known =
        unit_.target.compute_capability >= 90 ? is_half || type.element() == kFloat32 : type == kFloat16.with_lanes(2);
    const bool is_global = address->getType()->getPointerAddressSpace() == kGlobalSpace;
    if (!is_known || !is_global || type.lanes == 1 || type.bytes() > unit_.target.vector_bytes) return nullptr;

    const int count = type.bytes() / 4;
    Value* words = b_.CreateBitCast(operand.value, arithmetic_->type_of(kInt32.with_lanes(count)));
    std::vector<Value*> operands{address};
    for (int word = 0; word < count; ++word) operands.push_back(arithmetic_->lane(words, word));
    const auto list = [&](int first) {
      const std::string names =
          join(llvm::seq(first, first + count), ", ", [](int index) { return format("${}", index); });
      return count == 1 ? names : "{" + names + "}";
    };
    const char* element = !is_half ? "f32" : type.element() == kFloat16 ? "f16x2" : "bf16x2";
    const std::string text = format("atom.global.add{}{}.{} {}, [${}], {};", is_half ? ".noftz" : "",
                                    count == 1 ? "" : format(".v{}", count), element, list(0), count, list(count + 1));
    std::string constraints = "l";
    for (int word = 0; word < count; ++word) constraints = format("=r,{},r", constraints);
    const std::vector<llvm::Type*> results(count, b_.getInt32Ty());
    auto* signature =
        llvm::FunctionType::get(count == 1 ? results[0] : llvm::StructType::get(b_.getContext(), results),
                                llvm::map_to_vector(operands, [](Value* each) { return each->getType(); }), false);
    Value* previous = b_.CreateCall(llvm::InlineAsm::get(signature, text, constraints + ",~{memory}", true), operands);
    std::vector<Value*> parts;
    for (int word = 0; word < count; ++word)
      parts.push_back(count == 1 ? previous : b_.CreateExtractValue(previous, word));
    return b_.CreateBitCast(arithmetic_->pack(parts), operand.value->getType());
  }

  Instructions instructions_;
  bool starts_early_ = ir::contains<ir::AwaitPreviousKernel>(unit_.kernel.body);
};

}  // namespace

void emit_for_nvptx(const Unit& unit) { NvptxEmitter(unit).run(); }

}  // namespace tilert::codegen
