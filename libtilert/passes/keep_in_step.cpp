// A barrier must be reached by all threads, so it cannot stand under `if c`, but it can between two of them:
//
//     if c:                       taken = c
//         for k in 4:             for k in 4:
//             s[tx] = ...    →        if taken: s[tx] = ...
//             x = s[tx + 1]           if taken: x = s[tx + 1]
//
// A loop that threads leave at different times goes on for as long as any of them is still in it. place_barriers then
// treats the result as it does any code that all threads run.

#include <algorithm>

#include "passes/analysis/divergence.h"
#include "passes/analysis/exchange.h"
#include "passes/expand.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

/// `T.sync_threads()`, which is for all the threads at hand.
bool is_plain_barrier(const Stmt& stmt) { return stmt.is<Barrier>() && !orders_by_hand(stmt); }

bool holds_barrier(const Block& block) {
  return std::ranges::any_of(block, [](const Stmt& stmt) { return any_within(stmt, is_plain_barrier); });
}

/// Whether it may wait for threads that a barrier of ours would hold back.
bool waits(const Stmt& stmt) {
  if (const auto* barrier = stmt.as<Barrier>()) return barrier->waits && !is_plain_barrier(stmt);
  if (const auto* atomic = stmt.as<Atomic>()) return atomic->previous && atomic->order != MemoryOrder::Relaxed;
  return is_among(stmt, OpList<BarrierCount, MbarrierWait, AtomicLoad, ClusterWait, GridBarrier>{});
}

/// The variables of a loop that threads leave at different times.
struct Exits {
  Element is_in_loop;
  Element is_in_iteration;
};

class Stepper {
 public:
  explicit Stepper(Context& context) : context_(context) {}

  /// `block` for all threads, of which those do its work for which `taken` holds. `exits` may be null.
  Block in_step(Block block, const Expr& taken, const Exits* exits) {
    const Expr active = exits != nullptr ? taken & load(exits->is_in_iteration) : taken;
    Block result;
    Block piece;
    ExchangeFinder in_piece(context_);
    const auto end_piece = [&] {
      keep_variables(piece);
      append(result, when(active, std::exchange(piece, {})));
      in_piece = ExchangeFinder(context_);
    };
    for (Stmt& stmt : block) {
      const bool is_whole = !must_open(stmt);
      if (!is_whole || in_piece.add(stmt)) end_piece();
      kept_.rewrite(stmt);
      if (is_whole) {
        if (piece.empty()) in_piece.add(stmt);
        piece.push_back(std::move(stmt));
        continue;
      }
      Block opened = open(stmt, active, exits);
      locate(opened, stmt.location);
      append(result, std::move(opened));
    }
    append(result, when(active, std::move(piece)));
    return result;
  }

 private:
  bool must_open(const Stmt& stmt) const {
    const Block whole{stmt};
    return stmt.is<Team>() || leaves_early(whole) || holds_barrier(whole) || ExchangeFinder(context_).add(stmt);
  }

  Element new_variable(std::string name, DType type) const {
    return {context_.kernel.allocate(std::move(name), type, Scope::Local, {1}), {constant(0)}};
  }

  /// Later pieces are out of their scope.
  void keep_variables(Block& piece) {
    for (const Stmt& stmt : Block(piece)) {
      if (!blocks_of(stmt).empty()) continue;
      for (const Var& var : definitions_of(stmt)) {
        const Element place = new_variable(var->name, var.type());
        piece.emplace_back(Store{place, var}, stmt.location);
        kept_.bind(var, load(place));
      }
    }
  }

  Block open(Stmt& stmt, const Expr& active, const Exits* exits) {
    if (stmt.is<Barrier>()) return {stmt};
    if (auto* branch = stmt.as<If>()) return open_branch(*branch, active, exits);
    if (auto* team = stmt.as<Team>()) {
      context_.within(*team, [&] { team->body = in_step(std::move(team->body), active, nullptr); });
      return {stmt};
    }
    if (!blocks_of(stmt).empty()) return open_loop(stmt, active);
    Block leave{Store{exits->is_in_iteration, boolean(false)}};
    if (stmt.is<Break>()) leave.emplace_back(Store{exits->is_in_loop, boolean(false)});
    return when(active, std::move(leave));
  }

  Block open_branch(If& branch, const Expr& active, const Exits* exits) {
    Block result;
    const Expr taken = let(result, "taken", select(active, branch.condition, boolean(false)));
    const Expr skipped =
        branch.otherwise.empty() ? boolean(false) : let(result, "skipped", active & logical_not(taken));
    append(result, in_step(std::move(branch.then), taken, exits));
    append(result, in_step(std::move(branch.otherwise), skipped, exits));
    return result;
  }

  Block open_loop(Stmt& stmt, const Expr& active) {
    Block result;
    For* counted = stmt.as<For>();
    Block& body = *blocks_of(stmt)[0];
    const Expr entered = let(result, "entered", active);
    if (counted != nullptr && counted->extent.as_integer() && !leaves_early(body)) {
      body = in_step(std::move(body), entered, nullptr);
      result.push_back(stmt);
      return result;
    }

    const Exits exits{new_variable("is_in_loop", kBool), new_variable("is_in_iteration", kBool)};
    result.emplace_back(Store{exits.is_in_loop, entered});
    Block iteration;
    if (counted != nullptr) {
      const DType type = counted->index.type();
      const Expr extent = let(result, "extent", select(entered, counted->extent, constant(0, type)));
      const Element next = new_variable("next", type);
      result.emplace_back(Store{next, constant(0, type)});
      const Expr index = let(iteration, "index", load(next));
      iteration.emplace_back(Store{next, index + 1});
      iteration.emplace_back(Store{exits.is_in_loop, load(exits.is_in_loop) & (index < extent)});
      kept_.bind(counted->index, index);
    }
    append(iteration, leave_unless_any(load(exits.is_in_loop), stmt.location));
    iteration.emplace_back(Store{exits.is_in_iteration, load(exits.is_in_loop)});
    append(iteration, in_step(std::move(body), boolean(true), &exits));
    result.emplace_back(Loop{std::move(iteration)});
    return result;
  }

  /// A vote through shared memory, which any set of threads can take on any target.
  Block leave_unless_any(const Expr& condition, const Location& location) const {
    const Element any{context_.temporary("any_in_loop", kInt32, Scope::Shared, {1}, location), {constant(0)}};
    return {Store{any, constant(0)}, If{condition, {Store{any, constant(1)}}}, If{equal(load(any), 0), {Break{}}}};
  }

  Context& context_;
  Rewriter kept_{Rewriter::Definitions::Keep};
};

/// What keeps the threads from being taken through `stmt` together, if anything.
std::optional<Location> find_obstacle(const Context& context, const Stmt& stmt) {
  std::optional<Location> found;
  any_within(stmt, [&](const Stmt& each) {
    // Barriers in both arms may be meant for each other, and a team's barrier goes on counting a thread that has ended.
    const auto* branch = each.as<If>();
    if (waits(each) || each.is<PlaceTensor>() || (each.is<Exit>() && context.team) ||
        (branch != nullptr && holds_barrier(branch->then) && holds_barrier(branch->otherwise))) {
      found = each.location;
    }
    return found.has_value();
  });
  return found;
}

void require_order_by_hand(const Context& context, const Stmt& stmt, const Location& obstacle) {
  const auto orders = [](const Stmt& each) { return waits(each) || is_plain_barrier(each) || each.is<SyncWarp>(); };
  const std::optional<Exchange> exchange = ExchangeFinder(context, orders).add(stmt);
  if (!exchange) return;
  throw Error(ErrorCode::Unsupported,
              format("threads may pass values through '{}' here, and no barrier can be placed", exchange->buffer->name),
              exchange->later)
      .note("the earlier access is at {}", exchange->earlier.to_string())
      .note("the control flow at {} depends on the thread, and {} keeps the others from going through it too",
            stmt.location.to_string(), obstacle.to_string())
      .note("test for one range of threads, as in 'if tx < 128', or put T.sync_warp or a numbered barrier between");
}

void keep_block_in_step(Context& context, Block& block, const Divergences& divergences) {
  const auto is_collective = [&](const Stmt& stmt) {
    return is_tile_op(stmt) && !stmt.is<Team>() && !is_private(context, stmt);
  };
  Block result;
  for (Stmt& stmt : block) {
    if (stmt.is<Team>() || !divergences.at(context.threads()).splits(stmt)) {
      if (!stmt.is<Parallel>())
        context.enter(stmt, [&](Block& inner) { keep_block_in_step(context, inner, divergences); });
    } else if (!any_within(stmt, is_collective) && ExchangeFinder(context, is_plain_barrier).add(stmt)) {
      const std::optional<Location> obstacle = find_obstacle(context, stmt);
      if (!obstacle) {
        context.remark(stmt.location, "all threads go through this in step, since they exchange values inside it");
        append(result, Stepper(context).in_step({std::move(stmt)}, boolean(true), nullptr));
        continue;
      }
      require_order_by_hand(context, stmt, *obstacle);
    }
    result.push_back(std::move(stmt));
  }
  block = std::move(result);
}

}  // namespace

void keep_in_step(Context& context) {
  if (context.program().settings.insert_barriers && context.kernel.threads > 1)
    keep_block_in_step(context, context.kernel.body, find_divergences(context));
}

}  // namespace tilert::passes
