#include "frontend/syntax/expression_parser.h"

#include <array>

#include "frontend/limits.h"
#include "frontend/syntax/parser.h"
#include "frontend/syntax/string_literal.h"

namespace tilert::frontend {
namespace {

using ast::Expr;
using ast::Operator;
using ast::Passing;
using Kind = Expr::Kind;

struct Infix {
  std::string_view symbol;
  Operator op;
  int precedence;
};

constexpr auto kInfixes = std::to_array<Infix>({
    {"|", Operator::BitOr, 1},
    {"^", Operator::BitXor, 2},
    {"&", Operator::BitAnd, 3},
    {"<<", Operator::ShiftLeft, 4},
    {">>", Operator::ShiftRight, 4},
    {"+", Operator::Add, 5},
    {"-", Operator::Subtract, 5},
    {"*", Operator::Multiply, 6},
    {"@", Operator::MatrixMultiply, 6},
    {"/", Operator::Divide, 6},
    {"//", Operator::FloorDivide, 6},
    {"%", Operator::Modulo, 6},
});

Expr operation(Kind kind, Operator op, Location location, std::vector<Expr> parts) {
  Expr result = make_expr(kind, std::move(location), std::move(parts));
  result.op = op;
  return result;
}

void check_order(const std::vector<ast::Parameter>& earlier, const ast::Parameter& next) {
  if (earlier.size() == limits::kParameters)
    throw compile_error(next.location, "this function has more than {} parameters", limits::kParameters);
  for (const ast::Parameter& other : earlier) {
    if (other.name == next.name) throw compile_error(next.location, "there are two parameters named '{}'", next.name);
    if (other.passing == Passing::KeywordRest) throw compile_error(next.location, "no parameter may follow '**'");
    if (other.default_value && !next.default_value && next.passing == Passing::Either)
      throw compile_error(next.location, "'{}' needs a default, since '{}' before it has one", next.name, other.name);
  }
}

}  // namespace

Expr make_expr(Kind kind, Location location, std::vector<Expr> operands, std::string text) {
  int height = 0;
  for (const Expr& operand : operands) height = std::max(height, operand.height + 1);
  if (height > limits::kChainLength)
    throw compile_error(location, "this expression chains more than {} operations", limits::kChainLength)
        .note("give its parts names");
  return {.kind = kind,
          .location = std::move(location),
          .text = std::move(text),
          .operands = std::move(operands),
          .height = height};
}

void check_target(const Expr& target) {
  if (target.is_sequence() || target.is(Kind::Starred)) {
    for (const Expr& part : target.operands) check_target(part);
  } else if (!target.is(Kind::Name) && !target.is(Kind::Attribute) && !target.is(Kind::Subscript)) {
    throw compile_error(target.location, "only a name, an attribute or a subscript can be assigned to");
  }
}

Expr parse_expression(std::string_view text, const Location& start) {
  TokenStream tokens(tokenize_expression(text, start), start.file);
  Expr result = ExpressionParser(tokens).list();
  tokens.expect(Token::Kind::End, "the end of the expression");
  return result;
}

bool ExpressionParser::at_expression() const {
  static constexpr auto kOpeners = std::to_array<std::string_view>(
      {"(", "[", "{", "-", "+", "~", "*", "...", "not", "lambda", "await", "None", "True", "False"});
  return in_.at_name() || in_.at(Token::Kind::Number) || in_.at(Token::Kind::String) ||
         std::ranges::find(kOpeners, in_.peek().text) != kOpeners.end();
}

Expr ExpressionParser::nested(Rule rule) {
  constexpr int kDeepest = 2 * limits::kNesting;
  if (++depth_ > kDeepest) throw compile_error(in_.location(), "this expression is nested more than {} deep", kDeepest);
  Expr result = (this->*rule)();
  --depth_;
  return result;
}

Expr ExpressionParser::tuple_of(Rule item) {
  const Location start = in_.location();
  Expr first = (this->*item)();
  if (!in_.at(",")) return first;
  std::vector<Expr> items = operands(std::move(first));
  while (in_.accept(",") && (at_expression() || (item == &ExpressionParser::slice && in_.at(":"))))
    items.push_back((this->*item)());
  return make_expr(Kind::Tuple, start, std::move(items));
}

Expr ExpressionParser::starred_or(Rule plain) {
  if (!in_.at("*")) return (this->*plain)();
  const Location start = in_.location();
  in_.take();
  return make_expr(Kind::Starred, start, operands((this->*plain)()));
}

Expr ExpressionParser::list() { return in_.at("yield") ? yield() : tuple_of(&ExpressionParser::element); }

Expr ExpressionParser::target() {
  Expr result = starred_or(&ExpressionParser::primary);
  check_target(result);
  return result;
}

Expr ExpressionParser::targets() { return tuple_of(&ExpressionParser::target); }

Expr ExpressionParser::name() {
  const Location start = in_.location();
  return make_expr(Kind::Name, start, {}, in_.expect_name());
}

Expr ExpressionParser::named() {
  if (!in_.at(":=", 1)) return expression();
  const Location start = in_.location();
  Expr variable = name();
  in_.take();
  return make_expr(Kind::Walrus, start, operands(std::move(variable), expression()));
}

Expr ExpressionParser::expression() {
  return nested(in_.at("lambda") ? &ExpressionParser::lambda : &ExpressionParser::conditional);
}

Expr ExpressionParser::conditional() {
  Expr if_true = disjunction();
  if (!in_.accept("if")) return if_true;
  const Location start = if_true.location;
  Expr condition = disjunction();
  in_.expect("else");
  return make_expr(Kind::Conditional, start, operands(std::move(condition), std::move(if_true), expression()));
}

Expr ExpressionParser::lambda() {
  Expr result = make_expr(Kind::Lambda, in_.location());
  in_.take();
  ast::Function function{.name = "<lambda>", .location = result.location, .parameters = parameters(":")};
  function.body.push_back({.kind = ast::Stmt::Kind::Return, .location = in_.location(), .value = expression()});
  result.height = function.body.back().value.height + 1;
  for (const ast::Parameter& each : function.parameters)
    result.height = std::max(result.height, each.default_value.height + 1);
  result.function = std::make_shared<const ast::Function>(std::move(function));
  return result;
}

Expr ExpressionParser::yield() {
  const Location start = in_.location();
  in_.take();
  if (in_.accept("from"))
    return make_expr(Kind::Yield, start, operands(make_expr(Kind::Starred, start, operands(expression()))));
  return make_expr(Kind::Yield, start, operands(at_expression() ? tuple_of(&ExpressionParser::element) : Expr()));
}

Expr ExpressionParser::chain(std::string_view keyword, Kind kind, Rule operand) {
  Expr left = (this->*operand)();
  while (in_.accept(keyword)) {
    const Location start = left.location;
    left = make_expr(kind, start, operands(std::move(left), (this->*operand)()));
  }
  return left;
}

Expr ExpressionParser::prefixed(Operator op, Rule operand) {
  const Location start = in_.location();
  in_.take();
  return operation(Kind::Unary, op, start, operands(nested(operand)));
}

Expr ExpressionParser::negation() {
  return in_.at("not") ? prefixed(Operator::Not, &ExpressionParser::negation) : comparison();
}

std::optional<Operator> ExpressionParser::comparison_operator() {
  if (in_.accept("is")) return in_.accept("not") ? Operator::IsNot : Operator::Is;
  if (in_.accept("not")) {
    in_.expect("in");
    return Operator::NotIn;
  }
  for (const Operator op : {Operator::Equal, Operator::NotEqual, Operator::Less, Operator::LessEqual, Operator::Greater,
                            Operator::GreaterEqual, Operator::In}) {
    if (in_.accept(spelling(op))) return op;
  }
  return std::nullopt;
}

Expr ExpressionParser::comparison() {
  Expr first = arithmetic();
  std::vector<Expr> parts;
  for (Location where = in_.location(); const auto op = comparison_operator(); where = in_.location())
    parts.push_back(operation(Kind::Comparand, *op, where, operands(arithmetic())));
  if (parts.empty()) return first;
  const Location start = first.location;
  parts.insert(parts.begin(), std::move(first));
  return make_expr(Kind::Compare, start, std::move(parts));
}

Expr ExpressionParser::binary(int least_precedence) {
  Expr left = unary();
  while (true) {
    const auto* infix = std::ranges::find(kInfixes, in_.peek().text, &Infix::symbol);
    if (infix == kInfixes.end() || infix->precedence < least_precedence) return left;
    const Location start = left.location;
    in_.take();
    left = operation(Kind::Binary, infix->op, start, operands(std::move(left), binary(infix->precedence + 1)));
  }
}

Expr ExpressionParser::unary() {
  for (const Operator op : {Operator::Negate, Operator::Plus, Operator::Invert}) {
    if (in_.at(spelling(op))) return prefixed(op, &ExpressionParser::unary);
  }
  const Location start = in_.location();
  Expr base = in_.accept("await") ? make_expr(Kind::Unevaluated, start, operands(primary()), "'await'") : primary();
  if (!in_.accept("**")) return base;
  return operation(Kind::Binary, Operator::Power, start, operands(std::move(base), nested(&ExpressionParser::unary)));
}

Expr ExpressionParser::primary() {
  const Location start = in_.location();
  Expr result = atom();
  while (true) {
    if (in_.accept(".")) {
      result = make_expr(Kind::Attribute, start, operands(std::move(result)), in_.expect_name());
    } else if (in_.accept("(")) {
      std::vector<Expr> parts = arguments();
      parts.insert(parts.begin(), std::move(result));
      result = make_expr(Kind::Call, start, std::move(parts));
    } else if (in_.accept("[")) {
      result = make_expr(Kind::Subscript, start, operands(std::move(result), tuple_of(&ExpressionParser::slice)));
      in_.expect("]");
    } else {
      return result;
    }
  }
}

Expr ExpressionParser::slice() {
  const Location start = in_.location();
  Expr first = in_.at(":") ? Expr{} : element();
  if (!in_.accept(":")) return first;
  Expr stop = at_expression() ? expression() : Expr{};
  Expr step = in_.accept(":") && at_expression() ? expression() : Expr{};
  return make_expr(Kind::Slice, start, operands(std::move(first), std::move(stop), std::move(step)));
}

Expr ExpressionParser::argument() {
  const Location start = in_.location();
  if (in_.accept("**")) return make_expr(Kind::DoubleStarred, start, operands(expression()));
  if (in_.at("=", 1)) {
    std::string keyword = in_.expect_name();
    in_.take();
    return make_expr(Kind::Keyword, start, operands(expression()), std::move(keyword));
  }
  Expr value = element();
  if (at_comprehension()) return comprehension(std::move(value), start, "(");
  return value;
}

std::vector<Expr> ExpressionParser::arguments() {
  if (in_.accept(")")) return {};
  std::vector<Expr> all = remaining(argument(), &ExpressionParser::argument, ")");
  bool after_keyword = false;
  for (const Expr& each : all) {
    const bool by_keyword = each.is(Kind::Keyword) || each.is(Kind::DoubleStarred);
    if (after_keyword && !by_keyword && !each.is(Kind::Starred))
      throw compile_error(each.location, "a positional argument cannot follow a keyword argument");
    after_keyword = after_keyword || by_keyword;
  }
  return all;
}

ast::Parameter ExpressionParser::parameter(Passing passing, bool annotated) {
  ast::Parameter result{.location = in_.location(), .passing = passing};
  result.name = in_.expect_name();
  if (annotated && in_.accept(":")) result.annotation = starred_or(&ExpressionParser::expression);
  if (!result.is_variadic() && in_.accept("=")) {
    const Token& first = in_.peek();
    result.default_value = expression();
    if (annotated) result.default_text = in_.text_since(first);
  }
  return result;
}

std::vector<ast::Parameter> ExpressionParser::parameters(std::string_view closer) {
  std::vector<ast::Parameter> all;
  const auto add = [&](Passing passing) {
    ast::Parameter next = parameter(passing, closer == ")");
    check_order(all, next);
    all.push_back(std::move(next));
  };
  for (Passing passing = Passing::Either; !in_.accept(closer);) {
    if (passing == Passing::Either && in_.accept("/")) {
      for (ast::Parameter& earlier : all) earlier.passing = Passing::PositionOnly;
    } else if (passing == Passing::Either && in_.accept("*")) {
      if (!in_.at(",")) add(Passing::Rest);
      passing = Passing::KeywordOnly;
    } else {
      add(in_.accept("**") ? Passing::KeywordRest : passing);
    }
    if (!in_.at(closer) && !in_.accept(",")) throw in_.unexpected(format("',' or '{}'", closer));
  }
  return all;
}

Expr ExpressionParser::atom() {
  if (in_.at_name()) return name();
  if (in_.at(Token::Kind::String)) return strings();
  if (in_.at("(")) return parenthesised();
  if (in_.at("[")) return bracketed();
  if (in_.at("{")) return braced();
  const Location start = in_.location();
  if (in_.at(Token::Kind::Number)) return make_expr(Kind::Number, start, {}, std::string(in_.take().text));
  if (in_.accept("None")) return make_expr(Kind::None, start);
  if (in_.accept("True")) return make_expr(Kind::True, start);
  if (in_.accept("False")) return make_expr(Kind::False, start);
  if (in_.accept("...")) return make_expr(Kind::Ellipsis, start);
  throw in_.unexpected("an expression");
}

Expr ExpressionParser::strings() {
  const Location start = in_.location();
  std::vector<Expr> parts;
  while (in_.at(Token::Kind::String)) {
    const Location where = in_.location();
    append_string_literal(in_.take().text, where, parts);
  }
  if (!std::ranges::all_of(parts, [](const Expr& part) { return part.is(Kind::String); }))
    return make_expr(Kind::FormattedString, start, std::move(parts));
  return make_expr(Kind::String, start, {}, join(parts, "", [](const Expr& part) { return part.text; }));
}

std::vector<Expr> ExpressionParser::remaining(Expr first, Rule item, std::string_view closer) {
  std::vector<Expr> items = operands(std::move(first));
  while (in_.accept(",") && !in_.at(closer)) items.push_back((this->*item)());
  if (!in_.accept(closer)) throw in_.unexpected(format("',' or '{}'", closer));
  return items;
}

Expr ExpressionParser::comprehension(Expr first, const Location& start, std::string_view opener) {
  std::vector<Expr> parts = operands(std::move(first));
  while (at_comprehension() || in_.at("if")) {
    const Location where = in_.location();
    if (in_.accept("if")) {
      parts.push_back(make_expr(Kind::IfClause, where, operands(nested(&ExpressionParser::disjunction))));
      continue;
    }
    in_.accept("async");
    in_.expect("for");
    Expr variables = targets();
    in_.expect("in");
    parts.push_back(make_expr(Kind::ForClause, where, operands(std::move(variables), disjunction())));
  }
  return make_expr(Kind::Comprehension, start, std::move(parts), std::string(opener));
}

Expr ExpressionParser::parenthesised() {
  const Location start = in_.location();
  in_.take();
  if (in_.accept(")")) return make_expr(Kind::Tuple, start);
  Expr first = in_.at("yield") ? yield() : element();
  if (at_comprehension()) {
    first = comprehension(std::move(first), start, "(");
    in_.expect(")");
    return first;
  }
  if (in_.accept(")")) return first;
  return make_expr(Kind::Tuple, start, remaining(std::move(first), &ExpressionParser::element, ")"));
}

Expr ExpressionParser::bracketed() {
  const Location start = in_.location();
  in_.take();
  if (in_.accept("]")) return make_expr(Kind::List, start);
  Expr first = element();
  if (!at_comprehension())
    return make_expr(Kind::List, start, remaining(std::move(first), &ExpressionParser::element, "]"));
  Expr result = comprehension(std::move(first), start, "[");
  in_.expect("]");
  return result;
}

Expr ExpressionParser::dict_entry() {
  const Location start = in_.location();
  if (in_.accept("**")) return make_expr(Kind::DoubleStarred, start, operands(arithmetic()));
  Expr key = expression();
  in_.expect(":");
  return make_expr(Kind::Pair, start, operands(std::move(key), expression()));
}

Expr ExpressionParser::braced() {
  const Location start = in_.location();
  in_.take();
  if (in_.accept("}")) return make_expr(Kind::Dict, start);
  Expr first = in_.at("**") ? dict_entry() : element();
  if (in_.accept(":")) first = make_expr(Kind::Pair, start, operands(std::move(first), expression()));
  if (at_comprehension()) {
    Expr result = comprehension(std::move(first), start, "{");
    in_.expect("}");
    return result;
  }
  if (first.is(Kind::Pair) || first.is(Kind::DoubleStarred))
    return make_expr(Kind::Dict, start, remaining(std::move(first), &ExpressionParser::dict_entry, "}"));
  return make_expr(Kind::Set, start, remaining(std::move(first), &ExpressionParser::element, "}"));
}

}  // namespace tilert::frontend
