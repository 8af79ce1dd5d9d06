#include "passes/analysis/channels.h"

#include <algorithm>

#include "ir/tally.h"
#include "passes/analysis/async_copy.h"
#include "passes/analysis/liveness.h"
#include "passes/build.h"

namespace tilert::passes {
namespace {

/// Copies, one after another, that a producer could fill a tile by.
struct Site {
  BufferRef tile;
  const Block* block = nullptr;
  size_t begin = 0;
  size_t end = 0;
  Readers readers;
  int64_t touches = 0;  ///< Of the tile, by the copies and their readers.
  bool has_shared_copy = false;

  // What the statements around it make of it.
  int64_t stages = 1;
  bool is_repeated = false;
  bool is_in_step = true;  ///< With the other blocks of the cluster.
  Location location;
};

class SiteFinder {
 public:
  SiteFinder(const Context& context, const Foresight& foresight) : context_(context), foresight_(foresight) {}

  void search(const Block& block, const Site& around) {
    for (size_t position = 0; position < block.size(); ++position) {
      const Stmt& stmt = block[position];
      if (const size_t length = fill_length(block, position); length > 0) {
        consider(block, position, position + length, around);
        position += length - 1;
      }
      if (foresight_.unknown.splits(stmt)) continue;
      Site inside = around;
      inside.is_repeated = around.is_repeated || !stmt.is<If>();
      inside.is_in_step = around.is_in_step && std::ranges::none_of(foresight_.unshared, [&](const auto& axis) {
                            return axis.second.splits(stmt);
                          });
      if (const auto* loop = stmt.as<For>(); loop != nullptr && loop->stages > 0) {
        inside.stages = loop->stages;
        inside.location = stmt.location;
      }
      for (const Block* inner : blocks_of(stmt)) search(*inner, inside);
    }
  }

  std::vector<Site> sites;

 private:
  void consider(const Block& block, size_t begin, size_t end, Site site) {
    site.tile = block[begin].as<Copy>()->to.buffer;
    if (!fills_whole_lines(site.tile)) return;
    for (size_t position = begin; position < end; ++position) {
      const Copy& copy = *block[position].as<Copy>();
      if (!copy.allow_tma || !tensor_map_for(context_, copy.from, copy.to) ||
          std::ranges::any_of(copy.from.origin, [&](const Expr& start) { return foresight_.unknown.varies(start); })) {
        return;
      }
      site.has_shared_copy = site.has_shared_copy || share_of(context_, foresight_, copy);
    }
    const std::optional<Readers> readers = readers_of(block, end, site.tile);
    if (!readers) return;
    const Block span(&block[begin], &block[readers->last] + 1);
    if (leaves_early(span)) return;
    site.block = &block;
    site.begin = begin;
    site.end = end;
    site.readers = *readers;
    site.touches = std::ranges::count(touches(span), site.tile, &Touch::buffer);
    sites.push_back(std::move(site));
  }

  const Context& context_;
  const Foresight& foresight_;
};

std::set<BufferRef> changing_buffers(const Kernel& kernel) {
  std::set<BufferRef> buffers;
  walk(kernel.body, [&](const Stmt& stmt) {
    for (const Touch& touch : own_touches(stmt)) {
      const Scope scope = touch.buffer->scope;
      const bool is_own_variable = scope == Scope::Local && stmt.is<Store>();
      if (scope == Scope::Shared || scope == Scope::Fragment || storage_of(touch.buffer)->may_overlap ||
          (touch.writes() && !is_own_variable)) {
        buffers.insert(storage_of(touch.buffer));
      }
    }
  });
  return buffers;
}

/// The channel of one tile, if these sites and their readers are all that touch it.
std::optional<Channel> channel_of(const std::vector<Site>& sites, const std::vector<Touch>& all) {
  const BufferRef& tile = sites[0].tile;
  const Site& deepest = *std::ranges::max_element(sites, {}, &Site::stages);
  int64_t explained = 0;
  for (const Site& site : sites) explained += site.touches;
  if (explained != std::ranges::count(all, tile, &Touch::buffer)) return std::nullopt;
  return Channel{
      .tiles = {tile},
      .stages = deepest.stages,
      .is_refilled = sites.size() > 1 || deepest.is_repeated,
      .is_multicast =
          std::ranges::all_of(sites, &Site::is_in_step) && std::ranges::any_of(sites, &Site::has_shared_copy),
      .location = deepest.location ? deepest.location : tile->location,
  };
}

}  // namespace

Foresight::Foresight(const Context& context) : Foresight(context, changing_buffers(context.kernel)) {}

Foresight::Foresight(const Context& context, const std::set<BufferRef>& changing) : unknown(context, changing) {
  auto rank = context.ranks.begin();
  for (int axis = 0; axis < std::ssize(context.kernel.cluster); ++axis) {
    if (context.kernel.cluster[axis] > 1) unshared.emplace(axis, Divergence(context, changing, {*rank++}));
  }
}

std::vector<Channel> find_channels(const Context& context, const Foresight& foresight) {
  SiteFinder finder(context, foresight);
  finder.search(context.kernel.body, {});
  const std::vector<Touch> all = touches(context.kernel.body);

  std::vector<Channel> channels;
  std::set<BufferRef> seen;
  const Site* previous = nullptr;  // The only site of the last channel's last tile.
  for (const Site& site : finder.sites) {
    if (!seen.insert(site.tile).second) continue;
    std::vector<Site> sites;
    std::ranges::copy_if(finder.sites, std::back_inserter(sites),
                         [&](const Site& other) { return other.tile == site.tile; });
    std::optional<Channel> channel = channel_of(sites, all);
    if (!channel) continue;
    if (sites.size() == 1 && previous != nullptr && previous->block == site.block && previous->end == site.begin &&
        previous->readers == site.readers) {
      channels.back().tiles.push_back(site.tile);
      channels.back().is_multicast = channels.back().is_multicast || channel->is_multicast;
    } else {
      channels.push_back(*std::move(channel));
    }
    previous = sites.size() == 1 ? &site : nullptr;
  }
  return channels;
}

std::optional<Share> share_of(const Context& context, const Foresight& foresight, Copy copy) {
  // The blocks that need the same are those reached along the axes on which the copy does not depend.
  int64_t blocks = 1;
  int64_t pattern = 1;
  int64_t stride = 1;
  Expr place = constant(0);
  Expr first = constant(0);
  for (const auto& entry : foresight.unshared) {
    const int64_t extent = context.kernel.cluster[entry.first];
    const Expr rank = context.kernel.block_index[entry.first] % extent;
    if (std::ranges::any_of(copy.from.origin, [&](const Expr& start) { return entry.second.varies(start); })) {
      first = first + rank * stride;
    } else {
      place = place + rank * blocks;
      blocks *= extent;
      for (int64_t step = 1; step < extent; ++step) pattern |= pattern << stride;
    }
    stride *= extent;
  }
  const std::vector<int64_t> extents = *as_integers(varying_extents(copy.to));
  if (blocks == 1 || extents.size() != 2 || extents[0] % (blocks * SharedLayout::kPatternRows) != 0)
    return std::nullopt;
  const int64_t rows = extents[0] / blocks;
  for (Region* region : {&copy.from, &copy.to}) {
    region->origin = element_at(*region, {place * rows, constant(0)}).indices;
    *std::ranges::find_if(region->extents, [](const Expr& extent) { return !extent.is_integer(1); }) = constant(rows);
  }
  if (!tensor_map_for(context, copy.from, copy.to)) return std::nullopt;
  return Share{std::move(copy), binary(ExprKind::Shl, constant(pattern), first)};
}

std::optional<Readers> readers_of(const Block& block, size_t position, const BufferRef& tile) {
  std::optional<Readers> readers;
  for (; position < block.size(); ++position) {
    const Tally uses = tally({&block[position], 1}, *tile);
    if (uses.writes > 0) break;
    if (uses.reads > 0) readers = {readers ? readers->first : position, position};
  }
  return readers;
}

}  // namespace tilert::passes
