// The parts of Python's standard library that kernels and their tuning spaces use.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "frontend/python/classes.h"
#include "frontend/python/containers.h"
#include "frontend/python/functions.h"
#include "frontend/python/library.h"
#include "frontend/python/operations.h"

namespace tilert::frontend {
namespace {

using enum ast::Operator;

double checked(const Call& call, double argument, double result) {
  if (std::isfinite(argument) && !std::isfinite(result))
    raise("ValueError", "{}({}) is out of range", call.name, argument);
  return result;
}

void define_math_module(Library& library) {
  using Real = double (*)(double);
  const std::map<std::string, Real> reals{
      {"sqrt", std::sqrt},   {"exp", std::exp},   {"exp2", std::exp2}, {"log2", std::log2},  {"log10", std::log10},
      {"log1p", std::log1p}, {"sin", std::sin},   {"cos", std::cos},   {"tan", std::tan},    {"tanh", std::tanh},
      {"erf", std::erf},     {"fabs", std::fabs}, {"atan", std::atan}, {"expm1", std::expm1}};
  for (const auto& [name, function] : reals)
    library.function(format("math.{0} numpy.{0}", name), "x",
                     [function](Call& call) { return checked(call, call.real("x"), function(call.real("x"))); });
  const std::map<std::string, Real> roundings{{"ceil", std::ceil}, {"floor", std::floor}, {"trunc", std::trunc}};
  for (const auto& [name, function] : roundings) {
    library.function("math." + name, "x", [function](Call& call) {
      return call["x"].integer() ? *call["x"].integer() : whole_number(function(call.real("x")));
    });
    library.function("numpy." + name, "x", [function](Call& call) { return function(call.real("x")); });
  }
  library.function("math.log numpy.log", "x base?", [](Call& call) {
    return checked(call, call.real("x"),
                   std::log(call.real("x")) / (call.has("base") ? std::log(call.real("base")) : 1));
  });
  library.function("math.pow", "x y",
                   [](Call& call) { return number_arithmetic(Power, call.real("x"), call.real("y")); });
  library.function("math.copysign", "x y", [](Call& call) { return std::copysign(call.real("x"), call.real("y")); });
  library.function("math.ldexp", "x i", [](Call& call) { return std::scalbln(call.real("x"), call.integer("i")); });
  library.function("math.frexp", "x", [](Call& call) {
    int exponent = 0;
    const double fraction = std::frexp(call.real("x"), &exponent);
    return make_tuple(call.in, {fraction, exponent});
  });
  library.function("math.isinf", "x", [](Call& call) { return std::isinf(call.real("x")); });
  library.function("math.isnan", "x", [](Call& call) { return std::isnan(call.real("x")); });
  library.function("math.isfinite", "x", [](Call& call) { return std::isfinite(call.real("x")); });
  library.function("math.isqrt", "n", [](Call& call) {
    const int64_t n = call.integer("n");
    auto root = static_cast<int64_t>(checked(call, call.real("n"), std::sqrt(n))) + 1;
    while (root * root > n) --root;
    return root;
  });
  library.function("math.gcd math.lcm", "*integers", [](Call& call) {
    Value result = call.name == "math.gcd" ? 0 : 1;
    for (const Value& each : call.rest.positional) {
      const int64_t next = std::abs(to_integer(each, format("an argument of {}", call.name)));
      const int64_t common = std::gcd(to_integer(result, "the result"), next);
      result = call.name == "math.gcd" || common == 0 ? common : number_arithmetic(Multiply, result, next / common);
    }
    return result;
  });
  library.function("math.prod numpy.prod", "iterable * start?", [](Call& call) {
    Value result = call.value_or("start", 1);
    for (const Value& each : call.items("iterable")) result = binary(call.in, Multiply, result, each);
    return result;
  });
  library.constant("math.pi numpy.pi torch.pi", std::numbers::pi);
  library.constant("math.tau", 2 * std::numbers::pi);
  library.constant("math.e numpy.e", std::numbers::e);
  library.constant("math.inf numpy.inf torch.inf", HUGE_VAL);
  library.constant("math.nan numpy.nan torch.nan", std::nan(""));
}

Value product(Call& call) {
  std::vector<Values> axes;
  for (const Value& each : call.rest.positional) axes.push_back(iterate(call.in, each));
  std::vector<Values> rows(1);
  for (int64_t round = call.integer("repeat", 1); round > 0 && !axes.empty(); --round) {
    for (const Values& axis : axes) {
      call.in.count_steps(1 + std::ssize(rows) * std::ssize(axis));
      std::vector<Values> longer;
      for (const Values& row : rows) {
        call.in.allocate(axis.size() * row.size() * sizeof(Value));
        for (const Value& value : axis) longer.emplace_back(row).push_back(value);
      }
      rows = std::move(longer);
    }
  }
  Values tuples;
  for (Values& row : rows) tuples.push_back(make_tuple(call.in, std::move(row)));
  return make_sequence(call.in, Sequence::Kind::Iterator, std::move(tuples));
}

Value chain(Interpreter& in, const Values& parts) {
  Values all;
  for (const Value& part : parts) {
    const Values more = iterate(in, part);
    in.reserve(all.size() + more.size(), sizeof(Value));
    all.insert(all.end(), more.begin(), more.end());
  }
  return make_sequence(in, Sequence::Kind::Iterator, std::move(all));
}

Value reduce(Call& call) {
  Values items = call.items("items");
  if (call.is_given("initial")) items.insert(items.begin(), call["initial"]);
  if (items.empty()) raise("TypeError", "reduce of nothing");
  Value result = items[0];
  for (const Value& item : std::span(items).subspan(1))
    result = frontend::call(call.in, call["function"], {{result, item}});
  return result;
}

Value accumulate(Call& call) {
  Values items = call.items("iterable");
  if (call.has("initial")) items.insert(items.begin(), call["initial"]);
  const Value function = call.value_or("func", *call.in.library.find("operator.add"));
  for (size_t at = 1; at < items.size(); ++at)
    items[at] = frontend::call(call.in, function, {{items[at - 1], items[at]}});
  return make_sequence(call.in, Sequence::Kind::Iterator, std::move(items));
}

/// With or without parentheses.
Value cache(Call& call) {
  const Values& given = call.rest.positional;
  if (given.empty() || given[0].object() == nullptr) return *call.in.library.find("functools.cache");
  if (given[0].as<Function>() == nullptr) return given[0];
  auto* cached = call.in.make<Function>(*given[0].as<Function>());
  cached->results = call.in.make<Dict>();
  return cached;
}

Value context_manager(Call& call) {
  auto* manager = call.in.make<Function>(call.object<Function>("func", "a generator function"));
  manager->is_context_manager = true;
  return manager;
}

Value wraps(Call& call) {
  return call.in.make<Native>("functools.wraps", "wrapper", [wrapped = call["wrapped"]](Call& inner) {
    inner.object<Function>("wrapper", "a function").wrapped = wrapped;
    return inner["wrapper"];
  });
}

/// Unlike Python's, a deep copy makes two of an object that it reaches twice.
Value copy_of(Interpreter& in, const Value& original, bool is_deep) {
  const Interpreter::Step step(in);
  const auto part = [&](const Value& each) { return is_deep ? copy_of(in, each, true) : each; };
  if (const auto* sequence = original.as<Sequence>()) {
    auto* copy = make_sequence(in, sequence->kind, sequence->elements).as<Sequence>();
    std::ranges::transform(copy->elements, copy->elements.begin(), part);
    copy->named = sequence->named;
    return copy;
  }
  if (const auto* dict = original.as<Dict>()) {
    auto* copy = in.make<Dict>(dict->is_set);
    for (const auto& [key, value] : dict->entries()) copy->set_item(in, key, part(value));
    copy->make_default = dict->make_default;
    return copy;
  }
  const auto* instance = original.as<Instance>();
  if (instance == nullptr || instance->type->kind == Class::Kind::Enum) return original;
  in.allocate(instance->attributes.size() * sizeof(Class::Field));
  auto* copy = in.make<Instance>(*instance);
  for (auto& [name, value] : copy->attributes) value = part(value);
  return copy;
}

/// The caller's parameters stand in for the process's environment, so a kernel is the same wherever it is compiled.
Value environment_variable(Interpreter& in, const std::string& name) {
  const std::optional<Value> given = in.parameters.take(in, name);
  if (in.environment.contains(name)) return in.environment.at(name);
  return given ? str(in, *given) : Value();
}

class Environ final : public Object {
 public:
  std::string type_name() const override { return "environ"; }
  Value item(Interpreter& in, const Value& key) override {
    const std::string& name = to_text(key, "the name of an environment variable");
    const Value value = environment_variable(in, name);
    if (value.is_none()) throw Exception("KeyError", in.parameters.missing(name));
    return value;
  }
  void set_item(Interpreter& in, const Value& key, const Value& value) override {
    in.allocate(sizeof(Class::Field));
    in.environment[to_text(key, "the name of an environment variable")] = value;
  }
};

Value getenv(Call& call) {
  const Value old = environment_variable(call.in, call.text("key"));
  if (call.name == "environ.pop") Environ().set_item(call.in, call["key"], {});
  if (call.name == "environ.setdefault" && old.is_none()) Environ().set_item(call.in, call["key"], call["default"]);
  return old.is_none() ? call["default"] : old;
}

/// It logs nothing, since the library never prints.
class Logger final : public Object {
 public:
  std::string type_name() const override { return "logging"; }
};

void define_functional_modules(Library& library) {
  library.function("itertools.product", "*iterables repeat?", product);
  library.function("itertools.chain", "*parts", [](Call& call) { return chain(call.in, call.rest.positional); });
  library.function("itertools.chain.from_iterable", "parts",
                   [](Call& call) { return chain(call.in, call.items("parts")); });
  library.function("functools.reduce", "function items initial?", reduce);
  library.function("functools.partial", "function *arguments **keywords",
                   [](Call& call) { return call.in.make<Partial>(call["function"], call.rest); });
  library.function("itertools.accumulate", "iterable func? * initial?", accumulate);
  library.function("functools.cache functools.lru_cache", "*arguments **options", cache);
  library.function("function.cache_clear", "self", [](Call& call) {
    call.object<Function>("self", "a cached function").results = call.in.make<Dict>();
    return Value();
  });
  library.function("functools.wraps", "wrapped **options", wraps);
  library.function("functools.update_wrapper", "wrapper wrapped **options",
                   [](Call& call) { return frontend::call(call.in, wraps(call), {{call["wrapper"]}}); });
  library.function("contextlib.contextmanager", "func", context_manager);
  const std::map<std::string, ast::Operator> operators{
      {"add", Add},     {"sub", Subtract},   {"mul", Multiply},     {"floordiv", FloorDivide},
      {"and_", BitAnd}, {"or_", BitOr},      {"truediv", Divide},   {"mod", Modulo},
      {"pow", Power},   {"xor", BitXor},     {"lshift", ShiftLeft}, {"rshift", ShiftRight},
      {"eq", Equal},    {"ne", NotEqual},    {"lt", Less},          {"le", LessEqual},
      {"gt", Greater},  {"ge", GreaterEqual}};
  for (const auto& [name, op] : operators)
    library.function("operator." + name, "a b", [op](Call& call) { return binary(call.in, op, call["a"], call["b"]); });
  for (const auto& [name, op] :
       std::map<std::string, ast::Operator>{{"neg", Negate}, {"invert", Invert}, {"not_", Not}})
    library.function("operator." + name, "a", [op](Call& call) { return unary(call.in, op, call["a"]); });
}

}  // namespace

void define_standard_modules(Library& library) {
  library.module("math itertools functools operator os sys warnings logging __future__ contextlib copy types");
  define_math_module(library);
  define_functional_modules(library);
  library.function("copy.copy copy.deepcopy", "x",
                   [](Call& call) { return copy_of(call.in, call["x"], call.name == "copy.deepcopy"); });
  library.constant("typing.TYPE_CHECKING", false);
  // So that a star import finds them.
  for (const std::string& name : split_words("Any Callable ClassVar Dict Final Generic Iterable List Literal Protocol "
                                             "Sequence Set Tuple Type TypeVar Union"))
    library.alias("typing." + name, "typing." + name);
  library.property("sys.version_info", [](Call& call) { return make_tuple(call.in, {3, 11, 0}); });
  library.constant("sys.maxsize", INT64_MAX);
  library.constant("tilelang.__version__", "0.1.13");
  library.function("typing.cast", "type value", [](Call& call) { return call["value"]; });
  library.function("sys.exit exit", "status?", [](Call& call) -> Value {
    throw mistake("the file exits here, with {}", repr(call.in, call["status"]));
  });
  library.function("logging.getLogger", "name?", [](Call& call) { return call.in.make<Logger>(); });
  library.function(
      "warnings.warn logging.debug logging.info logging.warning logging.error logging.exception logging.critical "
      "logging.log logging.setLevel logging.addHandler logging.isEnabledFor",
      "*arguments **options", [](Call& /*call*/) { return Value(); });
  library.property("os.environ", [](Call& call) { return call.in.make<Environ>(); });
  library.function("os.getenv", "key default?", getenv);
  library.function("environ.get environ.pop environ.setdefault", "self key default?", getenv);
  library.function("environ.update", "self entries", [](Call& call) {
    for (const auto& [key, value] : to_dict(call["entries"], call.describe("entries")).entries())
      Environ().set_item(call.in, key, value);
    return Value();
  });
  library.function("environ.__contains__", "self key", [](Call& call) { return !getenv(call).is_none(); });
}

}  // namespace tilert::frontend
