#include <algorithm>
#include <map>

#include "ir/linear.h"
#include "passes/analysis/async_copy.h"
#include "passes/lower/lower.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

/// A warp that stores four runs side by side fills whole 32-byte sectors with these already.
constexpr int64_t kDirectRunBytes = 8;

/// The matrix that a loop over (row, column) stores, if that is the last thing it does and all it does to memory.
std::optional<Region> stored_matrix(const Parallel& loop) {
  const Store* store = loop.body.empty() ? nullptr : loop.body.back().as<Store>();
  if (store == nullptr || loop.indices.size() != 2 || store->to.buffer->scope != Scope::Global ||
      store->to.buffer->type.is_packed() || reads(touches(loop.body), store->to.buffer) ||
      !std::all_of(loop.body.begin(), loop.body.end() - 1, [](const Stmt& stmt) { return stmt.is<Let>(); })) {
    return std::nullopt;
  }
  Region region{store->to.buffer};
  for (const Expr& index : store->to.indices) {
    const std::optional<int64_t> down = slope(index, loop.indices[0]);
    const std::optional<int64_t> across = slope(index, loop.indices[1]);
    const bool is_last = &index == &store->to.indices.back();
    const auto is_used = [&](const Stmt& named) { return named.is<Let>() && depends_on(index, named.as<Let>()->var); };
    if (across != (is_last ? 1 : 0) || (down != 0 && (down != 1 || is_last)) ||
        std::ranges::any_of(loop.body, is_used)) {
      return std::nullopt;
    }
    region.origin.push_back(substitute(substitute(index, loop.indices[0], constant(0)), loop.indices[1], constant(0)));
    region.extents.push_back(down == 1 ? loop.extents[0] : is_last ? loop.extents[1] : constant(1));
  }
  const auto reads_fragment = [](const Expr& start) {
    bool found = false;
    walk(start, [&](const Expr& part) { found = found || (part->buffer && part->buffer->scope == Scope::Fragment); });
    return found;
  };
  return varying_extents(region).size() == 2 && std::ranges::none_of(region.origin, reads_fragment)
             ? std::optional(region)
             : std::nullopt;
}

class Stager {
 public:
  explicit Stager(Context& context) : context_(context) {
    for (const Touch& touch : touches(context.kernel.body)) ++touch_counts_[storage_of(touch.buffer)];
  }

  void stage(Block& block, bool is_repeated) {
    for (auto stmt = block.begin(); stmt != block.end(); ++stmt) {
      if (!stmt->is<Parallel>()) {
        context_.enter(*stmt, [&](Block& inner) { stage(inner, is_repeated || stmt->is<For>() || stmt->is<Loop>()); });
        continue;
      }
      Block after = redirect(*stmt, is_repeated);
      locate(after, stmt->location);
      stmt = block.insert(stmt + 1, after.begin(), after.end()) + std::ssize(after) - 1;
    }
  }

 private:
  /// Makes the loop store elsewhere if that pays, and returns what takes the values on from there.
  Block redirect(Stmt& stmt, bool is_repeated) {
    Parallel& loop = *stmt.as<Parallel>();
    const std::optional<Region> to = loop.layout ? stored_matrix(loop) : std::nullopt;
    if (!to) return {};
    const FragmentLayout& layout = *loop.layout;
    const DType type = to->buffer->type;
    const int64_t piece_bytes = layout.run() * type.bytes();
    // Neighbouring threads that hold enough neighbouring elements coalesce too.
    const layout::Digit lanes = layout.canonical().threads.empty() ? layout::Digit{} : layout.canonical().threads[0];
    const bool fills_sectors =
        lanes.dim == 1 && lanes.stride == layout.run() && lanes.extent * piece_bytes >= 4 * kDirectRunBytes;
    if (fills_sectors || piece_bytes >= kTensorAlignment || layout.shape[1] * type.bytes() < 4 * kDirectRunBytes)
      return {};
    Element& target = loop.body.back().as<Store>()->to;
    const std::string name = to->buffer->name + "_staged";

    if (std::optional<StoreByWarps> store = by_warps(layout, *to, is_repeated, stmt.location)) {
      context_.remark(stmt.location, "store: each warp by stmatrix and TMA");
      store->from = Region::whole(context_.temporary(name, type, Scope::Fragment, layout.shape, stmt.location));
      context_.kernel.allocation(store->from.buffer).layout = layout;
      target = {store->from.buffer, loop.indices};
      if (!is_repeated) return {*std::move(store)};
      // The last stores from the scratch must be done, and be ordered before any that overwrite them. Tiles that lie
      // on a grid are the same or disjoint, and then those are the same warp's.
      const auto is_on_grid = [](const Expr& start, const Expr& extent) {
        return start.range().is_multiple_of(extent->integer);
      };
      const Stmt meeting = std::ranges::equal(to->origin, to->extents, is_on_grid) ? Stmt(SyncWarp{}) : Stmt(Barrier{});
      return {TmaStoreWait{.until_written = true}, meeting, *std::move(store)};
    }
    if (is_repeated && product(layout.shape) * type.bytes() > spare_bytes()) return {};
    context_.remark(stmt.location, "store: staged through shared memory");
    const BufferRef tile = context_.temporary(name, type, Scope::Shared, layout.shape, stmt.location);
    target = {tile, loop.indices};
    return parallel(loop.extents,
                    [&](const Indices& at) -> Block { return {Store{element_at(*to, at), ir::load(tile, at)}}; });
  }

  std::optional<StoreByWarps> by_warps(const FragmentLayout& layout, const Region& to, bool is_repeated,
                                       const Location& location) {
    const DType type = to.buffer->type;
    const std::vector<int64_t> shape = matrix_store_piece(context_, layout, type);
    if (shape.empty() || to.buffer->may_overlap || touch_counts_[storage_of(to.buffer)] > 1) return std::nullopt;
    const int64_t warps = context_.threads().count / kWarpThreads;
    const int64_t rows = shape[0];
    const int64_t columns = shape[1];
    int64_t slots = layout.register_count() * kWarpThreads / (rows * columns);
    // In a loop, the scratch shares its memory with nothing.
    if (is_repeated) slots = std::min(slots, spare_bytes() / (warps * rows * columns * type.bytes()));
    if (slots < 1) return std::nullopt;

    const BufferRef scratch =
        context_.temporary(to.buffer->name + "_staged", type, Scope::Shared, {warps, slots, rows, columns}, location);
    Region piece = to;
    for (Expr& extent : piece.extents) {
      if (!extent.is_integer(1)) extent = constant(&extent == &piece.extents.back() ? columns : rows);
    }
    const std::optional<TensorMap> map =
        tensor_map_for(context_, {scratch, constants({0, 0, 0, 0}), constants({1, 1, rows, columns})}, piece);
    if (!map) return std::nullopt;
    return StoreByWarps{.to = to, .tensor_map = use_tensor_map(context_, *map), .scratch = {scratch}};
  }

  /// What is left if no two tiles share memory.
  int64_t spare_bytes() const {
    const std::vector<Touch> all = touches(context_.kernel.body);
    int64_t spare = context_.target.max_shared_bytes;
    for (const Allocation& allocation : context_.kernel.allocations) {
      if (allocation.buffer->scope == Scope::Shared && uses_buffer(all, allocation.buffer)) {
        spare -= round_up(allocation.buffer->bytes(), SharedLayout::kLineBytes);
      }
    }
    return spare;
  }

  Context& context_;
  std::map<BufferRef, int64_t> touch_counts_;  ///< Staging changes none of a tensor's.
};

}  // namespace

void stage_epilogues(Context& context) {
  if (context.swizzles() && context.has_spare_memory) Stager(context).stage(context.kernel.body, false);
}

}  // namespace tilert::passes
