#include "frontend/python/value.h"

#include "frontend/python/modules.h"
#include "ir/printer.h"

namespace tilert::frontend {

Value::Value() = default;
Value::Value(bool value) : held_(value) {}
Value::Value(int value) : held_(Int{value}) {}
Value::Value(int64_t value) : held_(Int{value}) {}
Value::Value(Int value) : held_(value) {}
Value::Value(double value) : held_(value) {}
Value::Value(std::string value) : held_(std::make_shared<const std::string>(std::move(value))) {}
Value::Value(const char* value) : Value(std::string(value)) {}
Value::Value(Object* value) : held_(value) {}
Value::Value(ir::Expr value) : held_(std::move(value)) {}
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

bool Value::is_none() const { return std::holds_alternative<std::monostate>(held_); }
bool Value::is_bool() const { return std::holds_alternative<bool>(held_); }
bool Value::is_float() const { return std::holds_alternative<double>(held_); }
bool Value::is_int() const { return is_bool() || std::holds_alternative<Int>(held_); }
bool Value::is_run_time() const { return expr() != nullptr && !expr()->is(ir::ExprKind::Constant); }

std::optional<Int> Value::integer() const {
  if (is_int()) return is_bool() ? Int{std::get<bool>(held_)} : std::get<Int>(held_);
  if (expr() == nullptr || !expr()->as_integer()) return std::nullopt;
  const int64_t bits = (uncut ? uncut : *expr())->integer;
  return expr()->type() == kUInt64 ? Int{static_cast<uint64_t>(bits)} : Int{bits};
}

std::optional<double> Value::real() const {
  if (is_float()) return std::get<double>(held_);
  if (const std::optional<Int> whole = integer()) return static_cast<double>(*whole);
  return expr() == nullptr || is_run_time() ? std::nullopt : std::optional((uncut ? uncut : *expr())->real);
}

const std::string* Value::text() const {
  const auto* held = std::get_if<std::shared_ptr<const std::string>>(&held_);
  return held == nullptr ? nullptr : held->get();
}

const ir::Expr* Value::expr() const { return std::get_if<ir::Expr>(&held_); }

Object* Value::object() const { return std::holds_alternative<Object*>(held_) ? std::get<Object*>(held_) : nullptr; }

Value Value::untyped() const {
  if (expr() == nullptr || is_run_time()) return *this;
  if (expr()->type().is_bool()) return *integer() != 0;
  return integer() ? Value(*integer()) : Value(*real());
}

std::string Value::type_name() const {
  if (is_none()) return "NoneType";
  if (is_number()) return is_bool() ? "bool" : is_float() ? "float" : "int";
  if (text() != nullptr) return "str";
  return expr() != nullptr ? "PrimExpr" : object()->type_name();
}

std::string Object::repr(Interpreter& /*in*/) { return format("<{}>", type_name()); }
std::optional<Value> Object::attribute(Interpreter& /*in*/, const std::string& /*name*/) { return std::nullopt; }

void Object::set_attribute(const std::string& name, const Value& /*value*/) {
  raise("AttributeError", "cannot set '{}' of a {}", name, type_name());
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): overriders keep the arguments.
Value Object::call(Interpreter& /*in*/, Arguments /*arguments*/) { wrong_type(this, "what is called", "a function"); }

Value Object::item(Interpreter& /*in*/, const Value& /*index*/) {
  wrong_type(this, "what is subscripted", "a buffer or a container");
}

void Object::set_item(Interpreter& /*in*/, const Value& /*index*/, const Value& /*value*/) {
  wrong_type(this, "what is assigned into", "a buffer, a list or a dict");
}

Values Object::items(Interpreter& /*in*/) { wrong_type(this, "what is iterated", "a container"); }

void wrong_type(const Value& found, std::string_view what, std::string_view wanted) {
  if (const auto* external = found.as<External>()) external->refuse();
  if (found.is_run_time()) {
    constexpr int64_t kLargestQuote = 20;
    const ir::Expr& expr = *found.expr();
    raise("TypeError", "{} must be {}, not the run-time {} {}", what, wanted, expr.type().name(),
          expr->size <= kLargestQuote ? ir::print(expr) : "value");
  }
  raise("TypeError", "{} must be {}, not {}", what, wanted, found.is_none() ? "None" : found.untyped().type_name());
}

int64_t to_integer(const Value& value, std::string_view what) {
  const std::optional<Int> integer = value.integer();
  if (!integer) wrong_type(value, what, value.is_run_time() ? "a compile-time integer" : "an integer");
  // Leaves room for the sums and differences that callers take.
  constexpr Int kLargest = Int{1} << 61;
  if (*integer > kLargest || *integer < -kLargest) raise("OverflowError", "{} is too large: {}", what, *integer);
  return static_cast<int64_t>(*integer);
}

double to_real(const Value& value, std::string_view what) {
  if (!value.real()) wrong_type(value, what, value.is_run_time() ? "a compile-time number" : "a number");
  return *value.real();
}

const std::string& to_text(const Value& value, std::string_view what) {
  if (value.text() == nullptr) wrong_type(value, what, "a string");
  return *value.text();
}

}  // namespace tilert::frontend
