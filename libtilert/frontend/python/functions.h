#pragma once

#include "frontend/python/environment.h"
#include "frontend/syntax/ast.h"

namespace tilert::frontend {

class Dict;

/// A `def` or a lambda.
class Function final : public Object {
 public:
  Function(const ast::Function& syntax, Environment* closure) : syntax(syntax), closure(closure) {}

  std::string type_name() const override { return "function"; }
  std::string repr(Interpreter& /*in*/) override { return syntax.name; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;
  void set_attribute(const std::string& name, const Value& value) override { attributes_[name] = value; }
  bool is_callable() const override { return true; }
  Value call(Interpreter& in, Arguments arguments) override;

  /// The environment of a call, with every parameter bound.
  Environment& bind(Interpreter& in, Arguments arguments) const;

  const ast::Function& syntax;
  Environment* closure;
  std::map<std::string, Value> defaults;
  Value wrapped;            ///< What `functools.wraps` says that it passes its arguments on to.
  Dict* results = nullptr;  ///< By arguments, under `functools.cache`.
  bool is_context_manager = false;

 private:
  std::map<std::string, Value> attributes_;
};

/// A call of a function under `contextlib.contextmanager`, which runs when a `with` enters it.
class SuspendedCall final : public Object {
 public:
  SuspendedCall(const Function& function, Arguments arguments) : function(function), arguments(std::move(arguments)) {}
  std::string type_name() const override { return "context manager"; }

  const Function& function;
  Arguments arguments;
};

/// A function with its first arguments given: a bound method, or `functools.partial`.
class Partial final : public Object {
 public:
  Partial(Value function, Arguments given) : function(std::move(function)), given(std::move(given)) {}

  std::string type_name() const override { return "function"; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;
  bool is_callable() const override { return true; }
  Value call(Interpreter& in, Arguments arguments) override;

  Value function;
  Arguments given;
};

/// Says in `error`, as it leaves `function`, where the call was.
void note_call(Error& error, const ast::Function& function, const Location& call);

}  // namespace tilert::frontend
