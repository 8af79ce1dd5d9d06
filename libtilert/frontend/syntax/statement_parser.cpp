#include <utility>

#include "frontend/limits.h"
#include "frontend/syntax/expression_parser.h"
#include "frontend/syntax/parser.h"
#include "frontend/syntax/pattern_parser.h"

namespace tilert::frontend {
namespace {

using ast::Block;
using ast::Expr;
using ast::Stmt;
using Kind = Stmt::Kind;

class StatementParser {
 public:
  explicit StatementParser(TokenStream& tokens) : in_(tokens), expressions_(tokens) {}

  Block file() {
    Block block;
    while (!in_.at(Token::Kind::End)) statement(block);
    return block;
  }

 private:
  /// What encloses the statement being parsed.
  struct Context {
    bool in_function = false;
    bool in_loop = false;
  };

  /// Takes the keyword that starts a statement.
  Stmt start(Kind kind) {
    Stmt stmt{.kind = kind, .location = in_.location()};
    in_.take();
    return stmt;
  }

  static Stmt unevaluated(Location location, std::string what, Block body) {
    return {
        .kind = Kind::Unevaluated, .location = std::move(location), .member = std::move(what), .body = std::move(body)};
  }

  bool at_statement_end() const { return in_.at(Token::Kind::Newline) || in_.at(";"); }

  void statement(Block& block) {
    if (in_.at(Token::Kind::Indent)) throw compile_error(in_.location(), "this line is indented, but starts no block");
    if (in_.at("if")) return block.push_back(if_statement());
    if (in_.at("for") || in_.at("while")) return block.push_back(loop());
    if (in_.at("with")) return block.push_back(with_statement());
    if (in_.at("try")) return block.push_back(try_statement());
    if (in_.at("async") && !in_.at("def", 1)) return block.push_back(async_statement());
    if (in_.at("@") || in_.at("def") || in_.at("async") || in_.at("class")) return block.push_back(definition());
    if (at_match()) return block.push_back(match_statement());
    simple_statements(block);
  }

  Block suite() {
    in_.expect(":");
    Block block;
    if (!in_.accept(Token::Kind::Newline)) {
      simple_statements(block);
      return block;
    }
    in_.expect(Token::Kind::Indent, "an indented block");
    while (!in_.accept(Token::Kind::Dedent)) statement(block);
    return block;
  }

  Block suite(Context inner) {
    const Context outer = std::exchange(context_, inner);
    Block block = suite();
    context_ = outer;
    return block;
  }

  /// Counts one more link of a chain that nests in the tree without being indented in the text.
  void lengthen_chain() {
    if (++chain_ > limits::kChainLength)
      throw compile_error(in_.location(), "this statement has more than {} parts", limits::kChainLength);
  }

  Stmt if_statement() {
    lengthen_chain();
    Stmt stmt = start(Kind::If);
    stmt.value = expressions_.named();
    stmt.body = suite();
    if (in_.at("elif")) {
      stmt.otherwise.push_back(if_statement());
    } else if (in_.accept("else")) {
      stmt.otherwise = suite();
    }
    --chain_;
    return stmt;
  }

  Stmt loop() {
    Stmt stmt = start(in_.at("for") ? Kind::For : Kind::While);
    if (stmt.is(Kind::For)) {
      stmt.targets.push_back(expressions_.targets());
      in_.expect("in");
    }
    stmt.value = stmt.is(Kind::For) ? expressions_.list() : expressions_.named();
    stmt.body = suite({context_.in_function, true});
    if (in_.accept("else")) stmt.otherwise = suite();
    return stmt;
  }

  /// Whether the bracket ahead holds all the items of a `with`, and not just the start of the first.
  bool at_bracketed_items() const {
    if (!in_.at("(") || in_.at(")", 1) || in_.at("yield", 1)) return false;
    size_t ahead = 1;
    for (int depth = 1; depth > 0; ++ahead) {
      if (depth == 1 && in_.at("for", ahead)) return false;
      depth += static_cast<int>(in_.at("(", ahead) || in_.at("[", ahead) || in_.at("{", ahead));
      depth -= static_cast<int>(in_.at(")", ahead) || in_.at("]", ahead) || in_.at("}", ahead));
    }
    return in_.at(":", ahead);
  }

  Stmt with_statement() {
    const Location where = in_.location();
    in_.take();
    return with_items(where, at_bracketed_items() && in_.accept("("));
  }

  Stmt with_items(const Location& where, bool bracketed) {
    lengthen_chain();
    Stmt stmt{.kind = Kind::With, .location = where, .value = expressions_.named()};
    if (in_.accept("as")) stmt.targets.push_back(expressions_.target());
    if (in_.accept(",") && !(bracketed && in_.at(")"))) {
      stmt.body.push_back(with_items(in_.location(), bracketed));
    } else {
      if (bracketed) in_.expect(")");
      stmt.body = suite();
    }
    --chain_;
    return stmt;
  }

  Stmt try_statement() {
    Stmt stmt = start(Kind::Try);
    stmt.body = suite();
    bool catches_groups = false;
    while (in_.at("except")) {
      Stmt handler = start(Kind::Handler);
      catches_groups = in_.accept("*") || catches_groups;
      if (!in_.at(":")) handler.value = expressions_.expression();
      if (in_.accept("as")) handler.targets.push_back(expressions_.name());
      handler.body = suite();
      stmt.handlers.push_back(std::move(handler));
    }
    if (stmt.handlers.empty() && !in_.at("finally")) throw in_.unexpected("'except' or 'finally'");
    if (in_.accept("else")) stmt.otherwise = suite();
    if (in_.accept("finally")) stmt.cleanup = suite();
    if (!catches_groups) return stmt;
    Stmt refusal = unevaluated(stmt.location, "'except*'", {});
    refusal.body.push_back(std::move(stmt));
    return refusal;
  }

  Stmt async_statement() {
    Stmt stmt = unevaluated(in_.location(), "'async'", {});
    in_.take();
    if (!in_.at("for") && !in_.at("with")) throw in_.unexpected("'def', 'for' or 'with'");
    statement(stmt.body);
    return stmt;
  }

  /// `match` is a keyword only on a line that ends with a colon.
  bool at_match() const {
    if (!in_.at("match")) return false;
    size_t ahead = 1;
    while (in_.peek(ahead).kind != Token::Kind::Newline && in_.peek(ahead).kind != Token::Kind::End) ++ahead;
    return in_.at(":", ahead - 1);
  }

  Stmt match_statement() {
    Stmt stmt = start(Kind::Match);
    stmt.value = expressions_.list();
    in_.expect(":");
    in_.expect(Token::Kind::Newline, "the end of the line");
    in_.expect(Token::Kind::Indent, "an indented block");
    while (!in_.accept(Token::Kind::Dedent)) {
      Stmt& arm = stmt.handlers.emplace_back(Stmt{.kind = Kind::Handler, .location = in_.location()});
      in_.expect("case");
      PatternParser parser(in_, expressions_);
      arm.detail = parser.patterns();
      arm.targets = std::move(parser.captures);
      if (in_.accept("if")) arm.value = expressions_.named();
      arm.body = suite();
    }
    return stmt;
  }

  Stmt definition() {
    std::vector<Expr> decorators;
    while (in_.accept("@")) {
      decorators.push_back(expressions_.named());
      in_.expect(Token::Kind::Newline, "the end of the line");
    }
    if (in_.at("class")) return class_definition(std::move(decorators));
    const bool is_async = in_.accept("async");
    Stmt stmt{.kind = Kind::Define, .location = in_.location()};
    in_.expect("def");
    stmt.targets.push_back(expressions_.name());
    ast::Function function{
        .name = stmt.targets[0].text, .location = stmt.location, .decorators = std::move(decorators)};
    in_.expect("(");
    function.parameters = expressions_.parameters(")");
    if (in_.accept("->")) expressions_.expression();
    function.body = suite({.in_function = true});
    if (is_async) function.body = {unevaluated(stmt.location, "'async'", {})};
    walk(function.body, [&](const Stmt& inner) {
      walk(inner.value, [&](const Expr& part) { function.is_generator |= part.is(Expr::Kind::Yield); });
    });
    stmt.function = std::make_shared<const ast::Function>(std::move(function));
    return stmt;
  }

  Stmt class_definition(std::vector<Expr> decorators) {
    Stmt stmt = start(Kind::Class);
    stmt.targets.push_back(expressions_.name());
    if (in_.accept("(")) stmt.detail = make_expr(Expr::Kind::Tuple, stmt.location, expressions_.arguments());
    stmt.function = std::make_shared<const ast::Function>(ast::Function{.name = stmt.targets[0].text,
                                                                        .location = stmt.location,
                                                                        .decorators = std::move(decorators),
                                                                        .body = suite({})});
    return stmt;
  }

  void simple_statements(Block& block) {
    do {
      if (in_.at("import")) {
        import_modules(block);
      } else if (in_.at("from")) {
        import_members(block);
      } else {
        block.push_back(simple_statement());
      }
    } while (in_.accept(";") && !in_.at(Token::Kind::Newline));
    in_.expect(Token::Kind::Newline, "the end of the statement");
  }

  Stmt simple_statement() {
    if (in_.at("pass")) return start(Kind::Pass);
    if (in_.at("break") || in_.at("continue")) return jump();
    if (in_.at("return")) return return_statement();
    if (in_.at("raise")) return raise_statement();
    if (in_.at("assert")) return assert_statement();
    if (in_.at("global") || in_.at("nonlocal")) return declaration();
    if (!in_.at("del")) return assignment();
    Stmt stmt = start(Kind::Delete);
    stmt.targets.push_back(expressions_.targets());
    return stmt;
  }

  Stmt jump() {
    if (!context_.in_loop) throw compile_error(in_.location(), "'{}' is outside any loop", in_.peek().text);
    return start(in_.at("break") ? Kind::Break : Kind::Continue);
  }

  Stmt return_statement() {
    if (!context_.in_function) throw compile_error(in_.location(), "'return' is outside any function");
    Stmt stmt = start(Kind::Return);
    if (!at_statement_end()) stmt.value = expressions_.list();
    return stmt;
  }

  Stmt raise_statement() {
    Stmt stmt = start(Kind::Raise);
    if (at_statement_end()) return stmt;
    stmt.value = expressions_.expression();
    if (in_.accept("from")) expressions_.expression();
    return stmt;
  }

  Stmt assert_statement() {
    Stmt stmt = start(Kind::Assert);
    stmt.value = expressions_.expression();
    if (in_.accept(",")) stmt.detail = expressions_.expression();
    return stmt;
  }

  Stmt declaration() {
    Stmt stmt = start(in_.at("global") ? Kind::Global : Kind::Nonlocal);
    do {
      stmt.targets.push_back(expressions_.name());
    } while (in_.accept(","));
    return stmt;
  }

  std::optional<ast::Operator> update_operator() {
    std::string_view symbol = in_.peek().text;
    if (!in_.at(Token::Kind::Symbol) || !symbol.ends_with('=')) return std::nullopt;
    symbol.remove_suffix(1);
    for (int index = 0; index <= static_cast<int>(ast::Operator::BitXor); ++index) {
      if (spelling(static_cast<ast::Operator>(index)) != symbol) continue;
      in_.take();
      return static_cast<ast::Operator>(index);
    }
    return std::nullopt;
  }

  Stmt assignment() {
    Stmt stmt{.kind = Kind::Expression, .location = in_.location(), .value = expressions_.list()};
    const auto value_becomes_target = [&](Kind kind) {
      check_target(stmt.value);
      if (kind != Kind::Assign && (stmt.value.is_sequence() || stmt.value.is(Expr::Kind::Starred)))
        throw compile_error(stmt.location, "this kind of assignment takes a single target");
      stmt.kind = kind;
      stmt.targets.push_back(std::exchange(stmt.value, {}));
    };
    if (const auto op = update_operator()) {
      value_becomes_target(Kind::Update);
      stmt.op = *op;
      stmt.value = expressions_.list();
    } else if (in_.accept(":")) {
      value_becomes_target(Kind::Annotate);
      stmt.detail = expressions_.expression();
      if (in_.accept("=")) stmt.value = expressions_.list();
    } else {
      while (in_.accept("=")) {
        value_becomes_target(Kind::Assign);
        stmt.value = expressions_.list();
      }
    }
    return stmt;
  }

  /// The name of a module, which may start with dots and then end with them.
  std::string module_name(bool may_be_relative) {
    const Location where = in_.location();
    std::string name;
    while (may_be_relative && (in_.at(".") || in_.at("..."))) name += in_.take().text;
    if (name.empty() || !in_.at("import")) name += in_.expect_name();
    while (in_.accept(".")) name += "." + in_.expect_name();
    if (name.size() > limits::kNameBytes)
      throw compile_error(where, "this name is longer than {} bytes", limits::kNameBytes);
    return name;
  }

  void bind_import(Stmt& stmt, std::string name) {
    stmt.has_alias = in_.accept("as");
    stmt.targets.push_back(stmt.has_alias ? expressions_.name()
                                          : make_expr(Expr::Kind::Name, stmt.location, {}, std::move(name)));
  }

  void import_modules(Block& block) {
    in_.take();
    do {
      Stmt stmt{.kind = Kind::Import, .location = in_.location(), .module = module_name(false)};
      bind_import(stmt, stmt.module.substr(0, stmt.module.find('.')));
      block.push_back(std::move(stmt));
    } while (in_.accept(","));
  }

  void import_members(Block& block) {
    Stmt common = start(Kind::ImportFrom);
    common.module = module_name(true);
    in_.expect("import");
    if (in_.accept("*")) return block.push_back(std::move(common));
    const bool bracketed = in_.accept("(");
    do {
      Stmt& stmt = block.emplace_back(common);
      stmt.location = in_.location();
      stmt.member = in_.expect_name();
      bind_import(stmt, stmt.member);
    } while (in_.accept(",") && !(bracketed && in_.at(")")));
    if (bracketed) in_.expect(")");
  }

  TokenStream& in_;
  ExpressionParser expressions_;
  Context context_;
  int chain_ = 0;
};

}  // namespace

Block parse_file(const std::shared_ptr<const SourceFile>& file) {
  TokenStream tokens(tokenize(file), file->path == kBuiltInPath ? nullptr : file);
  return StatementParser(tokens).file();
}

}  // namespace tilert::frontend
