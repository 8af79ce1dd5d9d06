#include "frontend/trace/arithmetic.h"

#include "frontend/python/operations.h"
#include "frontend/trace/buffers.h"
#include "frontend/trace/builder.h"
#include "frontend/trace/dtypes.h"
#include "ir/linear.h"
#include "ir/walk.h"

namespace tilert::frontend {
namespace {

using enum ast::Operator;
using Kind = ir::ExprKind;

DType literal_type(const Value& number) {
  if (!number.is_int()) return kFloat32;
  if (number.is_bool()) return kBool;
  const Int value = *number.integer();
  if (value >= INT32_MIN && value <= INT32_MAX) return kInt32;
  if (value < INT64_MIN || value > UINT64_MAX) raise("OverflowError", "{} does not fit in 64 bits", value);
  return value <= INT64_MAX ? kInt64 : kUInt64;
}

DType type_of(const Value& given, std::string_view what) {
  const Value value = as_operand(given);
  if (!is_scalar(value)) wrong_type(value, what, "a number");
  return value.expr() != nullptr ? value.expr()->type() : literal_type(value);
}

DType common_type(DType a, DType b) {
  if (a == b) return a;
  if (a.lanes > 1 || b.lanes > 1) {
    if (a.lanes != b.lanes && a.lanes > 1 && b.lanes > 1)
      throw mistake("{} and {} differ in their number of lanes", a.name(), b.name());
    return common_type(a.element(), b.element()).with_lanes(std::max(a.lanes, b.lanes));
  }
  if (a.is_float() != b.is_float()) return a.is_float() ? a : b;
  if (a.is_bool() || b.is_bool()) return a.is_bool() ? b : a;
  const auto width = [](DType type) { return DTypeName::parse(type.name())->scalar_bits; };
  if (width(a) != width(b)) return width(a) > width(b) ? a : b;
  if (a.is_integer()) return a.is_unsigned() ? a : b;
  if (a.bits() == 16) return kFloat16;
  throw mistake("{} and {} have no common type", a.name(), b.name()).note("cast one of them with T.cast");
}

ir::Expr counted(const ir::Expr& truth) { return ir::cast(truth, kInt32.with_lanes(truth.type().lanes)); }

void require_integers(ast::Operator op, DType type) {
  if (!type.is_float()) return;
  Error error = mistake("'{}' works on integers, not on {}", spelling(op), type.name());
  if (op == FloorDivide || op == Modulo) error.note("for floats use {}", op == Modulo ? "T.fmod" : "T.floor(a / b)");
  throw Exception("TypeError", error);
}

/// Here alone a Python int takes the type of the other operand.
ir::Expr bitwise(ast::Operator op, Value a, Value b) {
  const auto adapt = [](Value& literal, const Value& other) {
    if (literal.is_int() && other.expr() != nullptr && other.expr()->type().is_integer())
      literal = to_expr(literal, other.expr()->type(), "an operand");
  };
  adapt(a, b);
  adapt(b, a);
  auto [x, y] = promote(a, b, "an operand");
  require_integers(op, x.type());
  if (op >= BitAnd) return ir::binary(op == BitAnd ? Kind::And : op == BitOr ? Kind::Or : Kind::Xor, x, y);
  if (x.type().is_bool()) std::tie(x, y) = std::pair(counted(x), counted(y));
  // TileLang leaves this to C, which widens first, and kernels rely on that to join the halves of a word.
  if (x.type().bits() < 32 && !b.simplified && y.as_integer() >= x.type().bits()) {
    const DType word = x.type().is_signed() ? kInt32 : kUInt32;
    std::tie(x, y) = std::pair(ir::cast(x, word), ir::cast(y, word));
  }
  if (y.as_integer() && !b.simplified && (y.as_integer() < 0 || y.as_integer() >= x.type().bits()))
    throw mistake("an {} cannot be shifted by {} bits", x.type().name(), *y.as_integer())
        .note("cast it to a wider type first");
  return ir::binary(op == ShiftLeft ? Kind::Shl : Kind::Shr, x, y);
}

ir::Expr divide(ast::Operator op, const ir::Expr& a, const ir::Expr& b) {
  if (op != Divide) {
    require_integers(op, a.type());
    return ir::binary(op == Modulo ? Kind::FloorMod : Kind::FloorDiv, a, b);
  }
  return a.type().is_float() ? a / b : ir::binary(Kind::TruncDiv, a, b);
}

/// Whether evaluating it where the source would not could go wrong.
bool may_fault(const ir::Expr& expr) {
  bool divides = false;
  ir::walk(expr, [&](const ir::Expr& part) {
    divides =
        divides || (part->kind >= Kind::FloorDiv && part->kind <= Kind::TruncMod && part->operands[1].range().min <= 0);
  });
  return divides || expr->reads_memory;
}

/// The value of `operand` where `condition` is as `wanted`. If that takes statements, the condition is replaced by
/// what it was before them.
Value only_if(Interpreter& in, Value& condition, bool wanted, const Lazy& operand) {
  if (in.tracing == nullptr || !in.tracing->in_kernel() || type_of(condition, "a condition").lanes > 1)
    return operand();
  Builder& builder = *in.tracing;
  Value result;
  ir::BufferRef kept;
  ir::Block steps = builder.nested(Builder::Frame::Kind::Branch, {}, [&] {
    result = as_operand(operand());
    if (builder.frames().back().block.empty() || !result.is_run_time()) return;
    kept = builder.allocate({"operand", result.expr()->type(), ir::Scope::Local, {ir::constant(1)}});
    builder.emit(ir::Store{{kept, {ir::constant(0)}}, *result.expr()});
  });
  if (steps.empty()) return result;
  condition = builder.snapshot(to_expr(condition, "a condition"), "condition");
  const ir::Expr holds = to_condition(condition, "a condition");
  if (kept) builder.emit(ir::Store{{kept, {ir::constant(0)}}, ir::constant(0, kept->type)});
  builder.emit(ir::If{wanted ? holds : ir::logical_not(holds), std::move(steps)});
  return kept ? builder.snapshot(ir::load(kept, {ir::constant(0)}), "operand") : result;
}

}  // namespace

Value as_operand(const Value& given) {
  const auto* slice = given.as<RegionValue>();
  return slice != nullptr ? Value(load_lanes(lanes_of(slice->region))) : underlying(given);
}

bool is_scalar(const Value& value) { return value.is_number() || value.expr() != nullptr; }

ir::Expr to_expr(const Value& value, std::string_view what) { return to_expr(value, type_of(value, what), what); }

ir::Expr to_expr(const Value& given, DType type, std::string_view what) {
  const Value value = as_operand(given);
  if (const DType own = type_of(value, what); own.lanes != type.lanes) {
    if (own.lanes > 1) throw mistake("{} is a {}, which cannot become a {}", what, own.name(), type.name());
    return ir::broadcast(to_expr(value, type.element(), what), type.lanes);
  }
  if (value.expr() != nullptr) return ir::cast(*value.expr(), type);
  if (value.is_float()) return ir::real_constant(*value.real(), type);
  return ir::cast(ir::constant(static_cast<int64_t>(value.integer().value_or(0)), type_of(value, what)), type);
}

ir::Expr to_index(const Value& given, std::string_view what) {
  const Value value = underlying(given);
  if (!is_scalar(value) || type_of(value, what).is_float() || type_of(value, what).lanes > 1)
    wrong_type(value, what, "an integer");
  if (value.integer()) return to_expr(to_integer(value, what), what);
  const DType type = value.expr()->type();
  return ir::cast(*value.expr(), type.bits() == 64 || type == kUInt32 ? kInt64 : kInt32);
}

ir::Expr to_condition(const Value& value, std::string_view what) { return to_expr(value, kBool, what); }

Value from_expr(const ir::Expr& expr) { return expr.type() == kInt32 ? Value(expr).untyped() : Value(expr); }

std::pair<ir::Expr, ir::Expr> promote(const Value& a, const Value& b, std::string_view what) {
  const DType type = common_type(type_of(a, what), type_of(b, what));
  return {to_expr(a, type, what), to_expr(b, type, what)};
}

ir::Expr index_binary(Kind kind, const ir::Expr& a, const ir::Expr& b) {
  const ir::Expr result = a.type() == b.type() ? ir::binary(kind, a, b) : ir::binary(kind, ir::widen(a), ir::widen(b));
  return result.type() == kInt64 && result.as_integer() ? to_expr(*result.as_integer(), "an index") : result;
}

Value typed_binary(ast::Operator op, const Value& a, const Value& b) {
  const bool are_known = !acts_as_run_time(a) && !acts_as_run_time(b);
  if (op == Power && !are_known) throw mistake("'**' works only on compile-time values").note("use T.pow");
  if (op == Power || (op == Divide && are_known && a.integer() && b.integer()))
    return number_arithmetic(op, a.untyped(), b.untyped());
  if (op >= ShiftLeft && op <= BitXor) return bitwise(op, a, b);
  auto [x, y] = promote(a, b, "an operand");
  if (x.type().is_bool() && op != Equal && op != NotEqual) std::tie(x, y) = std::pair(counted(x), counted(y));
  switch (op) {
    case Add: return x + y;
    case Subtract: return x - y;
    case Multiply: return x * y;
    case Equal: return ir::equal(x, y);
    case NotEqual: return ir::binary(Kind::Ne, x, y);
    case Less: return x < y;
    case LessEqual: return x <= y;
    case Greater: return y < x;
    case GreaterEqual: return y <= x;
    default:
      if (op == Divide && x.type().is_signed() && !type_of(a, "").is_unsigned() && !type_of(b, "").is_unsigned())
        throw mistake("'/' on two integers is ambiguous").note("use '//', or cast an operand to a float type");
      if (y.is_integer(0) && !b.simplified) raise("ZeroDivisionError", "division by zero");
      return divide(op, x, y);
  }
}

ir::Expr typed_unary(ast::Operator op, const ir::Expr& value) {
  if (op == Plus) return value;
  if (op == Not || (op == Invert && value.type().is_bool()))
    return ir::logical_not(ir::cast(value, kBool.with_lanes(value.type().lanes)));
  if (op == Negate) return value.type().is_float() ? value * -1 : 0 - (value.type().is_bool() ? counted(value) : value);
  require_integers(op, value.type());
  return value ^ -1;
}

ir::Expr short_circuit(bool is_and, const Value& left, const Value& right) {
  const std::string what = format("an operand of a run-time '{}'", is_and ? "and" : "or");
  for (const Value* operand : {&left, &right}) {
    if (operand->is_run_time() && !operand->expr()->type().is_bool()) wrong_type(*operand, what, "a bool");
  }
  const ir::Expr first = to_condition(left, what);
  const ir::Expr second = to_condition(right, what);
  if (!may_fault(second)) return is_and ? first & second : first | second;
  return is_and ? ir::select(first, second, ir::boolean(false)) : ir::select(first, ir::boolean(true), second);
}

ir::Expr choose(const Value& condition, const Value& if_true, const Value& if_false) {
  const auto [first, second] = promote(if_true, if_false, "what a run-time condition chooses");
  const int lanes = type_of(condition, "a condition").lanes;
  if (lanes == 1) return ir::select(to_condition(condition, "a condition"), first, second);
  const ir::Expr tests = to_expr(condition, kBool.with_lanes(lanes), "a condition");
  const auto lane_of = [&](const ir::Expr& arm, int lane) {
    return ir::lane(to_expr(arm, arm.type().with_lanes(lanes), "what the lanes of a condition choose"), lane);
  };
  std::vector<ir::Expr> chosen(lanes);
  for (int lane = 0; lane < lanes; ++lane)
    chosen[lane] = ir::select(ir::lane(tests, lane), lane_of(first, lane), lane_of(second, lane));
  return ir::pack(std::move(chosen));
}

ir::Expr short_circuit(Interpreter& in, bool is_and, const Value& left, const Lazy& right) {
  Value first = left;
  const Value second = only_if(in, first, is_and, right);
  return short_circuit(is_and, first, second);
}

ir::Expr choose(Interpreter& in, const Value& condition, const Lazy& if_true, const Lazy& if_false) {
  Value test = condition;
  const Value first = only_if(in, test, true, if_true);
  const Value second = only_if(in, test, false, if_false);
  return choose(test, first, second);
}

}  // namespace tilert::frontend
