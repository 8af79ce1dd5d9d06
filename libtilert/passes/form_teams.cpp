#include <algorithm>
#include <array>

#include "passes/analysis/divergence.h"
#include "passes/analysis/exchange.h"
#include "passes/build.h"
#include "passes/expand.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

/// A condition that changes more often than this along the threads names no roles.
constexpr size_t kMaxRuns = 8;

/// Neighbouring threads for which a condition comes to the same.
struct Run {
  int64_t start;
  int64_t count;
  Expr condition;
};

/// Empty if there are too many.
std::vector<Run> runs_of(const Expr& condition, const Threads& threads) {
  std::vector<Run> runs;
  for (int64_t thread = 0; thread < threads.count; ++thread) {
    const Expr rest = substitute(condition, threads.index, constant(thread));
    if (runs.empty() || !same(runs.back().condition, rest)) runs.push_back({thread, 0, rest});
    if (runs.size() > kMaxRuns) return {};
    ++runs.back().count;
  }
  return runs;
}

/// Neighbouring Teams of the same threads are one role, wherever in them its signals stand.
void mark_hand_ordered(Block& block) {
  for (auto first = block.begin(); first != block.end();) {
    const auto end = std::find_if_not(first, block.end(), std::mem_fn(&Stmt::is<Team>));
    for (Stmt& stmt : std::span(first, end)) {
      Team& team = *stmt.as<Team>();
      team.is_ordered_by_hand = std::any_of(first, end, [&](const Stmt& other) {
        return Threads::of(*other.as<Team>()) == Threads::of(team) && any_within(other, orders_by_hand);
      });
    }
    first = std::find_if(end, block.end(), std::mem_fn(&Stmt::is<Team>));
  }
}

bool is_collective(const Context& context, const Stmt& stmt) {
  return is_tile_op(stmt) && !stmt.is<Team>() && !is_private(context, stmt);
}

/// Makes what follows `if c: thread_return()` its other arm, so that the threads that go on can be a team.
void nest_after_exits(const Context& context, Block& block) {
  for (auto stmt = block.end(); stmt != block.begin();) {
    auto* branch = (--stmt)->as<If>();
    if (branch == nullptr || branch->then.empty() || !branch->then.back().is<Exit>() ||
        !depends_on(branch->condition, context.kernel.thread_index) ||
        std::none_of(stmt + 1, block.end(), holds_tile_op)) {
      continue;
    }
    std::move(stmt + 1, block.end(), std::back_inserter(branch->otherwise));
    block.erase(stmt + 1, block.end());
  }
}

/// Each thread does its share of a tile op, so all must be there, and must agree on what it is.
class CollectiveChecker final : private Fields {
 public:
  explicit CollectiveChecker(Context& context) : context_(context), divergences_(find_divergences(context)) {}

  /// `split` is the outermost control flow around the block that depends on the thread, if any does.
  void check(Block& block, const Stmt* split) {
    for (Stmt& stmt : block) {
      if (stmt.is<Exit>()) add_exit({context_.threads(), split != nullptr, stmt.location});
      if (is_collective(context_, stmt)) {
        check_op(stmt, split);
        continue;
      }
      const Stmt* splits = split == nullptr && !stmt.is<Team>() && divergence().splits(stmt) ? &stmt : split;
      const size_t earlier_exits = exits_.size();
      context_.enter(stmt, [&](Block& inner) {
        check(inner, splits);
        if (exits_.size() > earlier_exits && (stmt.is<For>() || stmt.is<Loop>())) check(inner, splits);
      });
    }
  }

 private:
  struct Departure {
    Threads threads;
    bool is_partial;
    Location location;
  };

  const Divergence& divergence() const { return divergences_.at(context_.threads()); }

  void add_exit(Departure exit) {
    const auto is_alike = [&](const Departure& other) {
      return other.threads == exit.threads && other.is_partial == exit.is_partial;
    };
    if (std::ranges::none_of(exits_, is_alike)) exits_.push_back(std::move(exit));
  }

  void check_op(const Stmt& stmt, const Stmt* split) {
    const Threads threads = context_.threads();
    for (const Departure& exit : exits_) {
      if (!exit.threads.overlaps(threads) || (!exit.is_partial && exit.threads.covers(threads))) continue;
      throw Error(ErrorCode::Unsupported, "some of the threads that share this tile operation may have ended",
                  stmt.location)
          .note("they return at {}", exit.location.to_string())
          .note("return after it, or for one range of threads outside any loop, as in 'if tx >= 128'");
    }
    location_ = stmt.location;
    split_ = split;
    stmt.visit(*this);
  }

  void region(std::string_view /*name*/, Region& field, Access /*access*/) override {
    const auto varies = [&](const Expr& value) { return divergence().varies(value); };
    if (std::ranges::none_of(field.origin, varies) && std::ranges::none_of(field.extents, varies)) return;
    // Under such control flow even a loop's counter varies, so the region is not what to mend.
    if (split_ != nullptr) throw reached_by_some_threads(location_, split_->location);
    throw Error(
        ErrorCode::Unsupported,
        format("threads share a tile operation, but its region of {} depends on the thread", field.buffer->name),
        location_)
        .note("name the whole region, or give each thread a T.serial loop over its own");
  }

  Context& context_;
  Divergences divergences_;
  std::vector<Departure> exits_;
  Location location_;
  const Stmt* split_ = nullptr;
};

class TeamFormer {
 public:
  explicit TeamFormer(Context& context) : context_(context) {}

  Block formed(Block block) {
    Block result;
    for (Stmt& stmt : block) {
      if (std::optional<Block> teams = stmt.is<If>() ? split(stmt) : std::nullopt) {
        locate(*teams, stmt.location);
        append(result, *std::move(teams));
        continue;
      }
      if (!stmt.is<Parallel>()) {
        for (Block* inner : blocks_of(stmt)) *inner = formed(std::move(*inner));
      }
      result.push_back(std::move(stmt));
    }
    mark_hand_ordered(result);
    return result;
  }

 private:
  int collective_ops(const Block& block) const {
    int count = 0;
    walk(block, [&](const Stmt& stmt) { count += is_collective(context_, stmt); });
    return count;
  }

  /// Per-thread code is a team only so that it can have barriers, and only a sure need is worth moving a fragment.
  static bool may_need_barriers(const Block& block, bool exchanges) {
    const std::vector<Touch> all = touches(block);
    const auto writes_shared = [](const Touch& each) { return each.writes() && each.buffer->scope == Scope::Shared; };
    const auto is_fragment = [](const Touch& each) { return each.buffer->scope == Scope::Fragment; };
    return contains<Barrier>(block) ||
           (std::ranges::any_of(all, writes_shared) && (exchanges || std::ranges::none_of(all, is_fragment)));
  }

  /// Whether several runs take an arm of per-thread code whose threads count on our barriers.
  bool tears_an_exchange(const If& branch, const std::vector<Run>& runs) const {
    return std::ranges::any_of(std::array{true, false}, [&](bool side) {
      const Block& arm = side ? branch.then : branch.otherwise;
      const auto may_take = [&](const Run& run) { return !run.condition.is_integer(side ? 0 : 1); };
      if (std::ranges::count_if(runs, may_take) < 2 || collective_ops(arm) > 0) return false;
      ExchangeFinder finder(context_, orders_by_hand);
      return std::ranges::any_of(arm, [&](const Stmt& stmt) { return finder.add(stmt).has_value(); });
    });
  }

  std::optional<Block> split(const Stmt& stmt) {
    const If& branch = *stmt.as<If>();
    if (const std::optional<int64_t> known = branch.condition.as_integer()) {
      return formed(*known != 0 ? branch.then : branch.otherwise);
    }
    const Threads threads = context_.threads();
    if (!depends_on(branch.condition, threads.index)) return std::nullopt;
    const Block whole{stmt};
    const int collectives = collective_ops(whole);
    const bool exchanges = collectives == 0 && ExchangeFinder(context_).add(stmt);
    if (leaves_early(whole) || (collectives == 0 && !may_need_barriers(whole, exchanges))) return std::nullopt;
    const std::vector<Run> runs = runs_of(branch.condition, threads);
    if (runs.empty()) return std::nullopt;

    Block teams;
    for (const Run& run : runs) {
      Block body{Stmt(If{run.condition, branch.then, branch.otherwise}, stmt.location)};
      if (runs.size() == 1) return formed(std::move(body));
      Team team = Threads{threads.first + run.start, run.count}.run({});
      Rewriter rewriter;
      rewriter.bind(threads.index, run.count == 1 ? constant(run.start) : team.thread + run.start);
      rewriter.rewrite(body);
      context_.within(team, [&] { team.body = formed(std::move(body)); });
      team.is_beside_previous = !teams.empty();
      if (!team.body.empty()) teams.emplace_back(std::move(team));
    }
    // Threads that are not neighbours can share neither a tile op, of which each team would do all, nor a barrier.
    const bool is_torn =
        touches(teams).size() > touches(whole).size() && (exchanges || tears_an_exchange(branch, runs));
    return is_torn || collective_ops(teams) > collectives ? std::nullopt : std::optional(std::move(teams));
  }

  Context& context_;
};

}  // namespace

void form_teams(Context& context) {
  Block& body = context.kernel.body;
  nest_after_exits(context, body);
  body = TeamFormer(context).formed(std::move(body));
  if (context.kernel.threads > 1) CollectiveChecker(context).check(body, nullptr);
}

}  // namespace tilert::passes
