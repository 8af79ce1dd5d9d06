#include "ir/text/expr_parser.h"

#include <algorithm>
#include <charconv>

#include "ir/text/syntax.h"

namespace tilert::ir::text {
namespace {

using Kind = Token::Kind;

template <class Number, class... Base>
std::optional<Number> read_whole(std::string_view text, Base... base) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::optional<int64_t> read_integer(std::string_view text) {
  if (!text.starts_with("0x")) return read_whole<int64_t>(text);
  return read_whole<uint64_t>(text.substr(2), 16);
}

/// "add.rz" is the function "add" with a rounding.
std::pair<std::string_view, Rounding> split_rounding(std::string_view name) {
  const size_t dot = name.find('.');
  if (dot == std::string_view::npos) return {name, Rounding::Default};
  const auto* found = std::ranges::find(kRoundingNames, name.substr(dot + 1));
  if (found == kRoundingNames.end()) return {name, Rounding::Default};
  return {name.substr(0, dot), static_cast<Rounding>(found - kRoundingNames.begin())};
}

}  // namespace

Expr ExprParser::Term::as(std::optional<DType> type) const {
  if (expr) return expr;
  const std::optional<int64_t> whole = read_integer(number);
  const std::optional<double> real = read_whole<double>(number);
  const DType chosen = type.value_or(whole ? kInt32 : kFloat32);
  if (chosen.is_float() ? !real : !whole)
    throw compile_error(location, "{} is not a number of type {}", number, chosen.element().name());
  const Expr scalar = chosen.is_float() ? real_constant(*real, chosen.element()) : constant(*whole, chosen.element());
  return chosen.lanes == 1 ? scalar : broadcast(scalar, chosen.lanes);
}

std::vector<Expr> ExprParser::unify(std::span<const Term> terms) {
  const auto typed = std::ranges::find_if(terms, [](const Term& term) { return static_cast<bool>(term.expr); });
  const DType type = (typed != terms.end() ? *typed : terms.front()).as({}).type();
  std::vector<Expr> operands;
  for (const Term& term : terms) {
    const DType own = operands.emplace_back(term.as(type)).type();
    if (own != type)
      throw compile_error(term.location, "this is {}, but the other operand is {}", own.name(), type.name());
  }
  return operands;
}

Expr ExprParser::expr(std::optional<DType> implied) { return tokens_.accept("none") ? Expr() : infix(0).as(implied); }

ExprParser::Term ExprParser::infix(int least_precedence) {
  Term left = primary();
  for (;;) {
    const auto op =
        std::ranges::find_if(operators(), [&](const Operator& each) { return tokens_.peek().is(each.symbol); });
    if (op == operators().end() || op->precedence < least_precedence) return left;
    tokens_.next();
    std::vector<Expr> sides = unify(std::array{left, infix(op->precedence + 1)});
    if (op->swapped) std::swap(sides[0], sides[1]);
    left.expr = binary(op->kind, sides[0], sides[1]);
  }
}

ExprParser::Term ExprParser::primary() {
  Term term{.location = tokens_.peek().location};
  if (tokens_.accept("-")) term.number.push_back('-');
  if (tokens_.at(Kind::Number) || tokens_.peek().is("inf") || tokens_.peek().is("nan")) {
    term.number += tokens_.next().text;
  } else if (!term.number.empty()) {
    throw tokens_.unexpected("a number");
  } else if (tokens_.accept("(")) {
    term = infix(0);
    tokens_.expect(")");
  } else if (tokens_.accept("&")) {
    const Element place = element();
    if (place.indices.size() != 1) throw compile_error(term.location, "a shared address takes one offset");
    term.expr = shared_address(place.buffer, place.indices[0]);
  } else if (tokens_.peek().is("true") || tokens_.peek().is("false")) {
    term.expr = boolean(tokens_.next().is("true"));
  } else if (tokens_.peek(1).is("(")) {
    term.expr = call(tokens_.expect(Kind::Name, "an expression"));
  } else if (names_buffer(tokens_.peek())) {
    int64_t lanes = 1;
    Element place = element(&lanes);
    term.expr = load(place.buffer, std::move(place.indices), lanes);
  } else {
    const Token& name = tokens_.expect(Kind::Name, "an expression");
    if (find(name) == nullptr) throw compile_error(name.location, "'{}' is not defined here", name.text);
    term.expr = find(name)->var;
  }
  return term;
}

Expr ExprParser::call(const Token& function) {
  const auto [name, rounding] = split_rounding(function.text);
  const bool is_rounded = rounding != Rounding::Default;
  const std::optional<DType> cast_type = DType::parse(name);
  const std::optional<ExprKind> kind = expr_kind_named(name);
  if (cast_type || (kind >= ExprKind::Bitcast && kind <= ExprKind::Lane)) {
    tokens_.expect("(");
    Expr value = infix(0).as(is_rounded ? std::nullopt : cast_type);
    if (!cast_type) tokens_.expect(",");
    if (cast_type)
      value = is_rounded ? rounded(ExprKind::Cast, {value}, *cast_type, rounding) : cast(value, *cast_type);
    if (kind == ExprKind::Bitcast) value = bitcast(value, type());
    if (kind == ExprKind::Broadcast) value = broadcast(value, integer());
    if (kind == ExprKind::Lane) value = lane(value, integer());
    tokens_.expect(")");
    return value;
  }
  if (kind == ExprKind::Pack) {
    std::vector<Expr> parts;
    tokens_.list("(", ")", [&] { parts.push_back(infix(0).as({})); });
    return pack(std::move(parts));
  }
  if (!kind || *kind < ExprKind::Select)
    throw compile_error(function.location, "there is no function '{}'", function.text);
  std::vector<Term> terms;
  tokens_.list("(", ")", [&] { terms.push_back(infix(0)); });
  if (terms.size() != operand_count(*kind))
    throw compile_error(function.location, "{} takes {} operands", function.text, operand_count(*kind));
  const std::vector<Expr> operands = unify(std::span(terms).subspan(kind == ExprKind::Select ? 1 : 0));
  if (kind == ExprKind::Select) return select(terms[0].as(kBool), operands[0], operands[1]);
  if (is_rounded) return rounded(*kind, operands, operands[0].type(), rounding);
  return kind >= ExprKind::Abs ? math(*kind, operands) : binary(*kind, operands[0], operands[1]);
}

std::vector<Expr> ExprParser::list() {
  std::vector<Expr> values;
  tokens_.list("[", "]", [&] { values.push_back(infix(0).as({})); });
  return values;
}

int64_t ExprParser::integer() {
  const Term term = primary();
  if (term.expr) throw compile_error(term.location, "expected an integer");
  return term.as(kInt64)->integer;
}

DType ExprParser::type() {
  const std::optional<DType> parsed = DType::parse(tokens_.peek().text);
  if (!parsed) throw tokens_.unexpected("a type");
  tokens_.next();
  return *parsed;
}

const ExprParser::Named* ExprParser::find(const Token& token) const {
  const auto found =
      std::find_if(scope_.rbegin(), scope_.rend(), [&](const Named& each) { return token.is(each.name); });
  return found == scope_.rend() ? nullptr : &*found;
}

bool ExprParser::names_buffer(const Token& token) const { return find(token) != nullptr && find(token)->buffer; }

BufferRef ExprParser::buffer() {
  if (!names_buffer(tokens_.peek())) throw tokens_.unexpected("a buffer");
  return find(tokens_.next())->buffer;
}

Element ExprParser::element(int64_t* lanes) {
  Element place{buffer()};
  tokens_.list("[", "]", [&] {
    place.indices.push_back(infix(0).as({}));
    if (lanes != nullptr && tokens_.accept(":+")) *lanes = integer();
  });
  return place;
}

Region ExprParser::region() {
  Region box{buffer()};
  if (!tokens_.peek().is("[")) return Region::whole(box.buffer);
  tokens_.list("[", "]", [&] {
    box.origin.push_back(infix(0).as({}));
    box.extents.push_back(tokens_.accept(":+") ? infix(0).as({}) : constant(1));
  });
  return box;
}

}  // namespace tilert::ir::text
