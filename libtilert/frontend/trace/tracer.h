#pragma once

#include "frontend/python/evaluator.h"
#include "frontend/trace/builder.h"
#include "frontend/trace/construct.h"

namespace tilert::frontend {

/// Runs the body of a kernel or a macro, whose statements on run-time values go into the program.
class Tracer : public Evaluator {
 public:
  Tracer(Interpreter& in, Environment& environment)
      : Evaluator(in, environment), builder_(in.builder()), outer_frames_(builder_.frames().size()) {}

  using Evaluator::run;
  Flow run(const ast::Block& block) override;
  void rebind(const std::string& name, const Value& value) override;

 protected:
  Builder& builder_;

 private:
  /// What is left to run of a block, and of those around it that open no scope, as a compile-time `if` does not.
  struct Remainder {
    std::span<const ast::Stmt> statements;
    Remainder* outer = nullptr;
  };

  void bind(const std::string& name, const Value& value) override;
  void unpack(const ast::Expr& targets, Values values) override;
  void store(const Value& object, const Value& index, const Value& value) override;
  void check(const ast::Stmt& assertion, const Value& condition) override;
  Flow branch(const ast::Stmt& stmt, const Value& condition) override;
  Flow loop_over(const ast::Stmt& stmt, const Value& iterable) override;
  Flow loop_while(const ast::Stmt& stmt) override;
  Flow run_scope(const ast::Block& block) override;
  Flow leave_open(const ast::Stmt& stmt, const Value& construct) override;
  void on_change(const Value& object) override { builder_.note_change(object.object()); }
  Flow jump(Flow flow) override;

  Value snapshot(const Value& value, const std::string& name);
  Values snapshots(const ast::Expr& targets, Values values);
  void refuse_carrying(const std::string& name, const Environment::Binding& old) const;
  Flow finish(Remainder& remainder);

  size_t outer_frames_;
  Remainder* remainder_ = nullptr;
};

}  // namespace tilert::frontend
