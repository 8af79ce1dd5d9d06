#include <algorithm>
#include <map>

#include "passes/analysis/tensor_memory.h"
#include "passes/build.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

/// Statements, numbered in the order in which they are written.
struct Span {
  int64_t first = INT64_MAX;
  int64_t last = -1;

  bool overlaps(const Span& other) const { return first <= other.last && other.first <= last; }
  bool covers(const Span& other) const { return first <= other.first && other.last <= last; }
  void add(const Span& other) { *this = {std::min(first, other.first), std::max(last, other.last)}; }
};

struct Tile {
  Allocation* allocation;
  Span life;
  int64_t bytes;
  int64_t alignment;
  int64_t offset = 0;
};

class Lifetimes {
 public:
  explicit Lifetimes(const Context& context) : roles_(context.has_producer ? &context.kernel.body : nullptr) {
    number(context.kernel.body);
    for (const Span& loop : loops_) {
      if (loop.overlaps(concurrent_)) concurrent_.add(loop);
    }
    for (auto& [buffer, life] : lives) {
      const Span used = life;
      for (const Span& loop : loops_) {
        const bool dies_each_iteration = context.transient.contains(buffer) && loop.covers(used);
        if (loop.overlaps(used) && !dies_each_iteration) life.add(loop);
      }
      if (concurrent_.overlaps(life)) life.add(concurrent_);
      for (const Span& branch : branches_) {
        if (branch.overlaps(life)) life.add(branch);
      }
      if (!context.program().settings.insert_barriers) life.add({0, INT64_MAX});
    }
  }

  std::map<BufferRef, Span> lives;

 private:
  /// An mbarrier is never invalidated, and only the kernel's end is sure to wait for a TMA store.
  static bool holds_to_the_end(const Stmt& stmt) {
    const auto* copy = stmt.as<StartCopy>();
    return stmt.is<MbarrierInit>() || stmt.is<StoreByWarps>() ||
           (copy != nullptr && copy->to.buffer->scope == Scope::Global);
  }

  /// Another block may be anywhere in the kernel when this one reaches into it.
  static BufferRef reached_in_other_blocks(const Stmt& stmt) {
    if (const auto* store = stmt.as<RemoteStore>()) return store->to.buffer;
    if (const auto* load = stmt.as<RemoteLoad>()) return load->from.buffer;
    const auto* copy = stmt.as<StartCopy>();
    return copy != nullptr && copy->multicast && !copy->is_expected ? copy->to.buffer : nullptr;
  }

  /// What the matrix unit was given may be in use until its results are fetched.
  void follow_tensor_unit(const Stmt& stmt, int64_t position) {
    if (const auto* copy = stmt.as<Copy>(); copy != nullptr && is_in_tensor_memory(copy->from)) {
      for (const Touch& given : std::exchange(given_to_unit_, {})) lives[given.buffer].add({position, position});
    }
    if (is_for_tensor_unit(stmt)) std::ranges::copy(own_touches(stmt), std::back_inserter(given_to_unit_));
  }

  void number(const Block& block) {
    int64_t branch_start = 0;
    for (const Stmt& stmt : block) {
      const int64_t position = next_++;
      for (const Touch& touch : own_touches(stmt)) {
        lives[touch.buffer].add({position, holds_to_the_end(stmt) ? INT64_MAX : position});
      }
      follow_tensor_unit(stmt, position);
      if (const BufferRef reached = reached_in_other_blocks(stmt)) lives[reached].add({0, INT64_MAX});
      for (const Block* inner : blocks_of(stmt)) number(*inner);
      if (stmt.is<Team>() && stmt.as<Team>()->is_ordered_by_hand && &block != roles_)
        concurrent_.add({position, next_ - 1});
      if (stmt.is<Team>() && stmt.as<Team>()->is_beside_previous) {
        branches_.push_back({branch_start, next_ - 1});
      } else {
        branch_start = position;
      }
      if (stmt.is<For>() || stmt.is<Loop>()) loops_.push_back({position, next_ - 1});
      // The iterations of a Parallel overlap in time, so even a transient tile lives throughout it.
      if (stmt.is<Parallel>()) {
        for (const Touch& touch : touches(stmt)) lives[touch.buffer].add({position, next_ - 1});
      }
    }
  }

  /// Holds our producer and its consumers. They count as coming in order, since it touches only what they wait for.
  const Block* roles_;
  int64_t next_ = 0;
  std::vector<Touch> given_to_unit_;
  std::vector<Span> loops_;
  Span concurrent_;             ///< The teams that order themselves by hand.
  std::vector<Span> branches_;  ///< Teams that are arms of one branch.
};

/// First fit, largest first. Returns the bytes needed.
int64_t place(std::vector<Tile>& tiles) {
  std::ranges::stable_sort(tiles, std::greater(), &Tile::bytes);
  int64_t total = 0;
  for (auto tile = tiles.begin(); tile != tiles.end(); ++tile) {
    std::vector<const Tile*> neighbours;
    for (auto other = tiles.begin(); other != tile; ++other) {
      if (other->life.overlaps(tile->life)) neighbours.push_back(&*other);
    }
    std::ranges::sort(neighbours, {}, &Tile::offset);
    tile->offset = 0;
    for (const Tile* other : neighbours) {
      if (tile->offset + tile->bytes <= other->offset) break;
      tile->offset = std::max(tile->offset, round_up(other->offset + other->bytes, tile->alignment));
    }
    total = std::max(total, tile->offset + tile->bytes);
  }
  return total;
}

/// The most stages with which the tiles would fit, or 0.
int64_t stages_that_fit(const Context& context, std::vector<Tile> tiles, int64_t stages) {
  // One stage is no pipeline, and takes what a single version does.
  for (--stages; stages > 0; --stages) {
    for (Tile& tile : tiles) {
      const BufferRef& buffer = tile.allocation->buffer;
      const int64_t versions = buffer->extents()[0];
      if (context.staged.contains(buffer)) tile.bytes = buffer->bytes() / versions * std::min(versions, stages);
    }
    if (place(tiles) <= context.target.max_shared_bytes) break;
  }
  return stages;
}

[[noreturn]] void report_overflow(const Context& context, const std::vector<Tile>& tiles, int64_t needed) {
  const BufferRef& largest = tiles[0].allocation->buffer;
  Error error(ErrorCode::DoesNotFit,
              format("this kernel needs {} of shared memory; {} allows {} per block", format_bytes(needed),
                     context.target.arch, format_bytes(context.target.max_shared_bytes)),
              largest->location ? largest->location : context.kernel.location);
  int64_t stages = 0;
  std::vector<std::string> sizes;
  for (const Tile& tile : tiles) {
    const BufferRef& buffer = tile.allocation->buffer;
    const int64_t versions = context.staged.contains(buffer) ? buffer->extents()[0] : 1;
    constexpr int64_t kNegligible = 256;
    if (tile.bytes < kNegligible) continue;
    stages = std::max(stages, versions);
    sizes.push_back(format("{} ({}{})", buffer->name, versions > 1 ? format("{} stages of ", versions) : "",
                           format_bytes(tile.bytes / versions)));
  }
  error.note("it holds {}", join(sizes, ", "));
  if (const int64_t fewer = stages_that_fit(context, tiles, stages); fewer > 0)
    throw error.note("num_stages={} would fit", fewer);
  throw error.note("use smaller tiles");
}

}  // namespace

void plan_shared_memory(Context& context) {
  Kernel& kernel = context.kernel;
  const Lifetimes lifetimes(context);
  std::erase_if(kernel.allocations, [&](const Allocation& each) { return !lifetimes.lives.contains(each.buffer); });

  std::vector<Tile> tiles;
  for (Allocation& allocation : kernel.allocations) {
    if (allocation.buffer->scope != Scope::Shared) continue;
    const int64_t bytes = allocation.buffer->bytes();
    // TMA needs whole lines, and CPU vectors like them.
    const int64_t plain = bytes >= SharedLayout::kLineBytes ? SharedLayout::kLineBytes : kTensorAlignment;
    // A descriptor may read a tile whose layout is the kernel's own through any swizzle.
    const int64_t swizzle =
        allocation.keeps_layout && bytes > plain ? SharedLayout::kLineBytes : allocation.swizzle_bytes;
    const int64_t alignment = std::max(plain, swizzle * SharedLayout::kPatternRows);
    tiles.push_back({&allocation, lifetimes.lives.at(allocation.buffer), bytes, alignment});
  }
  kernel.shared_bytes = place(tiles);
  if (kernel.shared_bytes > context.target.max_shared_bytes) report_overflow(context, tiles, kernel.shared_bytes);
  for (const Tile& tile : tiles) tile.allocation->offset = tile.offset;
}

}  // namespace tilert::passes
