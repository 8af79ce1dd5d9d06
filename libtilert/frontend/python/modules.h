#pragma once

#include <deque>
#include <exception>

#include "frontend/python/environment.h"
#include "frontend/syntax/ast.h"

namespace tilert::frontend {

/// A Python file. A top-level statement runs only when a name that it binds or changes is needed, and at most once,
/// so the imports, tests and `main()` around a kernel cost nothing and cannot fail.
class Module final : public Object {
 public:
  Module(Interpreter& in, std::string name, std::string package, const std::shared_ptr<const SourceFile>& file);

  std::string type_name() const override { return "module"; }
  std::optional<Value> attribute(Interpreter& in, const std::string& member) override;
  std::vector<std::string> attribute_names() const override;

  /// The last binding of a global at or before `position`.
  std::optional<Value> find(Interpreter& in, const std::string& global);
  /// No value deletes the name.
  void bind(const std::string& global, std::optional<Value> value);
  /// Whether any statement could bind it.
  bool mentions(const std::string& global) const { return binders_.contains(global); }
  bool has_star_imports() const { return !star_imports_.empty(); }
  size_t end() const { return body.size(); }

  const std::string name;
  const std::string package;  ///< What its relative imports start from.
  const std::shared_ptr<const SourceFile> file;
  const ast::Block body;
  Environment environment{*this};
  size_t position;  ///< The statement that is running, or end().
  /// The main module's globals give way to the caller's parameters, but for these.
  std::optional<std::set<std::string>> not_overridden;

 private:
  struct Outcome {
    bool has_started = false;
    std::exception_ptr failure;
    std::map<std::string, std::optional<Value>> bindings;
  };

  /// What calling a function may do to globals, by the looks of its own statements and of the functions inside it.
  struct Effects {
    std::set<std::string> rebound;
    std::set<std::string> changed;
  };

  static Effects effects_of(const ast::Function& function);
  void index(Interpreter& in, size_t at);
  void run(Interpreter& in, size_t at);
  void apply_changes(Interpreter& in, const std::string& global, size_t bound_at);
  void apply_to_environment(Interpreter& in, const std::string& global, size_t bound_at);

  std::vector<Outcome> outcomes_;  ///< One for each statement, and one for `global` assignments after the last.
  std::map<std::string, std::set<size_t>> binders_;
  std::map<std::string, std::set<size_t>> changers_;  ///< Statements such as `name.append(x)` or `name[k] = v`.
  std::set<size_t> star_imports_;
  std::map<std::string, Effects> effects_;
};

/// A module that tilert has no source of, or something inside one. Attributes are looked up in the library; what is
/// not there is another External, which becomes an error only when its value is needed.
class External final : public Object {
 public:
  explicit External(std::string path) : path(std::move(path)) {}

  std::string type_name() const override { return "external value"; }
  std::string repr(Interpreter& /*in*/) override { refuse(); }
  std::optional<Value> attribute(Interpreter& in, const std::string& name) override;
  bool is_callable() const override { return true; }
  Value call(Interpreter& in, Arguments arguments) override;
  Value item(Interpreter& in, const Value& index) override;

  /// The library's entry, if it has one.
  std::optional<Value> member(Interpreter& in, const std::string& name) const;
  [[noreturn]] void refuse() const;

  const std::string path;

 private:
  Value derive(Interpreter& in, std::string_view suffix) const;

  std::string hint_;
};

/// Finds and keeps the modules of one evaluation.
class Modules {
 public:
  Modules(Interpreter& in, const Source& source) : in_(in), source_(source) {}

  Module& main();
  /// A Module or an External. `name` may start with dots, which count from the package of `importer`.
  Value import(const Module& importer, const std::string& name);
  /// What `from module import name` gives.
  Value import_member(const Value& module, const std::string& name);
  /// The user's module of that name, or null.
  Module* load(const std::string& name);
  /// What tilert has, in TileLang, for a name under a `tilelang` path.
  std::optional<Value> embedded_member(const std::string& path, const std::string& name);
  /// A file of ../modules.
  Module& embedded(const std::string& name);
  /// Any file in an include directory, by its path from there or its absolute one. Throws if there is none.
  std::shared_ptr<const SourceFile> find_file(const std::string& path);
  /// Keeps a tree for as long as the functions made from it may live.
  const ast::Expr& keep(ast::Expr expr);

 private:
  Module* search(const std::string& name);
  /// Null if there is no such file. Throws if the path leads out of the include directories.
  std::shared_ptr<const SourceFile> read(const std::string& path);

  Interpreter& in_;
  const Source& source_;
  Module* main_ = nullptr;
  std::map<std::string, Module*> loaded_;
  std::deque<ast::Expr> kept_;
};

}  // namespace tilert::frontend
