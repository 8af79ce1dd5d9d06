// The emitter's function, statements and control flow.

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <utility>

#include "codegen/calls.h"
#include "codegen/capabilities.h"
#include "codegen/emitter.h"
#include "ir/linear.h"
#include "ir/unrolling.h"
#include "support/error.h"
#include "support/leash.h"

namespace tilert::codegen {

Emitter::Emitter(const Unit& unit) : unit_(unit), b_(unit.module.getContext()), location_(&unit.kernel.location) {}

std::vector<Emitter::Argument> Emitter::arguments() const {
  std::vector<Argument> all;
  for (const ir::Parameter& parameter : unit_.program.parameters) all.push_back({parameter.tensor, parameter.scalar});
  for (const ir::Var& size : unit_.program.sizes) all.push_back({.var = size});
  for (const ir::BufferRef& piece : unit_.program.workspace) all.push_back({.buffer = piece});
  return all;
}

llvm::Function* Emitter::begin_function(llvm::ArrayRef<llvm::Type*> parameters) {
  function_ = llvm::Function::Create(llvm::FunctionType::get(b_.getVoidTy(), parameters, false),
                                     llvm::Function::ExternalLinkage, unit_.symbol, unit_.module);
  function_->setDoesNotThrow();
  b_.SetInsertPoint(new_block("entry"));
  return function_;
}

void Emitter::emit_kernel(const Launch& launch) {
  const ir::Kernel& kernel = unit_.kernel;
  for (const auto& [argument, value] : llvm::zip(arguments(), launch.arguments)) {
    if (argument.buffer) {
      value->setName(argument.buffer->name);
      buffers_[argument.buffer.get()] = value;
    } else {
      define(argument.var, arithmetic_->from_stored(value, argument.var.type()));
    }
  }
  define(kernel.thread_index, launch.thread_index);
  for (const auto& [var, value] : llvm::zip(kernel.block_index, launch.block_index)) define(var, value);

  for (const ir::Allocation& allocation : kernel.allocations) {
    const ir::Buffer& buffer = *allocation.buffer;
    if (buffer.scope == ir::Scope::Shared) {
      buffers_[&buffer] = b_.CreateConstGEP1_64(b_.getInt8Ty(), launch.shared, allocation.offset, buffer.name);
    } else if (buffer.scope == ir::Scope::Local) {
      llvm::Type* element = arithmetic_->stored_type_of(buffer.type);
      buffers_[&buffer] = allocate(llvm::ArrayType::get(element, buffer.bytes() / buffer.type.bytes()), buffer.name);
      initialize_local(buffer, base_of(buffer));
    }
  }
  emit(kernel.body);
  b_.CreateRetVoid();
}

llvm::AllocaInst* Emitter::allocate(llvm::Type* type, const llvm::Twine& name) {
  const Builder::InsertPointGuard guard(b_);
  b_.SetInsertPoint(&function_->getEntryBlock(), function_->getEntryBlock().begin());
  llvm::AllocaInst* array = b_.CreateAlloca(type, nullptr, name);
  array->setAlignment(llvm::Align(unit_.target.vector_bytes));
  return array;
}

llvm::BasicBlock* Emitter::new_block(const char* name) {
  return llvm::BasicBlock::Create(b_.getContext(), name, function_);
}

void Emitter::jump(llvm::BasicBlock* to) {
  if (!has_ended()) b_.CreateBr(to);
}

void Emitter::enter(llvm::BasicBlock* block) {
  jump(block);
  block->moveAfter(b_.GetInsertBlock());
  b_.SetInsertPoint(block);
}

void Emitter::fail_if(Value* condition, const std::string& message) {
  llvm::BasicBlock* failed = new_block("failed");
  llvm::BasicBlock* passed = new_block("passed");
  b_.CreateCondBr(condition, failed, passed, llvm::MDBuilder(b_.getContext()).createUnlikelyBranchWeights());
  enter(failed);
  emit_failure(message);
  b_.CreateUnreachable();
  enter(passed);
}

template <ir::Op... Ops>
void Emitter::emit(const ir::Stmt& stmt, ir::OpList<Ops...> /*common*/) {
  if (const auto* address = stmt.as<ir::TakeAddress>()) return take_address(*this, *address);
  if (const auto* call = stmt.as<ir::CallFunction>()) {
    try {
      if (!call_linked(*this, unit_, *call)) emit_own(stmt);
      return;
    } catch (Error& error) {
      error.locate(location());
      throw;
    }
  }
  if (!((stmt.is<Ops>() && (emit(*stmt.as<Ops>()), true)) || ...) && !is_idle(stmt, unit_.target)) emit_own(stmt);
}

void Emitter::emit(const ir::Block& block) {
  const Location* outer = location_;
  for (const ir::Stmt& stmt : block) {
    if (has_ended()) break;
    heed_leash();
    location_ = stmt.location ? &stmt.location : outer;
    using namespace ir;
    emit(stmt, OpList<Let, PlaceTensor, Store, Atomic, For, Loop, If, Break, Continue, Assert>{});
  }
  location_ = outer;
}

void Emitter::emit(const ir::PlaceTensor& op) {
  const unsigned space = unit_.target.runs_on_host() ? 0 : 1;
  buffers_[op.tensor[0].get()] = b_.CreateIntToPtr(evaluate(op.address).value, b_.getPtrTy(space));
}

/// The constant part of an index stays in the open, where addresses and the simplifier can see it.
void Emitter::emit(const ir::Let& op) {
  const ir::Expr value = known_.rewrite(op.value);
  if (value.is(ir::ExprKind::Constant) || value.is(ir::ExprKind::Variable)) return known_.bind(op.var, value);
  const int64_t fixed = ir::is_index_type(value.type()) ? ir::Linear::of(value).constant : 0;
  if (fixed == 0) return define(op.var, compute_value(value));
  const ir::Expr varying = value - fixed;
  const ir::Var rest = ir::variable(op.var->name, value.type(), varying.range());
  define(rest, compute_value(varying));
  known_.bind(op.var, rest + fixed);
}

void Emitter::end_thread() {
  b_.CreateRetVoid();
  enter(new_block("unreached"));
}

void Emitter::emit_iteration(const ir::Block& body, Exits exits) {
  const Exits outer = std::exchange(exits_, exits);
  emit(body);
  exits_ = outer;
}

/// The simulator keeps registers in memory, so there unrolling would only slow the compile.
bool Emitter::should_unroll(const ir::For& op) const { return !unit_.target.simulated && ir::is_unrolled(op); }

void Emitter::emit_unrolled(const ir::For& op, int64_t count) {
  const auto enter_if_used = [&](llvm::BasicBlock* block) {
    block->use_empty() ? void(block->eraseFromParent()) : enter(block);
  };
  llvm::BasicBlock* done = new_block("done");
  for (int64_t index = 0; index < count && !has_ended(); ++index) {
    known_.bind(op.index, ir::constant(index, op.index.type()));
    llvm::BasicBlock* next = new_block("next");
    emit_iteration(op.body, {next, done});
    enter_if_used(next);
  }
  enter_if_used(done);
}

void Emitter::emit(const ir::For& op) {
  if (should_unroll(op)) return emit_unrolled(op, op.extent->integer);
  const Term extent = evaluate(op.extent);
  const auto number = [&](uint64_t value) { return llvm::ConstantInt::get(extent.value->getType(), value); };
  const auto is_below_extent = [&](Value* index) {
    return arithmetic_->apply(ir::ExprKind::Lt, {{index, extent.type}, extent});
  };
  llvm::BasicBlock* before = b_.GetInsertBlock();
  llvm::BasicBlock* body = new_block("body");
  llvm::BasicBlock* next = new_block("next");
  llvm::BasicBlock* done = new_block("done");
  b_.CreateCondBr(is_below_extent(number(0)), body, done);

  enter(body);
  llvm::PHINode* index = b_.CreatePHI(extent.value->getType(), 2);
  index->addIncoming(number(0), before);
  define(op.index, index);
  emit_iteration(op.body, {next, done});

  enter(next);
  Value* following = b_.CreateAdd(index, number(1), "", true, extent.type.is_signed());
  index->addIncoming(following, next);
  b_.CreateCondBr(is_below_extent(following), body, done);
  enter(done);
}

void Emitter::emit(const ir::Loop& op) {
  llvm::BasicBlock* body = new_block("body");
  llvm::BasicBlock* done = new_block("done");
  enter(body);
  emit_iteration(op.body, {body, done});
  jump(body);
  enter(done);
}

void Emitter::emit(const ir::If& op) {
  const ir::Expr condition = known_.rewrite(op.condition);
  if (condition.as_integer()) return emit(condition.is_integer(0) ? op.otherwise : op.then);
  Value* holds = compute_value(condition);
  llvm::BasicBlock* then = new_block("then");
  llvm::BasicBlock* joined = new_block("joined");
  llvm::BasicBlock* otherwise = op.otherwise.empty() ? joined : new_block("otherwise");
  b_.CreateCondBr(holds, then, otherwise);
  enter(then);
  emit(op.then);
  if (otherwise != joined) {
    jump(joined);
    enter(otherwise);
    emit(op.otherwise);
  }
  enter(joined);
}

void Emitter::emit(const ir::Break& /*op*/) { jump(exits_.on_break); }

void Emitter::emit(const ir::Continue& /*op*/) { jump(exits_.on_continue); }

void Emitter::emit(const ir::Assert& op) {
  fail_if(b_.CreateNot(evaluate(op.condition).value),
          op.message.empty() ? "assertion failed" : "assertion failed: " + op.message);
}

}  // namespace tilert::codegen
