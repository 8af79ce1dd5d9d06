// The producer runs the kernel's control flow and nothing else but its copies. Each channel is a ring of versions,
// with two mbarriers for each:
//
//     producer    wait until empty; start the loads, which complete `full`
//     consumers   wait until full, before the first read; after the last, each warp arrives at `empty`
//
// Under multicast the loads of one block land in others of its cluster, so `empty` hears from the warps of all.
// Both sides count their own turns, so a copy may stand in any loop and under any condition that both can evaluate.

#include <algorithm>

#include "passes/analysis/async_copy.h"
#include "passes/analysis/channels.h"
#include "passes/analysis/liveness.h"
#include "passes/analysis/registers.h"
#include "passes/passes.h"
#include "passes/stages.h"

namespace tilert::passes {
namespace {

/// The ops that mean the same to the user's threads when others run beside them.
using SplittableOps =
    OpList<Let, Store, Atomic, For, Loop, If, Break, Continue, Assert, Barrier, SyncWarp, Shuffle, Parallel, Copy, Fill,
           Gemm, GemmWait, Reduce, Team, Ballot, Match, PlaceTensor, StartNextKernel>;

/// The threads that are added, and how the registers are shared out again if they are.
struct Staffing {
  int64_t threads = kWarpThreads;
  int64_t producer_registers = 0;
  int64_t consumer_registers = 0;
};

std::optional<Staffing> plan_staffing(const Context& context) {
  const int64_t consumers = context.kernel.threads;
  const int64_t blocks = context.kernel.min_blocks;
  if (consumers % kWarpThreads != 0 || consumers + kWarpThreads > context.target.max_threads) return std::nullopt;
  const FragmentRegisters fragments = fragment_registers(context.kernel);
  const int64_t needed = std::min(fragments.operands + kWorkingRegisters, context.registers);
  const int64_t wanted = fragments.all + kWorkingRegisters;
  const int64_t with_one_warp = registers_at_launch(consumers + kWarpThreads, blocks);
  if (with_one_warp >= context.registers || with_one_warp > wanted) return Staffing{};
  if (consumers % kWarpGroupThreads != 0) return with_one_warp > needed ? std::optional(Staffing{}) : std::nullopt;

  // Only a whole warp group can give up registers. The fewest that it can keep are tight for working out addresses.
  constexpr int64_t kRoomy = 40;
  constexpr int64_t kFewest = 24;
  const int64_t groups = consumers / kWarpGroupThreads;
  const int64_t pool = registers_at_launch(consumers + kWarpGroupThreads, blocks) * (groups + 1);
  const auto share = [&](int64_t kept) { return (pool - kept) / groups / kRegisterGranule * kRegisterGranule; };
  const int64_t each = share(share(kRoomy) > wanted ? kRoomy : kFewest);
  return each >= needed ? std::optional(Staffing{kWarpGroupThreads, pool - each * groups, each}) : std::nullopt;
}

/// A channel's memory.
struct Ring {
  Channel channel;
  std::vector<BufferRef> versions;
  BufferRef full;
  BufferRef empty;  ///< Null unless it is refilled.
  Element turns;    ///< How many this thread has taken, modulo two rounds.

  Expr turn(int64_t ahead = 0) const {
    const int64_t period = 2 * channel.stages;
    return ahead == 0 ? load(turns) : (load(turns) + floor_mod(ahead, period)) % period;
  }
  Expr slot(const Expr& turn) const { return cast(turn % channel.stages, kInt32); }
  Expr parity(const Expr& turn) const { return cast(turn / channel.stages, kInt32); }
  Stmt advance() const { return Store{turns, turn(1)}; }
};

class Splitter {
 public:
  Splitter(Context& context, const Foresight& foresight)
      : context_(context), foresight_(foresight), unknown_(foresight.unknown), consumers_(context.threads()) {}

  void run(const std::vector<Channel>& channels, const Staffing& staffing) {
    Kernel& kernel = context_.kernel;
    kernel.threads += staffing.threads;
    kernel.thread_index = counter("thread", constant(kernel.threads));
    for (const Channel& channel : channels) add_ring(channel);

    Team issuer = Threads{consumers_.count, 1}.run(produce(kernel.body));
    Rewriter().rewrite(issuer.body);
    Team producer = Threads{consumers_.count, staffing.threads}.run({std::move(issuer)});
    Team consumer{0, consumers_.count, consumers_.index, consume(std::move(kernel.body), nullptr)};
    if (staffing.consumer_registers > 0) {
      producer.body.insert(producer.body.begin(), SetRegisters{staffing.producer_registers, false});
      consumer.body.insert(consumer.body.begin(), SetRegisters{staffing.consumer_registers, true});
    }
    if (std::ranges::any_of(channels, &Channel::is_multicast)) {
      // No block may touch another's mbarriers before they are initialised, or after that block has ended.
      append(context_.prologue, {ClusterArrive{.relaxed = true}, ClusterWait{}});
      append(consumer.body, {ClusterArrive{}, ClusterWait{}});
    }
    producer.is_ordered_by_hand = consumer.is_ordered_by_hand = true;
    // The producer comes first, so that its tiles live from the start and nothing earlier shares their memory.
    kernel.body = {std::move(producer), std::move(consumer)};
    locate(kernel.body, kernel.location);
    context_.place_prologue();
    context_.has_producer = true;
  }

 private:
  int64_t listeners(const Ring& ring) const { return ring.channel.is_multicast ? context_.kernel.cluster_blocks() : 1; }

  void add_ring(const Channel& channel) {
    Ring ring{channel};
    const std::string& name = channel.tiles[0]->name;
    for (const BufferRef& tile : channel.tiles) {
      ring.versions.push_back(allocate_versions(context_, tile, channel.stages, channel.location));
    }
    ring.turns = {context_.kernel.allocate(name + "_turns", kUInt32, Scope::Local, {1}), {constant(0)}};
    context_.prologue.insert(context_.prologue.begin(), Store{ring.turns, constant(0, kUInt32)});
    ring.full = allocate_mbarriers(context_, name + "_full", channel.stages, 1);
    if (channel.is_refilled) {
      ring.empty = allocate_mbarriers(context_, name + "_empty", channel.stages,
                                      consumers_.count / kWarpThreads * listeners(ring));
    }
    rings_.push_back(std::move(ring));
  }

  /// Null unless the statement is a copy into a channel.
  const Ring* ring_filled_by(const Stmt& stmt) const {
    const auto* copy = stmt.as<Copy>();
    const auto found = std::ranges::find_if(rings_, [&](const Ring& ring) {
      return copy != nullptr && std::ranges::count(ring.channel.tiles, copy->to.buffer) > 0;
    });
    return found == rings_.end() ? nullptr : &*found;
  }

  /// The channels' copies, and whatever else the producer can work out. LLVM drops what they do not need of that.
  Block produce(const Block& block) {
    Block result;
    for (size_t position = 0; position < block.size(); ++position) {
      Stmt stmt = block[position];
      if (const Ring* ring = ring_filled_by(stmt)) {
        const size_t end = end_of_fill(block, position, *ring);
        Block fill = start_filling(*ring, std::span(block).subspan(position, end - position));
        locate(fill, stmt.location);
        append(result, std::move(fill));
        position = end - 1;
      } else if (is_among(stmt, OpList<For, Loop, If>{}) && !unknown_.splits(stmt)) {
        for (Block* inner : blocks_of(stmt)) *inner = produce(*inner);
        if (!std::ranges::all_of(blocks_of(stmt), &Block::empty)) result.push_back(std::move(stmt));
      } else if (is_among(stmt, OpList<Break, Continue, AwaitPreviousKernel>{}) ||
                 (stmt.is<Let>() && !unknown_.varies(stmt.as<Let>()->var)) ||
                 (stmt.is<Store>() && !unknown_.varies(stmt.as<Store>()->to.buffer))) {
        result.push_back(std::move(stmt));
      }
    }
    return result;
  }

  static size_t end_of_fill(const Block& block, size_t position, const Ring& ring) {
    for (size_t tile = 0; tile < ring.versions.size(); ++tile) position += fill_length(block, position);
    return position;
  }

  Block start_filling(const Ring& ring, std::span<const Stmt> copies) {
    const std::vector<BufferRef>& tiles = ring.channel.tiles;
    const Expr slot = ring.slot(ring.turn());
    const Element full{ring.full, {slot}};
    Block result;
    // The wait for the phase before the first passes at once.
    if (ring.empty) result.emplace_back(MbarrierWait{{ring.empty, {slot}}, ring.parity(ring.turn()) ^ 1});
    int64_t bytes = 0;
    for (const BufferRef& tile : tiles) bytes += tile->bytes();
    result.emplace_back(MbarrierArrive{full, bytes});

    for (const Stmt& stmt : copies) {
      const Copy& whole = *stmt.as<Copy>();
      const std::optional<Share> share =
          ring.channel.is_multicast ? share_of(context_, foresight_, whole) : std::nullopt;
      const Copy& copy = share ? share->copy : whole;
      const BufferRef& versions = ring.versions[std::ranges::find(tiles, copy.to.buffer) - tiles.begin()];
      result.emplace_back(
          StartCopy{
              .from = copy.from,
              .to = version_of(versions, copy.to, slot),
              .engine = CopyEngine::Tma,
              .barrier = full,
              .multicast = share ? share->receivers : Expr(),
              .eviction = copy.eviction,
              .tensor_map = use_tensor_map(context_, tensor_map_for(context_, copy.from, copy.to).value()),
              .is_expected = true,
          },
          stmt.location);
      context_.remark(stmt.location, "copy: {} stages, by TMA from a producer warp{}", ring.channel.stages,
                      share ? ", shared with the cluster" : "");
    }
    result.push_back(ring.advance());
    return result;
  }

  /// `carrier` is the loop whose body this is, if its gemms run on into the next iteration.
  Block consume(Block block, const For* carrier) {
    Block result;
    for (Stmt& stmt : block) {
      Block after;
      if (auto* loop = stmt.as<For>()) {
        after = consume_loop(*loop);
        locate(after, stmt.location);
      } else {
        for (Block* inner : blocks_of(stmt)) *inner = consume(std::move(*inner), nullptr);
      }
      result.push_back(std::move(stmt));
      append(result, std::move(after));
    }
    for (size_t position = 0; position < result.size(); ++position) {
      while (const Ring* ring = ring_filled_by(result[position])) read_from_ring(result, position, *ring, carrier);
    }
    return result;
  }

  /// Returns what must follow the loop.
  Block consume_loop(For& loop) {
    std::vector<const Ring*> rings;
    const auto runs_ahead = [&](const Stmt& stmt) {
      const Ring* ring = ring_filled_by(stmt);
      if (ring == nullptr || ring->channel.stages < 2) return false;
      add_once(rings, ring);
      return true;
    };
    std::optional<Stmt> last_wait = loop.extent->reads_memory ? std::nullopt : carry_gemms(loop.body, runs_ahead);
    loop.body = consume(std::move(loop.body), last_wait ? &loop : nullptr);
    if (!last_wait) return {};
    Block after{*std::move(last_wait)};
    for (const Ring* ring : rings) {
      use_versions(after[0], *ring, constant(0));
      append(after, when(0 < loop.extent, release(*ring, ring->turn(-1))));
    }
    return after;
  }

  void read_from_ring(Block& block, size_t position, const Ring& ring, const For* carrier) const {
    const Location location = block[position].location;
    block.erase(block.begin() + static_cast<ptrdiff_t>(position),
                block.begin() + static_cast<ptrdiff_t>(end_of_fill(block, position, ring)));
    const Readers readers = readers_of(block, position, ring.channel.tiles[0]).value();
    const auto insert = [&](size_t place, Block more) {
      locate(more, location);
      block.insert(block.begin() + static_cast<ptrdiff_t>(place), more.begin(), more.end());
    };
    Block acquire;
    const Expr slot = let(acquire, "slot", ring.slot(ring.turn()));
    acquire.emplace_back(MbarrierWait{{ring.full, {slot}}, ring.parity(ring.turn())});
    for (size_t reader = readers.first; reader <= readers.last; ++reader) use_versions(block[reader], ring, slot);

    if (ring.empty) {
      Block done =
          carrier != nullptr ? when(0 < carrier->index, release(ring, ring.turn(-1))) : release(ring, ring.turn());
      done.push_back(ring.advance());
      insert(readers.last + 1, std::move(done));
    }
    insert(readers.first, std::move(acquire));
  }

  static void use_versions(Stmt& stmt, const Ring& ring, const Expr& slot) {
    for (size_t index = 0; index < ring.versions.size(); ++index) {
      use_version(stmt, ring.channel.tiles[index], ring.versions[index], slot);
    }
  }

  Block release(const Ring& ring, const Expr& turn) const {
    const Expr lane = consumers_.index % kWarpThreads;
    const MbarrierArrive arrive{.barrier = {ring.empty, {ring.slot(turn)}},
                                .block = ring.channel.is_multicast ? lane : Expr()};
    Block result{SyncWarp{}};
    append(result, when(lane < listeners(ring), {arrive}));
    return result;
  }

  Context& context_;
  const Foresight& foresight_;
  const Divergence& unknown_;
  Threads consumers_;
  std::vector<Ring> rings_;
};

}  // namespace

void split_producer(Context& context) {
  const Settings& settings = context.program().settings;
  if (!context.target.has_tma || context.options.plain || !context.has_spare_memory || !settings.allow_producer ||
      !settings.insert_barriers) {
    return;
  }
  const auto is_in_the_way = [](const Stmt& stmt) { return !is_among(stmt, SplittableOps{}); };
  for (const Stmt& stmt : context.kernel.body) {
    // The producer must wait for the previous kernel too, so that wait must stand where every thread reaches it.
    if (!stmt.is<AwaitPreviousKernel>() && any_within(stmt, is_in_the_way)) return;
  }

  const Foresight foresight(context);
  const std::vector<Channel> channels = find_channels(context, foresight);
  if (std::ranges::none_of(channels, [](const Channel& channel) { return channel.stages > 1; })) return;
  if (const std::optional<Staffing> staffing = plan_staffing(context)) {
    Splitter(context, foresight).run(channels, *staffing);
  } else {
    context.remark(context.kernel.location, "no producer warp, since the kernel's own threads leave no room for one");
  }
}

}  // namespace tilert::passes
