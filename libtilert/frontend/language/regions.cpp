#include "frontend/language/regions.h"

#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "ir/tile_ops.h"

namespace tilert::frontend {
namespace {

using enum ir::ExprKind;

/// An element that faces a region is its corner: it takes the region's extents in its last dimensions.
void extend_corner(ir::Region& corner, const ir::Region& other) {
  const auto extents = other.extents.size() > corner.extents.size() ? without_ones(other.extents) : other.extents;
  if (extents.size() > corner.extents.size())
    throw mistake("{} has {} dimensions, too few to match {}", corner.buffer->name, corner.extents.size(),
                  spell(other));
  std::ranges::copy_backward(extents, corner.extents.end());
}

int locality(const ir::Region& region) { return std::min(static_cast<int>(region.buffer->scope), 2); }

std::vector<ir::Expr*> open_extents(ir::Region& region) {
  std::vector<ir::Expr*> extents;
  for (ir::Expr& extent : region.extents) {
    if (!extent.is_integer(1)) extents.push_back(&extent);
  }
  return extents;
}

}  // namespace

void check_lanes(const ir::Buffer& from, const ir::Buffer& to) {
  if (from.type.lanes == to.type.lanes) return;
  throw mistake("the lanes differ: {} is {}, but {} is {}", from.name, from.type.name(), to.name, to.type.name())
      .note("T.view shows a buffer as another dtype");
}

Transfer pair_up(const Call& call, std::string_view from, std::string_view to) {
  Transfer pair{to_region(call.in, call[from], call.describe(from)), to_region(call.in, call[to], call.describe(to))};
  check_lanes(*pair.from.buffer, *pair.to.buffer);
  if (!as_region(call[from])) extend_corner(pair.from, pair.to);
  if (!as_region(call[to])) extend_corner(pair.to, pair.from);
  const Error mismatch = mistake("the shapes differ in {} from {} to {}", call.name, spell(pair.from), spell(pair.to))
                             .note("give the larger one as a slice of the same shape, or as the element at its corner");
  const bool are_whole = call[from].as<BufferValue>() != nullptr && call[to].as<BufferValue>() != nullptr;
  const bool follows_source = locality(pair.from) >= locality(pair.to);
  const std::vector<ir::Expr*> sources = open_extents(pair.from);
  const std::vector<ir::Expr*> targets = open_extents(pair.to);
  if (sources.size() != targets.size()) throw Error(mismatch);
  for (size_t dim = 0; dim < sources.size(); ++dim) {
    const ir::Range surplus = index_binary(Sub, *sources[dim], *targets[dim]).range();
    if ((surplus.min > 0 && (are_whole || !follows_source)) || (surplus.max < 0 && are_whole)) throw Error(mismatch);
    *sources[dim] = *targets[dim] = follows_source ? *sources[dim] : *targets[dim];
  }
  return pair;
}

ir::Element element_at(const ir::Region& region, const Indices& indices) {
  ir::Element element{region.buffer, region.origin};
  auto next = indices.begin();
  for (size_t dim = 0; dim < region.extents.size(); ++dim) {
    if (!region.extents[dim].is_integer(1)) element.indices[dim] = index_binary(Add, region.origin[dim], *next++);
  }
  return element;
}

ir::Expr load_at(const ir::Region& region, const Indices& indices) {
  return ir::load(region.buffer, element_at(region, indices).indices);
}

void for_all(const Call& call, const std::vector<ir::Expr>& extents, bool per_thread,
             const std::function<void(const Indices&)>& body) {
  Builder& builder = call.in.builder();
  if (per_thread) return builder.for_each(extents, body);
  ir::Parallel loop{.extents = extents.empty() ? std::vector{ir::constant(1)} : extents};
  for (const ir::Expr& extent : loop.extents) loop.indices.push_back(ir::counter("i", extent));
  loop.body = builder.nested(Builder::Frame::Kind::Parallel, loop.indices,
                             [&] { body(extents.empty() ? Indices() : loop.indices); });
  builder.emit_collective(std::move(loop), call.name);
}

std::vector<int64_t> tile_extents(const ir::Region& region, std::string_view what) {
  if (region.buffer->scope == ir::Scope::Global)
    throw mistake("{} cannot be in global memory, as {} is", what, region.buffer->name)
        .note("T.copy it to or from a tile made by T.alloc_shared or T.alloc_fragment");
  const std::optional<std::vector<int64_t>> extents = ir::as_integers(region.extents);
  if (!extents)
    throw mistake("the shape of {} must be known at compile time, but it is {}", what, spell(region))
        .note("use a tile of a constant size, and fill what is not needed with zeros");
  for (size_t dim = 0; dim < extents->size(); ++dim) {
    const ir::Range start = region.origin[dim].range();
    if ((*extents)[dim] == 0 || start.max < 0 || start.min > region.buffer->extents()[dim] - (*extents)[dim])
      throw mistake("{} is empty or reaches outside {}", what, spell(ir::Region::whole(region.buffer)));
  }
  return *extents;
}

int64_t axis_of(const Call& call, const ir::Region& region, int64_t fallback) {
  const int64_t rank = std::ssize(region.extents);
  const int64_t dim = call.integer("dim", fallback);
  if (dim < -rank || dim >= rank) throw mistake("dim={} is not an axis of {}", dim, spell(region));
  return dim < 0 ? dim + rank : dim;
}

ir::ExprKind kind_of(ir::Combine combine) {
  return std::array{Add, Max, Min, And, Or, Xor}[static_cast<size_t>(combine)];
}

std::string spell(const ir::Region& region) {
  return format("{} {}", region.buffer->name, spell_shape(region.extents));
}

}  // namespace tilert::frontend
