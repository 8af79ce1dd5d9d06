#include "codegen/machine.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar.h>

#include <array>
#include <mutex>

#include "codegen/amdgpu/encodings.h"
#include "support/error.h"
#include "support/leash.h"

namespace tilert::codegen {
namespace {

/// A large gemm has some 9,000. A module of more can keep LLVM, and then an assembler, for a second.
constexpr unsigned kMostQuickInstructions = 12'000;

void throw_fatal_error(void* /*data*/, const char* reason, bool /*wants_report*/) {
  bug(format("LLVM gave up: {}", reason));
}

void throw_bad_alloc(void* /*data*/, const char* /*reason*/, bool /*wants_report*/) { throw std::bad_alloc(); }

void record_diagnostic(const llvm::DiagnosticInfo* diagnostic, void* errors) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  llvm::raw_string_ostream stream(*static_cast<std::string*>(errors));
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

std::unique_ptr<llvm::TargetMachine> make_target_machine(const Machine& machine) {
  const llvm::Triple triple(machine.triple);
  std::string problem;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, problem);
  expect(target != nullptr, problem);
  const auto level = machine.optimizes ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::None;
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(triple, machine.cpu, machine.features, {}, llvm::Reloc::PIC_, std::nullopt, level));
}

/// The kernel arrives unrolled, vectorised and with its indices simplified, so little of -O2 is left to do.
void add_optimizations(llvm::legacy::PassManager& passes) {
  passes.add(llvm::createSROAPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createCFGSimplificationPass());
  passes.add(llvm::createInstructionCombiningPass());
  passes.add(llvm::createLICMPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createCFGSimplificationPass());
}

/// Branch relaxation is the first to ask for the sizes of instructions.
struct Passes final : llvm::legacy::PassManager {
  bool checks_encodings = false;

  void add(llvm::Pass* pass) override {
    if (checks_encodings && pass->getPassID() == &llvm::BranchRelaxationPassID) PassManager::add(make_encoding_check());
    PassManager::add(pass);
  }
};

/// Everything that LLVM holds for one module.
struct Compilation {
  std::string errors;
  llvm::LLVMContext context;
  llvm::Module module{"tilert", context};
  std::unique_ptr<llvm::TargetMachine> machine;
  llvm::SmallString<0> text;
  llvm::raw_svector_ostream stream{text};
  Passes passes;

  Compilation(const Machine& description, Output output) : machine(make_target_machine(description)) {
    context.setDiagnosticHandlerCallBack(record_diagnostic, &errors);
    context.setDiscardValueNames(output != Output::Llvm);
    module.setTargetTriple(machine->getTargetTriple());
    module.setDataLayout(machine->createDataLayout());
    passes.checks_encodings = machine->getTargetTriple().isAMDGCN();
  }

  void run(Output output) {
    llvm::raw_string_ostream problems(errors);
    if (llvm::verifyModule(module, &problems)) return;
    passes.add(new llvm::TargetLibraryInfoWrapperPass(machine->getTargetTriple()));
    passes.add(llvm::createTargetTransformInfoWrapperPass(machine->getTargetIRAnalysis()));
    add_optimizations(passes);
    if (output != Output::Llvm) {
      using enum llvm::CodeGenFileType;
      machine->addPassesToEmitFile(passes, stream, nullptr, output == Output::Object ? ObjectFile : AssemblyFile);
    }
    passes.run(module);
    if (output == Output::Llvm) module.print(stream, nullptr);
  }
};

}  // namespace

void initialize_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_fatal_error_handler(throw_fatal_error);
    llvm::install_bad_alloc_error_handler(throw_bad_alloc);
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
    // LLVM offers these only as flags. Pointers to shared memory take one register, not two. Arithmetic stays where
    // it is written: moved down past a gemm, it would keep the last gemm's accumulator alive beside the new one.
    constexpr std::array kFlags{"tilert", "-nvptx-short-ptr", "-instcombine-code-sinking=0", "-disable-machine-sink"};
    llvm::cl::ParseCommandLineOptions(kFlags.size(), kFlags.data());
  });
}

std::string compile_module(const Machine& machine, Output output, const std::function<void(llvm::Module&)>& fill) {
  initialize_llvm();
  auto compilation = std::make_unique<Compilation>(machine, output);
  fill(compilation->module);
  if (compilation->module.getInstructionCount() > kMostQuickInstructions) heed_leash_before_long_step();
  // LLVM is not exception-safe: what a fatal error has passed through is leaked, since destroying it could crash.
  Compilation* running = compilation.release();
  running->run(output);
  compilation.reset(running);
  if (!compilation->errors.empty()) bug(format("LLVM refused the code: {}", compilation->errors));
  return std::string(compilation->text);
}

}  // namespace tilert::codegen
