#include "ir/parser.h"

#include <algorithm>
#include <functional>
#include <map>

#include "ir/ops.h"
#include "ir/text/expr_parser.h"
#include "ir/text/syntax.h"

namespace tilert::ir {
namespace {

using text::ExprParser;
using text::Token;
using text::Tokens;
using Kind = Token::Kind;

/// Reads one argument into the field that it is for, and notes what else the op has.
class FieldReader : public Fields {
 public:
  FieldReader(Tokens& tokens, ExprParser& exprs) : tokens_(tokens), exprs_(exprs) {}

  void value(std::string_view name, Expr& field) override {
    add(name, [&] { field = exprs_.expr(); });
  }
  void values(std::string_view name, std::vector<Expr>& field) override {
    add(name, [&] { field = exprs_.list(); });
  }
  void element(std::string_view name, Element& field, Access /*access*/) override {
    add(name, [&] { field = exprs_.element(); });
  }
  void region(std::string_view name, Region& field, Access /*access*/) override {
    add(name, [&] { field = exprs_.region(); });
  }
  void buffers(std::string_view name, std::vector<BufferRef>& field, Access /*access*/) override {
    add(name, [&] { tokens_.list("[", "]", [&] { field.push_back(exprs_.buffer()); }); });
  }
  void number(std::string_view name, int64_t& field) override {
    add(name, [&] { field = exprs_.integer(); });
  }
  void flag(std::string_view name, bool& field) override {
    add(name, [&] { field = one_of(std::array<std::string_view, 2>{"false", "true"}) == 1; });
  }
  void text(std::string_view name, std::string& field) override {
    add(name, [&] { field = tokens_.expect(Kind::String, "a string").text; });
  }
  void dtype(std::string_view name, DType& field) override {
    add(name, [&] { field = exprs_.type(); });
  }
  void layout(std::string_view name, std::optional<layout::FragmentLayout>& field) override {
    add(name, [&] {
      field = layout::FragmentLayout::parse(tokens_.peek().text);
      if (!field) throw tokens_.unexpected("a layout");
      tokens_.next();
    });
  }
  void option(std::string_view name, int& field, std::span<const std::string_view> names) override {
    add(name, [&] { field = one_of(names); });
  }
  void defines(std::string_view /*name*/, Var& /*field*/) override { has_definitions = true; }
  void defines_each(std::string_view /*name*/, std::vector<Var>& /*field*/) override { has_definitions = true; }
  void block(std::string_view name, Block& field) override { blocks.emplace_back(name, &field); }

  /// Reads the next argument into the field of `object` that it names, or else into field number `position`.
  /// A field may be a temporary of the visit, so it is read during a second one.
  void read_argument(const std::function<void(Fields&)>& object, size_t position) {
    object(*this);
    if (tokens_.peek(1).is("=")) {
      position = one_of(names_);
      tokens_.next();
    }
    if (position >= names_.size()) throw tokens_.unexpected("the end of the line");
    wanted_ = names_[position];
    object(*this);
  }

  bool has_definitions = false;
  std::vector<std::pair<std::string_view, Block*>> blocks;

 private:
  void add(std::string_view name, const std::function<void()>& read) {
    names_.push_back(name);
    if (name == wanted_) read();
  }

  int one_of(std::span<const std::string_view> words) {
    const auto found = std::ranges::find(words, tokens_.peek().text);
    if (found == words.end()) throw tokens_.unexpected("one of " + join(words, ", "));
    tokens_.next();
    return static_cast<int>(found - words.begin());
  }

  Tokens& tokens_;
  ExprParser& exprs_;
  std::vector<std::string_view> names_;
  std::string_view wanted_;
};

/// Hands variables to the definitions of an op, in order.
class DefinitionWriter : public Fields {
 public:
  explicit DefinitionWriter(std::span<const Var> variables) : left(variables) {}

  void defines(std::string_view /*name*/, Var& field) override {
    if (left.empty()) return;
    field = left.front();
    left = left.subspan(1);
  }
  void defines_each(std::string_view /*name*/, std::vector<Var>& field) override {
    field.assign(left.begin(), left.end());
    left = {};
  }

  std::span<const Var> left;
};

/// "x.2" is the third x.
std::string plain_name(const Token& name) { return name.text.substr(0, name.text.find('.')); }

class Parser {
 public:
  explicit Parser(std::string_view source) : tokens_(source), exprs_(tokens_) {}

  Program program() {
    try {
      skip_blank_lines();
      tokens_.expect("program");
      program_.name = tokens_.expect(Kind::Name, "a name").text;
      attributes(program_);
      declare_variables_ahead();
      lines([&] { program_line(); });
      skip_blank_lines();
      tokens_.expect(Kind::EndOfText, "the end of the text");
    } catch (Error& error) {
      error.locate(tokens_.peek().location);
      throw;
    }
    return std::move(program_);
  }

 private:
  struct Declaration {
    Token name;
    Var typed;  ///< Absent unless the text gives a type.
  };

  void skip_blank_lines() {
    while (tokens_.at(Kind::EndOfLine)) tokens_.next();
  }

  /// Calls `line` for each line between braces.
  void lines(const std::function<void()>& line) {
    tokens_.expect("{");
    const size_t mark = exprs_.mark();
    for (skip_blank_lines(); !tokens_.accept("}"); skip_blank_lines()) {
      line();
      if (!tokens_.peek().is("}")) tokens_.expect(Kind::EndOfLine, "the end of the line");
    }
    exprs_.release(mark);
  }

  void arguments(const std::function<void(Fields&)>& object) {
    size_t position = 0;
    do FieldReader(tokens_, exprs_).read_argument(object, position++);
    while (tokens_.accept(","));
  }

  template <class... Objects>
  void attributes(Objects&... objects) {
    if (tokens_.accept(",")) arguments([&](Fields& f) { (text::attributes(f, objects), ...); });
  }

  Location place() {
    if (!tokens_.accept("@")) return {};
    const std::string& path = tokens_.expect(Kind::String, "a file name").text;
    Location where{files_.try_emplace(path, std::make_shared<SourceFile>(path)).first->second};
    for (int* part : {&where.line, &where.column}) {
      tokens_.expect(":");
      *part = static_cast<int>(exprs_.integer());
    }
    return where;
  }

  Declaration declaration() {
    Declaration declared{tokens_.expect(Kind::Name, "a name")};
    if (!tokens_.accept(":")) return declared;
    const DType type = exprs_.type();
    Range range = Range::of(type);
    if (tokens_.accept("(")) {
      arguments([&](Fields& f) { text::attributes(f, range); });
      tokens_.expect(")");
    }
    declared.typed = variable(plain_name(declared.name), type, range);
    return declared;
  }

  Var define(const Declaration& declared, const Var& implied) {
    const Var& var = declared.typed ? declared.typed : implied;
    if (!var) throw compile_error(declared.name.location, "'{}' needs a type", declared.name.text);
    exprs_.define(declared.name.text, var);
    return var;
  }

  Var define_index(const Declaration& declared, const Expr& extent) {
    return define(declared, counter(plain_name(declared.name), extent));
  }

  /// A tensor's shape may use a scalar parameter that comes after it.
  void declare_variables_ahead() {
    const size_t start = tokens_.position;
    while (!tokens_.at(Kind::EndOfText)) {
      const bool declares = (tokens_.peek().is("size") || tokens_.peek().is("scalar")) && tokens_.peek(2).is(":");
      tokens_.next();
      if (declares) define(declaration(), {});
    }
    tokens_.position = start;
  }

  Var declared_ahead() {
    const size_t start = tokens_.position;
    Var var = exprs_.expr();
    tokens_.position = start;
    declaration();
    return var;
  }

  void program_line() {
    if (tokens_.accept("size")) return program_.sizes.push_back(declared_ahead());
    if (tokens_.accept("scalar")) return program_.parameters.push_back({.scalar = declared_ahead()});
    if (tokens_.accept("tensor")) return program_.parameters.push_back({buffer(Scope::Global).buffer});
    if (tokens_.accept("output")) return program_.parameters.push_back({buffer(Scope::Global).buffer, {}, true});
    if (tokens_.accept("workspace")) return program_.workspace.push_back(buffer(Scope::Global).buffer);
    if (tokens_.accept("annotate")) return program_.annotations.push_back(annotation());
    if (tokens_.accept("kernel")) return program_.kernels.push_back(kernel());
    throw tokens_.unexpected("size, scalar, tensor, output, workspace, annotate or kernel");
  }

  /// Without a scope it is a view.
  Allocation buffer(std::optional<Scope> scope) {
    const Token& name = tokens_.expect(Kind::Name, "a name");
    tokens_.expect(":");
    Buffer declared{.name = plain_name(name), .type = exprs_.type()};
    declared.shape = exprs_.list();
    if (!scope) {
      tokens_.expect("of");
      declared.base = exprs_.buffer();
    }
    declared.scope = scope ? *scope : declared.base->scope;
    Allocation allocation;
    attributes(declared, allocation);
    declared.location = place();
    allocation.buffer = make_buffer(std::move(declared));
    exprs_.define(name.text, allocation.buffer);
    return allocation;
  }

  TensorAnnotation annotation() {
    TensorAnnotation result{exprs_.buffer()};
    if (tokens_.peek().is("(")) {
      const size_t mark = exprs_.mark();
      IndexMap& map = result.index_map.emplace();
      tokens_.list("(", ")", [&] {
        if (std::ssize(map.indices) == result.tensor->rank()) throw tokens_.unexpected("one index for each dimension");
        map.indices.push_back(define_index(declaration(), result.tensor->shape[map.indices.size()]));
      });
      tokens_.expect("=");
      map.offset = exprs_.expr();
      exprs_.release(mark);
    }
    attributes(result);
    return result;
  }

  Kernel kernel() {
    Kernel result{.name = tokens_.expect(Kind::Name, "a name").text, .grid = {constant(1), constant(1), constant(1)}};
    std::vector<Declaration> indices;
    if (tokens_.peek().is("(")) tokens_.list("(", ")", [&] { indices.push_back(declaration()); });
    constexpr std::array kUsualNames{"tx", "bx", "by", "bz"};
    if (indices.size() > kUsualNames.size()) throw tokens_.unexpected("a thread index and at most three block indices");
    while (indices.size() < kUsualNames.size()) indices.push_back({{Kind::Name, kUsualNames[indices.size()]}});
    attributes(result);
    result.location = place();

    const size_t mark = exprs_.mark();
    result.thread_index = define_index(indices[0], constant(result.threads));
    for (size_t dim = 0; dim < result.grid.size(); ++dim)
      result.block_index[dim] = define_index(indices[dim + 1], result.grid[dim]);
    lines([&] { kernel_line(result); });
    exprs_.release(mark);
    return result;
  }

  void kernel_line(Kernel& kernel) {
    const auto* scope = std::ranges::find(text::kScopeNames, tokens_.peek().text);
    if (at_store()) {
      kernel.body.push_back(store());
    } else if (scope != text::kScopeNames.end()) {
      tokens_.next();
      kernel.allocations.push_back(buffer(static_cast<Scope>(scope - text::kScopeNames.begin())));
    } else if (tokens_.accept("view")) {
      buffer(std::nullopt);
    } else if (tokens_.accept("tensor_map")) {
      attributes(kernel.tensor_maps.emplace_back(exprs_.buffer()));
    } else {
      kernel.body.push_back(op());
    }
  }

  bool at_store() const { return exprs_.names_buffer(tokens_.peek()) && tokens_.peek(1).is("["); }

  Stmt store() {
    int64_t lanes = 1;
    Store result{exprs_.element(&lanes)};
    tokens_.expect("=");
    const DType element = result.to.buffer->type;
    result.value = exprs_.expr(element.with_lanes(element.lanes * lanes));
    return {std::move(result), place()};
  }

  Stmt op() {
    const Token& name = tokens_.expect(Kind::Name, "a statement");
    std::optional<Stmt> stmt = text::default_op(name.text);
    if (!stmt) throw compile_error(name.location, "'{}' is neither an op nor a buffer", name.text);
    FieldReader fields(tokens_, exprs_);
    stmt->visit(fields);
    const std::vector<Declaration> declared =
        fields.has_definitions ? declarations(fields.blocks.empty() ? "=" : "in") : std::vector<Declaration>();
    const Token& next = tokens_.peek();
    if (next.kind != Kind::EndOfLine && !next.is("{") && !next.is("}") && !next.is("@"))
      arguments([&](Fields& f) { stmt->visit(f); });
    stmt->location = place();

    const size_t mark = exprs_.mark();
    define_results(*stmt, declared);
    for (const auto& [label, block] : fields.blocks) {
      if (block != fields.blocks.front().second && !tokens_.accept(label == "otherwise" ? "else" : label)) continue;
      lines([&, into = block] { into->push_back(at_store() ? store() : op()); });
    }
    if (!fields.blocks.empty()) exprs_.release(mark);
    return std::move(*stmt);
  }

  /// The "i, j in" or "x =" after an op's name. Nothing if the op's optional definition is left out.
  std::vector<Declaration> declarations(std::string_view link) {
    const Token& after = tokens_.peek(1);
    if (!after.is(link) && !after.is(":") && !(link == "in" && after.is(","))) return {};
    std::vector<Declaration> declared;
    do declared.push_back(declaration());
    while (tokens_.accept(","));
    tokens_.expect(link);
    return declared;
  }

  void define_results(Stmt& stmt, const std::vector<Declaration>& declared) {
    std::vector<Var> variables;
    for (const Declaration& each : declared)
      variables.push_back(define(each, text::implied_definition(stmt, variables.size(), plain_name(each.name))));
    DefinitionWriter writer(variables);
    stmt.visit(writer);
    if (!writer.left.empty())
      throw compile_error(declared.back().name.location, "{} defines fewer variables", stmt.name());
  }

  Tokens tokens_;
  ExprParser exprs_;
  Program program_;
  std::map<std::string, std::shared_ptr<const SourceFile>> files_;
};

}  // namespace

Program parse(std::string_view text) { return Parser(text).program(); }

}  // namespace tilert::ir
