#pragma once

#include <llvm/ADT/DenseMap.h>

#include <memory>
#include <vector>

#include "codegen/arithmetic.h"
#include "codegen/unit.h"
#include "ir/ops.h"
#include "ir/walk.h"

namespace tilert::codegen {

/// Writes one kernel of thread IR as an LLVM function: its expressions, memory accesses and control flow. A target
/// derives from it to supply the calling convention and its own ops.
///
/// Local buffers are stack arrays, which LLVM turns into registers wherever every index is a constant. To make them so,
/// a loop marked `unroll` is written out once for each index, and its expressions are simplified anew with that value.
class Emitter {
 public:
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  virtual ~Emitter() = default;

  // For the targets' ops.
  Builder& builder() { return b_; }
  Arithmetic& arithmetic() { return *arithmetic_; }
  Term evaluate(const ir::Expr& expr) { return compute(known_.rewrite(expr)); }
  Value* address_of(const ir::Element& element) { return address_in(*element.buffer, offset_of(element)); }
  /// The element's offset, with all that is known at this point folded into it.
  ir::Expr offset_of(const ir::Element& element) { return known_.rewrite(element.indices[0]); }
  void define(const ir::Var& var, Value* value);
  Value* load_atomically(Value* address, DType type, ir::MemoryOrder order, llvm::SyncScope::ID scope);
  void store_atomically(Value* address, const Term& term, ir::MemoryOrder order, llvm::SyncScope::ID scope);
  void end_thread();
  llvm::AllocaInst* allocate(llvm::Type* type, const llvm::Twine& name);

 protected:
  /// One argument of the function, before its tensor maps: a buffer's address, or a variable's value.
  struct Argument {
    ir::BufferRef buffer;
    ir::Var var;
  };

  struct Launch {
    std::vector<Value*> arguments;  ///< Variables are in their stored form.
    Value* shared = nullptr;
    Value* thread_index = nullptr;
    std::array<Value*, 3> block_index{};
  };

  explicit Emitter(const Unit& unit);

  std::vector<Argument> arguments() const;
  /// Creates the function, and leaves the builder at its start.
  llvm::Function* begin_function(llvm::ArrayRef<llvm::Type*> parameters);
  /// Writes the rest of it.
  void emit_kernel(const Launch& launch);

  /// A Barrier, a SyncWarp, or one of the hardware ops that the target has.
  virtual void emit_own(const ir::Stmt& stmt) = 0;
  /// Ends the launch.
  virtual void emit_failure(const std::string& message) = 0;
  /// What to divide by, given an integer that may be zero.
  virtual Value* guard_divisor(Value* divisor) = 0;
  virtual Value* shared_window_address(Value* pointer) = 0;
  virtual void initialize_local(const ir::Buffer& /*buffer*/, Value* /*address*/) {}
  /// Is told of each load, store and atomic before it is made.
  virtual void before_access(const ir::Buffer& /*buffer*/, Value* /*address*/, DType /*type*/, ir::Access /*access*/) {}
  virtual Value* emit_load(const ir::Buffer& buffer, Value* address, DType type);
  /// A Load from a tensor if `condition` holds, and else zeros. Null leaves it to a branch.
  virtual Value* emit_load_or_zero(Value* /*condition*/, const ir::Expr& /*load*/) { return nullptr; }
  virtual void emit_store(const ir::Buffer& buffer, Value* address, const Term& term);
  /// Returns the previous value in global or shared memory. Here a vector goes lane by lane.
  virtual Value* emit_atomic(const ir::Atomic& op, Value* address, const Term& operand);

  /// Ends the launch if `condition` holds.
  void fail_if(Value* condition, const std::string& message);
  Value* base_of(const ir::Buffer& buffer) const { return buffers_.lookup(buffer.base ? buffer.base.get() : &buffer); }
  /// Of the statement being written, or of the nearest around it that has one.
  const Location& location() const { return *location_; }

  const Unit& unit_;
  Builder b_;
  std::unique_ptr<Arithmetic> arithmetic_;  ///< The target's constructor sets it.

 private:
  struct Exits {
    llvm::BasicBlock* on_continue = nullptr;
    llvm::BasicBlock* on_break = nullptr;
  };

  // expressions.cpp. These take expressions that `known_` has rewritten.
  Term compute(const ir::Expr& expr);
  Value* compute_value(const ir::Expr& expr);
  Value* compute_select(const ir::Expr& select);
  Value* compute_sum_of_product(const ir::Expr& sum);
  bool is_harmless(const ir::Expr& expr) const;

  // memory.cpp. Offsets are rewritten too.
  Value* address_in(const ir::Buffer& buffer, const ir::Expr& offset);
  Value* load(const ir::Buffer& buffer, const ir::Expr& offset, DType type);
  void store(const ir::Buffer& buffer, const ir::Expr& offset, const Term& term);
  void store_nibble(const ir::Buffer& buffer, const ir::Expr& offset, Value* nibble);
  Value* place_in_byte(const ir::Expr& offset);
  llvm::Align alignment_of(DType type) const;
  void emit(const ir::Store& op);
  void emit(const ir::Atomic& op);
  Value* compare_and_swap(const ir::Atomic& op, Value* address, const Term& operand);

  // statements.cpp
  void emit(const ir::Block& block);
  template <ir::Op... Ops>
  void emit(const ir::Stmt& stmt, ir::OpList<Ops...> common);
  void emit(const ir::Let& op);
  void emit(const ir::PlaceTensor& op);
  void emit(const ir::For& op);
  void emit(const ir::Loop& op);
  void emit(const ir::If& op);
  void emit(const ir::Break& op);
  void emit(const ir::Continue& op);
  void emit(const ir::Assert& op);
  void emit_unrolled(const ir::For& op, int64_t count);
  void emit_iteration(const ir::Block& body, Exits exits);
  bool should_unroll(const ir::For& op) const;

  llvm::BasicBlock* new_block(const char* name);
  /// Goes on in `block`, which the current one falls into unless it has ended.
  void enter(llvm::BasicBlock* block);
  void jump(llvm::BasicBlock* to);
  bool has_ended() const { return b_.GetInsertBlock()->getTerminator() != nullptr; }

  llvm::Function* function_ = nullptr;
  ir::Rewriter known_;  ///< Replaces unrolled indices, and what follows from them, by their values.
  llvm::DenseMap<const ir::ExprNode*, Value*> variables_;
  llvm::DenseMap<const ir::Buffer*, Value*> buffers_;
  Exits exits_;
  const Location* location_;
};

}  // namespace tilert::codegen
