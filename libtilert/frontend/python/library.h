#pragma once

// The names that tilert implements itself: Python's built-ins, some of its standard modules, and TileLang.

#include <functional>
#include <set>

#include "frontend/python/interpreter.h"
#include "frontend/python/value.h"

namespace tilert::frontend {

class Native;

/// The arguments of a native function, bound to its parameters.
class Call {
 public:
  Call(Interpreter& in, const Native& callee, Arguments arguments);

  /// None if it was left out.
  const Value& operator[](std::string_view parameter) const;
  bool is_given(std::string_view parameter) const;
  /// Whether it was given, and is not None.
  bool has(std::string_view parameter) const { return !(*this)[parameter].is_none(); }
  Value value_or(std::string_view parameter, const Value& fallback) const;

  int64_t integer(std::string_view parameter, std::optional<int64_t> fallback = std::nullopt) const;
  double real(std::string_view parameter) const;
  bool flag(std::string_view parameter, bool fallback) const;
  std::string text(std::string_view parameter, const char* fallback = nullptr) const;
  Values items(std::string_view parameter) const;
  /// The position of a string argument among `names`, of which the first is the default.
  size_t choice(std::string_view parameter, const std::vector<std::string>& names) const;
  template <class Kind>
  Kind& object(std::string_view parameter, std::string_view wanted = "another kind of object") const {
    if ((*this)[parameter].as<Kind>() == nullptr) wrong_type((*this)[parameter], describe(parameter), wanted);
    return *(*this)[parameter].as<Kind>();
  }

  /// "'dim' of T.reduce_sum", for errors.
  std::string describe(std::string_view parameter) const;

  Interpreter& in;
  std::string_view name;
  Arguments rest;  ///< What `*` and `**` collected.

 private:
  const Native& callee_;
  std::vector<std::optional<Value>> bound_;
};

/// A function written in C++.
class Native final : public Object {
 public:
  using Body = std::function<Value(Call&)>;

  /// A signature lists the parameters with blanks between them. `name?` is optional; `*` makes those after it
  /// keyword-only; `*name` and `**name` collect the other arguments.
  Native(std::string name, std::string_view signature, Body body);

  std::string type_name() const override { return "function"; }
  std::string repr(Interpreter& /*in*/) override { return name; }
  std::optional<Value> attribute(Interpreter& in, const std::string& member) override;
  bool is_callable() const override { return true; }
  Value call(Interpreter& in, Arguments arguments) override;
  Value item(Interpreter& in, const Value& index) override;

  std::string name;
  bool is_property = false;       ///< Naming it calls it.
  bool takes_subscript = false;   ///< `f[a, b]` is `f(a, b)`.
  bool defers_arguments = false;  ///< Each keyword argument is passed unevaluated, as a function of nothing,
  bool defers_operands = false;   ///< and with this the positional ones are too.

 private:
  friend class Call;
  std::vector<std::string> parameters_;
  size_t required_ = 0;
  size_t positional_ = 0;
  bool collects_positional_ = false;
  bool collects_keywords_ = false;
  Body body_;
};

/// Values by dotted name: "len", "math.ceil", "str.join", "T.copy". Once built it never changes, so threads share it.
class Library {
 public:
  /// `names` has blanks between aliases.
  void function(std::string_view names, std::string_view signature, const Native::Body& body,
                bool Native::* trait = nullptr);
  /// An attribute of a type, which is passed as `self`, or of a module.
  void property(std::string_view names, const Native::Body& body);
  void constant(std::string_view names, const Value& value);
  /// Makes `names` other ways to reach the module `path`.
  void alias(std::string_view names, const std::string& path);
  /// Makes `names` top-level modules, which a user's file of the same name does not hide.
  void module(std::string_view names);

  bool has_module(const std::string& name) const { return modules_.contains(name); }
  const Value* find(const std::string& name) const;
  /// The last parts of the names directly under `path`, which is empty for the built-ins.
  std::vector<std::string> names_in(const std::string& path) const;

 private:
  std::set<std::string> modules_;
  std::map<std::string, Value> values_;
  std::vector<std::unique_ptr<Object>> objects_;
};

/// The value of an argument that may have been deferred.
Value forced(Interpreter& in, const Value& argument);

/// The parts of `text` between any of the `separators`, without empty ones.
std::vector<std::string> split_words(std::string_view text, std::string_view separators = " ");

void define_builtins(Library& library);
void define_string_methods(Library& library);
void define_container_methods(Library& library);
void define_classes(Library& library);
void define_standard_modules(Library& library);

}  // namespace tilert::frontend
