#include "frontend/python/records.h"

#include <algorithm>

#include "frontend/python/containers.h"
#include "frontend/python/functions.h"
#include "frontend/python/operations.h"

namespace tilert::frontend {
namespace {

Value dataclass(Call& call) {
  const bool is_frozen = call.flag("frozen", false);
  const bool is_ordered = call.flag("order", false);
  const bool are_keyword_only = call.flag("kw_only", false);
  auto* decorate = call.in.make<Native>("dataclass", "cls", [=](Call& inner) {
    auto& type = inner.object<Class>("cls", "a class");
    if (type.kind > Class::Kind::Dataclass) throw unsupported("{} cannot also be a dataclass", type.name);
    type.kind = Class::Kind::Dataclass;
    type.is_frozen = is_frozen;
    type.is_ordered = is_ordered;
    type.collect_fields(inner.in, are_keyword_only);
    return Value(&type);
  });
  return call.has("cls") ? decorate->call(call.in, {{call["cls"]}}) : decorate;
}

Value named_tuple(Call& call) {
  auto* type = call.in.make<Class>(call.text("typename"), Values{});
  type->kind = Class::Kind::NamedTuple;
  if (call["field_names"].text() != nullptr) {
    type->annotated = split_words(call.text("field_names"), ", ");
  } else {
    for (const Value& field : call.items("field_names"))
      type->annotated.push_back(str(call.in, field.text() != nullptr ? field : get_item(call.in, field, 0)));
  }
  const Values defaults = call.has("defaults") ? call.items("defaults") : Values();
  for (size_t back = 1; back <= std::min(defaults.size(), type->annotated.size()); ++back)
    type->members[type->annotated[type->annotated.size() - back]] = defaults[defaults.size() - back];
  type->finish(call.in);
  return type;
}

/// `Enum("Name", "first second")`.
Value make_enum(Call& call) {
  auto* type = call.in.make<Class>(call.text("value"), Values{*call.in.library.find(std::string(call.name))});
  const Value& given = call["names"];
  const std::vector<std::string> words =
      given.text() != nullptr ? split_words(*given.text(), ", ") : std::vector<std::string>();
  int64_t number = call.integer("start", 1);
  for (const Value& each : given.text() != nullptr ? Values(words.begin(), words.end()) : call.items("names")) {
    const Value name = each.text() != nullptr ? each : get_item(call.in, each, 0);
    const Value value = given.as<Dict>() != nullptr   ? get_item(call.in, given, name)
                        : each.text() == nullptr      ? get_item(call.in, each, 1)
                        : call.name == "enum.StrEnum" ? *call.in.library.find("enum.auto")
                                                      : Value(number++);
    type->members[str(call.in, name)] = type->admit(call.in, str(call.in, name), value);
  }
  return type;
}

Class& record_class(const Call& call) {
  Class* type = call["self"].as<Class>() != nullptr ? call["self"].as<Class>() : class_of(call["self"]);
  if (type == nullptr) wrong_type(call["self"], format("the argument of {}", call.name), "a dataclass or named tuple");
  return *type;
}

Value replace_fields(Call& call) {
  Class& type = record_class(call);
  Arguments old;
  for (const Class::Field& field : type.fields) {
    if (field.in_init && field.is_kept)
      old.keywords.emplace_back(field.name, get_attribute(call.in, call["self"], field.name));
  }
  return Partial(&type, old).call(call.in, call.rest);
}

Value fields_as_dict(Interpreter& in, const Value& record, const Class& type) {
  const Interpreter::Step step(in);
  auto* dict = in.make<Dict>();
  for (const Class::Field& field : type.fields) {
    if (!field.is_kept) continue;
    const Value value = get_attribute(in, record, field.name);
    const Class* inner = class_of(value);
    const bool nests = type.kind == Class::Kind::Dataclass && inner != nullptr && inner->kind == type.kind;
    dict->set_item(in, field.name, nests ? fields_as_dict(in, value, *inner) : value);
  }
  return dict;
}

}  // namespace

void define_records(Library& library) {
  library.module("dataclasses collections typing enum abc");
  library.function("dataclasses.dataclass", "cls? * frozen? order? kw_only? **options", dataclass);
  library.function("dataclasses.field", "* default? default_factory? init? compare? kw_only? **options",
                   [](Call& call) {
                     Class::Field field{.factory = call["default_factory"],
                                        .in_init = call.flag("init", true),
                                        .is_compared = call.flag("compare", true),
                                        .is_keyword_only = call.flag("kw_only", false)};
                     if (call.is_given("default")) field.default_value = call["default"];
                     return call.in.make<FieldOptions>(field);
                   });
  library.function("dataclasses.replace tuple._replace", "self **changes", replace_fields);
  library.function("dataclasses.asdict tuple._asdict", "self",
                   [](Call& call) { return fields_as_dict(call.in, call["self"], record_class(call)); });
  library.function("dataclasses.astuple", "self", [](Call& call) {
    return make_tuple(call.in, call.object<Instance>("self", "a dataclass").field_values());
  });
  library.function("dataclasses.fields", "self", [](Call& call) {
    Values fields;
    for (const Class::Field& field : record_class(call).fields) fields.emplace_back(call.in.make<FieldOptions>(field));
    return make_tuple(call.in, fields);
  });
  library.function("dataclasses.is_dataclass", "self", [](Call& call) {
    const Class* type = call["self"].as<Class>() != nullptr ? call["self"].as<Class>() : class_of(call["self"]);
    return type != nullptr && type->kind == Class::Kind::Dataclass;
  });
  library.function("enum.Enum enum.IntEnum enum.StrEnum", "value names * start? **options", make_enum);
  library.function("collections.namedtuple typing.NamedTuple", "typename field_names * defaults?", named_tuple);
  library.function("enum.auto", "", [](Call& call) { return *call.in.library.find("enum.auto"); });
  library.function(
      "enum.unique abc.abstractmethod typing.final typing.overload functools.total_ordering types.MappingProxyType",
      "f", [](Call& call) { return call["f"]; });
}

}  // namespace tilert::frontend
