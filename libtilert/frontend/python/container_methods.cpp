// The methods of lists, tuples, dicts and sets.

#include <algorithm>

#include "frontend/python/containers.h"
#include "frontend/python/library.h"
#include "frontend/python/operations.h"

namespace tilert::frontend {
namespace {

Values& list_of(const Call& call) { return call.object<Sequence>("self", "a list").elements; }

/// For a method that goes over all of them.
Values& elements_of(const Call& call) {
  call.in.scan(list_of(call).size() * sizeof(Value));
  return list_of(call);
}

Dict& dict_of(const Call& call) { return call.object<Dict>("self", "a dict or a set"); }

Value insert(const Call& call, int64_t index, const Values& more) {
  Values& elements = list_of(call);
  const int64_t size = std::ssize(elements);
  const int64_t position = std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
  call.in.scan((size - position) * sizeof(Value));
  call.in.allocate(more.size() * sizeof(Value));
  elements.insert(elements.begin() + position, more.begin(), more.end());
  return {};
}

int64_t index_of(const Call& call) {
  const Values elements = elements_of(call);
  const auto found =
      std::ranges::find_if(elements, [&](const Value& each) { return equal(call.in, each, call["value"]); });
  if (found == elements.end()) raise("ValueError", "{} is not in the sequence", repr(call.in, call["value"]));
  return found - elements.begin();
}

Value take(const Call& call, const Value& index) {
  Values& elements = list_of(call);
  const auto at = elements.begin() + static_cast<int64_t>(position_in(index, elements.size()));
  call.in.scan((elements.end() - at) * sizeof(Value));
  Value taken = std::move(*at);
  elements.erase(at);
  return taken;
}

void define_list_methods(Library& library) {
  library.function("list.append", "self value", [](Call& call) { return insert(call, INT64_MAX, {call["value"]}); });
  library.function("list.extend", "self items",
                   [](Call& call) { return insert(call, INT64_MAX, call.items("items")); });
  library.function("list.insert", "self index value",
                   [](Call& call) { return insert(call, call.integer("index"), {call["value"]}); });
  library.function("list.pop", "self index?", [](Call& call) { return take(call, call.value_or("index", -1)); });
  library.function("list.index tuple.index", "self value", index_of);
  library.function("list.copy", "self", [](Call& call) { return make_list(call.in, elements_of(call)); });
  library.function("list.count tuple.count", "self value", [](Call& call) {
    return std::ranges::count_if(call.items("self"),
                                 [&](const Value& each) { return equal(call.in, each, call["value"]); });
  });
  library.function("list.remove", "self value", [](Call& call) {
    take(call, index_of(call));
    return Value();
  });
  library.function("list.reverse", "self", [](Call& call) {
    std::ranges::reverse(elements_of(call));
    return Value();
  });
  library.function("list.sort", "self * key? reverse?", [](Call& call) {
    elements_of(call) = sorted(call.in, call.items("self"), call["key"], call.flag("reverse", false));
    return Value();
  });
}

void add_entries(Interpreter& in, Dict& dict, const Value& other) {
  for (const Value& item : iterate(in, other)) {
    if (dict.is_set || other.type_name() == "dict") {
      dict.set_item(in, item, dict.is_set ? Value() : get_item(in, other, item));
      continue;
    }
    const Values pair = iterate(in, item);
    if (pair.size() != 2) raise("ValueError", "an entry of a dict is a key and a value, not {} values", pair.size());
    dict.set_item(in, pair[0], pair[1]);
  }
}

void define_dict_methods(Library& library) {
  library.function("dict.keys", "self", [](Call& call) { return make_set(call.in, call.items("self")); });
  library.function("dict.fromkeys", "keys value?", [](Call& call) {
    auto* dict = call.in.make<Dict>();
    for (const Value& key : call.items("keys")) dict->set_item(call.in, key, call["value"]);
    return dict;
  });
  library.function("collections.defaultdict", "make_default?", [](Call& call) {
    auto* dict = call.in.make<Dict>();
    dict->make_default = call["make_default"];
    return dict;
  });
  using enum ast::Operator;
  const std::map<std::string, ast::Operator> set_operators{
      {"intersection", BitAnd}, {"difference", Subtract}, {"issubset", LessEqual}, {"issuperset", GreaterEqual}};
  for (const auto& [name, op] : set_operators) {
    library.function("set." + name, "self other", [op](Call& call) {
      return binary(call.in, op, call["self"], make_set(call.in, call.items("other")));
    });
  }
  library.function("dict.values dict.items", "self", [](Call& call) {
    Values values;
    for (const auto& [key, value] : dict_of(call).entries())
      values.push_back(call.name == "dict.items" ? make_tuple(call.in, {key, value}) : value);
    return make_list(call.in, values);
  });
  library.function("dict.get", "self key default?",
                   [](Call& call) { return dict_of(call).find(call.in, call["key"]).value_or(call["default"]); });
  library.function("dict.setdefault set.add", "self key default?", [](Call& call) {
    const std::optional<Value> present = dict_of(call).find(call.in, call["key"]);
    if (!present) dict_of(call).set_item(call.in, call["key"], call["default"]);
    return present.value_or(call["default"]);
  });
  library.function("dict.pop set.remove set.discard", "self key default?", [](Call& call) {
    const std::optional<Value> present = dict_of(call).find(call.in, call["key"]);
    if (!dict_of(call).erase(call.in, call["key"]) && !call.is_given("default") && call.name != "set.discard")
      raise("KeyError", "there is no key {}", repr(call.in, call["key"]));
    return present.value_or(call["default"]);
  });
  library.function("dict.update set.update", "self *others **entries", [](Call& call) {
    for (const Value& other : call.rest.positional) add_entries(call.in, dict_of(call), other);
    for (const auto& [key, value] : call.rest.keywords) dict_of(call).set_item(call.in, key, value);
    return Value();
  });
  library.function("dict.copy set.copy set.union", "self *others", [](Call& call) {
    auto* copy = call.in.make<Dict>(dict_of(call).is_set);
    add_entries(call.in, *copy, call["self"]);
    for (const Value& other : call.rest.positional) add_entries(call.in, *copy, other);
    return copy;
  });
}

}  // namespace

void define_container_methods(Library& library) {
  define_list_methods(library);
  define_dict_methods(library);
}

}  // namespace tilert::frontend
