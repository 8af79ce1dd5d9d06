#include <algorithm>
#include <cmath>

#include "frontend/python/classes.h"
#include "frontend/python/containers.h"
#include "frontend/python/functions.h"
#include "frontend/python/library.h"
#include "frontend/python/modules.h"
#include "frontend/python/operations.h"
#include "frontend/trace/buffers.h"

namespace tilert::frontend {
namespace {

using enum ast::Operator;

Value make_iterator(Interpreter& in, Values elements) {
  return make_sequence(in, Sequence::Kind::Iterator, std::move(elements));
}

Value to_int(Call& call) {
  const Value x = underlying(call.value_or("x", 0));
  if (x.text() != nullptr) {
    const int64_t base = call.integer("base", 10);
    const std::optional<Int> parsed =
        base >= 0 && base <= 36 ? parse_integer(*x.text(), static_cast<int>(base)) : std::nullopt;
    if (!parsed) raise("ValueError", "{} is not an integer", repr(call.in, x));
    return *parsed;
  }
  if (const auto own = call_special(call.in, x, "__int__", {})) return *own;
  if (x.is_run_time()) throw mistake("int() needs a compile-time value").note("use T.cast(value, T.int32)");
  return x.integer() ? *x.integer() : whole_number(std::trunc(to_real(x, "the argument of int")));
}

Value to_float(Call& call) {
  const Value x = underlying(call.value_or("x", 0));
  if (x.is_run_time()) throw mistake("float() needs a compile-time value").note("use T.cast(value, T.float32)");
  if (x.text() == nullptr) return to_real(x, "the argument of float");
  const std::optional<double> parsed = parse_real(*x.text());
  if (!parsed) raise("ValueError", "{} is not a number", repr(call.in, x));
  return *parsed;
}

Value round_number(Call& call) {
  const Value x = call["number"].untyped();
  if (!call.has("ndigits")) return x.is_int() ? *x.integer() : whole_number(std::nearbyint(call.real("number")));
  const int64_t digits = std::clamp<int64_t>(call.integer("ndigits"), -30, 400);
  if (digits >= 0) return x.is_int() ? x : *parse_real(format("{:.{}f}", call.real("number"), digits));
  const double unit = std::pow(10, -digits);
  const double rounded = std::nearbyint(call.real("number") / unit) * unit;
  return x.is_int() ? Value(whole_number(rounded)) : Value(rounded);
}

Value power(Call& call) {
  const Value result = binary(call.in, Power, call["base"], call["exp"]);
  return call.has("mod") ? binary(call.in, Modulo, result, call["mod"]) : result;
}

Native::Body extreme(bool is_max) {
  return [is_max](Call& call) {
    const Values& given = call.rest.positional;
    const Values values = given.size() == 1 ? iterate(call.in, given[0]) : given;
    if (values.empty() && call.is_given("default")) return call["default"];
    if (values.empty()) raise("ValueError", "{} of nothing", call.name);
    if (!call.has("key") && values.size() > 1 && std::ranges::any_of(values, &Value::is_run_time))
      return frontend::call(call.in, *call.in.library.find(is_max ? "T.max" : "T.min"), {values});
    Value best = sorted(call.in, values, call["key"], is_max)[0];
    best.simplified = false;
    return best;
  };
}

Value length(Call& call) {
  const Value& object = call["object"];
  if (const auto own = call_special(call.in, object, "__len__", {})) return *own;
  if (const auto* sequence = object.as<Sequence>()) return std::ssize(sequence->elements);
  if (const auto* dict = object.as<Dict>()) return std::ssize(dict->entries());
  return std::ssize(iterate(call.in, object));
}

Value make_dict(Call& call) {
  auto* dict = call.in.make<Dict>();
  Arguments arguments = call.rest;
  frontend::call(call.in, get_attribute(call.in, dict, "update"), std::move(arguments));
  return dict;
}

Values zipped(Call& call) {
  std::vector<Values> columns;
  for (const Value& each : call.rest.positional) columns.push_back(iterate(call.in, each));
  if (columns.empty()) return {};
  const auto [shortest, longest] = std::ranges::minmax_element(columns, {}, &Values::size);
  if (call.flag("strict", false) && shortest->size() != longest->size())
    raise("ValueError", "the arguments of zip differ in length");
  Values rows;
  for (size_t at = 0; at < shortest->size(); ++at) {
    Values row;
    for (const Values& column : columns) row.push_back(column[at]);
    rows.push_back(make_tuple(call.in, std::move(row)));
  }
  return rows;
}

Value next(Call& call) {
  auto& iterator = call.object<Sequence>("iterator", "an iterator");
  if (iterator.kind != Sequence::Kind::Iterator) wrong_type(&iterator, "the argument of next", "an iterator");
  if (iterator.elements.empty() && call.is_given("default")) return call["default"];
  if (iterator.elements.empty()) raise("StopIteration", "the iterator has ended");
  call.in.scan(iterator.elements.size() * sizeof(Value));
  const Value first = iterator.elements.front();
  iterator.elements.erase(iterator.elements.begin());
  return first;
}

std::optional<Value> attribute_if_any(Call& call) {
  std::optional<Value> found;
  try {
    found = find_attribute(call.in, call["object"], call.text("name"));
  } catch (const Exception& exception) {
    if (exception.type != "AttributeError") throw;
  }
  // Whether a module that tilert lacks has a name is not known.
  if (found && found->as<External>() != nullptr && found->as<External>()->path.ends_with("." + call.text("name")) &&
      call.in.library.names_in(found->as<External>()->path).empty())
    found->as<External>()->refuse();
  return found;
}

Value type_of(Call& call) {
  if (Class* type = class_of(call["object"])) return type;
  const std::string name = call["object"].type_name();
  const Value* builtin = call.in.library.find(name);
  return builtin != nullptr ? *builtin : call.in.make<Class>(name, Values{});
}

template <class Kind>
Value with_bounds(Call& call) {
  const Value step = call.value_or("step", std::is_same_v<Kind, Range> ? Value(1) : Value());
  if (call.is_given("stop")) return call.in.make<Kind>(call["start"], call["stop"], step);
  return call.in.make<Kind>(std::is_same_v<Kind, Range> ? Value(0) : Value(), call["start"], step);
}

void define_numbers(Library& library) {
  library.function("int", "x? base?", to_int);
  library.function("float", "x?", to_float);
  library.function("bool", "x?", [](Call& call) { return call.flag("x", false); });
  library.function("round", "number ndigits?", round_number);
  library.function("pow", "base exp mod?", power);
  library.function("abs", "x", [](Call& call) {
    if (call["x"].expr() != nullptr) return frontend::call(call.in, *call.in.library.find("T.abs"), {{call["x"]}});
    return call["x"].is_float() ? std::abs(call.real("x"))
                                : unary(call.in, call.real("x") < 0 ? Negate : Plus, call["x"]);
  });
  library.function("divmod", "a b", [](Call& call) {
    return make_tuple(
        call.in, {binary(call.in, FloorDivide, call["a"], call["b"]), binary(call.in, Modulo, call["a"], call["b"])});
  });
  library.function("min", "*values key? default?", extreme(false));
  library.function("max", "*values key? default?", extreme(true));
  library.function("sum", "iterable start?", [](Call& call) {
    Value total = call.value_or("start", 0);
    for (const Value& each : call.items("iterable")) total = binary(call.in, Add, total, each);
    return total;
  });
  library.function("int.bit_length", "self", [](Call& call) {
    int bits = 0;
    for (Int rest = *call["self"].integer(); rest != 0; rest /= 2) ++bits;
    return bits;
  });
  library.function("int.bit_count", "self", [](Call& call) {
    int bits = 0;
    for (Int rest = *call["self"].integer(); rest != 0; rest /= 2) bits += rest % 2 != 0 ? 1 : 0;
    return bits;
  });
  library.function("float.is_integer", "self", [](Call& call) { return std::fmod(call.real("self"), 1) == 0; });
}

void define_iteration(Library& library) {
  library.function("range", "start stop? step?", with_bounds<Range>);
  library.function("slice", "start stop? step?", with_bounds<Slice>);
  library.function("len", "object", length);
  library.function("tuple", "items?", [](Call& call) { return make_tuple(call.in, call.items("items")); });
  library.function("list", "items?", [](Call& call) { return make_list(call.in, call.items("items")); });
  library.function("set frozenset", "items?", [](Call& call) { return make_set(call.in, call.items("items")); });
  library.function("dict collections.OrderedDict", "*other **entries", make_dict);
  library.function("iter", "items", [](Call& call) { return make_iterator(call.in, call.items("items")); });
  library.function("next", "iterator default?", next);
  library.function("zip", "*iterables strict?", [](Call& call) { return make_iterator(call.in, zipped(call)); });
  library.function("map", "function *iterables", [](Call& call) {
    Values rows = zipped(call);
    for (Value& row : rows) row = frontend::call(call.in, call["function"], {iterate(call.in, row)});
    return make_iterator(call.in, rows);
  });
  library.function("filter", "function items", [](Call& call) {
    Values items = call.items("items");
    std::erase_if(items, [&](const Value& each) {
      return !truth(call.in, call.has("function") ? frontend::call(call.in, call["function"], {{each}}) : each);
    });
    return make_iterator(call.in, items);
  });
  library.function("enumerate", "iterable start?", [](Call& call) {
    Values items = call.items("iterable");
    int64_t index = call.integer("start", 0);
    for (Value& item : items) item = make_tuple(call.in, {index++, item});
    return make_iterator(call.in, items);
  });
  library.function("reversed", "items", [](Call& call) {
    const Values items = call.items("items");
    return make_iterator(call.in, {items.rbegin(), items.rend()});
  });
  library.function("sorted", "items * key? reverse?", [](Call& call) {
    return make_list(call.in, sorted(call.in, call.items("items"), call["key"], call.flag("reverse", false)));
  });
  library.function("any all", "items", [](Call& call) {
    const bool decisive = call.name == "any";
    return std::ranges::any_of(call.items("items"),
                               [&](const Value& each) { return truth(call.in, each) == decisive; }) == decisive;
  });
}

void define_reflection(Library& library) {
  library.function("type", "object", type_of);
  library.function("callable", "object", [](Call& call) {
    const auto* instance = call["object"].as<Instance>();
    if (instance != nullptr) return instance->type->member_for(call.in, call["object"], "__call__").has_value();
    return call["object"].object() != nullptr && call["object"].object()->is_callable();
  });
  library.function("hasattr", "object name", [](Call& call) { return attribute_if_any(call).has_value(); });
  library.function("getattr", "object name default?", [](Call& call) {
    if (!call.is_given("default")) return get_attribute(call.in, call["object"], call.text("name"));
    return attribute_if_any(call).value_or(call["default"]);
  });
  library.function("setattr", "object name value", [](Call& call) {
    set_attribute(call.in, call["object"], call.text("name"), call["value"]);
    return Value();
  });
}

}  // namespace

void define_builtins(Library& library) {
  define_numbers(library);
  define_iteration(library);
  define_reflection(library);
  library.alias("Ellipsis", "...");
  library.function("str", "object?",
                   [](Call& call) { return call.is_given("object") ? str(call.in, call["object"]) : ""; });
  library.function("repr", "object", [](Call& call) { return repr(call.in, call["object"]); });
  library.function("format", "value spec?",
                   [](Call& call) { return format_value(call.in, call["value"], call.text("spec", "")); });
  library.function("ord", "c", [](Call& call) {
    const std::string text = call.text("c");
    if (text.size() != 1) throw unsupported("tilert's ord takes one ASCII character, not '{}'", text);
    return static_cast<int>(text[0]);
  });
  library.function("chr", "i", [](Call& call) {
    if (call.integer("i") < 0 || call.integer("i") > INT8_MAX) throw unsupported("tilert's chr gives only ASCII");
    return std::string(1, static_cast<char>(call.integer("i")));
  });
  library.function("hex", "x", [](Call& call) { return format_value(call.in, call["x"], "#x"); });
  library.function("bin", "x", [](Call& call) { return format_value(call.in, call["x"], "#b"); });
  // The library never prints.
  library.function("print", "*values **options", [](Call& /*call*/) { return Value(); });
  library.function("open input exec eval __import__", "*arguments **keywords", [](Call& call) -> Value {
    throw unsupported("{}() is not available while a kernel is compiled", call.name)
        .note("pass the value as a parameter");
  });
}

}  // namespace tilert::frontend
