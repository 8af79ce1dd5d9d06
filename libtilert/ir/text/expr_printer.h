#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "ir/buffer.h"

namespace tilert::ir::text {

std::string quoted(std::string_view text);
/// `name` with whatever the parser would not read as part of a name replaced.
std::string as_name(std::string name);

/// Spells expressions, giving each variable and buffer a name that no other in scope has.
class ExprPrinter {
 public:
  /// A constant of type `implied` is written as a bare number.
  std::string expr(const Expr& value, std::optional<DType> implied = {});
  std::string list(const std::vector<Expr>& values);
  std::string element(const Element& place, int64_t lanes = 1);
  std::string region(const Region& box);
  std::string name(const BufferRef& buffer);

  /// Names that are first met after a mark become free again when it is released.
  size_t mark() const { return live_.size(); }
  void release(size_t mark);

 private:
  std::string name(const void* identity, const std::string& given);
  std::string infix(const Expr& value);
  std::string call(const Expr& value);

  std::unordered_map<const void*, std::string> names_;
  std::vector<std::pair<std::string, std::string>> live_;  ///< As given and as chosen, in order.
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> namesakes_;  ///< How many that live were given each name.
};

}  // namespace tilert::ir::text
