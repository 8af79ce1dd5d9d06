#include "frontend/entries.h"

#include <algorithm>
#include <set>

#include "frontend/limits.h"
#include "frontend/trace/signatures.h"
#include "support/error.h"

namespace tilert::frontend {
namespace {

using ExprKind = ast::Expr::Kind;
using StmtKind = ast::Stmt::Kind;

std::string_view first_name(const ast::Expr& expr) {
  return expr.operands.empty() ? std::string_view(expr.text) : first_name(expr[0]);
}

class EntryFinder {
 public:
  explicit EntryFinder(const ast::Block& module) {
    walk(module, [&](const ast::Stmt& stmt) { read(stmt); });
    // The last definition of a name is the one that counts.
    std::set<std::string> later;
    const auto hidden = std::remove_if(entries.rbegin(), entries.rend(),
                                       [&](const Entry& entry) { return !later.insert(entry.name).second; });
    entries.erase(entries.begin(), hidden.base());
  }

  std::vector<Entry> entries;

 private:
  void read(const ast::Stmt& stmt) {
    const bool is_import = stmt.is(StmtKind::Import) || stmt.is(StmtKind::ImportFrom);
    if (is_import && !stmt.targets.empty() && !stmt.module.starts_with("tilelang") && !stmt.module.starts_with("tvm"))
      foreign_.insert(stmt.targets[0].text);
    if (stmt.is(StmtKind::Assign) && last_name(stmt.value).ends_with("Tensor"))
      tensor_aliases_.insert(stmt.targets[0].text);
    if (is_kernel(stmt) && !is_decorated(stmt, "prim_func")) add(*stmt.function, {stmt.function.get()});
    if (is_kernel(stmt) && is_decorated(stmt, "prim_func")) add(*stmt.function, {});
    if (!stmt.is(StmtKind::Define) || is_kernel(stmt)) return;
    const ast::Stmt* inner = returned_kernel(*stmt.function);
    if (inner == nullptr) return;
    std::vector<const ast::Function*> functions{stmt.function.get()};
    if (!is_decorated(*inner, "prim_func")) functions.push_back(inner->function.get());
    add(*stmt.function, functions);
  }

  /// Triton and Numba have a `jit` too.
  bool is_kernel(const ast::Stmt& stmt) const {
    return stmt.is(StmtKind::Define) && std::ranges::any_of(stmt.function->decorators, [&](const ast::Expr& decorator) {
             const std::string_view name = last_name(decorator);
             return (name == "jit" || name == "lazy_jit" || name == "prim_func") &&
                    !foreign_.contains(first_name(decorator));
           });
  }

  /// The kernel that a factory defines and returns, if it is one.
  const ast::Stmt* returned_kernel(const ast::Function& factory) const {
    std::set<std::string_view> returned;
    walk(factory.body, [&](const ast::Stmt& stmt) {
      if (stmt.is(StmtKind::Return)) walk(stmt.value, [&](const ast::Expr& part) { returned.insert(part.text); });
    });
    const ast::Stmt* found = nullptr;
    walk(factory.body, [&](const ast::Stmt& stmt) {
      if (is_kernel(stmt) && returned.contains(stmt.function->name)) found = &stmt;
    });
    return found;
  }

  void add(const ast::Function& named, const std::vector<const ast::Function*>& functions) {
    Entry entry{named.name, named.location};
    const auto add_parameter = [&](const std::string& name, const std::string& default_text) {
      if (std::ranges::count(entry.parameters, name, &Entry::Parameter::name) > 0) return;
      if (entry.parameters.size() == limits::kParameters)
        throw compile_error(named.location, "this function has more than {} parameters", limits::kParameters);
      entry.parameters.push_back({name, default_text.empty() ? std::nullopt : std::optional(default_text)});
    };
    for (const ast::Function* function : functions) {
      for (const ast::Parameter& parameter : function->parameters) {
        if (!parameter.is_variadic() && !looks_run_time(*function, parameter) && !is_tensor_alias(parameter))
          add_parameter(parameter.name, parameter.default_text);
      }
      for (const std::string& name : constant_names(*function)) add_parameter(name, "");
    }
    entries.push_back(std::move(entry));
  }

  bool is_tensor_alias(const ast::Parameter& parameter) const {
    return parameter.annotation.is(ExprKind::Name) && tensor_aliases_.contains(parameter.annotation.text);
  }

  std::set<std::string, std::less<>> foreign_;
  std::set<std::string> tensor_aliases_;
};

}  // namespace

std::vector<Entry> find_entries(const ast::Block& module) { return EntryFinder(module).entries; }

}  // namespace tilert::frontend
