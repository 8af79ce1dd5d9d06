#include "codegen/libraries.h"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Transforms/IPO/AlwaysInliner.h>

#include "ir/call_ops.h"
#include "ir/walk.h"
#include "support/error.h"

namespace tilert::codegen {
namespace {

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> pattern, Args&&... arguments) {
  fail(ErrorCode::Compile, pattern, std::forward<Args>(arguments)...);
}

std::unique_ptr<llvm::Module> read_library(const SourceFile& file, const llvm::Module& into) {
  llvm::StringRef text = file.text;
  text.consume_front("\xEF\xBB\xBF");  // A byte order mark.
  llvm::SMDiagnostic problem;
  llvm::LLVMContext& context = into.getContext();
  const bool discards_names = context.shouldDiscardValueNames();
  context.setDiscardValueNames(false);
  std::unique_ptr<llvm::Module> library = llvm::parseIR({text, file.path}, problem, context);
  context.setDiscardValueNames(discards_names);
  if (!library) {
    refuse("LLVM cannot read {}{}: {}", file.path,
           problem.getLineNo() > 0 ? format(" at line {}", problem.getLineNo()) : "", problem.getMessage().str());
  }
  llvm::StripDebugInfo(*library);
  std::string faults;
  llvm::raw_string_ostream stream(faults);
  if (llvm::verifyModule(*library, &stream))
    refuse("{} is not valid LLVM IR: {}", file.path, faults.substr(0, faults.find('\n')));

  const llvm::Triple& triple = library->getTargetTriple();
  if (!triple.empty() && triple.getArch() != into.getTargetTriple().getArch()) {
    refuse("{} is for {}, and this target needs {}", file.path, triple.getArchName().str(),
           into.getTargetTriple().getArchName().str());
  }
  library->setTargetTriple(into.getTargetTriple());
  library->setDataLayout(into.getDataLayout());
  return library;
}

std::unique_ptr<llvm::Module> read_libraries(const ir::Program& program, const llvm::Module& into) {
  std::unique_ptr<llvm::Module> all = read_library(*program.libraries[0], into);
  for (const auto& file : std::span(program.libraries).subspan(1)) {
    if (llvm::Linker::linkModules(*all, read_library(*file, into)))
      refuse("{} defines something that another imported module does too", file->path);
  }
  return all;
}

/// Makes a function that has been linked in a part of the kernel, compiled for the same processor.
void adopt(llvm::Function& function) {
  for (const char* name : {"target-cpu", "target-features", "tune-cpu"}) function.removeFnAttr(name);
  function.removeFnAttr(llvm::Attribute::OptimizeNone);
  function.removeFnAttr(llvm::Attribute::NoInline);
  function.addFnAttr(llvm::Attribute::AlwaysInline);
}

void link_called(llvm::Module& module, const ir::Program& program, const std::vector<const ir::Stmt*>& calls) {
  std::unique_ptr<llvm::Module> library = read_libraries(program, module);
  for (const ir::Stmt* call : calls) {
    const std::string& name = call->as<ir::CallFunction>()->function;
    const llvm::Function* callee = library->getFunction(name);
    if (callee != nullptr && !callee->isDeclaration() && !callee->hasLocalLinkage())
      module.getOrInsertFunction(name, callee->getFunctionType());
  }
  if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded))
    refuse("the imported modules cannot be linked with the kernel");
  for (llvm::GlobalObject& object : module.global_objects()) {
    auto* function = llvm::dyn_cast<llvm::Function>(&object);
    // NVPTX answers libdevice's questions about the target itself.
    const bool is_provided = function != nullptr && (function->isIntrinsic() || object.getName() == "__nvvm_reflect");
    if (object.isDeclaration() && !is_provided)
      refuse("an imported module needs '{}', which none of them defines", object.getName().str());
    if (object.isDeclaration() || object.getName().starts_with("llvm.")) continue;
    object.setName(linked_name(object.getName().str()));
    object.setLinkage(llvm::GlobalValue::InternalLinkage);
    object.setComdat(nullptr);
    if (function != nullptr) adopt(*function);
  }
}

}  // namespace

void link_libraries(llvm::Module& module, const ir::Program& program) {
  if (program.libraries.empty()) return;
  std::vector<const ir::Stmt*> calls;
  for (const ir::Kernel& kernel : program.kernels) {
    ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
      const auto* call = stmt.as<ir::CallFunction>();
      if (call != nullptr && call->linkage == ir::Linkage::Function) calls.push_back(&stmt);
    });
  }
  try {
    if (!calls.empty()) link_called(module, program, calls);
  } catch (Error& error) {
    error.locate(calls[0]->location);
    throw;
  }
}

void inline_libraries(llvm::Module& module, const ir::Program& program) {
  if (program.libraries.empty()) return;
  llvm::legacy::PassManager passes;
  passes.add(llvm::createAlwaysInlinerLegacyPass());
  passes.run(module);
}

}  // namespace tilert::codegen
