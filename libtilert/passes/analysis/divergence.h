#pragma once

#include <map>
#include <set>

#include "passes/context.h"

namespace tilert::passes {

/// Which values may differ between the context's current threads. It ignores the order of statements: a Local buffer
/// that differs anywhere differs everywhere.
class Divergence {
 public:
  /// Whatever is read from an `unknown` buffer, or comes from one of the `seeds`, is taken to differ too.
  explicit Divergence(const Context& context, std::set<BufferRef> unknown = {}, const std::vector<Var>& seeds = {});

  bool varies(const Expr& expr) const;
  bool varies(const BufferRef& buffer) const { return buffers_.contains(storage_of(buffer)); }
  /// Whether some threads may run a block of this statement more often than others.
  bool splits(const Stmt& stmt) const;

 private:
  bool has_varying_exit(const Block& body) const;
  void spread(const Block& block, bool is_split);

  Threads threads_;
  std::set<const ExprNode*> variables_;
  std::set<BufferRef> buffers_;
};

/// For the block and each of its teams.
using Divergences = std::map<Threads, Divergence>;
Divergences find_divergences(Context& context);

/// The error for a tile op under control flow that `splits` its threads.
Error reached_by_some_threads(const Location& op, const Location& control_flow);

}  // namespace tilert::passes
