#include "frontend/syntax/pattern_parser.h"

#include <utility>

namespace tilert::frontend {

using ast::Expr;
using Kind = Expr::Kind;

Expr PatternParser::patterns() {
  const Location start = in_.location();
  Expr first = pattern();
  if (!in_.at(",") && !first.is(Kind::Starred)) return first;
  std::vector<Expr> parts = operands(std::move(first));
  while (in_.accept(",") && !in_.at(":") && !in_.at("if") && !in_.at(")")) parts.push_back(pattern());
  return make_expr(Kind::Tuple, start, std::move(parts));
}

Expr PatternParser::pattern() {
  const Location start = in_.location();
  if (in_.accept("*")) return make_expr(Kind::Starred, start, operands(capture()));
  std::vector<Expr> alternatives;
  do {
    alternatives.push_back(closed_pattern());
  } while (in_.accept("|"));
  Expr any = make_expr(Kind::Or, start, std::move(alternatives));
  return in_.accept("as") ? make_expr(Kind::Walrus, start, operands(capture(), std::move(any))) : any;
}

Expr PatternParser::closed_pattern() {
  const Location start = in_.location();
  if (in_.accept("(")) {
    Expr inside = in_.at(")") ? make_expr(Kind::Tuple, start) : patterns();
    in_.expect(")");
    return inside;
  }
  if (in_.accept("[")) return make_expr(Kind::Tuple, start, items("]", &PatternParser::pattern));
  if (in_.accept("{")) return make_expr(Kind::Dict, start, items("}", &PatternParser::entry));
  for (const auto& [word, kind] : {std::pair{"None", Kind::None}, {"True", Kind::True}, {"False", Kind::False}}) {
    if (in_.accept(word)) return make_expr(kind, start);
  }
  if (in_.at(Token::Kind::String)) return expressions_.strings();
  return in_.at_name() ? named_pattern() : number();
}

Expr PatternParser::named_pattern() {
  if (!in_.at(".", 1) && !in_.at("(", 1)) return capture();
  const Location start = in_.location();
  Expr path = expressions_.name();
  while (in_.accept(".")) path = make_expr(Kind::Attribute, start, operands(std::move(path)), in_.expect_name());
  if (!in_.accept("(")) return path;
  std::vector<Expr> parts = items(")", &PatternParser::argument);
  parts.insert(parts.begin(), std::move(path));
  return make_expr(Kind::Call, start, std::move(parts));
}

Expr PatternParser::number() {
  const Location start = in_.location();
  std::string text = in_.accept("-") ? "-" : "";
  text += in_.peek().text;
  in_.expect(Token::Kind::Number, "a pattern");
  if (!in_.accept("+") && !in_.accept("-")) return make_expr(Kind::Number, start, {}, text);
  in_.expect(Token::Kind::Number, "a number");
  return make_expr(Kind::Unevaluated, start, {}, "complex numbers");
}

std::vector<Expr> PatternParser::items(std::string_view closer, Expr (PatternParser::*item)()) {
  std::vector<Expr> all;
  while (!in_.accept(closer)) {
    all.push_back((this->*item)());
    if (!in_.at(closer)) in_.expect(",");
  }
  return all;
}

Expr PatternParser::entry() {
  const Location start = in_.location();
  if (in_.accept("**")) return make_expr(Kind::DoubleStarred, start, operands(capture()));
  Expr key = closed_pattern();
  in_.expect(":");
  return make_expr(Kind::Pair, start, operands(std::move(key), pattern()));
}

Expr PatternParser::argument() {
  if (!in_.at("=", 1)) return pattern();
  const Location start = in_.location();
  std::string name = in_.expect_name();
  in_.take();
  return make_expr(Kind::Keyword, start, operands(pattern()), std::move(name));
}

}  // namespace tilert::frontend
