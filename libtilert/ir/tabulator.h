#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/expr.h"

namespace tilert::ir {

/// Computes integer expressions at many points at once, for the questions that only a whole table can answer.
class Tabulator {
 public:
  using Column = std::vector<int64_t>;

  explicit Tabulator(int64_t points) : points_(points) {}
  /// A point for each element of `shape`, in row-major order, at which `indices` are its coordinates.
  Tabulator(const std::vector<Var>& indices, const std::vector<int64_t>& shape);

  void bind(const Var& var, Column values) { columns_[var.node()] = std::move(values); }
  /// Empty if it needs memory, a float, a vector or a variable that is not bound. A division by zero gives 0.
  std::optional<Column> evaluate(const Expr& expr) const;

 private:
  int64_t points_;
  std::unordered_map<const ExprNode*, Column> columns_;
};

}  // namespace tilert::ir
