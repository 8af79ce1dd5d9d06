#include "codegen/amdgpu/amdgpu.h"

#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/Module.h>

#include "codegen/amdgpu/amd_arithmetic.h"
#include "codegen/amdgpu/buffer_loads.h"
#include "codegen/amdgpu/wave_instructions.h"
#include "codegen/gpu_emitter.h"
#include "support/error.h"
#include "support/integer.h"

namespace tilert::codegen {
namespace {

using namespace llvm::Intrinsic;

class AmdgpuEmitter final : public GpuEmitter {
 public:
  explicit AmdgpuEmitter(const Unit& unit) : GpuEmitter(unit) {
    arithmetic_ = std::make_unique<AmdArithmetic>(b_, unit.target);
  }

  void run() {
    // The newest that every ROCm from 6.0 on loads.
    constexpr uint32_t kCodeObjectVersion = 500;
    unit_.module.setModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", kCodeObjectVersion);
    llvm::Function* function = begin_function(argument_types());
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

  Value* emit_load_or_zero(Value* condition, const ir::Expr& load) override {
    return load_through_descriptor(*this, unit_.target, condition, load);
  }

  std::optional<WaveInstructions> instructions_;
};

}  // namespace

Machine amdgpu_machine(const Target& target) {
  return {"amdgcn-amd-amdhsa", target.arch, format("+wavefrontsize{}", target.warp_size)};
}

void emit_for_amdgpu(const Unit& unit) { AmdgpuEmitter(unit).run(); }

}  // namespace tilert::codegen
