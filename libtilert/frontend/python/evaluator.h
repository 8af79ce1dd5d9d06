#pragma once

#include <functional>
#include <span>

#include "frontend/python/environment.h"
#include "frontend/python/interpreter.h"
#include "frontend/syntax/ast.h"

namespace tilert::frontend {

class Construct;
class SuspendedCall;

/// How a statement ended.
enum class Flow : uint8_t { Next, Break, Continue, Return };

/// Runs plain Python in one environment. The Tracer overrides the statements that mean something else in a kernel.
class Evaluator {
 public:
  Evaluator(Interpreter& in, Environment& environment) : in_(in), environment_(environment) {}
  virtual ~Evaluator() = default;

  /// `result_name` is what the value is about to be called.
  Value evaluate(const ast::Expr& expr, const std::string& result_name = "");
  /// A parameter's annotation, which may be written as a string.
  Value evaluate_annotation(const ast::Expr& annotation);
  Flow run(const ast::Stmt& stmt);
  virtual Flow run(const ast::Block& block);
  Value run_function(const ast::Function& function);
  /// Gives `name` a new meaning, even if it stands for a variable.
  virtual void rebind(const std::string& name, const Value& value) { Evaluator::bind(name, value); }

 protected:
  virtual void bind(const std::string& name, const Value& value);
  virtual void unpack(const ast::Expr& targets, Values values);
  virtual void store(const Value& object, const Value& index, const Value& value);
  virtual void annotate(const ast::Stmt& stmt);
  virtual void check(const ast::Stmt& assertion, const Value& condition);
  virtual Flow branch(const ast::Stmt& stmt, const Value& condition);
  virtual Flow loop_over(const ast::Stmt& stmt, const Value& iterable);
  virtual Flow loop_while(const ast::Stmt& stmt);
  /// The body of a run-time branch or of a construct.
  virtual Flow run_scope(const ast::Block& block) { return run(block); }
  /// A construct that is a statement by itself, or is assigned.
  virtual Flow leave_open(const ast::Stmt& stmt, const Value& construct);
  /// The code itself, and not a function that it calls, is changing a list, a dict or an instance.
  virtual void on_change(const Value& /*object*/) {}
  virtual Flow jump(Flow flow) { return flow; }

  void assign(const ast::Expr& target, const Value& value);
  /// Binds the targets of `stmt` to the indices of `construct`, and runs the body inside it.
  Flow open(const ast::Stmt& stmt, const Construct& construct, const std::function<Flow()>& run_body);

  Interpreter& in_;
  Environment& environment_;

 private:
  // expressions.cpp
  Value dispatch(const ast::Expr& expr, const std::string& result_name);
  Values elements(std::span<const ast::Expr> exprs);
  Value dict(const ast::Expr& expr);
  Value call_expression(const ast::Expr& expr, const std::string& result_name);
  Value deferred(const ast::Expr& expr);
  Value logical(bool is_and, const Value& left, const std::function<Value()>& right);
  Value comparison(const Value& left, std::span<const ast::Expr> comparands);
  Value conditional(const ast::Expr& expr, const std::string& result_name);
  Value comprehension(const ast::Expr& expr);
  void generate(std::span<const ast::Expr> clauses, const std::function<void()>& produce);
  std::string formatted(const ast::Expr& expr);
  Value function(const ast::Function& syntax);

  // statements.cpp
  Flow dispatch(const ast::Stmt& stmt);
  Flow assignment(const ast::Stmt& stmt);
  void update(const ast::Stmt& stmt);
  void erase(const ast::Expr& target);
  void import(const ast::Stmt& stmt);
  void define(const ast::Stmt& stmt);
  Value class_definition(const ast::Stmt& stmt);
  [[noreturn]] void raise_statement(const ast::Stmt& stmt);
  Flow try_statement(const ast::Stmt& stmt);
  Flow try_and_handle(const ast::Stmt& stmt);

  // contexts.cpp
  Flow enter(const ast::Stmt& with, const Value& context);
  /// Runs a generator, and `body` at its one `yield`.
  Flow run_around(const SuspendedCall& call, const std::function<Flow(const Value&)>& body);

  // patterns.cpp
  Flow match(const ast::Stmt& stmt);
  bool matches(const ast::Expr& pattern, const Value& subject);
  bool matches_sequence(std::span<const ast::Expr> parts, const Value& subject);
  bool matches_dict(std::span<const ast::Expr> entries, const Value& subject);
  bool matches_instance(const Value& type, std::span<const ast::Expr> parts, const Value& subject);

  Value result_;
  Values yielded_;
  std::function<void(const Value&)> on_yield_;  ///< In a context manager.
  const Exception* handling_ = nullptr;
  bool in_try_ = false;
};

}  // namespace tilert::frontend
