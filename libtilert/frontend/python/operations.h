#pragma once

// What Python's operators and basic built-ins do to any value.

#include "frontend/python/value.h"
#include "frontend/syntax/ast.h"

namespace tilert::frontend {

/// `what` names the value if it turns out to be a run-time one.
bool truth(Interpreter& in, const Value& value, std::string_view what = "this condition");
/// Python's `is`.
bool identical(const Value& a, const Value& b);
bool equal(Interpreter& in, const Value& a, const Value& b);
bool less(Interpreter& in, const Value& a, const Value& b);
/// Stable. `key` may be None.
Values sorted(Interpreter& in, const Values& values, const Value& key = {}, bool reverse = false);

/// Arithmetic and comparisons, on compile-time and run-time values alike.
Value binary(Interpreter& in, ast::Operator op, const Value& a, const Value& b);
Value unary(Interpreter& in, ast::Operator op, const Value& value);
/// Add to BitXor, on Python's numbers.
Value number_arithmetic(ast::Operator op, const Value& a, const Value& b);
/// A float without a fraction, as an int.
Int whole_number(double value);
/// A literal, or the argument of `int` or `float`. Empty if it is no number.
std::optional<Int> parse_integer(std::string_view text, int base);
std::optional<double> parse_real(std::string_view text);

/// The int or string that a member of such an enum is, the load of a `T.alloc_var`, or else the value itself.
Value underlying(const Value& value);
/// Whether it is a run-time value, or was simplified from one.
bool acts_as_run_time(const Value& value);

Values iterate(Interpreter& in, const Value& value);
Value call(Interpreter& in, const Value& callee, Arguments arguments);
std::optional<Value> find_attribute(Interpreter& in, const Value& object, const std::string& name);
Value get_attribute(Interpreter& in, const Value& object, const std::string& name);
void set_attribute(Interpreter& in, const Value& object, const std::string& name, const Value& value);
Value get_item(Interpreter& in, const Value& object, const Value& index);

std::string repr(Interpreter& in, const Value& value);
std::string str(Interpreter& in, const Value& value);
/// Python's `format`.
std::string format_value(Interpreter& in, const Value& value, const std::string& spec);
/// `pattern % values`.
std::string format_percent(Interpreter& in, const std::string& pattern, const Value& values);
/// The characters of UTF-8 text.
Values characters(Interpreter& in, const std::string& text);

}  // namespace tilert::frontend
