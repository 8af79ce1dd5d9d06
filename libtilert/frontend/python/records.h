#pragma once

// The modules that make classes for the user: `dataclasses`, `enum`, and the named tuples of `collections` and
// `typing`.

#include "frontend/python/classes.h"
#include "frontend/python/library.h"

namespace tilert::frontend {

/// The result of `dataclasses.field`.
class FieldOptions final : public Object {
 public:
  explicit FieldOptions(Class::Field field) : field(std::move(field)) {}
  std::string type_name() const override { return "Field"; }
  std::optional<Value> attribute(Interpreter& /*in*/, const std::string& name) override {
    if (name == "name") return field.name;
    return name == "default" ? field.default_value : std::nullopt;
  }

  Class::Field field;
};

void define_records(Library& library);

}  // namespace tilert::frontend
