#include "frontend/python/containers.h"

#include <algorithm>
#include <utility>

#include "frontend/python/classes.h"
#include "frontend/python/interpreter.h"
#include "frontend/python/operations.h"
#include "support/integer.h"

namespace tilert::frontend {
namespace {

/// A text that equal keys share, and no others.
std::string key_of(Interpreter& in, const Value& given) {
  const Interpreter::Step step(in);
  const Value key = underlying(given).untyped();
  const auto joined = [&](const Values& parts) {
    const std::string inside = join(parts, ",", [&](const Value& part) { return key_of(in, part); });
    in.scan(inside.size());
    return format("({})", inside);
  };
  if (key.is_none()) return "None";
  if (key.is_number()) return key.is_int() ? format("{}", *key.integer()) : format("{}", *key.real() + 0.0);
  if (const std::string* text = key.text()) {
    in.scan(text->size());
    return format("{}'{}", text->size(), *text);
  }
  if (key.expr() != nullptr) return format("{}", static_cast<const void*>(key.expr()->node()));
  if (auto* instance = key.as<Instance>(); instance != nullptr && instance->type->kind == Class::Kind::Dataclass)
    return instance->type->name + joined(instance->compared_values());
  if (const auto* set = key.as<Dict>(); set != nullptr && set->is_set) return joined(sorted(in, iterate(in, key)));
  if (key.type_name() == "list" || key.as<Dict>() != nullptr) wrong_type(key, "a key", "hashable");
  if (const auto* tuple = key.as<Sequence>()) return joined(tuple->elements);
  return format("{}", static_cast<const void*>(key.object()));
}

int64_t step_of(const Value& step) {
  const int64_t stride = step.is_none() ? 1 : to_integer(step, "a step");
  if (stride == 0) raise("ValueError", "a step cannot be zero");
  return stride;
}

}  // namespace

std::string Sequence::type_name() const {
  return kind == Kind::Tuple ? "tuple" : kind == Kind::List ? "list" : "iterator";
}

std::string Sequence::repr(Interpreter& in) {
  if (named != nullptr) return named->spell(in, elements);
  in.scan(elements.size() * sizeof(Value));
  const std::string inside = join(Values(elements), ", ", [&](const Value& each) { return frontend::repr(in, each); });
  return kind == Kind::Tuple ? format("({}{})", inside, elements.size() == 1 ? "," : "") : format("[{}]", inside);
}

std::optional<Value> Sequence::attribute(Interpreter& in, const std::string& name) {
  if (named == nullptr) return std::nullopt;
  const auto field = std::ranges::find(named->fields, name, &Class::Field::name);
  return field == named->fields.end() ? named->member_for(in, this, name) : elements[field - named->fields.begin()];
}

Value Sequence::item(Interpreter& in, const Value& index) {
  const auto* slice = index.as<Slice>();
  if (slice == nullptr) return elements[position_in(index, elements.size())];
  Values picked;
  for (const int64_t position : slice->positions(std::ssize(elements))) picked.push_back(elements[position]);
  return make_sequence(in, kind, std::move(picked));
}

void Sequence::set_item(Interpreter& in, const Value& index, const Value& value) {
  if (kind != Kind::List) return Object::set_item(in, index, value);
  const auto* slice = index.as<Slice>();
  if (slice == nullptr) {
    elements[position_in(index, elements.size())] = value;
    return;
  }
  if (step_of(slice->step) != 1) throw unsupported("tilert does not assign to a slice of a list with a step");
  const Values more = iterate(in, value);
  in.allocate((elements.size() + more.size()) * sizeof(Value));
  const int64_t length = std::ssize(elements);
  const auto first = elements.end() - std::ssize(Slice(slice->start, {}, {}).positions(length));
  elements.insert(elements.erase(first, first + std::ssize(slice->positions(length))), more.begin(), more.end());
}

Values Sequence::items(Interpreter& /*in*/) { return kind == Kind::Iterator ? std::exchange(elements, {}) : elements; }

std::string Dict::repr(Interpreter& in) {
  if (is_set && entries_.empty()) return "set()";
  const auto spell = [&](const std::pair<Value, Value>& entry) {
    return frontend::repr(in, entry.first) + (is_set ? "" : ": " + frontend::repr(in, entry.second));
  };
  in.scan(2 * entries_.size() * sizeof(Value));
  return format("{{{}}}", join(std::vector(entries_), ", ", spell));
}

Value Dict::item(Interpreter& in, const Value& key) {
  if (is_set) return Object::item(in, key);
  std::optional<Value> found = find(in, key);
  if (!found && !make_default.is_none()) set_item(in, key, found.emplace(frontend::call(in, make_default, {})));
  if (!found) raise("KeyError", "the dict has no key {}", frontend::repr(in, key));
  return *std::move(found);
}

void Dict::set_item(Interpreter& in, const Value& key, const Value& value) {
  const auto [position, is_new] = positions_.try_emplace(key_of(in, key), entries_.size());
  if (is_new) {
    entries_.emplace_back(key, value);
    in.allocate(4 * sizeof(Value) + position->first.size());
  }
  entries_[position->second].second = value;
}

Values Dict::items(Interpreter& /*in*/) {
  Values keys;
  for (const auto& entry : entries_) keys.push_back(entry.first);
  return keys;
}

std::optional<Value> Dict::find(Interpreter& in, const Value& key) const {
  const auto found = positions_.find(key_of(in, key));
  return found == positions_.end() ? std::nullopt : std::optional(entries_[found->second].second);
}

bool Dict::erase(Interpreter& in, const Value& key) {
  const auto erased = positions_.extract(key_of(in, key));
  if (!erased) return false;
  in.scan(entries_.size() * sizeof(Value));
  entries_.erase(entries_.begin() + static_cast<int64_t>(erased.mapped()));
  for (auto& [text, position] : positions_) position -= position > erased.mapped() ? 1 : 0;
  return true;
}

std::vector<int64_t> Slice::positions(int64_t length) const {
  const int64_t stride = step_of(step);
  const int64_t low = stride > 0 ? 0 : -1;
  const int64_t high = length + low;
  const auto bound = [&](const Value& given, int64_t fallback) {
    if (given.is_none()) return fallback;
    const int64_t index = to_integer(given, "a bound of a slice");
    return std::clamp(index < 0 ? index + length : index, low, high);
  };
  const int64_t end = bound(stop, stride > 0 ? high : low);
  std::vector<int64_t> picked;
  for (int64_t at = bound(start, stride > 0 ? low : high); stride > 0 ? at < end : at > end; at += stride)
    picked.push_back(at);
  return picked;
}

Value Range::item(Interpreter& in, const Value& index) { return get_item(in, make_list(in, iterate(in, this)), index); }

Values Range::items(Interpreter& in) {
  const int64_t first = to_integer(start, "the start of a range outside a kernel's loop");
  const int64_t stride = step_of(step);
  const int64_t count = ceil_div(to_integer(stop, "the end of a range outside a kernel's loop") - first, stride);
  in.reserve(count, sizeof(Value));
  Values numbers;
  numbers.reserve(std::max<int64_t>(count, 0));
  for (int64_t index = 0; index < count; ++index) numbers.emplace_back(first + index * stride);
  return numbers;
}

Value make_sequence(Interpreter& in, Sequence::Kind kind, Values elements) {
  in.allocate(elements.size() * sizeof(Value));
  return in.make<Sequence>(kind, std::move(elements));
}

Value make_tuple(Interpreter& in, Values elements) {
  return make_sequence(in, Sequence::Kind::Tuple, std::move(elements));
}

Value make_list(Interpreter& in, Values elements) {
  return make_sequence(in, Sequence::Kind::List, std::move(elements));
}

Value make_set(Interpreter& in, const Values& elements) {
  auto* set = in.make<Dict>(true);
  for (const Value& element : elements) set->set_item(in, element, {});
  return set;
}

Dict& to_dict(const Value& value, std::string_view what) {
  if (value.as<Dict>() == nullptr) wrong_type(value, what, "a dict");
  return *value.as<Dict>();
}

size_t position_in(const Value& index, size_t length) {
  const int64_t given = to_integer(underlying(index), "an index into a list, tuple or string");
  const int64_t position = given < 0 ? given + static_cast<int64_t>(length) : given;
  if (position < 0 || std::cmp_greater_equal(position, length))
    raise("IndexError", "index {} is out of range for {} elements", given, length);
  return position;
}

}  // namespace tilert::frontend
