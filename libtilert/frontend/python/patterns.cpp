// The `match` statement.

#include <algorithm>

#include "frontend/python/classes.h"
#include "frontend/python/containers.h"
#include "frontend/python/evaluator.h"
#include "frontend/python/operations.h"

namespace tilert::frontend {

using Kind = ast::Expr::Kind;

Flow Evaluator::match(const ast::Stmt& stmt) {
  const Value subject = evaluate(stmt.value);
  for (const ast::Stmt& arm : stmt.handlers) {
    if (matches(arm.detail, subject) && (!arm.value || truth(in_, evaluate(arm.value)))) return run(arm.body);
  }
  return Flow::Next;
}

bool Evaluator::matches(const ast::Expr& pattern, const Value& subject) {
  const Interpreter::Step step(in_);
  switch (pattern.kind) {
    case Kind::Name: rebind(pattern.text, subject); return true;
    case Kind::Walrus: return matches(pattern[1], subject) && matches(pattern[0], subject);
    case Kind::Or:
      return std::ranges::any_of(pattern.operands, [&](const ast::Expr& each) { return matches(each, subject); });
    case Kind::None:
    case Kind::True:
    case Kind::False: return identical(subject, evaluate(pattern));
    case Kind::Tuple: return matches_sequence(pattern.operands, subject);
    case Kind::Dict: return matches_dict(pattern.operands, subject);
    case Kind::Call: return matches_instance(evaluate(pattern[0]), std::span(pattern.operands).subspan(1), subject);
    default: return equal(in_, subject, evaluate(pattern));
  }
}

bool Evaluator::matches_sequence(std::span<const ast::Expr> parts, const Value& subject) {
  if (subject.as<Sequence>() == nullptr || subject.as<Sequence>()->kind == Sequence::Kind::Iterator) return false;
  const Values items = iterate(in_, subject);
  const auto stars = std::ranges::count(parts, Kind::Starred, &ast::Expr::kind);
  if (stars > 1) throw mistake("a pattern can have only one starred name");
  const int64_t surplus = std::ssize(items) - std::ssize(parts) + stars;
  if (stars == 0 ? surplus != 0 : surplus < 0) return false;
  auto next = items.begin();
  return std::ranges::all_of(parts, [&](const ast::Expr& part) {
    if (!part.is(Kind::Starred)) return matches(part, *next++);
    next += surplus;
    return matches(part[0], make_list(in_, Values(next - surplus, next)));
  });
}

bool Evaluator::matches_dict(std::span<const ast::Expr> entries, const Value& subject) {
  if (subject.as<Dict>() == nullptr || subject.as<Dict>()->is_set) return false;
  Dict& rest = *call(in_, get_attribute(in_, subject, "copy"), {}).as<Dict>();
  return std::ranges::all_of(entries, [&](const ast::Expr& entry) {
    if (!entry.is(Kind::Pair)) return matches(entry[0], &rest);
    const Value key = evaluate(entry[0]);
    const std::optional<Value> value = rest.find(in_, key);
    rest.erase(in_, key);
    return value && matches(entry[1], *value);
  });
}

bool Evaluator::matches_instance(const Value& type, std::span<const ast::Expr> parts, const Value& subject) {
  if (!is_instance(in_, subject, type)) return false;
  const auto* record = type.as<Class>();
  size_t position = 0;
  return std::ranges::all_of(parts, [&](const ast::Expr& part) {
    // As in `int(n)`.
    if (!part.is(Kind::Keyword) && record == nullptr) return matches(part, subject);
    if (part.is(Kind::Keyword)) {
      const std::optional<Value> value = find_attribute(in_, subject, part.text);
      return value && matches(part[0], *value);
    }
    if (position == record->fields.size()) raise("TypeError", "{} has only {} fields", record->name, position);
    return matches(part, get_attribute(in_, subject, std::string(record->fields[position++].name)));
  });
}

}  // namespace tilert::frontend
