#include "frontend/python/interpreter.h"

#include <algorithm>

#include "artifact/spelling.h"
#include "frontend/limits.h"
#include "frontend/python/evaluator.h"
#include "frontend/python/modules.h"
#include "frontend/syntax/parser.h"
#include "support/leash.h"
#include "target/target.h"

namespace tilert::frontend {
namespace {

/// A bare word that names nothing in the module is a string.
Value evaluate_parameter(Interpreter& in, const std::string& name, const std::string& spelling) {
  const Location start{std::make_shared<SourceFile>(SourceFile{format("<parameter {}>", name), spelling}), 1, 1};
  const ast::Expr& expr = in.modules->keep(parse_expression(spelling, start));
  Module& main = in.modules->main();
  const Temporarily at_end(main.position, main.end());
  if (!expr.is(ast::Expr::Kind::Name)) return Evaluator(in, main.environment).evaluate(expr);
  if (std::optional<Value> named = main.find(in, expr.text)) return *std::move(named);
  // Other languages print their booleans so, and as a string either would count as true.
  if (expr.text == "true" || expr.text == "false") {
    fail(ErrorCode::InvalidArgument, "the parameter '{}' is {}; write {}, or quote it if it is a string", name,
         expr.text, expr.text == "true" ? "True" : "False");
  }
  return expr.text;
}

}  // namespace

std::optional<Value> GivenParameters::take(Interpreter& in, const std::string& name) {
  const auto [taken, is_new] = taken_.try_emplace(name);
  if (!is_new || !spellings_.contains(name)) return taken->second;
  const std::string& spelling = spellings_.at(name);
  const std::string word = without_quotes(spelling);
  const Module& main = in.modules->main();
  if (is_word(word) && (main.mentions(word) || main.has_star_imports() || spellings_.contains(word)))
    in.manifest.device_answers[spelling_question(name)] = spelling;
  taken->second = evaluate_parameter(in, name, spelling);
  return taken->second;
}

std::vector<std::string> GivenParameters::unused() const {
  std::vector<std::string> names;
  for (const auto& [name, spelling] : spellings_) {
    if (!taken_.contains(name)) names.push_back(name);
  }
  return names;
}

Error GivenParameters::missing(const std::string& name) const {
  Error error(ErrorCode::InvalidArgument, format("the compile-time parameter '{}' has no value", name));
  error.note("give it one: on the command line, -D {}=...", name);
  if (const auto similar = nearest_word(name, unused()); similar && name.size() > 2)
    error.note("is '{}' meant for it?", *similar);
  return error;
}

Interpreter::Interpreter(const Library& library, const Source& source, const Parameters& parameters,
                         const Target& target)
    : library(library), parameters(parameters), modules(std::make_unique<Modules>(*this, source)), target_(target) {}

Interpreter::~Interpreter() = default;

void Interpreter::own(Object* object) { heap_.emplace_back(object)->made_at = now(); }

Interpreter::Step::Step(Interpreter& in) : in_(in) {
  in.count_steps(1);
  if (in.depth_ >= limits::kDepth)
    throw mistake("compile-time evaluation is nested more than {} deep", limits::kDepth)
        .note("look for a recursion that does not end");
  ++in.depth_;
}

void Interpreter::count_steps(int64_t steps) {
  heed_leash();
  steps_ += steps;
  if (steps_ > limits::kSteps)
    throw mistake("compile-time evaluation takes more than {} steps", limits::kSteps)
        .note("look for a loop that does not end");
  meter_.check();
}

void Interpreter::allocate(size_t bytes) {
  reserve(bytes, 1);
  bytes_ += static_cast<int64_t>(bytes);
}

void Interpreter::reserve(Int count, size_t bytes_each) const {
  if (count > limits::kMemoryBytes || bytes_ + std::max<Int>(count, 0) * bytes_each > limits::kMemoryBytes)
    throw mistake("compile-time evaluation needs more than {} of memory", format_bytes(limits::kMemoryBytes));
}

void Interpreter::reserve_text(Int bytes) const {
  if (bytes > limits::kStringBytes) throw mistake("this string is longer than {}", format_bytes(limits::kStringBytes));
  reserve(bytes, 1);
}

Value Interpreter::account(Value result) {
  if (const std::string* text = result.text()) {
    reserve_text(text->size());
    allocate(text->size());
  }
  if (const ir::Expr* expr = result.expr()) {
    if ((*expr)->size > limits::kExpressionNodes)
      throw mistake("this run-time expression has more than {} operations", limits::kExpressionNodes)
          .note("compute it in a loop, or in steps that the kernel assigns to names");
    allocate(sizeof(ir::ExprNode));
    count_steps((*expr)->size / 8);
  }
  return result;
}

const Target& Interpreter::ask_device(const std::string& question) {
  const std::map<std::string, std::string> answers{{"multiprocessors", std::to_string(target_.multiprocessors)},
                                                   {"arch", target_.arch},
                                                   {"name", target_.device_name}};
  manifest.device_answers[question] = answers.at(question);
  return target_;
}

ir::Var Interpreter::dynamic_size(const std::string& name, DType type) {
  const ir::Var& size = sizes_.try_emplace(name, ir::variable(name, type, {0, ir::Range::of(type).max})).first->second;
  if (size.type() != type) throw mistake("the dynamic size '{}' is already an {}", name, size.type().name());
  return size;
}

bool Interpreter::is_dynamic_size(const ir::Expr& expr) const {
  const auto found = sizes_.find(expr->name);
  return found != sizes_.end() && found->second.node() == expr.node();
}

Builder& Interpreter::builder() const {
  if (tracing == nullptr)
    throw mistake("this belongs in the body of a kernel").note("is @T.prim_func or @tilelang.jit missing?");
  return *tracing;
}

}  // namespace tilert::frontend
