#include "codegen/amdgpu/amdgpu.h"

#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/Module.h>

#include <set>

#include "codegen/amdgpu/amd_arithmetic.h"
#include "codegen/amdgpu/buffer_loads.h"
#include "codegen/amdgpu/wave_instructions.h"
#include "codegen/emitter.h"
#include "support/error.h"
#include "support/integer.h"

namespace tilert::codegen {
namespace {

using namespace llvm::Intrinsic;

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;

class AmdgpuEmitter final : public Emitter {
 public:
  explicit AmdgpuEmitter(const Unit& unit) : Emitter(unit) {
    arithmetic_ = std::make_unique<AmdArithmetic>(b_, unit.target);
    for (const ir::Touch& touch : ir::touches(unit.kernel.body))
      if (touch.writes()) written_.insert(ir::storage_of(touch.buffer).get());
  }

  void run() {
    // The newest that every ROCm from 6.0 on loads.
    constexpr uint32_t kCodeObjectVersion = 500;
    unit_.module.setModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", kCodeObjectVersion);
    std::vector<llvm::Type*> types;
    for (const Argument& argument : arguments())
      types.push_back(argument.buffer ? b_.getPtrTy(kGlobalSpace) : arithmetic_->stored_type_of(argument.var.type()));
    llvm::Function* function = begin_function(types);
    describe(*function);

    Launch launch{.shared = shared_memory(),
                  .thread_index = special_register(amdgcn_workitem_id_x, unit_.kernel.threads),
                  .block_index = {special_register(amdgcn_workgroup_id_x, INT32_MAX),
                                  special_register(amdgcn_workgroup_id_y, INT32_MAX),
                                  special_register(amdgcn_workgroup_id_z, INT32_MAX)}};
    for (llvm::Argument& argument : function->args()) launch.arguments.push_back(&argument);
    Value* tally = b_.CreateConstGEP1_64(b_.getInt8Ty(), launch.shared, tally_offset());
    instructions_.emplace(*this, unit_.target, launch.thread_index, tally);
    emit_kernel(launch);
  }

 private:
  void describe(llvm::Function& function) const {
    constexpr int64_t kSimds = 4;
    const ir::Kernel& kernel = unit_.kernel;
    function.setCallingConv(llvm::CallingConv::AMDGPU_KERNEL);
    function.setConvergent();
    function.addFnAttr("uniform-work-group-size", "true");
    function.addFnAttr("amdgpu-flat-work-group-size", format("{},{}", kernel.threads, kernel.threads));
    if (kernel.min_blocks > 1) {
      const int64_t waves = kernel.min_blocks * ceil_div(kernel.threads, unit_.target.warp_size);
      function.addFnAttr("amdgpu-waves-per-eu", std::to_string(ceil_div(waves, kSimds)));
    }
    // Otherwise LLVM keeps half of CDNA's registers for accumulators, and copies those out for all other arithmetic.
    function.addFnAttr("amdgpu-agpr-alloc", "0");
    // Each would cost registers, or hidden arguments that the runtime must fill in at every launch.
    for (const char* unused : {"completion-action", "default-queue", "dispatch-id", "dispatch-ptr", "flat-scratch-init",
                               "heap-ptr", "hostcall-ptr", "implicitarg-ptr", "lds-kernel-id", "multigrid-sync-arg",
                               "queue-ptr", "workitem-id-y", "workitem-id-z"}) {
      function.addFnAttr(format("amdgpu-no-{}", unused));
    }
  }

  Value* special_register(ID name, int64_t limit) {
    llvm::CallInst* value = b_.CreateIntrinsic(name, {});
    value->addRangeRetAttr({llvm::APInt(32, 0), llvm::APInt(32, limit)});
    return value;
  }

  /// A BarrierCount counts in one word after the kernel's tiles.
  int64_t tally_offset() const { return round_up(unit_.kernel.shared_bytes, kInt32.bytes()); }

  Value* shared_memory() {
    const ir::Kernel& kernel = unit_.kernel;
    const int64_t bytes =
        ir::contains<ir::BarrierCount>(kernel.body) ? tally_offset() + kInt32.bytes() : kernel.shared_bytes;
    if (bytes > unit_.target.max_shared_bytes) {
      throw Error(ErrorCode::DoesNotFit, "no shared memory is left to count threads at a barrier", kernel.location)
          .note("use smaller tiles");
    }
    if (bytes == 0) return llvm::PoisonValue::get(b_.getPtrTy(kSharedSpace));
    llvm::Type* type = llvm::ArrayType::get(b_.getInt8Ty(), bytes);
    auto* memory = new llvm::GlobalVariable(unit_.module, type, false, llvm::GlobalValue::InternalLinkage,
                                            llvm::PoisonValue::get(type), unit_.symbol + "_shared", nullptr,
                                            llvm::GlobalValue::NotThreadLocal, kSharedSpace);
    memory->setAlignment(llvm::Align(1024));
    return memory;
  }

  void emit_own(const ir::Stmt& stmt) override {
    if (!instructions_->emit(stmt))
      throw Error(ErrorCode::Unsupported, format("{} has no {}", unit_.target.name, stmt.name()), location());
  }

  void emit_failure(const std::string& /*message*/) override { b_.CreateIntrinsic(trap, {}); }

  /// The GPU gives some number for a division by zero, where LLVM might drop the code around it.
  Value* guard_divisor(Value* divisor) override {
    return b_.CreateBinaryIntrinsic(umax, divisor, llvm::ConstantInt::get(divisor->getType(), 1));
  }

  Value* shared_window_address(Value* pointer) override { return b_.CreatePtrToInt(pointer, b_.getInt32Ty()); }

  /// What a whole wave reads of a tensor that the kernel never writes can then go through the scalar cache.
  Value* emit_load(const ir::Buffer& buffer, Value* address, DType type) override {
    auto* load = llvm::cast<llvm::LoadInst>(Emitter::emit_load(buffer, address, type));
    if (buffer.scope == ir::Scope::Global && !written_.contains(buffer.base ? buffer.base.get() : &buffer))
      load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(b_.getContext(), {}));
    return load;
  }

  Value* emit_load_or_zero(Value* condition, const ir::Expr& load) override {
    return load_through_descriptor(*this, unit_.target, condition, load);
  }

  std::optional<WaveInstructions> instructions_;
  std::set<const ir::Buffer*> written_;
};

}  // namespace

Machine amdgpu_machine(const Target& target) {
  return {"amdgcn-amd-amdhsa", target.arch, format("+wavefrontsize{}", target.warp_size)};
}

void emit_for_amdgpu(const Unit& unit) { AmdgpuEmitter(unit).run(); }

}  // namespace tilert::codegen
