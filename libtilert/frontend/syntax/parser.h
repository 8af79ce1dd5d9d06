#pragma once

// Python 3.11's grammar, by recursive descent. A syntax error is a located Error.

#include "frontend/syntax/ast.h"

namespace tilert::frontend {

/// The path of tilert's own modules. Their statements have no location, so what they do is laid at the user's call.
inline constexpr const char* kBuiltInPath = "<built in>";

ast::Block parse_file(const std::shared_ptr<const SourceFile>& file);

/// Parses `text`, which begins at `start`, as one expression or a tuple.
ast::Expr parse_expression(std::string_view text, const Location& start);

}  // namespace tilert::frontend
