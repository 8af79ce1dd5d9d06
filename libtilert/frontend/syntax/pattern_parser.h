#pragma once

#include "frontend/syntax/expression_parser.h"

namespace tilert::frontend {

/// Parses what follows `case` into the expression that looks the same, but for these: alternatives are one Or,
/// `pattern as name` is a Walrus, and every sequence is a Tuple.
class PatternParser {
 public:
  PatternParser(TokenStream& tokens, ExpressionParser& expressions) : in_(tokens), expressions_(expressions) {}

  ast::Expr patterns();

  std::vector<ast::Expr> captures;  ///< The names that the patterns bind.

 private:
  ast::Expr pattern();
  ast::Expr closed_pattern();
  ast::Expr named_pattern();
  ast::Expr number();
  ast::Expr capture() { return captures.emplace_back(expressions_.name()); }
  std::vector<ast::Expr> items(std::string_view closer, ast::Expr (PatternParser::*item)());
  ast::Expr entry();
  ast::Expr argument();

  TokenStream& in_;
  ExpressionParser& expressions_;
};

}  // namespace tilert::frontend
