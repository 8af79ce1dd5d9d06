#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "frontend/errors.h"
#include "ir/expr.h"

namespace tilert::frontend {

class Interpreter;

/// Python's integers are unbounded. Here a result beyond 128 bits is an error.
__extension__ using Int = __int128;

/// A Python value, or a typed expression of the kernel. A dtype is a string, as it is in TileLang.
class Value {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Value();  ///< None.
  Value(bool value);
  Value(int value);
  Value(int64_t value);
  Value(Int value);
  Value(double value);
  Value(std::string value);
  Value(const char* value);
  Value(Object* value);
  Value(ir::Expr value);
  // NOLINTEND(google-explicit-constructor)
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  bool is_none() const;
  bool is_bool() const;
  bool is_float() const;
  /// Python's `int`, of which `bool` is a kind.
  bool is_int() const;
  bool is_number() const { return is_int() || is_float(); }
  /// Whether only the running kernel can know it.
  bool is_run_time() const;

  /// The value of an int, a bool or a typed integer constant.
  std::optional<Int> integer() const;
  /// The value of any number or typed constant.
  std::optional<double> real() const;
  const std::string* text() const;
  const ir::Expr* expr() const;
  Object* object() const;
  template <class Kind>
  Kind* as() const {
    return dynamic_cast<Kind*>(object());
  }

  /// A typed constant as a Python number; anything else as it is.
  Value untyped() const;
  std::string type_name() const;

  /// Set on a typed constant that came from run-time operands, as `i // 8` does when `i` is below 8. It must go on
  /// acting as a run-time value would, or the types in a kernel would depend on what the simplifier can prove.
  bool simplified = false;
  /// What a typed expression is before it is cut down to its type, if that may differ: the int32 that C makes of a
  /// sum of bytes, or the float64 that a constant was written as. A conversion to another type starts from this.
  ir::Expr uncut;

 private:
  std::variant<std::monostate, bool, Int, double, std::shared_ptr<const std::string>, Object*, ir::Expr> held_;
};

using Values = std::vector<Value>;

struct Arguments {
  Values positional;
  std::vector<std::pair<std::string, Value>> keywords;
  std::string result_name;  ///< What the result is assigned to, so that a buffer can take that name.
};

/// A value with an identity. The Interpreter owns them all until it ends, so cycles need no care.
class Object {
 public:
  virtual ~Object() = default;

  /// The library's entries under this name are the object's methods.
  virtual std::string type_name() const = 0;
  virtual std::string repr(Interpreter& in);
  virtual std::optional<Value> attribute(Interpreter& in, const std::string& name);
  /// For spelling hints.
  virtual std::vector<std::string> attribute_names() const { return {}; }
  virtual void set_attribute(const std::string& name, const Value& value);
  virtual bool is_callable() const { return false; }
  virtual Value call(Interpreter& in, Arguments arguments);
  virtual Value item(Interpreter& in, const Value& index);
  virtual void set_item(Interpreter& in, const Value& index, const Value& value);
  virtual Values items(Interpreter& in);

  int64_t made_at = 0;  ///< By Interpreter::now.
};

/// Throws the TypeError that `what` must be `wanted` and not `found`, or says why `found` cannot be known.
[[noreturn]] void wrong_type(const Value& found, std::string_view what, std::string_view wanted);

/// A compile-time integer. `what` names it in errors.
int64_t to_integer(const Value& value, std::string_view what);
double to_real(const Value& value, std::string_view what);
const std::string& to_text(const Value& value, std::string_view what);

}  // namespace tilert::frontend
