// With S stages, iteration k reads version k % S of each prefetched tile. The two engines are driven as
//
//     cp.async   wait until S - 2 groups are left; start the loads of k + S - 1; commit; body
//     TMA        wait for the tile's mbarrier where its copy stood; body; start the loads of k + S
//
// A gemm kept in flight still reads version k when the body ends, so TMA then runs S - 1 ahead.
// place_barriers puts the barriers between the reads of a version and its refill.
//
// A GPU with neither engine keeps one version of each tile, and the next in registers, whatever S is:
//
//     registers  where the copy stood, store what was loaded; barrier; start the loads of k + 1

#include <algorithm>

#include "ir/tally.h"
#include "passes/analysis/async_copy.h"
#include "passes/analysis/liveness.h"
#include "passes/analysis/registers.h"
#include "passes/analysis/tensor_memory.h"
#include "passes/passes.h"
#include "passes/relay.h"
#include "passes/stages.h"

namespace tilert::passes {
namespace {

/// A copy that runs ahead.
struct Prefetch {
  size_t position;  ///< In the loop's body.
  Location location;
  Region from;  ///< In terms of the loop's index and values from outside the loop.
  Region to;
  BufferRef versions;
  int64_t tensor_map = -1;
  BufferRef barriers;  ///< For TMA, one for each stage. Neighbouring copies share them.
  std::optional<Relay> relay;

  const BufferRef& tile() const { return to.buffer; }
  bool uses_tma() const { return tensor_map >= 0; }
};

class Pipeliner {
 public:
  Pipeliner(Context& context, const Stmt& stmt)
      : context_(context), stmt_(stmt), loop_(*stmt.as<For>()), stages_(loop_.stages) {}

  /// The statements that replace the loop, or nothing if no copy can run ahead.
  Block run(bool is_repeated) {
    find_prefetches();
    if (prefetches_.empty()) return {};
    if (uses_registers()) return through_registers();
    for (Prefetch& prefetch : prefetches_) {
      const Prefetch& first = *std::ranges::find(prefetches_, prefetch.tile(), &Prefetch::tile);
      prefetch.versions =
          first.versions ? first.versions : allocate_versions(context_, prefetch.tile(), stages_, stmt_.location);
    }
    allocate_barriers();

    Block result;
    trips_ = loop_.extent.as_integer() ? loop_.extent : let(result, "trips", loop_.extent);
    first_turn_ = constant(0);
    // mbarriers keep their phases, so a loop that runs again goes on from the turn at which it stopped.
    BufferRef turns;
    if (is_repeated && any_uses_tma(true)) {
      turns = context_.kernel.allocate("turns", kInt32, Scope::Local, {1});
      context_.prologue.emplace_back(Store{{turns, {constant(0)}}, constant(0)});
      first_turn_ = let(result, "first_turn", ir::load(turns, {constant(0)}) % (2 * stages_));
    }

    Block body = consumers();
    const auto is_wait = [](const Stmt& stmt) { return stmt.is<MbarrierWait>(); };
    const std::optional<Stmt> last_wait = any_uses_tma(false) ? std::nullopt : carry_gemms(body, is_wait);
    const int64_t tma_lead = last_wait ? stages_ - 1 : stages_;
    if (any_uses_tma(true)) {
      append(result, prologue(true, tma_lead));
      append(body, start(true, loop_.index + tma_lead));
    }
    if (any_uses_tma(false)) {
      append(result, prologue(false, stages_ - 1));
      body = with_cp_async(std::move(body));
    }
    result.emplace_back(For{loop_.index, trips_, std::move(body)});
    if (last_wait) result.push_back(*last_wait);
    if (turns) result.emplace_back(Store{{turns, {constant(0)}}, turn(max(trips_, 0))});
    return result;
  }

 private:
  bool uses_registers() const { return !context_.target.has_cp_async; }

  void find_prefetches() {
    // The user's own groups of copies would count with ours, and nothing may be read before the previous kernel ends.
    const auto forbids = [](const Stmt& stmt) {
      return is_among(stmt, OpList<StartCopy, CpAsyncWait, AwaitPreviousKernel>{});
    };
    if (leaves_early(loop_.body) || loop_.extent.type() != kInt32 || any_within(stmt_, forbids)) return;
    if (leaves_gemm_running()) return;
    loop_touches_ = touches(loop_.body);
    const auto hears = [](const Stmt& stmt) {
      return orders_by_hand(stmt) || is_among(stmt, OpList<Barrier, Atomic, Loop, ClusterWait, GridBarrier>{});
    };
    hears_others_ = any_within(stmt_, hears);
    for (size_t position = 0; position < loop_.body.size(); ++position) {
      const Stmt& stmt = loop_.body[position];
      if (const auto* named = stmt.as<Let>()) {
        lets_.bind(named->var, lets_.rewrite(named->value));
      } else {
        std::ranges::copy(definitions_of(stmt), std::back_inserter(results_));
      }
      const auto* copy = stmt.as<Copy>();
      if (copy == nullptr || copy->from.buffer->scope != Scope::Global || copy->to.buffer->scope != Scope::Shared)
        continue;

      Prefetch prefetch{position, stmt.location, copy->from, copy->to};
      for (Expr& start : prefetch.from.origin) start = lets_.rewrite(start);
      std::string_view reason = obstacle(*copy, prefetch);
      if (reason.empty() && !choose_engine(prefetch, copy->allow_tma)) reason = "its rows are not known to be aligned";
      if (!reason.empty()) {
        context_.remark(stmt.location, "copy: not pipelined, since {}", reason);
        continue;
      }
      if (prefetch.relay) {
        context_.remark(stmt.location, "copy: one iteration ahead, through registers");
      } else {
        context_.remark(stmt.location, "copy: {} stages, by {}", stages_, prefetch.uses_tma() ? "TMA" : "cp.async");
      }
      prefetches_.push_back(std::move(prefetch));
    }
  }

  /// Whether a gemm that the user has started may still be reading its tiles when the iteration ends.
  bool leaves_gemm_running() const {
    const auto is_started = [](const Stmt& stmt) { return is_for_tensor_unit(stmt) && !stmt.is<Gemm>(); };
    bool is_running = false;
    for (const Stmt& stmt : loop_.body)
      is_running = any_within(stmt, is_started) || (is_running && !stmt.is<MbarrierWait>());
    return is_running;
  }

  /// Why running ahead could change the result; empty if it cannot.
  std::string_view obstacle(const Copy& copy, const Prefetch& prefetch) const {
    const BufferRef& tile = prefetch.tile();
    if (copy.atomic_add || copy.from.buffer->type != tile->type) return "it does more than move bytes";
    if (!as_integers(copy.from.extents) || !as_integers(copy.to.extents)) return "it fills only part of its tile";
    if (writes(loop_touches_, copy.from.buffer)) return "the loop writes its source";
    if (may_change(*copy.from.buffer)) return "the loop may be waiting for its source to be written";
    if (!std::ranges::all_of(prefetch.from.origin, [&](const Expr& start) { return is_predictable(start); })) {
      return "its address depends on earlier iterations";
    }
    if (uses_registers()) {
      int64_t taken = fragment_registers(context_.kernel).operands + kWorkingRegisters;
      for (const Prefetch& earlier : prefetches_) taken += Relay::registers_for(context_, earlier.to);
      return taken + Relay::registers_for(context_, copy.to) > context_.registers ? "too few registers are left" : "";
    }
    const auto first = std::ranges::find_if(loop_.body, [&](const Stmt& stmt) { return writes(touches(stmt), tile); });
    const auto parts = static_cast<int64_t>(fill_length(loop_.body, first - loop_.body.begin()));
    if (parts == 0) return "it fills only part of its tile";
    const auto writes_tile = [&](const Touch& touch) { return touch.buffer == tile && touch.writes(); };
    if (std::ranges::count_if(loop_touches_, writes_tile) > parts) return "something else in the loop writes its tile";
    if (!reads(loop_touches_, tile) || !is_overwritten_before_reads(loop_.body, tile) ||
        !is_overwritten_before_reads(context_.kernel.body, tile, &stmt_)) {
      return "its tile is read outside the iteration that fills it";
    }
    return {};
  }

  bool may_change(const Buffer& buffer) const {
    return tally(hears_others_ ? context_.kernel.body : loop_.body, buffer).writes > 0;
  }

  bool is_predictable(const Expr& value) const {
    // Names that each use the last twice stand for a tree of exponential size.
    constexpr int64_t kLargest = 10'000;
    if (value->size > kLargest) return false;
    bool predictable = std::ranges::none_of(results_, [&](const Var& result) { return depends_on(value, result); });
    walk(value, [&](const Expr& part) {
      if (part->buffer && may_change(*part->buffer)) predictable = false;
    });
    return predictable;
  }

  bool choose_engine(Prefetch& prefetch, bool allow_tma) {
    const Region& tile = prefetch.to;
    if (allow_tma && fills_whole_lines(prefetch.tile())) {
      if (const std::optional<TensorMap> map = tensor_map_for(context_, prefetch.from, tile)) {
        prefetch.tensor_map = use_tensor_map(context_, *map);
        return true;
      }
    }
    const int64_t lanes = transfer_lanes(context_, prefetch.from, tile);
    if (lanes == 0) return false;
    if (uses_registers()) prefetch.relay.emplace(context_, tile, lanes);
    context_.assume_aligned(prefetch.from.buffer);
    return true;
  }

  void allocate_barriers() {
    for (size_t first = 0, end = 1; first < prefetches_.size(); first = end++) {
      if (!prefetches_[first].uses_tma()) continue;
      while (end < prefetches_.size() && prefetches_[end].uses_tma() &&
             prefetches_[end].position == prefetches_[end - 1].position + 1) {
        ++end;
      }
      const BufferRef barriers = allocate_mbarriers(context_, prefetches_[first].tile()->name + "_full", stages_,
                                                    static_cast<int64_t>(end - first));
      for (size_t index = first; index < end; ++index) prefetches_[index].barriers = barriers;
    }
  }

  bool any_uses_tma(bool wanted) const {
    return std::ranges::any_of(prefetches_, [&](const Prefetch& each) { return each.uses_tma() == wanted; });
  }

  Expr turn(const Expr& iteration) const { return first_turn_ + iteration; }

  /// The loop's body without the copies, reading this iteration's versions.
  Block consumers() const {
    Block body;
    const Expr slot = let(body, "slot", turn(loop_.index) % stages_);
    BufferRef awaited;
    for (size_t position = 0; position < loop_.body.size(); ++position) {
      const auto prefetch = std::ranges::find(prefetches_, position, &Prefetch::position);
      if (prefetch == prefetches_.end()) {
        body.push_back(loop_.body[position]);
      } else if (prefetch->uses_tma() && prefetch->barriers != awaited) {
        awaited = prefetch->barriers;
        body.emplace_back(MbarrierWait{{awaited, {slot}}, turn(loop_.index) / stages_ % 2}, prefetch->location);
      }
    }
    for (const Prefetch& prefetch : prefetches_) {
      for (Stmt& stmt : body) use_version(stmt, prefetch.tile(), prefetch.versions, slot);
    }
    return body;
  }

  /// Starts one engine's loads for an iteration, if there is such an iteration.
  Block start(bool by_tma, const Expr& iteration) const {
    Block copies;
    const Expr slot = turn(iteration) % stages_;
    for (const Prefetch& prefetch : prefetches_) {
      if (prefetch.uses_tma() != by_tma) continue;
      StartCopy copy{prefetch.from, version_of(prefetch.versions, prefetch.to, slot)};
      for (Expr& origin : copy.from.origin) origin = substitute(origin, loop_.index, iteration);
      if (by_tma) {
        copy.engine = CopyEngine::Tma;
        copy.barrier = {prefetch.barriers, {slot}};
        copy.eviction = loop_.body[prefetch.position].as<Copy>()->eviction;
        copy.tensor_map = prefetch.tensor_map;
        copy.is_expected = true;
        const int64_t bytes = prefetch.tile()->type.bytes_of(product(constant_extents(prefetch.to)));
        append(copies, when(equal(context_.threads().index, 0), {MbarrierArrive{copy.barrier, bytes}}));
      }
      copies.emplace_back(std::move(copy), prefetch.location);
    }
    Block result = when(iteration < trips_, std::move(copies));
    // An empty group counts too, which keeps the wait the same in every iteration.
    if (!by_tma) result.emplace_back(CpAsyncCommit{});
    return result;
  }

  Block prologue(bool by_tma, int64_t lead) const {
    return serial(constant(lead), [&](const Expr& iteration) { return start(by_tma, iteration); });
  }

  Block with_cp_async(Block body) const {
    CopiesLanded landed;
    for (const Prefetch& prefetch : prefetches_) {
      if (!prefetch.uses_tma()) landed.tiles.push_back(prefetch.versions);
    }
    Block result{CpAsyncWait{stages_ - 2}, std::move(landed)};
    append(result, start(false, loop_.index + (stages_ - 1)));
    append(result, std::move(body));
    return result;
  }

  /// Loads an iteration's part of the tensors into the registers, if there is such an iteration.
  Block load_relays(std::span<const Prefetch> prefetches, const Expr& iteration) const {
    Block loads;
    for (const Prefetch& prefetch : prefetches) {
      Region from = prefetch.from;
      for (Expr& origin : from.origin) origin = substitute(origin, loop_.index, iteration);
      append(loads, prefetch.relay->load(from));
      locate(loads, prefetch.location);
    }
    return when(iteration < trips_, std::move(loads));
  }

  Block through_registers() {
    Block result;
    trips_ = loop_.extent.as_integer() ? loop_.extent : let(result, "trips", loop_.extent);
    append(result, load_relays(prefetches_, constant(0)));
    Block body;
    auto first = prefetches_.begin();  // Of a run of neighbouring copies.
    auto next = first;
    for (size_t position = 0; position < loop_.body.size(); ++position) {
      if (next == prefetches_.end() || next->position != position) {
        body.push_back(loop_.body[position]);
        continue;
      }
      append(body, next->relay->store());
      locate(body, next->location);
      ++next;
      if (next != prefetches_.end() && next->position == position + 1) continue;
      // The barrier that the tiles need comes first, since on some GPUs it waits for every load.
      body.emplace_back(Barrier{}, first->location);
      append(body, load_relays({std::exchange(first, next), next}, loop_.index + 1));
    }
    result.emplace_back(For{loop_.index, trips_, std::move(body)});
    return result;
  }

  Context& context_;
  const Stmt& stmt_;
  const For& loop_;
  int64_t stages_;
  std::vector<Touch> loop_touches_;
  bool hears_others_ = false;  ///< Whether the loop may learn of other threads' work.
  Rewriter lets_;              ///< Puts the values of the body's Lets in place of their names.
  std::vector<Var> results_;   ///< What else the body defines.
  std::vector<Prefetch> prefetches_;
  Expr trips_;
  Expr first_turn_;
};

/// Works in place, since each loop looks at the rest of the kernel.
void pipeline_block(Context& context, Block& block, bool is_repeated) {
  for (size_t position = 0; position < block.size(); ++position) {
    Stmt& stmt = block[position];
    const bool repeats = stmt.is<For>() || stmt.is<Loop>();
    context.enter(stmt, [&](Block& inner) { pipeline_block(context, inner, is_repeated || repeats); });
    if (!stmt.is<For>() || stmt.as<For>()->stages < 2) continue;
    Block replacement = Pipeliner(context, stmt).run(is_repeated);
    if (replacement.empty()) continue;
    locate(replacement, stmt.location);
    const auto place = block.erase(block.begin() + static_cast<ptrdiff_t>(position));
    block.insert(place, replacement.begin(), replacement.end());
    position += replacement.size() - 1;
  }
}

}  // namespace

void pipeline_loops(Context& context) {
  if (context.options.plain || context.target.isa == Isa::Host || !context.program().settings.insert_barriers) return;
  pipeline_block(context, context.kernel.body, false);
  context.place_prologue();
}

}  // namespace tilert::passes
