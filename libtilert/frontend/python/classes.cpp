#include "frontend/python/classes.h"

#include <algorithm>
#include <array>
#include <bit>

#include "frontend/python/containers.h"
#include "frontend/python/functions.h"
#include "frontend/python/library.h"
#include "frontend/python/modules.h"
#include "frontend/python/operations.h"
#include "frontend/python/records.h"
#include "frontend/trace/dtypes.h"

namespace tilert::frontend {
namespace {

/// Each built-in exception, and its base.
const std::map<std::string, std::string>& exception_bases() {
  static const std::map<std::string, std::string> kBases{
      {"BaseException", ""},
      {"Exception", "BaseException"},
      {"ArithmeticError", "Exception"},
      {"AssertionError", "Exception"},
      {"AttributeError", "Exception"},
      {"DeprecationWarning", "Warning"},
      {"FileNotFoundError", "OSError"},
      {"FutureWarning", "Warning"},
      {"ImportError", "Exception"},
      {"IndexError", "LookupError"},
      {"KeyError", "LookupError"},
      {"KeyboardInterrupt", "BaseException"},
      {"LookupError", "Exception"},
      {"ModuleNotFoundError", "ImportError"},
      {"NameError", "Exception"},
      {"NotImplementedError", "RuntimeError"},
      {"OSError", "Exception"},
      {"OverflowError", "ArithmeticError"},
      {"RuntimeError", "Exception"},
      {"RuntimeWarning", "Warning"},
      {"StopIteration", "Exception"},
      {"SystemExit", "BaseException"},
      {"TypeError", "Exception"},
      {"UserWarning", "Warning"},
      {"ValueError", "Exception"},
      {"Warning", "Exception"},
      {"ZeroDivisionError", "ArithmeticError"},
  };
  return kBases;
}

/// What `@property`, `@staticmethod` and `@classmethod` make of a function.
class Descriptor final : public Object {
 public:
  Descriptor(std::string_view kind, Value function) : kind(kind), function(std::move(function)) {}
  std::string type_name() const override { return kind; }

  std::string kind;
  Value function;
  Value setter;
};

class Super final : public Object {
 public:
  Super(Class* after, Value self) : after_(after), self_(std::move(self)) {}
  std::string type_name() const override { return "super"; }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override {
    Class* type = self_.as<Class>() != nullptr ? self_.as<Class>() : class_of(self_);
    if (type == nullptr) return std::nullopt;
    return type->member_for(in, self_, name, std::ranges::find(type->lineage, after_) - type->lineage.begin() + 1);
  }

 private:
  Class* after_;
  Value self_;
};

bool is_method(const Value& member) { return member.as<Function>() != nullptr || member.type_name() == "macro"; }

/// The name of a base that the library gives.
std::string library_name(const Value& type) {
  if (const auto* native = type.as<Native>()) return native->name;
  return type.as<External>() != nullptr ? type.as<External>()->path : "";
}

Value make_exception(Interpreter& in, const std::string& type, Values arguments) {
  return in.make<Class>(type, Values{*in.library.find(type)})->call(in, {std::move(arguments)});
}

Value attributes_of(Interpreter& in, const Instance& instance) {
  auto* dict = in.make<Dict>();
  for (const Class::Field& field : instance.type->fields) {
    if (field.is_kept) dict->set_item(in, field.name, {});
  }
  for (const auto& [name, value] : instance.attributes) dict->set_item(in, name, value);
  return dict;
}

}  // namespace

Class::Class(std::string name, const Values& bases) : name(std::move(name)), lineage{this} {
  for (const Value& base : bases) {
    if (const auto* parent = base.as<Class>()) {
      // A base that two parents share comes after both.
      for (Class* ancestor : parent->lineage) {
        std::erase(lineage, ancestor);
        lineage.push_back(ancestor);
      }
      if (kind != Kind::Plain) continue;
      std::tie(kind, fields, is_frozen) = std::tie(parent->kind, parent->fields, parent->is_frozen);
      builtin_base = parent->builtin_base;
      mixes_in_value = mixes_in_value || parent->mixes_in_value;
      std::tie(prints_value, is_flag) = std::tie(parent->prints_value, parent->is_flag);
      continue;
    }
    const std::string known = library_name(base);
    is_flag = is_flag || known == "enum.Flag" || known == "enum.IntFlag";
    if (known == "typing.NamedTuple") kind = Kind::NamedTuple;
    if (known == "enum.Enum" || known == "enum.IntEnum" || known == "enum.StrEnum" || is_flag) kind = Kind::Enum;
    if (exception_bases().contains(known)) std::tie(kind, builtin_base) = std::pair(Kind::Exception, known);
    if (known == "dict" || known == "list" || known == "tuple")
      throw unsupported("tilert cannot derive a class from {}", known);
    numbers_by_name_ = numbers_by_name_ || known == "enum.StrEnum";
    prints_value = prints_value || known == "enum.IntEnum" || known == "enum.IntFlag" || known == "enum.StrEnum";
    mixes_in_value = mixes_in_value || prints_value || known == "int" || known == "str";
  }
  if (mixes_in_value && kind != Kind::Enum) throw unsupported("only an enum can derive from int or str in tilert");
}

Value Class::admit(Interpreter& in, const std::string& member, const Value& value) {
  if (kind != Kind::Enum || member.starts_with('_') || is_method(value) || value.as<Descriptor>() != nullptr ||
      class_of(value) == this)
    return value;
  Value payload = underlying(value);
  if (library_name(value) == "enum.auto") {
    const Value last = enumerators.empty() ? 0 : get_attribute(in, enumerators.back(), "value");
    payload = numbers_by_name_ ? frontend::call(in, get_attribute(in, member, "lower"), {})
                               : binary(in, ast::Operator::Add, last, 1);
    if (is_flag) payload = Int{1} << std::bit_width(static_cast<uint64_t>(to_integer(last, "a flag")));
  }
  for (const Value& earlier : enumerators) {
    if (equal(in, get_attribute(in, earlier, "value"), payload)) return earlier;
  }
  auto* enumerator = in.make<Instance>(this);
  enumerator->attributes = {{"name", member}, {"value", payload}};
  return enumerators.emplace_back(enumerator);
}

Value Class::combination(Interpreter& in, Int bits) {
  for (const Value& each : enumerators) {
    if (get_attribute(in, each, "value").integer() == bits) return each;
  }
  const auto [found, is_new] = combinations_.try_emplace(bits);
  if (is_new) {
    auto* made = in.make<Instance>(this);
    made->attributes = {{"name", {}}, {"value", bits}};
    found->second = made;
  }
  return found->second;
}

void Class::finish(Interpreter& in) {
  in.allocate((members.size() + fields.size() + lineage.size()) * sizeof(Field));
  if (kind != Kind::NamedTuple || lineage.size() > 1) return;
  collect_fields(in);
  members["_fields"] = make_tuple(in, Values(annotated.begin(), annotated.end()));
}

void Class::annotate(const std::string& member, std::string_view hint) {
  if (hint == "KW_ONLY") first_keyword_only_ = annotated.size();
  if (hint == "InitVar") init_only_.insert(member);
  if (hint != "KW_ONLY" && hint != "ClassVar") annotated.push_back(member);
}

Value Class::setter_of(const std::string& member) const {
  const auto owner = std::ranges::find_if(lineage, [&](const Class* each) { return each->members.contains(member); });
  const auto* property = owner != lineage.end() ? (*owner)->members.at(member).as<Descriptor>() : nullptr;
  return property != nullptr ? property->setter : Value();
}

void Class::collect_fields(Interpreter& in, bool are_keyword_only) {
  size_t position = 0;
  for (const std::string& member : annotated) {
    in.allocate(sizeof(Field) + member.size());
    in.count_steps(std::ssize(fields));
    Field field;
    if (members.contains(member)) {
      const auto* options = members[member].as<FieldOptions>();
      field = options != nullptr ? options->field : Field{.default_value = members[member]};
    }
    field.name = member;
    field.is_keyword_only = position++ >= first_keyword_only_ || are_keyword_only || field.is_keyword_only;
    field.is_kept = !init_only_.contains(member);
    const auto inherited = std::ranges::find(fields, member, &Field::name);
    (inherited == fields.end() ? fields.emplace_back() : *inherited) = field;
  }
}

std::optional<Value> Class::member_for(Interpreter& in, const Value& self, const std::string& member, size_t skip) {
  const bool on_class = self.as<Class>() != nullptr;
  if (member == "__class__" && !on_class) return this;
  for (Class* owner : std::span(lineage).subspan(std::min(skip, lineage.size()))) {
    if (!owner->members.contains(member)) continue;
    const Value found = owner->members.at(member);
    if (const auto* descriptor = found.as<Descriptor>()) {
      if (descriptor->kind == "staticmethod") return descriptor->function;
      if (descriptor->kind == "classmethod") return in.make<Partial>(descriptor->function, Arguments{{this}});
      return on_class ? found : frontend::call(in, descriptor->function, {{self}});
    }
    return is_method(found) && !on_class ? in.make<Partial>(found, Arguments{{self}}) : found;
  }
  return std::nullopt;
}

std::optional<Value> Class::attribute(Interpreter& in, const std::string& member) {
  if (member == "__members__" && kind == Kind::Enum) {
    auto* by_name = in.make<Dict>();
    for (const Value& each : enumerators) by_name->set_item(in, get_attribute(in, each, "name"), each);
    return by_name;
  }
  if (member == "_make" && kind == Kind::NamedTuple)
    return in.make<Native>(member, "items", [this](Call& inner) { return call(inner.in, {inner.items("items")}); });
  return member == "__name__" || member == "__qualname__" ? name : member_for(in, this, member);
}

std::vector<std::string> Class::attribute_names() const {
  std::vector<std::string> names;
  for (const Class* owner : lineage) {
    for (const auto& [member, value] : owner->members) names.push_back(member);
  }
  return names;
}

Values Class::bind_fields(Interpreter& in, Arguments arguments) const {
  const auto parameters = [&](bool are_keyword_only) {
    return join(fields, " ", [&](const Field& field) {
      return field.in_init && field.is_keyword_only == are_keyword_only ? field.name + "?" : "";
    });
  };
  in.count_steps(std::ssize(fields) * (1 + std::ssize(fields) / 16));
  const Native constructor(name, parameters(false) + " * " + parameters(true), {});
  const Call given(in, constructor, std::move(arguments));
  Values values;
  for (const Field& field : std::vector(fields)) {
    if (given.is_given(field.name)) {
      values.push_back(given[field.name]);
    } else if (!field.factory.is_none()) {
      values.push_back(frontend::call(in, field.factory, {}));
    } else {
      if (!field.default_value && field.in_init) raise("TypeError", "{} needs the argument '{}'", name, field.name);
      values.push_back(field.default_value.value_or(Value()));
    }
  }
  return values;
}

Value Class::call(Interpreter& in, Arguments arguments) {
  if (kind == Kind::NamedTuple) {
    const Value tuple = make_tuple(in, bind_fields(in, std::move(arguments)));
    tuple.as<Sequence>()->named = this;
    return tuple;
  }
  if (kind == Kind::Enum) {
    const Value wanted = Call(in, Native(name, "value", {}), std::move(arguments))["value"];
    for (const Value& each : enumerators) {
      if (each.object() == wanted.object() || equal(in, get_attribute(in, each, "value"), wanted)) return each;
    }
    if (is_flag && wanted.integer()) return combination(in, *wanted.integer());
    raise("ValueError", "{} is not a valid {}", frontend::repr(in, wanted), name);
  }
  auto* instance = in.make<Instance>(this);
  if (kind == Kind::Exception) instance->attributes["args"] = make_tuple(in, arguments.positional);
  if (kind == Kind::Dataclass && !members.contains("__init__")) {
    const Values values = bind_fields(in, std::move(arguments));
    in.allocate(values.size() * sizeof(Field));
    Values passed_on;
    for (size_t index = 0; index < values.size(); ++index)
      (fields[index].is_kept ? instance->attributes[fields[index].name] : passed_on.emplace_back()) = values[index];
    call_special(in, instance, "__post_init__", passed_on);
  } else if (const std::optional<Value> initialise = member_for(in, instance, "__init__")) {
    frontend::call(in, *initialise, std::move(arguments));
  } else if (kind != Kind::Exception && (!arguments.positional.empty() || !arguments.keywords.empty())) {
    raise("TypeError", "{} takes no arguments", name);
  }
  return instance;
}

Value Class::item(Interpreter& in, const Value& index) {
  if (kind != Kind::Enum) return this;
  const std::string& member = to_text(index, "the name of an enum's member");
  if (!members.contains(member)) raise("KeyError", "{} has no member {}", name, frontend::repr(in, index));
  return members.at(member);
}

Values Class::items(Interpreter& in) { return kind == Kind::Enum ? enumerators : Object::items(in); }

std::string Class::spell(Interpreter& in, const Values& field_values) const {
  size_t index = 0;
  const auto assigned = [&](const Value& value) {
    const std::string field = fields.at(index++).name;
    return field + "=" + frontend::repr(in, value);
  };
  return format("{}({})", name, join(field_values, ", ", assigned));
}

std::string Instance::repr(Interpreter& in) {
  if (const auto own = call_special(in, this, "__repr__", {})) return to_text(*own, "the result of __repr__");
  if (type->kind == Class::Kind::Enum) return format("{}.{}", type->name, str(in, attributes.at("name")));
  return type->kind == Class::Kind::Dataclass ? type->spell(in, field_values()) : Object::repr(in);
}

std::optional<Value> Instance::attribute(Interpreter& in, const std::string& name) {
  if (attributes.contains(name)) return attributes.at(name);
  if (name == "__dict__") return attributes_of(in, *this);
  const std::optional<Value> member = type->member_for(in, this, name);
  return member ? member : call_special(in, this, "__getattr__", {name});
}

std::vector<std::string> Instance::attribute_names() const {
  std::vector<std::string> names = type->attribute_names();
  for (const auto& [name, value] : attributes) names.push_back(name);
  return names;
}

void Instance::set_attribute(const std::string& name, const Value& value) {
  if (type->is_frozen || type->kind == Class::Kind::Enum) return Object::set_attribute(name, value);
  attributes[name] = value;
}

Value Instance::call(Interpreter& in, Arguments arguments) {
  const std::optional<Value> method = type->member_for(in, this, "__call__");
  return method ? frontend::call(in, *method, std::move(arguments)) : Object::call(in, {});
}

Value Instance::item(Interpreter& in, const Value& index) {
  const std::optional<Value> result = call_special(in, this, "__getitem__", {index});
  return result ? *result : Object::item(in, index);
}

void Instance::set_item(Interpreter& in, const Value& index, const Value& value) {
  if (!call_special(in, this, "__setitem__", {index, value})) Object::set_item(in, index, value);
}

Values Instance::items(Interpreter& in) {
  const Interpreter::Step step(in);
  const std::optional<Value> result = call_special(in, this, "__iter__", {});
  return result ? iterate(in, *result) : Object::items(in);
}

Values Instance::field_values() const {
  Values values;
  for (const Class::Field& field : type->fields)
    values.push_back(attributes.contains(field.name) ? attributes.at(field.name) : Value());
  return values;
}

Values Instance::compared_values() const {
  Values values;
  for (const Class::Field& field : type->fields) {
    if (field.is_compared && attributes.contains(field.name)) values.push_back(attributes.at(field.name));
  }
  return values;
}

Class* class_of(const Value& value) {
  if (const auto* instance = value.as<Instance>()) return instance->type;
  return value.as<Sequence>() != nullptr ? value.as<Sequence>()->named : nullptr;
}

std::optional<Value> call_special(Interpreter& in, const Value& object, const std::string& method, Values arguments) {
  Class* type = class_of(object);
  const std::optional<Value> bound = type == nullptr ? std::nullopt : type->member_for(in, object, method);
  return bound ? std::optional(call(in, *bound, {std::move(arguments)})) : std::nullopt;
}

std::optional<Value> call_operator(Interpreter& in, ast::Operator op, const Value& a, const Value& b) {
  // In the order of ast::Operator.
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor"});
  const std::string_view name = kNames.at(static_cast<size_t>(op));
  const auto try_method = [&](const Value& self, const std::string& method, const Value& other) {
    const Value* native = in.library.find(self.type_name() + "." + method);
    return native != nullptr ? call(in, *native, {{self, other}}) : call_special(in, self, method, {other});
  };
  const std::optional<Value> result = try_method(a, format("__{}__", name), b);
  return result ? result : try_method(b, format("__r{}__", name), a);
}

std::optional<Value> combine_flags(Interpreter& in, ast::Operator op, const Value& a, const Value& b) {
  using enum ast::Operator;
  Class* type = class_of(a);
  if (type == nullptr || !type->is_flag || class_of(b) != type) return std::nullopt;
  const Value first = get_attribute(in, a, "value");
  const Value second = get_attribute(in, b, "value");
  if (op == In || op == NotIn) return equal(in, binary(in, BitAnd, first, second), first) == (op == In);
  if (op != BitAnd && op != BitOr && op != BitXor) return std::nullopt;
  return type->combination(in, to_integer(binary(in, op, first, second), "a flag"));
}

bool is_instance(Interpreter& in, const Value& value, const Value& type) {
  const Interpreter::Step step(in);
  if (type.as<Sequence>() != nullptr)
    return std::ranges::any_of(iterate(in, type), [&](const Value& each) { return is_instance(in, value, each); });
  const Class* own = class_of(value);
  if (const auto* wanted = type.as<Class>()) return own != nullptr && std::ranges::count(own->lineage, wanted) > 0;
  if (type.is_none()) return value.is_none();
  if (const auto* external = value.as<External>()) external->refuse();
  const std::string name = library_name(type);
  if (name.empty()) wrong_type(type, "the second argument of isinstance", "a class");
  for (std::string base = own != nullptr ? own->builtin_base : ""; !base.empty(); base = exception_bases().at(base)) {
    if (base == name) return true;
  }
  const Value plain = underlying(value);
  const std::string last = name.substr(name.rfind('.') + 1);
  if (last == "dtype" || last == "DataType") return plain.text() != nullptr && is_dtype_name(*plain.text());
  if (last == "Var") return plain.expr() != nullptr && plain.expr()->is(ir::ExprKind::Variable);
  if (last == "IntImm") return plain.expr() != nullptr && plain.integer();
  if (last == "Enum") return own != nullptr && own->kind == Class::Kind::Enum;
  if (last == "Sequence" || last == "Iterable") return plain.as<Sequence>() != nullptr || plain.text() != nullptr;
  if (last == "int" || last == "Integral") return plain.is_int();
  return last == "object" || (plain.as<Instance>() == nullptr && plain.type_name() == last);
}

Exception to_exception(Interpreter& in, const Value& value) {
  const bool is_type = value.as<Class>() != nullptr || value.as<Native>() != nullptr;
  const Value raised = is_type ? call(in, value, {}) : value;
  const Class* type = class_of(raised);
  if (type == nullptr || type->kind != Class::Kind::Exception) wrong_type(raised, "what is raised", "an exception");
  const std::string message = str(in, raised);
  return {type->builtin_base, mistake("{}{}{}", type->name, message.empty() ? "" : ": ", message), raised.object()};
}

Value instance_of(Interpreter& in, const Exception& exception) {
  // Unwinding costs about as much as this many steps.
  in.count_steps(100);
  return exception.instance != nullptr ? exception.instance : make_exception(in, exception.type, {exception.message()});
}

void define_classes(Library& library) {
  for (const auto& [name, base] : exception_bases()) {
    library.function(name, "*args",
                     [](Call& call) { return make_exception(call.in, std::string(call.name), call.rest.positional); });
  }
  library.function("property staticmethod classmethod functools.cached_property", "function",
                   [](Call& call) { return call.in.make<Descriptor>(call.name, call["function"]); });
  library.function("property.setter", "self function", [](Call& call) {
    auto* property = call.in.make<Descriptor>(call.object<Descriptor>("self"));
    property->setter = call["function"];
    return property;
  });
  library.function("vars", "object",
                   [](Call& call) { return attributes_of(call.in, call.object<Instance>("object", "an instance")); });
  library.function("object", "",
                   [](Call& call) { return call.in.make<Instance>(call.in.make<Class>("object", Values{})); });
  library.function("object.__setattr__", "self name value", [](Call& call) {
    call.in.allocate(sizeof(Class::Field));
    call.object<Instance>("self", "an instance").attributes[call.text("name")] = call["value"];
    return Value();
  });
  library.function("super", "type self", [](Call& call) {
    return call.in.make<Super>(&call.object<Class>("type", "a class"), call["self"]);
  });
  library.function("super.__init__", "self *args **keywords", [](Call& /*call*/) { return Value(); });
  library.function("isinstance", "object type",
                   [](Call& call) { return is_instance(call.in, call["object"], call["type"]); });
  library.function("issubclass", "type base", [](Call& call) {
    auto* type = call["type"].as<Class>();
    if (type == nullptr) return identical(call["type"], call["base"]);
    if (type->kind == Class::Kind::Exception) return is_instance(call.in, call.in.make<Instance>(type), call["base"]);
    return std::ranges::count(type->lineage, call["base"].object()) > 0 ||
           (type->kind == Class::Kind::Enum && library_name(call["base"]) == "enum.Enum");
  });
  define_records(library);
}

}  // namespace tilert::frontend
