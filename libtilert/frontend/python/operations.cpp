#include "frontend/python/operations.h"

#include <algorithm>

#include "frontend/python/classes.h"
#include "frontend/python/containers.h"
#include "frontend/python/functions.h"
#include "frontend/python/library.h"
#include "frontend/python/modules.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"

namespace tilert::frontend {
namespace {

using enum ast::Operator;

[[noreturn]] void mismatch(ast::Operator op, const Value& a, const Value& b) {
  for (const Value* operand : {&a, &b}) {
    if (const auto* external = operand->as<External>()) external->refuse();
  }
  Error error = mistake("'{}' does not work on {} and {}", spelling(op), a.type_name(), b.type_name());
  if (a.as<BufferValue>() != nullptr || b.as<BufferValue>() != nullptr)
    error.note("operators work on single elements: index the buffer inside a T.Parallel loop");
  throw Exception("TypeError", error);
}

bool all_equal(Interpreter& in, const Values& a, const Values& b) {
  if (a.size() != b.size()) return false;
  // They are copied, since an `__eq__` may change them.
  in.scan(2 * a.size() * sizeof(Value));
  return std::ranges::equal(Values(a), Values(b), [&](const Value& x, const Value& y) { return equal(in, x, y); });
}

bool is_subset(Interpreter& in, const Dict& a, const Dict& b) {
  in.scan(2 * a.entries().size() * sizeof(Value));
  return std::ranges::all_of(std::vector(a.entries()), [&](const auto& entry) {
    const std::optional<Value> other = b.find(in, entry.first);
    return other && equal(in, entry.second, *other);
  });
}

bool contains(Interpreter& in, const Value& container, const Value& wanted) {
  if (const auto* dict = container.as<Dict>()) return dict->find(in, wanted).has_value();
  if (const std::string* text = container.text()) {
    in.scan(text->size() * to_text(wanted, "what is looked for in a string").size());
    return text->find(*wanted.text()) != std::string::npos;
  }
  if (const auto method =
          container.as<External>() == nullptr ? find_attribute(in, container, "__contains__") : std::nullopt)
    return truth(in, call(in, *method, {{wanted}}));
  return std::ranges::any_of(iterate(in, container), [&](const Value& each) { return equal(in, each, wanted); });
}

bool compare(Interpreter& in, ast::Operator op, const Value& a, const Value& b) {
  if (op == Equal || op == NotEqual) return equal(in, a, b) == (op == Equal);
  const char* method = op == Less ? "__lt__" : op == LessEqual ? "__le__" : op == Greater ? "__gt__" : "__ge__";
  if (const auto answer = call_special(in, a, method, {b})) return truth(in, *answer);
  if (op == Greater || op == GreaterEqual) return compare(in, op == Greater ? Less : LessEqual, b, a);
  return less(in, a, b) || (op == LessEqual && equal(in, a, b));
}

Value repeat(Interpreter& in, const Value& repeated, const Value& times) {
  const auto* sequence = repeated.as<Sequence>();
  const size_t bytes = sequence != nullptr ? sequence->elements.size() * sizeof(Value) : repeated.text()->size();
  const int64_t count = bytes == 0 ? 0 : to_integer(times, "the count of a repetition");
  sequence != nullptr ? in.reserve(count, bytes) : in.reserve_text(Int{count} * bytes);
  std::string text;
  Values elements;
  if (sequence != nullptr) elements.reserve(std::max<int64_t>(count, 0) * sequence->elements.size());
  for (int64_t index = 0; index < count; ++index) {
    if (sequence == nullptr) text += *repeated.text();
    if (sequence != nullptr) elements.insert(elements.end(), sequence->elements.begin(), sequence->elements.end());
  }
  return sequence != nullptr ? make_sequence(in, sequence->kind, std::move(elements)) : Value(std::move(text));
}

Value merge(Interpreter& in, ast::Operator op, const Dict& a, const Dict& b) {
  auto* result = in.make<Dict>(a.is_set);
  for (const auto& [key, value] : a.entries()) {
    if (op == BitOr || b.find(in, key).has_value() == (op == BitAnd)) result->set_item(in, key, value);
  }
  for (const auto& [key, value] : b.entries()) {
    if (op == BitOr || (op == BitXor && !a.find(in, key))) result->set_item(in, key, value);
  }
  return result;
}

Value container_arithmetic(Interpreter& in, ast::Operator op, const Value& a, const Value& b) {
  const auto repeats = [](const Value& value) { return value.text() != nullptr || value.as<Sequence>() != nullptr; };
  if (op == Multiply && repeats(a)) return repeat(in, a, b);
  if (op == Multiply && repeats(b)) return repeat(in, b, a);
  if (op == Modulo && a.text() != nullptr) return format_percent(in, *a.text(), b);
  if (op == Add && a.text() != nullptr && b.text() != nullptr) return *a.text() + *b.text();
  if (op == Add && a.as<Sequence>() != nullptr && b.as<Sequence>() != nullptr) {
    Values elements = iterate(in, a);
    std::ranges::move(iterate(in, b), std::back_inserter(elements));
    return make_sequence(in, a.as<Sequence>()->kind, std::move(elements));
  }
  const bool merges = op == BitOr || (a.type_name() == "set" && (op == BitAnd || op == BitXor || op == Subtract));
  if (merges && a.as<Dict>() != nullptr && a.type_name() == b.type_name())
    return merge(in, op, *a.as<Dict>(), *b.as<Dict>());
  // A union of types, which `isinstance` takes as it does a tuple.
  if (op == BitOr && (a.as<Native>() != nullptr || a.as<Class>() != nullptr)) return make_tuple(in, {a, b});
  mismatch(op, a, b);
}

}  // namespace

bool identical(const Value& a, const Value& b) {
  if (a.type_name() != b.type_name()) return false;
  if (a.text() != nullptr) return *a.text() == *b.text();
  if (a.expr() != nullptr) return ir::same(*a.expr(), *b.expr());
  return a.object() == b.object() && a.integer() == b.integer() && a.real() == b.real();
}

Value underlying(const Value& value) {
  if (const auto* reference = value.as<Reference>()) return reference->load();
  const auto* instance = value.as<Instance>();
  return instance != nullptr && instance->type->mixes_in_value ? instance->attributes.at("value") : value;
}

bool acts_as_run_time(const Value& value) {
  return value.is_run_time() || (value.expr() != nullptr && value.simplified);
}

bool truth(Interpreter& in, const Value& given, std::string_view what) {
  const Value value = underlying(given);
  if (value.is_run_time() || value.as<External>() != nullptr) wrong_type(value, what, "known at compile time");
  if (value.real()) return value.real() != 0;
  if (value.text() != nullptr) return !value.text()->empty();
  if (const auto* sequence = value.as<Sequence>())
    return sequence->kind == Sequence::Kind::Iterator || !sequence->elements.empty();
  if (const auto* dict = value.as<Dict>()) return !dict->entries().empty();
  if (value.as<Range>() != nullptr) return !iterate(in, value).empty();
  if (class_of(value) != nullptr && class_of(value)->is_flag) return truth(in, get_attribute(in, value, "value"));
  for (const char* method : {"__bool__", "__len__"}) {
    if (const auto answer = call_special(in, value, method, {})) return truth(in, *answer, what);
  }
  return !value.is_none();
}

bool equal(Interpreter& in, const Value& left, const Value& right) {
  const Interpreter::Step step(in);
  const Value a = underlying(left).untyped();
  const Value b = underlying(right).untyped();
  if (const auto answer = call_special(in, a, "__eq__", {b})) return truth(in, *answer);
  if (a.is_number() && b.is_number())
    return a.is_int() && b.is_int() ? a.integer() == b.integer() : a.real() == b.real();
  if (a.text() != nullptr) in.scan(a.text()->size());
  if (identical(a, b)) return true;
  if (a.as<External>() != nullptr || b.as<External>() != nullptr) mismatch(Equal, a, b);
  if ((a.is_run_time() && is_scalar(b)) || (b.is_run_time() && is_scalar(a)))
    return truth(in, typed_binary(Equal, a, b), "this comparison");
  if (a.type_name() != b.type_name()) return false;
  if (const auto* sequence = a.as<Sequence>(); sequence != nullptr && b.as<Sequence>() != nullptr)
    return all_equal(in, sequence->elements, b.as<Sequence>()->elements);
  if (const auto* dict = a.as<Dict>(); dict != nullptr && b.as<Dict>() != nullptr)
    return dict->entries().size() == b.as<Dict>()->entries().size() && is_subset(in, *dict, *b.as<Dict>());
  const auto* first = a.as<Instance>();
  const auto* second = b.as<Instance>();
  return first != nullptr && second != nullptr && first->type == second->type &&
         first->type->kind == Class::Kind::Dataclass &&
         all_equal(in, first->compared_values(), second->compared_values());
}

bool less(Interpreter& in, const Value& left, const Value& right) {
  const Interpreter::Step step(in);
  const Value a = underlying(left).untyped();
  const Value b = underlying(right).untyped();
  if (a.is_number() && b.is_number()) return a.is_int() && b.is_int() ? a.integer() < b.integer() : a.real() < b.real();
  if (is_scalar(a) && is_scalar(b)) return truth(in, typed_binary(Less, a, b), "this comparison");
  if (a.text() != nullptr && b.text() != nullptr) {
    in.scan(a.text()->size());
    return *a.text() < *b.text();
  }
  if (a.as<Sequence>() != nullptr && b.as<Sequence>() != nullptr) {
    const Values first = iterate(in, a);
    const Values second = iterate(in, b);
    const auto [x, y] = std::ranges::mismatch(first, second, [&](auto& p, auto& q) { return equal(in, p, q); });
    return y != second.end() && (x == first.end() || less(in, *x, *y));
  }
  if (a.as<Dict>() != nullptr && b.as<Dict>() != nullptr && a.as<Dict>()->is_set)
    return is_subset(in, *a.as<Dict>(), *b.as<Dict>()) && !equal(in, a, b);
  if (const auto answer = call_special(in, a, "__lt__", {b})) return truth(in, *answer);
  if (const auto answer = call_special(in, b, "__gt__", {a})) return truth(in, *answer);
  if (a.as<Instance>() != nullptr && class_of(a) == class_of(b) && class_of(a)->is_ordered)
    return less(in, make_tuple(in, a.as<Instance>()->compared_values()),
                make_tuple(in, b.as<Instance>()->compared_values()));
  mismatch(Less, a, b);
}

Values sorted(Interpreter& in, const Values& values, const Value& key, bool reverse) {
  // A tree stays sound under an inconsistent order, such as NaNs make; std::stable_sort need not.
  const auto before = [&](const Value& a, const Value& b) { return reverse ? less(in, b, a) : less(in, a, b); };
  std::multimap<Value, Value, decltype(before)> ordered(before);
  for (const Value& value : values) ordered.emplace(key.is_none() ? value : call(in, key, {{value}}), value);
  Values result;
  for (const auto& entry : ordered) result.push_back(entry.second);
  return result;
}

Value binary(Interpreter& in, ast::Operator op, const Value& left, const Value& right) {
  if (op == Is || op == IsNot) return identical(left, right) == (op == Is);
  if (std::optional<Value> flags = combine_flags(in, op, left, right)) return *std::move(flags);
  if (op == In || op == NotIn) return contains(in, underlying(right), underlying(left)) == (op == In);
  const Value a = as_operand(left);
  const Value b = as_operand(right);
  if (op == MatrixMultiply) mismatch(op, a, b);
  if (is_scalar(a) && is_scalar(b) && (a.expr() != nullptr || b.expr() != nullptr)) {
    Value result = in.account(typed_binary(op, a, b));
    result.simplified = acts_as_run_time(a) || acts_as_run_time(b);
    return result;
  }
  if (op >= Equal) {
    // Python would call these unequal, but whoever compares a buffer with a number has forgotten an index.
    if ((a.as<BufferValue>() != nullptr && is_scalar(b)) || (b.as<BufferValue>() != nullptr && is_scalar(a)))
      mismatch(op, a, b);
    return compare(in, op, a, b);
  }
  if (a.is_number() && b.is_number()) return number_arithmetic(op, a, b);
  if (std::optional<Value> result = call_operator(in, op, a, b)) return *std::move(result);
  return in.account(container_arithmetic(in, op, a, b));
}

Value unary(Interpreter& in, ast::Operator op, const Value& given) {
  if (Class* type = class_of(given); op == Invert && type != nullptr && type->is_flag) {
    Value all = given;
    for (const Value& each : type->enumerators) all = binary(in, BitOr, all, each);
    return binary(in, BitXor, all, given);
  }
  const Value value = underlying(given);
  if (value.expr() != nullptr) {
    Value result = in.account(typed_unary(op, value));
    result.simplified = acts_as_run_time(value);
    return result;
  }
  if (op == Not) return !truth(in, value);
  if (const auto own = call_special(in, value, op == Negate ? "__neg__" : op == Invert ? "__invert__" : "__pos__", {}))
    return *own;
  if (!value.is_number()) wrong_type(value, format("the operand of '{}'", spelling(op)), "a number");
  if (op == Invert) return number_arithmetic(BitXor, value, -1);
  return number_arithmetic(Multiply, value, op == Negate ? -1 : 1);
}

Values iterate(Interpreter& in, const Value& value) {
  if (value.text() != nullptr) return characters(in, *value.text());
  if (value.object() == nullptr) wrong_type(value, "what is iterated or unpacked", "a container");
  Values elements = value.object()->items(in);
  in.scan(elements.size() * sizeof(Value));
  return elements;
}

Value call(Interpreter& in, const Value& callee, Arguments arguments) {
  const Interpreter::Step step(in);
  // A dtype is a string, and calling it casts.
  if (callee.text() != nullptr) {
    arguments.positional.insert(arguments.positional.begin(), callee);
    return call(in, *in.library.find("str.__call__"), std::move(arguments));
  }
  if (callee.object() == nullptr) wrong_type(callee, "what is called", "a function");
  return callee.object()->call(in, std::move(arguments));
}

std::optional<Value> find_attribute(Interpreter& in, const Value& object, const std::string& name) {
  if (object.object() != nullptr) {
    if (std::optional<Value> own = object.object()->attribute(in, name)) return own;
    const Value plain = underlying(object);
    if (plain.object() != object.object()) return find_attribute(in, plain, name);
    if (object.as<Instance>() != nullptr) return std::nullopt;
  }
  const Value* member = in.library.find(object.type_name() + "." + name);
  if (member == nullptr) return std::nullopt;
  if (member->as<Native>()->is_property) return call(in, *member, {{object}});
  return in.make<Partial>(*member, Arguments{{object}});
}

Value get_attribute(Interpreter& in, const Value& object, const std::string& name) {
  if (std::optional<Value> found = find_attribute(in, object, name)) return *std::move(found);
  std::vector<std::string> known = in.library.names_in(object.type_name());
  if (object.object() != nullptr) std::ranges::copy(object.object()->attribute_names(), std::back_inserter(known));
  throw Exception("AttributeError",
                  with_spelling_hint(mistake("this {} has no attribute '{}'", object.type_name(), name), name, known));
}

void set_attribute(Interpreter& in, const Value& object, const std::string& name, const Value& value) {
  if (object.object() == nullptr) wrong_type(object, "what is given an attribute", "an object");
  in.allocate(sizeof(Environment::Binding) + name.size());
  const auto* instance = object.as<Instance>();
  const Value setter = instance != nullptr ? instance->type->setter_of(name) : Value();
  setter.is_none() ? object.object()->set_attribute(name, value) : void(call(in, setter, {{object, value}}));
}

Value get_item(Interpreter& in, const Value& object, const Value& index) {
  if (object.object() != nullptr) return object.object()->item(in, index);
  if (Reference* variable = variable_read_by(in, object)) return variable->item(in, index);
  if (object.text() == nullptr) wrong_type(object, "what is subscripted", "a buffer or a container");
  const Value picked = Sequence(Sequence::Kind::List, characters(in, *object.text())).item(in, index);
  if (picked.text() != nullptr) return picked;
  return join(picked.as<Sequence>()->elements, "", [](const Value& each) { return *each.text(); });
}

}  // namespace tilert::frontend
