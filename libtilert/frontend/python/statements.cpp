#include <algorithm>
#include <ranges>
#include <utility>

#include "frontend/python/classes.h"
#include "frontend/python/containers.h"
#include "frontend/python/evaluator.h"
#include "frontend/python/functions.h"
#include "frontend/python/library.h"
#include "frontend/python/modules.h"
#include "frontend/python/operations.h"
#include "frontend/trace/buffers.h"
#include "frontend/trace/construct.h"

namespace tilert::frontend {
namespace {

using ExprKind = ast::Expr::Kind;
using Kind = ast::Stmt::Kind;

Error needs_tracing(std::string_view what) {
  return mistake("{} works only in traced code", what)
      .note("decorate this function with @T.macro, or with @T.prim_func if it is the kernel");
}

/// How many targets each face one element of a tuple, if all do.
size_t count_pairs(const ast::Expr& targets, const ast::Expr& values) {
  const auto is_starred = [](const ast::Expr& each) { return each.is(ExprKind::Starred); };
  const bool are_paired =
      targets.is_sequence() && values.is(ExprKind::Tuple) && targets.operands.size() == values.operands.size() &&
      std::ranges::none_of(targets.operands, is_starred) && std::ranges::none_of(values.operands, is_starred);
  return are_paired ? values.operands.size() : 0;
}

}  // namespace

Value Evaluator::run_function(const ast::Function& function) {
  // For `super()`.
  if (environment_.parent->names.contains("__class__") && !function.parameters.empty())
    environment_.names["__self__"] = environment_.names.at(function.parameters[0].name);
  try {
    run(function.body);
  } catch (Error& error) {
    note_call(error, function, in_.location);
    throw;
  }
  return function.is_generator ? make_sequence(in_, Sequence::Kind::Iterator, std::move(yielded_)) : result_;
}

Flow Evaluator::run(const ast::Block& block) {
  for (const ast::Stmt& stmt : block) {
    if (const Flow flow = run(stmt); flow != Flow::Next) return flow;
  }
  return Flow::Next;
}

Flow Evaluator::run(const ast::Stmt& stmt) {
  try {
    const Interpreter::Step step(in_);
    const Temporarily here(in_.location, stmt.location ? stmt.location : in_.location);
    return dispatch(stmt);
  } catch (Error& error) {
    error.locate(stmt.location);
    throw;
  }
}

Flow Evaluator::dispatch(const ast::Stmt& stmt) {
  switch (stmt.kind) {
    case Kind::Expression:
      if (const Value value = evaluate(stmt.value); value.as<Construct>() != nullptr) return leave_open(stmt, value);
      break;
    case Kind::Assign: return assignment(stmt);
    case Kind::Update: update(stmt); break;
    case Kind::Annotate:
      if (stmt.value) return assignment(stmt);
      annotate(stmt);
      break;
    case Kind::Delete: erase(stmt.targets[0]); break;
    case Kind::Return: result_ = evaluate(stmt.value); return jump(Flow::Return);
    case Kind::Raise: raise_statement(stmt);
    case Kind::Assert: check(stmt, evaluate(stmt.value)); break;
    case Kind::Break: return jump(Flow::Break);
    case Kind::Continue: return jump(Flow::Continue);
    case Kind::Global:
    case Kind::Nonlocal:
      for (const ast::Expr& name : stmt.targets)
        (stmt.is(Kind::Global) ? environment_.globals : environment_.nonlocals).insert(name.text);
      break;
    case Kind::Import:
    case Kind::ImportFrom: import(stmt); break;
    case Kind::If: return branch(stmt, evaluate(stmt.value));
    case Kind::While: return loop_while(stmt);
    case Kind::For: return loop_over(stmt, evaluate(stmt.value));
    case Kind::With: return enter(stmt, evaluate(stmt.value));
    case Kind::Try: return try_statement(stmt);
    case Kind::Match: return match(stmt);
    case Kind::Define:
    case Kind::Class: define(stmt); break;
    case Kind::Unevaluated: throw unsupported("tilert does not evaluate {}", stmt.member);
    case Kind::Pass:
    case Kind::Handler: break;
  }
  return Flow::Next;
}

void Evaluator::bind(const std::string& name, const Value& value) {
  if (environment_.local(name) == nullptr) in_.allocate(sizeof(Environment::Binding) + name.size());
  environment_.bind(name, {value});
}

void Evaluator::assign(const ast::Expr& target, const Value& value) {
  try {
    if (target.is(ExprKind::Name)) return bind(target.text, value);
    if (target.is_sequence()) return unpack(target, iterate(in_, value));
    if (target.is(ExprKind::Starred)) throw mistake("a starred target must be in a list or tuple");
    const Value object = evaluate(target[0]);
    if (target.is(ExprKind::Subscript)) return store(object, evaluate(target[1]), value);
    on_change(object);
    set_attribute(in_, object, target.text, value);
  } catch (Error& error) {
    error.locate(target.location);
    throw;
  }
}

void Evaluator::unpack(const ast::Expr& targets, Values values) {
  const std::vector<ast::Expr>& parts = targets.operands;
  const auto star = std::ranges::find(parts, ExprKind::Starred, &ast::Expr::kind);
  const int64_t surplus = std::ssize(values) - std::ssize(parts);
  if (star == parts.end() ? surplus != 0 : surplus < -1)
    raise("ValueError", "there are {} values to unpack into {} names", values.size(), parts.size());
  auto next = values.begin();
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    const auto first = std::exchange(next, next + (part == star ? surplus + 1 : 1));
    part == star ? assign((*part)[0], make_list(in_, Values(first, next))) : assign(*part, *first);
  }
}

void Evaluator::store(const Value& object, const Value& index, const Value& value) {
  if (object.as<BufferValue>() != nullptr || object.expr() != nullptr) throw needs_tracing("a store to a buffer");
  if (object.object() == nullptr) wrong_type(object, "what is assigned into", "a buffer, a list or a dict");
  if (object.as<Instance>() == nullptr) on_change(object);
  object.object()->set_item(in_, index, value);
}

void Evaluator::annotate(const ast::Stmt& /*stmt*/) {}

Flow Evaluator::assignment(const ast::Stmt& stmt) {
  const ast::Expr& target = stmt.targets[0];
  const auto name_of = [](const ast::Expr& each) { return each.is(ExprKind::Name) ? each.text : ""; };
  // In `a, b = f(), g()` each call is told the name of its own result.
  const size_t pairs = count_pairs(target, stmt.value);
  Values paired;
  for (size_t at = 0; at < pairs; ++at) paired.push_back(evaluate(stmt.value[at], name_of(target[at])));
  const Value value = paired.empty() ? evaluate(stmt.value, name_of(target)) : make_tuple(in_, std::move(paired));
  if (value.as<Construct>() != nullptr && stmt.targets.size() == 1) return leave_open(stmt, value);
  // As one unpacking, so that a run-time value is read once, before any target is written.
  stmt.targets.size() > 1 ? unpack({.operands = stmt.targets}, Values(stmt.targets.size(), value))
                          : assign(stmt.targets[0], value);
  return Flow::Next;
}

Flow Evaluator::leave_open(const ast::Stmt& stmt, const Value& construct) {
  if (stmt.targets.empty()) throw needs_tracing("a block without 'with'");
  assign(stmt.targets[0], construct);
  return Flow::Next;
}

void Evaluator::update(const ast::Stmt& stmt) {
  const ast::Expr& target = stmt.targets[0];
  const auto updated = [&](const Value& old) {
    const Value operand = evaluate(stmt.value);
    const char* method = stmt.op == ast::Operator::Add && old.type_name() == "list"     ? "extend"
                         : stmt.op == ast::Operator::BitOr && old.as<Dict>() != nullptr ? "update"
                                                                                        : nullptr;
    if (method == nullptr) return binary(in_, stmt.op, old, operand);
    on_change(old);
    call(in_, get_attribute(in_, old, method), {{operand}});
    return old;
  };
  if (target.is(ExprKind::Subscript)) {
    const Values parts = elements(target.operands);
    return store(parts[0], parts[1], updated(get_item(in_, parts[0], parts[1])));
  }
  const Value old = evaluate(target);
  const bool is_global = environment_.parent == nullptr || environment_.globals.contains(target.text);
  if (target.is(ExprKind::Name) && !is_global && environment_.local(target.text) == nullptr)
    throw mistake("'{}' belongs to an enclosing scope, so it cannot be updated here", target.text)
        .note("declare it 'nonlocal' or 'global'; a macro can take a variable as a T.Ref parameter");
  assign(target, updated(old));
}

void Evaluator::erase(const ast::Expr& target) {
  if (target.is(ExprKind::Name)) return environment_.unbind(target.text);
  if (target.is_sequence()) {
    for (const ast::Expr& part : target.operands) erase(part);
    return;
  }
  const Values parts = elements(target.operands);
  if (!target.is(ExprKind::Subscript)) {
    auto* instance = parts.empty() ? nullptr : parts[0].as<Instance>();
    if (instance == nullptr || instance->type->is_frozen || instance->attributes.erase(target.text) == 0)
      raise("AttributeError", "this cannot be deleted");
    return;
  }
  call(in_, get_attribute(in_, parts[0], "pop"), {{parts[1]}});
}

void Evaluator::check(const ast::Stmt& assertion, const Value& condition) {
  if (condition.is_run_time()) throw needs_tracing("an assertion about a run-time value");
  if (truth(in_, condition)) return;
  raise("AssertionError", "assertion failed{}", assertion.detail ? ": " + str(in_, evaluate(assertion.detail)) : "");
}

Flow Evaluator::branch(const ast::Stmt& stmt, const Value& condition) {
  if (condition.is_run_time()) throw needs_tracing("a branch on a run-time value");
  return run(truth(in_, condition) ? stmt.body : stmt.otherwise);
}

Flow Evaluator::loop_over(const ast::Stmt& stmt, const Value& iterable) {
  if (iterable.as<Construct>() != nullptr) throw needs_tracing("this loop");
  Values items = iterate(in_, iterable);
  in_.allocate(items.size() * sizeof(Value));
  // A list may grow or shrink meanwhile.
  const auto* list = iterable.as<Sequence>();
  const Values& live = list != nullptr && list->kind == Sequence::Kind::List ? list->elements : items;
  for (size_t index = 0; index < live.size(); ++index) {  // NOLINT(modernize-loop-convert)
    assign(stmt.targets[0], Value(live[index]));
    const Flow flow = run(stmt.body);
    if (flow == Flow::Break || flow == Flow::Return) return flow == Flow::Break ? Flow::Next : flow;
  }
  return run(stmt.otherwise);
}

Flow Evaluator::loop_while(const ast::Stmt& stmt) {
  while (truth(in_, evaluate(stmt.value), "the condition of a loop outside traced code")) {
    const Flow flow = run(stmt.body);
    if (flow == Flow::Break || flow == Flow::Return) return flow == Flow::Break ? Flow::Next : flow;
  }
  return run(stmt.otherwise);
}

void Evaluator::import(const ast::Stmt& stmt) {
  const Module& here = environment_.module;
  const Value module = in_.modules->import(here, stmt.module);
  const std::string root = stmt.module.substr(0, stmt.module.find('.'));
  // Elsewhere a missing module is harmless until it is used; under `try` the source is asking whether it is there.
  if (in_try_ && module.as<External>() != nullptr && !in_.library.has_module(root))
    raise("ModuleNotFoundError", "there is no module '{}'", stmt.module);
  if (stmt.targets.empty()) return environment_.bind("*" + stmt.module, {module});
  if (stmt.is(Kind::ImportFrom)) return bind(stmt.targets[0].text, in_.modules->import_member(module, stmt.member));
  bind(stmt.targets[0].text, stmt.has_alias ? module : in_.modules->import(here, root));
}

void Evaluator::define(const ast::Stmt& stmt) {
  const std::vector<ast::Expr>& syntax = stmt.function->decorators;
  const Values decorators = elements(syntax);
  Value defined = stmt.is(Kind::Class) ? class_definition(stmt) : function(*stmt.function);
  for (size_t index = decorators.size(); index-- > 0;) {
    // An error in the body of a kernel gains nothing from a note about its decorator.
    const Temporarily nowhere(in_.location, {});
    defined = call(in_, decorators[index], {{defined}});
  }
  bind(stmt.function->name, defined);
}

Value Evaluator::class_definition(const ast::Stmt& stmt) {
  Values bases;
  size_t ancestors = 0;
  for (const ast::Expr& base : stmt.detail.operands) {
    if (base.is(ExprKind::Keyword)) continue;
    const auto* parent = bases.emplace_back(evaluate(base)).as<Class>();
    // Each ancestor is looked for among the others.
    ancestors += parent != nullptr ? parent->lineage.size() : 0;
    in_.scan(ancestors * (parent != nullptr ? parent->lineage.size() : 0));
  }
  auto* type = in_.make<Class>(stmt.function->name, bases);
  auto* cell = in_.make<Environment>(environment_.closure());
  cell->names["__class__"] = {type};
  auto* body = in_.make<Environment>(cell);
  body->is_class_body = true;
  for (const ast::Stmt& inner : stmt.function->body) {
    Evaluator(in_, *body).run(inner);
    if (inner.is(Kind::Annotate)) type->annotate(inner.targets[0].text, last_name(inner.detail));
    for (const std::string& name : names_bound_by(inner)) {
      if (body->names.contains(name)) body->names[name].value = type->admit(in_, name, body->names[name].value);
    }
  }
  for (const auto& [name, binding] : body->names) type->members[name] = binding.value;
  type->finish(in_);
  if (const auto hook = type->member_for(in_, type, "__init_subclass__", 1)) call(in_, *hook, {{type}});
  return type;
}

void Evaluator::raise_statement(const ast::Stmt& stmt) {
  if (!stmt.value && handling_ != nullptr) throw Exception(*handling_);
  throw to_exception(in_, evaluate(stmt.value));
}

Flow Evaluator::try_statement(const ast::Stmt& stmt) {
  Flow flow = Flow::Next;
  try {
    flow = try_and_handle(stmt);
  } catch (const Exception&) {
    flow = run(stmt.cleanup);
    if (flow == Flow::Next) throw;
    return flow;
  }
  const Flow last = run(stmt.cleanup);
  return last == Flow::Next ? flow : last;
}

Flow Evaluator::try_and_handle(const ast::Stmt& stmt) {
  try {
    const Temporarily trying(in_try_, in_try_ || !stmt.handlers.empty());
    if (const Flow flow = run(stmt.body); flow != Flow::Next) return flow;
  } catch (const Exception& exception) {
    const Value instance = instance_of(in_, exception);
    for (const ast::Stmt& handler : stmt.handlers) {
      if (handler.value && !is_instance(in_, instance, evaluate(handler.value))) continue;
      if (!handler.targets.empty()) assign(handler.targets[0], instance);
      const Temporarily handling(handling_, &exception);
      return run(handler.body);
    }
    throw;
  }
  return run(stmt.otherwise);
}

}  // namespace tilert::frontend
