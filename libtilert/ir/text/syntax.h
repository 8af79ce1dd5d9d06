#pragma once

// What the printer and the parser must agree on.

#include <optional>
#include <span>
#include <string_view>

#include "ir/program.h"

namespace tilert::ir::text {

struct Operator {
  std::string_view symbol;
  ExprKind kind;
  int precedence;        ///< Higher binds tighter; all associate to the left.
  bool swapped = false;  ///< `a > b` is `b < a`.
};

std::span<const Operator> operators();

inline constexpr std::array<std::string_view, 5> kScopeNames{"global", "shared", "fragment", "local", "tmem"};

bool is_name_character(char character);
/// Words that cannot name a variable or a buffer.
bool is_reserved(std::string_view word);

/// The op of that name with every field at its default.
std::optional<Stmt> default_op(std::string_view name);

/// The variable that definition number `position` of `stmt` is, unless the text gives a type. It may be absent.
Var implied_definition(const Stmt& stmt, size_t position, std::string name);

// The named fields of what is not an op.
void attributes(Fields& f, Program& program);
void attributes(Fields& f, Range& range);
void attributes(Fields& f, Buffer& buffer);
void attributes(Fields& f, Allocation& allocation);
void attributes(Fields& f, TensorAnnotation& annotation);
void attributes(Fields& f, TensorMap& map);
void attributes(Fields& f, Kernel& kernel);

}  // namespace tilert::ir::text
