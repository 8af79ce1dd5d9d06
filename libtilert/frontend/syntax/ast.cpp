#include "frontend/syntax/ast.h"

#include <array>

namespace tilert::frontend::ast {
namespace {

void collect_target_names(const Expr& target, std::vector<std::string>& names) {
  if (target.is(Expr::Kind::Name)) names.push_back(target.text);
  if (!target.is_sequence() && !target.is(Expr::Kind::Starred)) return;
  for (const Expr& part : target.operands) collect_target_names(part, names);
}

size_t bytes_in(const Function& function) {
  size_t bytes = sizeof(Function) + bytes_in(function.body);
  for (const Expr& decorator : function.decorators) bytes += bytes_in(decorator);
  for (const Parameter& each : function.parameters) bytes += bytes_in(each.annotation) + bytes_in(each.default_value);
  return bytes;
}

}  // namespace

std::string_view spelling(Operator op) {
  static constexpr auto kSpellings =
      std::to_array<std::string_view>({"+",  "-",  "*",      "@",  "/",      "//", "%", "**", "<<",
                                       ">>", "&",  "|",      "^",  "==",     "!=", "<", "<=", ">",
                                       ">=", "is", "is not", "in", "not in", "+",  "-", "~",  "not"});
  return kSpellings.at(static_cast<size_t>(op));
}

void walk(const Stmt& stmt, const std::function<void(const Stmt&)>& visit) {
  visit(stmt);
  for (const Block* block : {&stmt.body, &stmt.handlers, &stmt.otherwise, &stmt.cleanup}) walk(*block, visit);
}

void walk(const Block& block, const std::function<void(const Stmt&)>& visit) {
  for (const Stmt& stmt : block) walk(stmt, visit);
}

void walk(const Expr& expr, const std::function<void(const Expr&)>& visit) {
  visit(expr);
  for (const Expr& operand : expr.operands) walk(operand, visit);
}

size_t bytes_in(const Block& block) {
  size_t bytes = 0;
  walk(block, [&](const Stmt& stmt) {
    bytes += sizeof(Stmt) - 2 * sizeof(Expr) + stmt.module.size() + bytes_in(stmt.value) + bytes_in(stmt.detail);
    for (const Expr& target : stmt.targets) bytes += bytes_in(target);
    if (stmt.function) bytes += bytes_in(*stmt.function);
  });
  return bytes;
}

size_t bytes_in(const Expr& expr) {
  size_t bytes = sizeof(Expr) + expr.text.size() + (expr.function ? bytes_in(*expr.function) : 0);
  for (const Expr& operand : expr.operands) bytes += bytes_in(operand);
  return bytes;
}

std::vector<std::string> names_bound_by(const Stmt& stmt) {
  std::vector<std::string> names;
  const bool only_declares =
      stmt.is(Stmt::Kind::Global) || stmt.is(Stmt::Kind::Nonlocal) || (stmt.is(Stmt::Kind::Annotate) && !stmt.value);
  if (only_declares) return names;
  for (const Expr& target : stmt.targets) collect_target_names(target, names);
  walk(stmt.value, [&](const Expr& part) {
    if (part.is(Expr::Kind::Walrus)) names.push_back(part[0].text);
  });
  return names;
}

std::string_view last_name(const Expr& expr) {
  if (expr.is(Expr::Kind::Call) || expr.is(Expr::Kind::Subscript)) return last_name(expr[0]);
  return expr.is(Expr::Kind::Name) || expr.is(Expr::Kind::Attribute) ? std::string_view(expr.text) : "";
}

}  // namespace tilert::frontend::ast
