#include "codegen/blame.h"

#include <llvm/IR/Intrinsics.h>

#include <algorithm>

#include "ir/call_ops.h"
#include "ir/ops.h"
#include "ir/walk.h"
#include "target/alternatives.h"

namespace tilert::codegen {
namespace {

namespace Intrinsic = llvm::Intrinsic;

/// What LLVM's complaints call it: "sqrt" for llvm.sqrt.f32, "s.sleep" for llvm.amdgcn.s.sleep, and the whole name of a
/// function.
std::string_view stem_of(std::string_view function) {
  const Intrinsic::ID id =
      function.starts_with("llvm.") ? Intrinsic::lookupIntrinsicID(function) : Intrinsic::not_intrinsic;
  if (id == Intrinsic::not_intrinsic) return function;
  const llvm::StringRef stem = Intrinsic::getBaseName(id).split('.').second;
  return Intrinsic::isTargetIntrinsic(id) ? stem.split('.').second : stem;
}

/// How much of the function's name is in the complaint. An instruction has underscores where its intrinsic has dots.
size_t letters_named(std::string_view function, const std::string& complaint) {
  const std::string_view stem = stem_of(function);
  const auto is_alike = [](char said, char letter) { return said == letter || (said == '_' && letter == '.'); };
  return std::ranges::search(complaint, stem, is_alike).size();
}

/// The call into LLVM that the complaint names best, or the first if it names none.
const ir::Stmt* find_suspect(const ir::Program& program, const std::string& complaint) {
  const ir::Stmt* suspect = nullptr;
  size_t most_letters = 0;
  for (const ir::Kernel& kernel : program.kernels) {
    ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
      const auto* call = stmt.as<ir::CallFunction>();
      const bool is_llvm = call != nullptr && (call->linkage == ir::Linkage::Intrinsic || !program.libraries.empty());
      if (!is_llvm) return;
      const size_t letters = letters_named(call->function, complaint);
      if (suspect == nullptr || (letters > 0 && letters >= most_letters)) suspect = &stmt;
      most_letters = std::max(most_letters, letters);
    });
  }
  return suspect;
}

/// A program of this call alone, since the rest of its kernel has been lowered for one target.
ir::Program program_of(ir::CallFunction call) {
  ir::Program program{.name = "probe", .level = ir::Level::Thread};
  ir::Kernel& kernel = program.kernels.emplace_back();
  kernel.grid.fill(ir::constant(1));
  std::ranges::generate(kernel.block_index, [] { return ir::variable("block", kInt32); });
  kernel.thread_index = ir::variable("thread", kInt32);

  // LLVM may fold a call away if all threads give it the same values.
  const auto own_element = [&](DType type) {
    const ir::BufferRef tensor =
        ir::make_buffer("tensor", type.element(), ir::Scope::Global, {kernel.threads * type.lanes});
    program.parameters.push_back({tensor});
    return ir::Element{tensor, {kernel.thread_index * type.lanes}};
  };
  for (ir::Expr& argument : call.arguments) {
    if (argument->kind == ir::ExprKind::Constant) continue;
    const auto [tensor, indices] = own_element(argument.type());
    argument = ir::load(tensor, indices, argument.type().lanes);
  }
  call.reached.clear();
  kernel.body.emplace_back(call);
  if (call.result) kernel.body.emplace_back(ir::Store{own_element(call.result.type()), call.result});
  return program;
}

Error with_other_targets(Error error, const ir::CallFunction& call, const Compile& compile) {
  if (call.linkage != ir::Linkage::Intrinsic) return error;
  const ir::Program probe = program_of(call);
  return with_alternatives(std::move(error), [&](const Target& target) {
    try {
      compile(probe, target);
      return true;
    } catch (const Error&) {
      return false;
    }
  });
}

}  // namespace

Error blame_calls(const Error& error, const ir::Program& program, const Target& target, const Compile& compile) {
  const std::string complaint = error.render();
  const ir::Stmt* suspect = find_suspect(program, complaint);
  if (suspect == nullptr) return error;
  const auto& call = *suspect->as<ir::CallFunction>();
  const bool is_foreign = error.code() == ErrorCode::Unsupported && error.message().ends_with(call.function);
  if (is_foreign) return with_other_targets(error, call, compile);
  if (error.code() != ErrorCode::Internal) return error;

  const std::string_view cause = std::string_view(complaint).substr(std::min(complaint.find("LLVM"), complaint.size()));
  Error blamed(ErrorCode::Unsupported, format("{} cannot be compiled for {}", call.function, target.name),
               suspect->location);
  blamed.note("{}", cause.substr(0, cause.find('\n')));
  return with_other_targets(blamed, call, compile);
}

}  // namespace tilert::codegen
