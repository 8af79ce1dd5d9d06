#include <algorithm>
#include <map>
#include <set>

#include "passes/lower/lower.h"

namespace tilert::passes {
namespace {

bool is_implicit(const Barrier& barrier) { return barrier.threads == 0 && barrier.id.is_integer(0); }

class TeamLowering {
 public:
  explicit TeamLowering(Context& context) : context_(context) {
    if (!context.target.has_numbered_barriers) return;
    for (int64_t id = 1; id < Barrier::kIds; ++id) free_ids_.insert(id);
    walk(context.kernel.body, [&](const Stmt& stmt) {
      const auto* barrier = stmt.as<Barrier>();
      if (barrier == nullptr) return;
      const Range& used = barrier->id.range();
      std::erase_if(free_ids_, [&](int64_t id) { return used.min <= id && id <= used.max; });
    });
  }

  void lower(Block& block) {
    Block result;
    for (auto stmt = block.begin(); stmt != block.end();) {
      if (stmt->is<Team>()) {
        append(result, branch(stmt, block.end(), context_.threads(), {}));
        continue;
      }
      for (Block* inner : blocks_of(*stmt)) lower(*inner);
      const auto* barrier = stmt->as<Barrier>();
      if (barrier != nullptr && is_implicit(*barrier) && context_.threads().count < context_.kernel.threads) {
        Block meeting = team_barrier(context_.threads());
        locate(meeting, stmt->location);
        append(result, std::move(meeting));
      } else {
        result.push_back(std::move(*stmt));
      }
      ++stmt;
    }
    block = std::move(result);
  }

 private:
  /// Takes the Team at `stmt`, and those after it that run beside it, as the arms of one branch: the assembler moves
  /// registers between warp groups only in such a one. Only threads of `left` come to it, and none of `earlier`.
  Block branch(Block::iterator& stmt, Block::iterator end, Threads left, std::vector<Threads> earlier) {
    Team& team = *stmt->as<Team>();
    const Threads threads = Threads::of(team);
    const Location location = stmt->location;
    require_progress(*stmt, threads);
    If result{is_member(threads, left), {Let{team.thread, context_.kernel.thread_index - team.first}}};
    context_.within(team, [&] { lower(team.body); });
    append(result.then, std::move(team.body));
    // Under an election the assembler knows that one thread runs, and keeps TMA's operands in uniform registers.
    if (is_issuer(threads)) {
      const Var elected = variable("elected", kBool);
      result.condition = is_member({threads.first, kWarpThreads}, left);
      result.then = {Elect{elected}, If{elected, std::move(result.then)}};
    }
    locate(result.then, location);

    earlier.push_back(threads);
    if (threads.first == left.first || threads.end() == left.end()) {
      left = {threads.first == left.first ? threads.end() : left.first, left.count - threads.count};
    }
    const Team* next = ++stmt == end ? nullptr : stmt->as<Team>();
    if (next != nullptr &&
        std::ranges::none_of(earlier, [&](const Threads& each) { return each.overlaps(Threads::of(*next)); })) {
      result.otherwise = branch(stmt, end, left, std::move(earlier));
    }
    if (result.condition.is_integer(1)) return std::move(result.then);
    return {Stmt(std::move(result), location)};
  }

  /// The lanes of an AMD wave run in step, so a team cannot wait for what the rest of its wave does in another branch.
  void require_progress(const Stmt& team, const Threads& threads) const {
    const Target& target = context_.target;
    const bool is_whole_waves = threads.first % target.warp_size == 0 &&
                                (threads.end() % target.warp_size == 0 || threads.end() == context_.kernel.threads);
    const auto waits = [](const Stmt& stmt) { return stmt.is<MbarrierWait>(); };
    if (target.isa != Isa::Amdgpu || is_whole_waves || !any_within(team, waits)) return;
    throw Error(ErrorCode::Unsupported,
                format("threads {} to {} wait for others, but on {} they are not whole waves of {}", threads.first,
                       threads.end() - 1, target.arch, target.warp_size),
                team.location)
        .note("the threads of a wave take turns at the arms of a branch, so this wait might never end");
  }

  /// The producer's one working thread, which may be any of its first warp.
  bool is_issuer(const Threads& team) const {
    const Threads around = context_.threads();
    return context_.has_producer && team.count == 1 && around.first > 0 && around.end() == context_.kernel.threads;
  }

  Expr is_member(const Threads& team, const Threads& among) {
    const bool by_warps = team.come_in_groups_of(kWarpThreads);
    const int64_t unit = by_warps ? kWarpThreads : 1;
    const Expr position = by_warps ? uniform_warp(context_) : context_.kernel.thread_index;
    if (team == among) return boolean(true);
    if (team.count == unit) return equal(position, team.first / unit);
    return (team.first == among.first ? boolean(true) : team.first / unit <= position) &
           (team.end() == among.end() ? boolean(true) : position < team.end() / unit);
  }

  Block team_barrier(const Threads& team) {
    if (team.count == 1) return {};
    if (team.first / kWarpThreads == (team.end() - 1) / kWarpThreads) {
      return {SyncWarp{constant(((int64_t{1} << team.count) - 1) << team.first % kWarpThreads, kUInt32)}};
    }
    if (!barriers_.contains(team)) {
      const bool has_id = team.come_in_groups_of(kWarpThreads) && !free_ids_.empty();
      barriers_[team] = has_id ? Block{Barrier{constant(free_ids_.extract(*free_ids_.rbegin()).value()), team.count}}
                               : barrier_in_memory(team);
    }
    return barriers_.at(team);
  }

  /// The hardware's numbered barriers count whole warps; an mbarrier counts threads.
  Block barrier_in_memory(const Threads& team) {
    Kernel& kernel = context_.kernel;
    const Element barrier{kernel.allocate("team_barrier", kUInt64, Scope::Shared, {1}), {constant(0)}};
    const Element parity{kernel.allocate("team_parity", kInt32, Scope::Local, {1}), {constant(0)}};
    kernel.allocation(barrier.buffer).offset = round_up(kernel.shared_bytes, barrier.buffer->bytes());
    kernel.shared_bytes = kernel.allocation(barrier.buffer).offset + barrier.buffer->bytes();
    if (kernel.shared_bytes > context_.target.max_shared_bytes) {
      throw Error(ErrorCode::DoesNotFit, "no shared memory is left for a barrier among some of this kernel's threads",
                  kernel.location)
          .note("use smaller tiles");
    }
    append(context_.prologue, when(equal(kernel.thread_index, 0), {MbarrierInit{barrier, team.count}}));
    append(context_.prologue, {Store{parity, constant(0)}, Barrier{}});
    return {MbarrierArrive{barrier}, MbarrierWait{barrier, load(parity)}, Store{parity, load(parity) ^ 1}};
  }

  Context& context_;
  std::set<int64_t> free_ids_;
  std::map<Threads, Block> barriers_;
};

}  // namespace

Expr uniform_warp(Context& context) {
  const Expr warp = context.kernel.thread_index / kWarpThreads;
  if (warp.as_integer() || context.target.isa != Isa::Nvptx || context.kernel.threads % kWarpThreads != 0) return warp;
  if (!context.warp) {
    context.warp = variable("warp", kInt32, warp.range());
    context.prologue.emplace_back(Shuffle{context.warp, warp, constant(0), ShuffleMode::Index});
  }
  return context.warp;
}

void lower_teams(Context& context) { TeamLowering(context).lower(context.kernel.body); }

}  // namespace tilert::passes
