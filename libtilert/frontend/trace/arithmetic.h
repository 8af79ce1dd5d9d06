#pragma once

// TileLang's typing rules: how Python numbers become typed, and which type two operands meet in.
//
// TileLang gives uint8 + uint8 the type uint8, and then prints C, which adds in 32 bits. Kernels rely on both, so such
// a Value holds both: 200 + 100 is 44 to whatever stores a uint8, and `uncut`, 300, to further arithmetic.

#include <functional>

#include "frontend/python/value.h"
#include "frontend/syntax/ast.h"

namespace tilert::frontend {

/// The `underlying` value; a slice that is computed with is a vector.
Value as_operand(const Value& given);
/// A Python number or a typed expression.
bool is_scalar(const Value& value);

/// A Python int is an int32 unless it needs more, and a Python float is a float32.
ir::Expr to_expr(const Value& value, std::string_view what);
/// Casts. A Python number is rounded once, straight to `type`.
ir::Expr to_expr(const Value& value, DType type, std::string_view what);
/// A cast that the source asks for. A constant that becomes a float remembers what it was.
Value converted(const Value& value, DType type, std::string_view what);
/// Any integer, as an int32 or an int64.
ir::Expr to_index(const Value& value, std::string_view what);
ir::Expr to_condition(const Value& value, std::string_view what);
/// An int32 constant as the Python int that it is; anything else as it is.
Value from_expr(const ir::Expr& expr);

/// The largest or the least finite value.
ir::Expr limit_of(DType type, bool is_highest);

/// Both operands in the type in which they meet.
std::pair<ir::Expr, ir::Expr> promote(const Value& a, const Value& b, std::string_view what);
/// Add to Le, on an int32 and an int64 too.
ir::Expr index_binary(ir::ExprKind kind, const ir::Expr& a, const ir::Expr& b);

/// Add to Le, in the type in which the operands meet.
Value combine(ir::ExprKind kind, const Value& a, const Value& b, std::string_view what);
Value typed_binary(ast::Operator op, const Value& a, const Value& b);
Value typed_unary(ast::Operator op, const Value& value);
Value absolute(const Value& given, std::string_view what);
/// `left and right`, or `left or right`.
ir::Expr short_circuit(bool is_and, const Value& left, const Value& right);
ir::Expr choose(const Value& condition, const Value& if_true, const Value& if_false);
/// The same, but the arms are not cut down to their type.
Value choose_uncut(const Value& condition, const Value& if_true, const Value& if_false);

/// An operand that the running kernel may skip. What it adds to the kernel, such as an atomic, is skipped with it.
using Lazy = std::function<Value()>;
ir::Expr short_circuit(Interpreter& in, bool is_and, const Value& left, const Lazy& right);
Value choose(Interpreter& in, const Value& condition, const Lazy& if_true, const Lazy& if_false);

}  // namespace tilert::frontend
