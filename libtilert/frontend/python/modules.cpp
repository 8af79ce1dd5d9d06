#include "frontend/python/modules.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "frontend/python/classes.h"
#include "frontend/python/containers.h"
#include "frontend/python/evaluator.h"
#include "frontend/python/library.h"
#include "frontend/syntax/parser.h"

namespace tilert::frontend {
namespace {

using ExprKind = ast::Expr::Kind;
using StmtKind = ast::Stmt::Kind;

/// "a" for `a.b[0].c`; empty for a plain name, or if the chain does not start at one.
std::string_view root_of(const ast::Expr& expr) {
  const ast::Expr* at = &expr;
  while (at->is(ExprKind::Attribute) || at->is(ExprKind::Subscript)) at = &(*at)[0];
  return at != &expr && at->is(ExprKind::Name) ? std::string_view(at->text) : "";
}

bool reads(const ast::Stmt& stmt, const std::string& name) {
  bool found = false;
  walk(stmt.value, [&](const ast::Expr& part) { found = found || (part.is(ExprKind::Name) && part.text == name); });
  return found;
}

bool is_mutable(const Value& value) {
  return value.as<Sequence>() != nullptr || value.as<Dict>() != nullptr || value.as<Instance>() != nullptr ||
         value.as<Class>() != nullptr;
}

bool holds_environment(const Value& value) {
  return value.type_name() == "environ" || (value.as<External>() != nullptr && value.as<External>()->path == "os");
}

}  // namespace

Module::Module(Interpreter& in, std::string name, std::string package, const std::shared_ptr<const SourceFile>& file)
    : name(std::move(name)),
      package(std::move(package)),
      file(file),
      body(parse_file(file)),
      position(body.size()),
      outcomes_(body.size() + 1) {
  try {
    in.allocate(file->text.size() + bytes_in(body));
    for (size_t at = 0; at < body.size(); ++at) index(in, at);
  } catch (Error& error) {
    if (!body.empty()) error.locate(body[0].location);
    throw;
  }
}

Module::Effects Module::effects_of(const ast::Function& function) {
  Effects effects;
  std::set<std::string> locals;
  for (const ast::Parameter& parameter : function.parameters) locals.insert(parameter.name);
  walk(function.body, [&](const ast::Stmt& stmt) {
    for (const std::string& bound : names_bound_by(stmt)) locals.insert(bound);
    for (const ast::Expr& target : stmt.targets)
      stmt.is(StmtKind::Global) ? effects.rebound.insert(target.text) : effects.changed.emplace(root_of(target));
    if (stmt.is(StmtKind::Expression) && stmt.value.is(ExprKind::Call)) effects.changed.emplace(root_of(stmt.value[0]));
    if (!stmt.is(StmtKind::Define)) return;
    Effects inner = effects_of(*stmt.function);
    effects.rebound.merge(inner.rebound);
    effects.changed.merge(inner.changed);
  });
  std::erase_if(effects.changed, [&](const std::string& name) { return locals.contains(name); });
  return effects;
}

void Module::index(Interpreter& in, size_t at) {
  const auto index_call = [&](const ast::Expr& expr) {
    const ast::Expr& callee = expr.is(ExprKind::Call) ? expr[0] : expr;
    changers_[std::string(root_of(callee))].insert(at);
    if (!callee.is(ExprKind::Name) || !effects_.contains(callee.text)) return;
    const auto& [rebound, changed] = effects_[callee.text];
    in.count_steps(std::ssize(rebound) + std::ssize(changed));
    for (const std::string& global : rebound) binders_[global].insert(at);
    for (const std::string& global : changed) changers_[global].insert(at);
  };
  walk(body[at], [&](const ast::Stmt& stmt) {
    for (const std::string& bound : names_bound_by(stmt)) binders_[bound].insert(at);
    if (stmt.is(StmtKind::ImportFrom) && stmt.targets.empty()) star_imports_.insert(at);
    for (const ast::Expr& target : stmt.targets) changers_[std::string(root_of(target))].insert(at);
    if (stmt.is(StmtKind::Expression) && stmt.value.is(ExprKind::Call)) index_call(stmt.value);
    if (!stmt.function) return;
    std::ranges::for_each(stmt.function->decorators, index_call);
    if (stmt.is(StmtKind::Define)) effects_[stmt.function->name] = effects_of(*stmt.function);
  });
}

void Module::run(Interpreter& in, size_t at) {
  Outcome& outcome = outcomes_[at];
  if (!std::exchange(outcome.has_started, true)) {
    const Temporarily here(position, at);
    const Temporarily outside_kernels(in.tracing, nullptr);
    try {
      Evaluator(in, environment).run(body[at]);
    } catch (const Exception& exception) {
      // In Python this would have stopped the import, so no `try` around the use of the name may catch it.
      outcome.failure = std::make_exception_ptr(Error(exception));
    } catch (const Error&) {
      outcome.failure = std::current_exception();
    }
  }
  if (outcome.failure) std::rethrow_exception(outcome.failure);
}

void Module::apply_changes(Interpreter& in, const std::string& global, size_t bound_at) {
  const std::set<size_t>& changers = changers_[global];
  size_t reader = bound_at + 1;
  for (auto at = changers.upper_bound(bound_at); at != changers.end() && *at < position; ++at) {
    // What was computed from the value before a change must not see the change.
    for (; reader < *at; ++reader) {
      try {
        if (body[reader].is(StmtKind::Assign) && reads(body[reader], global)) run(in, reader);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is kept, and thrown again if it matters.
      }
    }
    run(in, *at);
  }
}

void Module::apply_to_environment(Interpreter& in, const std::string& global, size_t bound_at) {
  const std::set<size_t>& changers = changers_[global];
  for (auto at = changers.upper_bound(bound_at); at != changers.end() && *at < position; ++at) {
    try {
      run(in, *at);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): most of what a file does with `os` is for its host.
    }
  }
}

std::optional<Value> Module::find(Interpreter& in, const std::string& global) {
  if (position == end() && outcomes_.back().bindings.contains(global)) return outcomes_.back().bindings[global];
  if (not_overridden && !not_overridden->contains(global)) {
    if (std::optional<Value> given = in.parameters.take(in, global)) return given;
  }
  std::set<size_t> candidates = star_imports_;
  if (mentions(global)) candidates.insert(binders_[global].begin(), binders_[global].end());
  in.count_steps(std::ssize(candidates));
  candidates.insert(position);
  for (const size_t at : candidates | std::views::reverse) {
    if (at > position) continue;
    if (at < position) run(in, at);
    const auto& bindings = outcomes_[at].bindings;
    if (const auto bound = bindings.find(global); bound != bindings.end()) {
      if (bound->second && is_mutable(*bound->second)) apply_changes(in, global, at);
      if (bound->second && holds_environment(*bound->second)) apply_to_environment(in, global, at);
      return bound->second;
    }
    // A star import is recorded as a binding of "*" and the name of its module.
    for (const auto& [key, module] : bindings) {
      if (!key.starts_with('*') || global.starts_with('_')) continue;
      const Interpreter::Step step(in);
      auto* user = module->as<Module>();
      if (auto found = user != nullptr ? user->find(in, global) : module->as<External>()->member(in, global))
        return found;
    }
  }
  if (global == "__name__") return name;
  return global == "__file__" ? std::optional<Value>(file->path) : std::nullopt;
}

void Module::bind(const std::string& global, std::optional<Value> value) {
  outcomes_[position].bindings[global] = std::move(value);
}

std::optional<Value> Module::attribute(Interpreter& in, const std::string& member) {
  if (std::optional<Value> global = find(in, member)) return global;
  Module* inner = name == package ? in.modules->load(name + "." + member) : nullptr;
  return inner == nullptr ? std::nullopt : std::optional<Value>(inner);
}

std::vector<std::string> Module::attribute_names() const {
  std::vector<std::string> names;
  for (const auto& [global, statements] : binders_) names.push_back(global);
  return names;
}

}  // namespace tilert::frontend
