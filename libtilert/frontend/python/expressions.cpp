#include <algorithm>

#include "frontend/python/containers.h"
#include "frontend/python/evaluator.h"
#include "frontend/python/functions.h"
#include "frontend/python/library.h"
#include "frontend/python/modules.h"
#include "frontend/python/operations.h"
#include "frontend/syntax/parser.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "frontend/trace/builder.h"

namespace tilert::frontend {
namespace {

using Kind = ast::Expr::Kind;

Value number(const std::string& literal) {
  if (const std::optional<Int> integer = parse_integer(literal, 0)) return *integer;
  if (const std::optional<double> real = parse_real(literal)) return *real;
  throw unsupported("tilert has no complex numbers");
}

void extend(const Interpreter& in, Values& values, Values more) {
  in.reserve(values.size() + more.size(), sizeof(Value));
  values.insert(values.end(), std::move_iterator(more.begin()), std::move_iterator(more.end()));
}

/// Naming a `T.alloc_var` reads it.
Value read(const Interpreter& in, const Value& value) {
  if (in.tracing != nullptr) in.tracing->check_settled(value.object());
  return value.as<Reference>() != nullptr ? underlying(value) : value;
}

/// The list, dict or set that calling `callee` changes, or None.
Value changed_by(const Value& callee) {
  static const std::vector<std::string> kMethods = split_words(
      "list.append list.extend list.insert list.pop list.remove list.reverse list.sort dict.pop dict.update set.add "
      "set.discard set.remove set.update");
  const auto* method = callee.as<Partial>();
  const auto* native = method != nullptr && !method->given.positional.empty() ? method->function.as<Native>() : nullptr;
  return native != nullptr && std::ranges::count(kMethods, native->name) > 0 ? method->given.positional[0] : Value();
}

}  // namespace

Value Evaluator::evaluate(const ast::Expr& expr, const std::string& result_name) {
  try {
    const Interpreter::Step step(in_);
    return dispatch(expr, result_name);
  } catch (Error& error) {
    error.locate(expr.location);
    throw;
  }
}

Value Evaluator::evaluate_annotation(const ast::Expr& annotation) {
  if (!annotation.is(Kind::String)) return evaluate(annotation);
  Location start = annotation.location;
  ++start.column;
  return evaluate(in_.modules->keep(parse_expression(annotation.text, start)));
}

Value Evaluator::dispatch(const ast::Expr& expr, const std::string& result_name) {
  switch (expr.kind) {
    case Kind::Absent:
    case Kind::None: return {};
    case Kind::True: return true;
    case Kind::False: return false;
    case Kind::Ellipsis: return *in_.library.find("Ellipsis");
    case Kind::Number: return number(expr.text);
    case Kind::String: return in_.account(expr.text);
    case Kind::FormattedString: return in_.account(formatted(expr));
    case Kind::Name: return read(in_, environment_.lookup(in_, expr.text));
    case Kind::Attribute: return read(in_, get_attribute(in_, evaluate(expr[0]), expr.text));
    case Kind::Subscript: {
      const Values parts = elements(expr.operands);
      return get_item(in_, parts[0], parts[1]);
    }
    case Kind::Slice: {
      const Values parts = elements(expr.operands);
      return in_.make<Slice>(parts[0], parts[1], parts[2]);
    }
    case Kind::Call: return call_expression(expr, result_name);
    case Kind::Tuple: return make_tuple(in_, elements(expr.operands));
    case Kind::List: return make_list(in_, elements(expr.operands));
    case Kind::Set: return make_set(in_, elements(expr.operands));
    case Kind::Dict: return dict(expr);
    case Kind::Comprehension: return comprehension(expr);
    case Kind::Unary: return unary(in_, expr.op, evaluate(expr[0]));
    case Kind::Binary: {
      const Value left = evaluate(expr[0]);
      return binary(in_, expr.op, left, evaluate(expr[1]));
    }
    case Kind::And:
    case Kind::Or: return logical(expr.is(Kind::And), evaluate(expr[0]), [&] { return evaluate(expr[1]); });
    case Kind::Compare: return comparison(evaluate(expr[0]), std::span(expr.operands).subspan(1));
    case Kind::Conditional: return conditional(expr, result_name);
    case Kind::Lambda: return function(*expr.function);
    case Kind::Walrus: assign(expr[0], evaluate(expr[1], expr[0].text)); return evaluate(expr[0]);
    case Kind::Yield:
      if (on_yield_) {
        on_yield_(evaluate(expr[0]));
        return {};
      }
      extend(in_, yielded_, elements(expr.operands));
      return {};
    case Kind::Unevaluated: throw unsupported("tilert does not evaluate {}", expr.text);
    default: throw mistake("a starred expression cannot stand here");
  }
}

Values Evaluator::elements(std::span<const ast::Expr> exprs) {
  Values values;
  for (const ast::Expr& expr : exprs) {
    if (expr.is(Kind::Starred)) {
      extend(in_, values, iterate(in_, evaluate(expr[0])));
    } else {
      values.push_back(evaluate(expr));
    }
  }
  return values;
}

Value Evaluator::dict(const ast::Expr& expr) {
  auto* result = in_.make<Dict>();
  for (const ast::Expr& entry : expr.operands) {
    const Value first = evaluate(entry[0]);
    if (entry.is(Kind::Pair)) {
      result->set_item(in_, first, evaluate(entry[1]));
    } else {
      for (const auto& [key, value] : to_dict(first, "what '**' unpacks").entries()) result->set_item(in_, key, value);
    }
  }
  return result;
}

Value Evaluator::deferred(const ast::Expr& expr) {
  return in_.make<Native>("argument", "",
                          [&expr, &environment = environment_, position = environment_.module.position](Call& call) {
                            const Temporarily there(environment.module.position, position);
                            return Evaluator(call.in, environment).evaluate(expr);
                          });
}

Value Evaluator::call_expression(const ast::Expr& expr, const std::string& result_name) {
  const Value callee = evaluate(expr[0]);
  const auto* native = callee.as<Native>();
  const bool defers_all = native != nullptr && native->defers_operands;
  const bool defers = defers_all || (native != nullptr && native->defers_arguments);
  Arguments arguments{.result_name = result_name};
  if (expr[0].is(Kind::Name) && expr[0].text == "super" && expr.operands.size() == 1)
    arguments.positional = {environment_.lookup(in_, "__class__"), environment_.lookup(in_, "__self__")};
  for (const ast::Expr& argument : std::span(expr.operands).subspan(1)) {
    if (argument.is(Kind::Keyword)) {
      arguments.keywords.emplace_back(argument.text, defers ? deferred(argument[0]) : evaluate(argument[0]));
    } else if (argument.is(Kind::DoubleStarred)) {
      for (const auto& [key, value] : to_dict(evaluate(argument[0]), "what '**' unpacks").entries())
        arguments.keywords.emplace_back(to_text(key, "a keyword"), value);
      in_.count_steps(std::ssize(arguments.keywords));
    } else if (defers_all && !argument.is(Kind::Starred)) {
      arguments.positional.push_back(deferred(argument));
    } else {
      extend(in_, arguments.positional, elements({&argument, 1}));
    }
  }
  const Temporarily here(in_.location, expr.location ? expr.location : in_.location);
  on_change(changed_by(callee));
  return call(in_, callee, std::move(arguments));
}

Value Evaluator::logical(bool is_and, const Value& left, const std::function<Value()>& right) {
  if (!left.is_run_time()) return truth(in_, left) == is_and ? right() : left;
  return in_.account(short_circuit(in_, is_and, left, right));
}

Value Evaluator::comparison(const Value& left, std::span<const ast::Expr> comparands) {
  const Interpreter::Step step(in_);
  const Value right = evaluate(comparands[0][0]);
  const Value holds = binary(in_, comparands[0].op, left, right);
  return comparands.size() == 1 ? holds
                                : logical(true, holds, [&] { return comparison(right, comparands.subspan(1)); });
}

Value Evaluator::conditional(const ast::Expr& expr, const std::string& result_name) {
  const Value condition = evaluate(expr[0]);
  if (!condition.is_run_time()) return evaluate(expr[truth(in_, condition) ? 1 : 2], result_name);
  return in_.account(choose(in_, condition, [&] { return evaluate(expr[1]); }, [&] { return evaluate(expr[2]); }));
}

void Evaluator::generate(std::span<const ast::Expr> clauses, const std::function<void()>& produce) {
  const Interpreter::Step step(in_);
  if (clauses.empty()) return produce();
  if (clauses[0].is(Kind::IfClause)) {
    if (truth(in_, evaluate(clauses[0][0]))) generate(clauses.subspan(1), produce);
    return;
  }
  const Values items = iterate(in_, evaluate(clauses[0][1]));
  in_.allocate(items.size() * sizeof(Value));
  for (const Value& item : items) {
    assign(clauses[0][0], item);
    generate(clauses.subspan(1), produce);
  }
}

Value Evaluator::comprehension(const ast::Expr& expr) {
  Evaluator inner(in_, *in_.make<Environment>(&environment_));
  const auto clauses = std::span(expr.operands).subspan(1);
  if (expr[0].is(Kind::Pair)) {
    auto* result = in_.make<Dict>();
    inner.generate(clauses, [&] {
      const Values pair = inner.elements(expr[0].operands);
      result->set_item(in_, pair[0], pair[1]);
    });
    return result;
  }
  Values values;
  inner.generate(clauses, [&] { values.push_back(inner.evaluate(expr[0])); });
  if (expr.text == "{") return make_set(in_, values);
  return make_sequence(in_, expr.text == "[" ? Sequence::Kind::List : Sequence::Kind::Iterator, std::move(values));
}

std::string Evaluator::formatted(const ast::Expr& expr) {
  return join(expr.operands, "", [&](const ast::Expr& part) {
    if (!part.is(Kind::Field)) return str(in_, evaluate(part));
    Value value = evaluate(part[0]);
    if (!part.text.empty()) value = part.text == "s" ? str(in_, value) : repr(in_, value);
    return str(in_, format_value(in_, value, formatted(part[1])));
  });
}

Value Evaluator::function(const ast::Function& syntax) {
  auto* made = in_.make<Function>(syntax, environment_.closure());
  in_.allocate(syntax.parameters.size() * sizeof(Environment::Binding));
  for (const ast::Parameter& parameter : syntax.parameters) {
    if (parameter.default_value) made->defaults[parameter.name] = evaluate(parameter.default_value);
  }
  return made;
}

}  // namespace tilert::frontend
