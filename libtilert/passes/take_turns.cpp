// Warp groups that start their gemms together also finish together, and leave the matrix units idle while they all do
// their other arithmetic. Here each must hold a token to start a run of gemms, and then hands it to the next: one
// numbered barrier for each group, at which it waits and the group before it arrives.

#include <algorithm>

#include "passes/lower/lower.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

bool is_in_flight(const Stmt& stmt) { return stmt.is<Gemm>() && stmt.as<Gemm>()->in_flight; }

/// Whether a warp group may have to wait here for another, which may be waiting for the token.
bool meets_others(const Stmt& stmt) {
  return any_within(stmt, [](const Stmt& each) {
    return each.is<Barrier>() || (each.is<Reduce>() && !each.as<Reduce>()->scratch.empty());
  });
}

bool has_numbered_barrier(const Stmt& stmt) {
  return any_within(stmt, [](const Stmt& each) { return each.is<Barrier>() && !each.as<Barrier>()->id.is_integer(0); });
}

/// A row's reduction needs all of a gemm's result, so nothing of one group can run beside it but the other groups.
bool gains_from_turns(const Block& body) {
  return std::ranges::any_of(body, is_in_flight) && contains<Reduce>(body) &&
         std::ranges::none_of(body, meets_others) && !leaves_early(body);
}

/// Beyond a release, the group might wait for a refill that needs the others to release the same tile.
bool ends_turn(const Stmt& stmt) {
  return any_within(stmt, [](const Stmt& each) { return is_among(each, OpList<GemmWait, MbarrierArrive>{}); });
}

void add_turns(Block& body, const Barrier& take, const Barrier& pass) {
  for (auto first = body.begin(); (first = std::find_if(first, body.end(), is_in_flight)) != body.end();) {
    auto end = std::find_if(first, body.end(), ends_turn);
    while (!is_in_flight(end[-1])) --end;
    const ptrdiff_t length = end - first;
    const Location location = first->location;
    first = body.emplace(first, take, location);
    first = body.emplace(first + 1 + length, pass, location);
  }
}

}  // namespace

void take_turns(Context& context) {
  if (!context.has_producer) return;
  Team& consumers = *std::ranges::find_if(context.kernel.body, [](const Stmt& stmt) {
                       return stmt.is<Team>() && stmt.as<Team>()->first == 0 && contains<MbarrierWait>({stmt});
                     })->as<Team>();
  const int64_t groups = consumers.count / kWarpGroupThreads;
  if (groups < 2 || consumers.count % kWarpGroupThreads != 0 || contains<Team>(consumers.body)) return;
  if (std::ranges::any_of(consumers.body, has_numbered_barrier)) return;

  const Var group = counter("warp_group", constant(groups));
  const Barrier take{group + 1, 2 * kWarpGroupThreads};
  const Barrier pass{(group + 1) % groups + 1, 2 * kWarpGroupThreads, false};
  bool takes_turns = false;
  walk(consumers.body, [&](Stmt& stmt) {
    auto* loop = stmt.as<For>();
    if (loop == nullptr || !gains_from_turns(loop->body)) return;
    add_turns(loop->body, take, pass);
    context.remark(stmt.location, "loop: {} warp groups take turns at the matrix units", groups);
    takes_turns = true;
  });
  if (!takes_turns) return;

  Block body{Let{group, uniform_warp(context) / (kWarpGroupThreads / kWarpThreads)}};
  append(body, when(equal(group, groups - 1), {pass}));
  append(body, std::move(consumers.body));
  append(body, when(equal(group, 0), {take}));
  locate(body, context.kernel.location);
  consumers.body = std::move(body);
  context.place_prologue();
}

}  // namespace tilert::passes
