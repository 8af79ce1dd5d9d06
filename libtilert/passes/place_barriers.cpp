// Two statements conflict if they touch the same tile, tiles that overlap or the same tensor, and one of them writes.
// Which thread touches which element is considered only within a loop of per-thread code. Statements that only some
// threads run are taken whole: keep_in_step has left none that needs a barrier inside.

#include <algorithm>
#include <set>

#include "passes/analysis/divergence.h"
#include "passes/analysis/exchange.h"
#include "passes/analysis/tensor_memory.h"
#include "passes/build.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

enum class Kind : uint8_t { Read, Write, Atomic, OrdersItself };

struct Effect {
  BufferRef buffer;
  Kind kind = Kind::Read;
  Threads by;
  bool is_ordered_by_hand = false;
  bool is_known = false;  ///< To all of `by`, which have met since.

  friend bool operator<(const Effect& a, const Effect& b) {
    return std::tie(a.buffer, a.kind, a.by, a.is_ordered_by_hand, a.is_known) <
           std::tie(b.buffer, b.kind, b.by, b.is_ordered_by_hand, b.is_known);
  }
};
using Effects = std::set<Effect>;

/// What a statement or a block looks like from outside.
struct Summary {
  Effects exposed;  ///< May happen before its first barrier.
  Effects pending;  ///< May have happened since its last.
  bool always_syncs = false;
};

void add(Effects& effects, const Effects& more) { effects.insert(more.begin(), more.end()); }

bool is_atomic_access(const Stmt& stmt, const Touch& touch) {
  if (const auto* load = stmt.as<AtomicLoad>()) return load->from.buffer == touch.buffer;
  return touch.writes() && is_among(stmt, OpList<Atomic, AtomicStore>{});
}

/// What holds for the whole kernel.
struct Facts {
  explicit Facts(Context& context) : divergences(find_divergences(context)) {
    walk(context.kernel.body, [&](const Stmt& stmt) {
      if (const auto* init = stmt.as<MbarrierInit>()) mbarriers.insert(init->barrier.buffer);
      const auto* copy = stmt.as<StartCopy>();
      if (copy != nullptr && copy->from.buffer->scope == Scope::Shared) stored.insert(copy->from.buffer);
    });
  }

  Divergences divergences;
  std::set<BufferRef> mbarriers;
  std::set<BufferRef> stored;  ///< The tiles that the user's TMA stores read, until they are waited for.
};

class BarrierPlacer {
 public:
  BarrierPlacer(Context& context, const Facts& facts, bool is_ordered_by_hand)
      : context_(context),
        facts_(facts),
        threads_(context.threads()),
        divergence_(facts.divergences.at(threads_)),
        is_ordered_by_hand_(is_ordered_by_hand) {}

  /// `pending` is what may be unfinished on entry.
  Summary place(Block& block, Effects pending = {}) {
    Summary summary;
    Block result;
    for (auto stmt = block.begin(); stmt != block.end();) {
      Summary inner = summarize(*stmt);
      auto end = stmt + 1;
      for (; end != block.end() && end->is<Team>() && end->as<Team>()->is_beside_previous; ++end) {
        add(inner.exposed, summarize(*end).exposed);
        inner.pending = inner.exposed;
      }
      // A team that is ordered by hand may wait for a later one, so what that needs from before must be met here.
      Effects needs = inner.exposed;
      for (auto later = end; is_ordered_by_hand(*stmt) && later != block.end(); ++later) {
        if (is_ordered_by_hand(*later)) add(needs, summarize(*later).exposed);
      }
      if (const std::optional<Threads> meeting = conflict(pending, needs)) {
        result.push_back(*meeting == threads_ ? Stmt(Barrier{}, stmt->location)
                                              : Stmt(meeting->run({Stmt(Barrier{}, stmt->location)}), stmt->location));
        settle(pending, *meeting);
        summary.always_syncs = summary.always_syncs || *meeting == threads_;
      }
      if (const auto* team = stmt->as<Team>(); team != nullptr && team->body.size() == 1 && meets_all(team->body[0])) {
        settle(pending, Threads::of(*team));
      }
      if (!summary.always_syncs) add(summary.exposed, inner.exposed);
      if (inner.always_syncs) pending.clear();
      summary.always_syncs = summary.always_syncs || inner.always_syncs;
      add(pending, inner.pending);
      std::move(stmt, end, std::back_inserter(result));
      stmt = end;
    }
    block = std::move(result);
    summary.pending = std::move(pending);
    return summary;
  }

 private:
  bool is_opaque(const Stmt& stmt) const {
    return blocks_of(stmt).empty() || stmt.is<Parallel>() || (!stmt.is<Team>() && divergence_.splits(stmt)) ||
           (stmt.is<For>() && exchanges_nothing(stmt));
  }

  /// Whether it is plain per-thread code in which each thread keeps to its own elements.
  bool exchanges_nothing(const Stmt& stmt) const {
    if (any_within(stmt, [](const Stmt& each) { return !is_among(each, OpList<Let, Store, For, If>{}); })) return false;
    std::set<BufferRef> tiles;
    for (const Touch& touch : touches(stmt)) {
      if (touch.buffer->scope == Scope::Shared) tiles.insert(touch.buffer);
    }
    const auto is_aliased = [&](const BufferRef& tile) {
      return std::ranges::any_of(
          tiles, [&](const BufferRef& other) { return other != tile && share_memory(context_.kernel, tile, other); });
    };
    return std::ranges::none_of(tiles, is_aliased) && !ExchangeFinder(context_).add(stmt);
  }

  static bool is_ordered_by_hand(const Stmt& stmt) { return stmt.is<Team>() && stmt.as<Team>()->is_ordered_by_hand; }

  static bool meets_all(const Stmt& stmt) {
    const auto* barrier = stmt.as<Barrier>();
    return barrier != nullptr ? barrier->threads == 0 && barrier->waits
                              : is_among(stmt, OpList<BarrierCount, GridBarrier>{});
  }

  void settle(Effects& pending, const Threads& meeting) const {
    Effects left;
    for (const Effect& effect : meeting == threads_ ? Effects() : pending) {
      left.insert(meeting.covers(effect.by)
                      ? Effect{effect.buffer, effect.kind, meeting, effect.is_ordered_by_hand, true}
                      : effect);
    }
    pending = std::move(left);
  }

  Summary summarize_team(Team& team) {
    Effects effects;
    context_.within(team, [&] {
      BarrierPlacer inner(context_, facts_, team.is_ordered_by_hand);
      inner.place(team.body);
      inner.add_all(effects, team.body, false);
    });
    return {effects, effects};
  }

  Summary summarize(Stmt& stmt) {
    if (meets_all(stmt)) return {.always_syncs = true};
    if (auto* team = stmt.as<Team>()) return summarize_team(*team);
    if (is_opaque(stmt)) return summarize_whole(stmt);

    // The statement's own fields are read before its blocks run.
    const Effects own = effects_of(stmt, is_tile_op(stmt));
    Summary summary{own};
    if (auto* branch = stmt.as<If>()) {
      summary.always_syncs = true;
      for (Block* arm : {&branch->then, &branch->otherwise}) {
        const Summary inner = place(*arm, own);
        add(summary.exposed, inner.exposed);
        add(summary.pending, inner.pending);
        summary.always_syncs = summary.always_syncs && inner.always_syncs;
      }
      return summary;
    }
    Block& body = *blocks_of(stmt)[0];
    Summary inner = place(body, own);
    const bool leaves = leaves_early(body);
    if (leaves) add_all(inner.pending, body, false);
    const bool are_lanes =
        stmt.is<For>() && stmt.as<For>()->is_vector && !holds_tile_op(stmt) && !contains<Barrier>(body);
    if (!are_lanes && conflict(inner.pending, inner.exposed)) inner = place(body, inner.pending);
    if (leaves) add_all(inner.pending, body, false);
    add(summary.exposed, inner.exposed);
    summary.pending = own;
    add(summary.pending, inner.pending);
    return summary;
  }

  Summary summarize_whole(const Stmt& stmt) const {
    Effects effects = effects_of(stmt, is_tile_op(stmt));
    for (const Block* inner : blocks_of(stmt)) add_all(effects, *inner, is_tile_op(stmt));
    // An asynchronous copy must wait for earlier accesses when it starts, but others wait for it only once it lands.
    if (stmt.is<TmaStoreWait>() && context_.program().settings.insert_barriers) {
      for (const BufferRef& tile : facts_.stored) effects.insert({tile, Kind::Read, threads_, is_ordered_by_hand_});
    }
    if (is_among(stmt, OpList<CopiesLanded, TmaStoreWait>{})) return {.pending = effects};
    Summary summary{effects, effects};
    if (const auto* copy = stmt.as<StartCopy>()) {
      std::erase_if(summary.pending, [&](const Effect& effect) { return effect.buffer == copy->to.buffer; });
    }
    return summary;
  }

  void add_all(Effects& effects, const Block& block, bool is_collective) const {
    for (const Stmt& stmt : block) {
      const bool is_inside_op = is_collective || (is_tile_op(stmt) && !stmt.is<Team>());
      add(effects, effects_of(stmt, is_inside_op));
      for (const Block* inner : blocks_of(stmt)) add_all(effects, *inner, is_inside_op);
    }
  }

  /// In per-thread code, the user orders writes to tensors. Tile ops hide which thread touches what, so there we do.
  Effects effects_of(const Stmt& stmt, bool is_collective) const {
    Effects effects;
    for (const Touch& touch : own_touches(stmt)) {
      const Scope scope = touch.buffer->scope;
      const bool is_tile = scope == Scope::Shared || scope == Scope::TensorMemory;
      if (!is_tile && (scope != Scope::Global || (touch.writes() && !is_collective))) continue;
      const bool is_mbarrier = facts_.mbarriers.contains(touch.buffer);
      if (!context_.program().settings.insert_barriers && !is_mbarrier && !context_.temporaries.contains(touch.buffer))
        continue;
      Kind kind = touch.writes() ? Kind::Write : Kind::Read;
      if (is_atomic_access(stmt, touch)) kind = Kind::Atomic;
      if (touch.writes() && stmt.is<StoreByWarps>()) kind = Kind::OrdersItself;
      if (scope == Scope::TensorMemory && (is_for_tensor_unit(stmt) || stmt.is<TensorAddress>()))
        kind = Kind::OrdersItself;
      // Using an mbarrier needs only that it has been initialised.
      if (is_mbarrier && !stmt.is<MbarrierInit>()) kind = Kind::Read;
      effects.insert({storage_of(touch.buffer), kind, threads_, is_ordered_by_hand_});
    }
    return effects;
  }

  /// The threads that must meet between the two, if any must.
  std::optional<Threads> conflict(const Effects& earlier, const Effects& later) const {
    std::optional<Threads> meeting;
    const auto invite = [&](const Threads& more) {
      if (!meeting || more.covers(*meeting)) meeting = more;
      if (!meeting->covers(more)) meeting = threads_;
    };
    for (const Effect& first : earlier) {
      for (const Effect& second : later) {
        const bool commute = first.kind == second.kind && first.kind != Kind::Write;
        const bool are_ordered = first.by.overlaps(second.by) ? first.by.count == 1 && second.by.count == 1
                                                              : first.is_ordered_by_hand && second.is_ordered_by_hand;
        const bool is_known = first.is_known && first.by.covers(second.by);
        if (commute || are_ordered || is_known || !share_memory(context_.kernel, first.buffer, second.buffer)) continue;
        invite(first.by);
        invite(second.by);
      }
    }
    return meeting;
  }

  Context& context_;
  const Facts& facts_;
  Threads threads_;
  const Divergence& divergence_;
  bool is_ordered_by_hand_;
};

}  // namespace

void place_barriers(Context& context) {
  if (context.is_collapsed()) return;
  BarrierPlacer(context, Facts(context), false).place(context.kernel.body);
}

}  // namespace tilert::passes
