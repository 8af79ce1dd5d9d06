// Operators under other names, choices, and integer functions.

#include <utility>

#include "frontend/language/language.h"
#include "frontend/python/containers.h"
#include "frontend/python/operations.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/builder.h"
#include "ir/ops.h"

namespace tilert::frontend {
namespace {

using enum ast::Operator;

Value ceil_divide(Interpreter& in, const Value& a, const Value& b) {
  const ir::Expr* typed = b.expr();
  const Value one = typed != nullptr && typed->type().is_integer() ? ir::constant(1, typed->type()) : Value(1);
  return binary(in, FloorDivide, binary(in, Add, a, binary(in, Subtract, b, one)), b);
}

Value extreme(ir::ExprKind kind, const Value& a, const Value& b) {
  const Value result = combine(kind, a, b, format("an operand of T.{}", name_of(kind)));
  return a.is_int() && b.is_int() ? from_expr(*result.expr()) : result;
}

Native::Body extreme_of_all(ir::ExprKind kind) {
  return [kind](Call& call) {
    Value result = extreme(kind, call["a"], call["b"]);
    for (const Value& other : call.rest.positional) result = call.in.account(extreme(kind, result, other));
    return result;
  };
}

Native::Body truncating(ir::ExprKind kind) {
  return [kind](Call& call) {
    const std::string what = format("an operand of {}", call.name);
    const auto [a, b] = promote(call["a"], call["b"], what);
    if (a.type().is_float() && kind == ir::ExprKind::TruncMod) return Value(ir::math(ir::ExprKind::Fmod, {a, b}));
    if (!a.type().is_integer()) throw mistake("{} works on integers, not on {}", call.name, a.type().name());
    return combine(kind, call["a"], call["b"], what);
  };
}

Native::Body all_or_any(bool is_all) {
  return [is_all](Call& call) {
    Value result = short_circuit(is_all, call.value_or("a", is_all), call.value_or("b", is_all));
    for (const Value& operand : call.rest.positional) result = call.in.account(short_circuit(is_all, result, operand));
    return result;
  };
}

Value if_then_else(Call& call) {
  bool has_run_time_operand = false;
  const auto operand = [&](const char* name) {
    const Value value = forced(call.in, call[name]);
    has_run_time_operand = has_run_time_operand || acts_as_run_time(value);
    return value;
  };
  Value result = choose(call.in, operand("cond"), [&] { return operand("t"); }, [&] { return operand("f"); });
  result.simplified = has_run_time_operand;
  return result;
}

Value index_to_coordinates(Call& call) {
  Values coordinates = call.items("shape");
  Value rest = call["index"];
  for (size_t dim = coordinates.size(); dim-- > 0;) {
    const Value extent = std::exchange(coordinates[dim], binary(call.in, Modulo, rest, coordinates[dim]));
    rest = binary(call.in, FloorDivide, rest, extent);
  }
  return make_list(call.in, coordinates);
}

Value next_power_of_2(Call& call) {
  int64_t power = 1;
  for (const int64_t least = call.integer("x"); power < least;) power *= 2;
  return power;
}

Value device_assert(Call& call) {
  const std::string message = call.text(call.has("message") ? "message" : "msg", "");
  call.in.builder().emit(ir::Assert{to_condition(call["condition"], call.describe("condition")), message});
  return {};
}

void define_operators(Library& library) {
  const auto define = [&](const char* first, const char* second, const std::map<std::string, ast::Operator>& all) {
    for (const auto& [names, op] : all)
      library.function(names, format("{} {} span? * dtype?", first, second),
                       [=](Call& call) { return binary(call.in, op, call[first], call[second]); });
  };
  define("x", "y",
         {{"T.bitwise_and", BitAnd},
          {"T.bitwise_or", BitOr},
          {"T.bitwise_xor", BitXor},
          {"T.shift_left", ShiftLeft},
          {"T.shift_right", ShiftRight}});
  define("a", "b",
         {{"T.floordiv T.FloorDiv", FloorDivide},
          {"T.floormod T.FloorMod", Modulo},
          {"T.Add", Add},
          {"T.Sub", Subtract},
          {"T.Mul", Multiply},
          {"T.EQ", Equal},
          {"T.NE", NotEqual},
          {"T.LT", Less},
          {"T.LE", LessEqual},
          {"T.GT", Greater},
          {"T.GE", GreaterEqual}});
  library.function("T.bitwise_not", "x", [](Call& call) { return unary(call.in, Invert, call["x"]); });
  library.function("T.Not", "a", [](Call& call) { return unary(call.in, Not, call["a"]); });
  library.function("T.And T.all", "a? b? *others", all_or_any(true));
  library.function("T.Or T.any", "a? b? *others", all_or_any(false));
  library.function("T.truncdiv", "a b span?", truncating(ir::ExprKind::TruncDiv));
  library.function("T.truncmod", "a b span?", truncating(ir::ExprKind::TruncMod));
}

}  // namespace

void define_scalars(Library& library) {
  define_operators(library);
  library.function("T.ceildiv T.cdiv tilelang.cdiv tvm.ceildiv", "lhs rhs span?",
                   [](Call& call) { return ceil_divide(call.in, call["lhs"], call["rhs"]); });
  library.function("T.align_up", "x y", [](Call& call) {
    return binary(call.in, Multiply, ceil_divide(call.in, call["x"], call["y"]), call["y"]);
  });
  library.function("tilelang.next_power_of_2", "x", next_power_of_2);
  library.function("T.min T.Min", "a b *others dtype?", extreme_of_all(ir::ExprKind::Min));
  library.function("T.max T.Max", "a b *others dtype?", extreme_of_all(ir::ExprKind::Max));
  library.function("T.clamp", "dst min_val max_val", [](Call& call) {
    return extreme(ir::ExprKind::Min, extreme(ir::ExprKind::Max, call["dst"], call["min_val"]), call["max_val"]);
  });
  library.function("T.if_then_else", "cond t f span? * dtype?", if_then_else, &Native::defers_operands);
  library.function("T.Select", "condition true_value false_value span? * dtype?",
                   [](Call& call) { return choose_uncut(call["condition"], call["true_value"], call["false_value"]); });
  library.function("T.likely T.tvm_thread_invariant", "cond", [](Call& call) { return call["cond"]; });
  library.function("T.index_to_coordinates", "index shape", index_to_coordinates);
  library.function("T.device_assert T.Assert", "condition msg? no_stack_info? * message?", device_assert);
}

}  // namespace tilert::frontend
