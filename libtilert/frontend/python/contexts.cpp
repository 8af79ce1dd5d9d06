// The `with` statement.

#include <utility>

#include "frontend/python/classes.h"
#include "frontend/python/containers.h"
#include "frontend/python/evaluator.h"
#include "frontend/python/functions.h"
#include "frontend/python/operations.h"
#include "frontend/trace/construct.h"

namespace tilert::frontend {

Flow Evaluator::enter(const ast::Stmt& with, const Value& context) {
  const auto run_body = [&](const Value& entered) {
    if (!with.targets.empty()) assign(with.targets[0], entered);
    return run(with.body);
  };
  if (const auto* construct = context.as<Construct>())
    return open(with, *construct, [&] { return run_scope(with.body); });
  if (const auto* call = context.as<SuspendedCall>()) return run_around(*call, run_body);

  const std::optional<Value> entered = call_special(in_, context, "__enter__", {});
  if (!entered) wrong_type(context, "what follows 'with'", "a context manager, or a block such as T.Kernel");
  const Value leave = get_attribute(in_, context, "__exit__");
  Flow flow = Flow::Next;
  try {
    flow = run_body(*entered);
  } catch (const Exception& exception) {
    const Value raised = instance_of(in_, exception);
    if (truth(in_, call(in_, leave, {{class_of(raised), raised, {}}}))) return Flow::Next;
    throw;
  }
  call(in_, leave, {Values(3)});
  return flow;
}

Flow Evaluator::run_around(const SuspendedCall& call, const std::function<Flow(const Value&)>& body) {
  const ast::Function& syntax = call.function.syntax;
  bool has_yielded = false;
  Flow flow = Flow::Next;
  Evaluator generator(in_, call.function.bind(in_, call.arguments));
  generator.on_yield_ = [&](const Value& value) {
    if (std::exchange(has_yielded, true)) raise("RuntimeError", "the context manager {} yields twice", syntax.name);
    flow = body(value);
  };
  generator.run_function(syntax);
  if (!has_yielded) raise("RuntimeError", "the context manager {} does not yield", syntax.name);
  return flow;
}

Flow Evaluator::open(const ast::Stmt& stmt, const Construct& construct, const std::function<Flow()>& run_body) {
  static const ast::Expr kNoTarget{.kind = ast::Expr::Kind::Tuple};
  const ast::Expr& target = stmt.targets.empty() ? kNoTarget : stmt.targets[0];
  Construct::Body body;
  for (const ast::Expr& part : target.is_sequence() ? std::span(target.operands) : std::span(&target, 1)) {
    if (!part.is(ast::Expr::Kind::Name)) throw compile_error(part.location, "only a name can stand for an index");
    body.names.push_back(part.text);
  }
  Flow flow = Flow::Next;
  body.trace = [&](Values indices) {
    for (Value& index : indices) index.simplified = true;
    if (!target.is_sequence() && indices.size() != 1) {
      rebind(target.text, make_list(in_, indices));
    } else if (!stmt.targets.empty()) {
      if (indices.size() != body.names.size())
        throw compile_error(target.location, "this gives {} {}, but there are {} names", indices.size(),
                            indices.size() == 1 ? "index" : "indices", body.names.size());
      for (size_t at = 0; at < indices.size(); ++at) rebind(body.names[at], indices[at]);
    }
    flow = run_body();
  };
  const Temporarily here(in_.location, stmt.value.location ? stmt.value.location : in_.location);
  construct.open(in_.builder(), body);
  return flow == Flow::Return ? flow : Flow::Next;
}

}  // namespace tilert::frontend
