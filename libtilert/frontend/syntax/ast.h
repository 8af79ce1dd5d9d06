#pragma once

// The syntax tree of a Python file. Host code only has to parse, so what is never evaluated keeps little detail.

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "support/source.h"

namespace tilert::frontend::ast {

enum class Operator : uint8_t {
  Add,
  Subtract,
  Multiply,
  MatrixMultiply,
  Divide,
  FloorDivide,
  Modulo,
  Power,
  ShiftLeft,
  ShiftRight,
  BitAnd,
  BitOr,
  BitXor,
  // Comparisons.
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  Is,
  IsNot,
  In,
  NotIn,
  // Unary.
  Plus,
  Negate,
  Invert,
  Not,
};

std::string_view spelling(Operator op);

struct Function;

struct Expr {
  /// Each kind's operands are given in brackets.
  enum class Kind : uint8_t {
    Absent,
    None,
    True,
    False,
    Ellipsis,
    Number,           ///< `text`, as written.
    String,           ///< `text`, decoded.
    FormattedString,  ///< [String or Field...]
    Field,            ///< [value, format as a FormattedString]; `text` is the conversion letter, if any.
    Name,
    Attribute,  ///< [object].text
    Subscript,  ///< [object, index]
    Slice,      ///< [start, stop, step], each maybe Absent.
    Call,       ///< [callee, argument...]
    Keyword,    ///< text=[value]
    Starred,
    DoubleStarred,
    Tuple,
    List,
    Set,
    Dict,           ///< [Pair or DoubleStarred...]
    Pair,           ///< [key, value]
    Comprehension,  ///< [element, ForClause or IfClause...]; `text` is the opening bracket.
    ForClause,      ///< [target, iterable]
    IfClause,
    Unary,
    Binary,
    And,
    Or,
    Compare,      ///< [first, Comparand...]
    Comparand,    ///< `op` [right side]
    Conditional,  ///< [condition, if true, if false]
    Lambda,       ///< `function`
    Walrus,       ///< [Name, value]
    Yield,        ///< [value], which is Starred after `yield from`.
    Unevaluated,  ///< `await` or bytes, which `text` describes.
  };

  Kind kind = Kind::Absent;
  Location location;
  std::string text;
  std::vector<Expr> operands;
  Operator op = Operator::Add;
  std::shared_ptr<const Function> function;
  int height = 0;

  explicit operator bool() const { return kind != Kind::Absent; }
  bool is(Kind other) const { return kind == other; }
  bool is_sequence() const { return kind == Kind::Tuple || kind == Kind::List; }
  const Expr& operator[](size_t index) const { return operands[index]; }
};

struct Stmt;
using Block = std::vector<Stmt>;

struct Stmt {
  enum class Kind : uint8_t {
    Pass,
    Expression,  ///< value
    Assign,      ///< targets... = value
    Update,      ///< targets[0] op= value
    Annotate,    ///< targets[0]: detail = value, which may be absent
    Delete,      ///< del targets...
    Return,      ///< return value
    Raise,       ///< raise value
    Assert,      ///< assert value, detail
    Break,
    Continue,
    Global,    ///< global targets...
    Nonlocal,  ///< nonlocal targets...
    /// One for each name: `import module` binds its first part, and `import module as targets[0]` all of it.
    Import,
    ImportFrom,   ///< from module import member as targets[0]; `*` has no target.
    If,           ///< if value: body, else: otherwise
    While,        ///< while value: body, else: otherwise
    For,          ///< for targets[0] in value: body, else: otherwise
    With,         ///< with value as targets[0], if any: body. Several items nest.
    Try,          ///< try: body, handlers, else: otherwise, finally: cleanup
    Match,        ///< match value: handlers
    Handler,      ///< except value as targets[0]: body; or case detail if value: body, which binds targets
    Define,       ///< def targets[0], with `function`
    Class,        ///< class targets[0](detail...), whose decorators and body are those of `function`
    Unevaluated,  ///< `except*` or `async`, which `member` describes; `body` has its statements.
  };

  Kind kind = Kind::Pass;
  Location location;
  std::vector<Expr> targets;
  Expr value;
  Expr detail;
  Operator op = Operator::Add;
  std::string module;  ///< With its leading dots.
  std::string member;
  bool has_alias = false;
  Block body;
  Block handlers;
  Block otherwise;
  Block cleanup;
  std::shared_ptr<const Function> function;

  bool is(Kind other) const { return kind == other; }
};

enum class Passing : uint8_t { PositionOnly, Either, Rest, KeywordOnly, KeywordRest };

struct Parameter {
  std::string name;
  Location location;
  Passing passing = Passing::Either;
  Expr annotation;
  Expr default_value;
  std::string default_text;

  bool is_variadic() const { return passing == Passing::Rest || passing == Passing::KeywordRest; }
};

/// A `def`, a class, or a lambda, whose body is one `return`.
struct Function {
  std::string name;
  Location location;
  std::vector<Expr> decorators;
  std::vector<Parameter> parameters;
  Block body;
  bool is_generator = false;
};

/// Calls `visit` on `stmt` and the statements inside it, but not on those of the functions and classes it defines.
void walk(const Stmt& stmt, const std::function<void(const Stmt&)>& visit);
void walk(const Block& block, const std::function<void(const Stmt&)>& visit);
void walk(const Expr& expr, const std::function<void(const Expr&)>& visit);

/// About how much memory the tree takes.
size_t bytes_in(const Block& block);
size_t bytes_in(const Expr& expr);

/// The names that the statement itself binds or deletes, not counting the statements inside it.
std::vector<std::string> names_bound_by(const Stmt& stmt);

/// "jit" for `jit`, `tilelang.jit` or `tilelang.jit(...)`, "Tensor" for `T.Tensor[...]`; else empty.
std::string_view last_name(const Expr& expr);

}  // namespace tilert::frontend::ast
