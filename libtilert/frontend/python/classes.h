#pragma once

// The classes in which kernels take their options: plain ones, dataclasses, named tuples, enums and exceptions.

#include <set>

#include "frontend/python/value.h"
#include "frontend/syntax/ast.h"

namespace tilert::frontend {

class Class final : public Object {
 public:
  enum class Kind : uint8_t { Plain, Dataclass, NamedTuple, Enum, Exception };
  struct Field {
    std::string name;
    std::optional<Value> default_value;
    Value factory;  ///< Makes the default, unless it is None.
    bool in_init = true;
    bool is_compared = true;
    bool is_keyword_only = false;
    bool is_kept = true;  ///< An `InitVar` only goes to `__post_init__`.
  };

  Class(std::string name, const Values& bases);

  std::string type_name() const override { return "type"; }
  std::string repr(Interpreter& /*in*/) override { return name; }
  std::optional<Value> attribute(Interpreter& in, const std::string& member) override;
  std::vector<std::string> attribute_names() const override;
  void set_attribute(const std::string& member, const Value& value) override { members[member] = value; }
  bool is_callable() const override { return true; }
  Value call(Interpreter& in, Arguments arguments) override;
  Value item(Interpreter& in, const Value& index) override;
  Values items(Interpreter& in) override;

  /// What a name that the class body binds to `value` stands for: in an enum, a new member.
  Value admit(Interpreter& in, const std::string& member, const Value& value);
  /// Called once the body has run.
  void finish(Interpreter& in);
  /// Takes note of `member: hint` in the body.
  void annotate(const std::string& member, std::string_view hint);
  /// Makes fields of the annotated names.
  void collect_fields(Interpreter& in, bool are_keyword_only = false);
  /// The function that an assignment to this property calls, or None.
  Value setter_of(const std::string& member) const;
  /// A member as `self` sees it, bound if it is a method. `skip` leaves out that many classes of the lineage.
  std::optional<Value> member_for(Interpreter& in, const Value& self, const std::string& member, size_t skip = 0);
  /// The member of a flag that has just these bits.
  Value combination(Interpreter& in, Int bits);
  /// "Name(a=1, b=2)".
  std::string spell(Interpreter& in, const Values& field_values) const;

  std::string name;
  Kind kind = Kind::Plain;
  std::vector<Class*> lineage;  ///< Itself, then its bases, in the order in which members are looked up.
  std::map<std::string, Value> members;
  std::vector<std::string> annotated;
  std::vector<Field> fields;
  bool is_frozen = false;
  bool is_ordered = false;
  std::string builtin_base;  ///< Of an exception.

  Values enumerators;
  bool mixes_in_value = false;  ///< Its enumerators are ints or strings too.
  bool prints_value = false;
  bool is_flag = false;

 private:
  Values bind_fields(Interpreter& in, Arguments arguments) const;

  bool numbers_by_name_ = false;
  size_t first_keyword_only_ = SIZE_MAX;  ///< Among `annotated`.
  std::set<std::string> init_only_;
  std::map<Int, Value> combinations_;
};

class Instance final : public Object {
 public:
  explicit Instance(Class* type) : type(type) {}

  std::string type_name() const override { return type->name; }
  std::string repr(Interpreter& in) override;
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;
  std::vector<std::string> attribute_names() const override;
  void set_attribute(const std::string& name, const Value& value) override;
  bool is_callable() const override { return true; }
  Value call(Interpreter& in, Arguments arguments) override;
  Value item(Interpreter& in, const Value& index) override;
  void set_item(Interpreter& in, const Value& index, const Value& value) override;
  Values items(Interpreter& in) override;

  Values field_values() const;
  /// Those that equality and order look at.
  Values compared_values() const;

  Class* type;
  std::map<std::string, Value> attributes;
};

/// Calls a method such as `__len__`, if `object` is an instance that has it.
std::optional<Value> call_special(Interpreter& in, const Value& object, const std::string& method, Values arguments);
/// Calls `__add__` or `__radd__` and their kin, if an operand has one.
std::optional<Value> call_operator(Interpreter& in, ast::Operator op, const Value& a, const Value& b);
/// `&`, `|`, `^` and `in` on the members of a flag; empty for anything else.
std::optional<Value> combine_flags(Interpreter& in, ast::Operator op, const Value& a, const Value& b);
bool is_instance(Interpreter& in, const Value& value, const Value& type);
/// The class of an instance or a named tuple, or null.
Class* class_of(const Value& value);

/// What `raise value` throws, and what `except ... as` binds.
Exception to_exception(Interpreter& in, const Value& value);
Value instance_of(Interpreter& in, const Exception& exception);

}  // namespace tilert::frontend
