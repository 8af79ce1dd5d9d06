#include <algorithm>
#include <set>
#include <utility>

#include "ir/call_ops.h"
#include "passes/analysis/divergence.h"
#include "passes/analysis/placement.h"
#include "passes/lower/lower.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

bool is_fragment_element(const Touch& touch) {
  return touch.buffer->scope == Scope::Fragment && !touch.indices.empty();
}

bool calls_with_effects(const Block& body) {
  bool found = false;
  walk(body,
       [&](const Stmt& stmt) { found = found || (stmt.is<CallFunction>() && !stmt.as<CallFunction>()->is_pure); });
  return found;
}

class Converter {
 public:
  explicit Converter(Context& context) : context_(context), divergences_(find_divergences(context)) {
    walk(context.kernel.body, [&](const Stmt& stmt) {
      if (const auto* gemm = stmt.as<Gemm>()) multiplied_.insert({gemm->a.buffer, gemm->c.buffer});
    });
  }

  void convert(Block& block) {
    Block result;
    for (Stmt& stmt : block) {
      const Location location = stmt.location;
      Block replacement = converted(std::move(stmt));
      locate(replacement, location);
      append(result, std::move(replacement));
    }
    block = std::move(result);
  }

 private:
  const Divergence& divergence() const { return divergences_.at(context_.threads()); }

  Block converted(Stmt stmt) {
    if (auto* team = stmt.as<Team>()) {
      context_.within(*team, [&] { convert(team->body); });
      return {std::move(stmt)};
    }
    if (auto* reduce = stmt.as<Reduce>()) allocate_scratch(context_, *reduce, stmt.location);
    const std::vector<Touch> all = touches(stmt);
    if (const auto* loop = stmt.as<Parallel>()) {
      Block result = hoist_extents(stmt);
      append(result, through_shared(stmt, out_of_reach(*loop, all)));
      return result;
    }
    if (stmt.is<Store>() && is_fragment_element(all.back()) && !diverges(stmt)) return store_in_owners(std::move(stmt));
    const bool writes_fragment =
        std::ranges::any_of(all, [](const Touch& each) { return is_fragment_element(each) && each.writes(); });
    if (divergence().splits(stmt) || (!writes_fragment && !holds_tile_op(stmt)))
      return through_shared(stmt, out_of_reach(all));

    // The blocks are converted by themselves, so they sit out while the statement's own fields are.
    std::vector<Block> blocks;
    for (Block* inner : blocks_of(stmt)) blocks.push_back(std::exchange(*inner, {}));
    const std::vector<BufferRef> fragments = out_of_reach(own_touches(stmt));
    Block result = through_shared(stmt, fragments);
    const std::vector<Block*> places = blocks_of(result[fragments.size()]);
    for (size_t index = 0; index < places.size(); ++index) {
      convert(blocks[index]);
      *places[index] = std::move(blocks[index]);
    }
    return result;
  }

  /// Run-time extents are read by every thread, and so are converted as the accesses outside a loop are.
  Block hoist_extents(Stmt& stmt) {
    Block lets;
    for (Expr& extent : stmt.as<Parallel>()->extents) {
      if (extent->reads_memory) extent = let(lets, "extent", extent);
    }
    convert(lets);
    return lets;
  }

  bool diverges(const Stmt& stmt) const {
    return std::ranges::any_of(stmt.as<Store>()->to.indices,
                               [&](const Expr& index) { return divergence().varies(index); });
  }

  /// A store that every thread makes to one element is made by the threads that hold it.
  Block store_in_owners(Stmt stmt) {
    Store& store = *stmt.as<Store>();
    Block result;
    for (Expr& index : store.to.indices) {
      if (index->reads_memory) index = let(result, "index", index);
    }
    store.value = let(result, "value", store.value);
    locate(result, stmt.location);
    convert(result);
    const Expr is_owner = holds(context_.layout_of(store.to.buffer), store.to.indices, context_.threads().index);
    append(result, when(is_owner, {std::move(stmt)}));
    return result;
  }

  /// The fragments of which a thread, running by itself, may touch an element that it does not hold.
  std::vector<BufferRef> out_of_reach(const std::vector<Touch>& all) const {
    std::vector<BufferRef> fragments;
    for (const Touch& touch : all) {
      if (!is_fragment_element(touch)) continue;
      const FragmentLayout& layout = context_.layout_of(touch.buffer);
      const bool is_held = holds(layout, touch.indices, context_.threads().index).is_integer(1);
      const bool leaves_replicas_behind = touch.writes() && replicas(layout) > 1;
      if (!is_held || leaves_replicas_behind || touch.access == Access::Update) add_once(fragments, touch.buffer);
    }
    return fragments;
  }

  std::vector<BufferRef> out_of_reach(const Parallel& loop, const std::vector<Touch>& all) const {
    std::vector<BufferRef> fragments;
    // Without a layout, an iteration runs once, in any thread.
    const Placement place(
        loop.layout.value_or(FragmentLayout{{context_.threads().count}, {{context_.threads().count, 0, 1}}}));
    Rewriter at_place;
    for (size_t dim = 0; loop.layout && dim < loop.indices.size(); ++dim) {
      at_place.bind(loop.indices[dim], cast(place.coordinates[dim], loop.indices[dim].type()));
    }
    // One replica of an iteration writes memory, so the others cannot read it back in step.
    const bool can_repeat = !calls_with_effects(loop.body) && std::ranges::none_of(all, [&](const Touch& touch) {
      return is_memory(touch.buffer) && touch.reads() && writes(all, touch.buffer);
    });
    const int64_t copies = replicas(place.layout);

    for (Touch touch : all) {
      if (!is_fragment_element(touch)) continue;
      const FragmentLayout& layout = context_.layout_of(touch.buffer);
      for (Expr& index : touch.indices) index = at_place.rewrite(index);
      const bool reaches_all_replicas = copies == replicas(layout) && (copies == 1 || can_repeat);
      if (!holds(layout, touch.indices, place.thread).is_integer(1) || touch.access == Access::Update ||
          (touch.writes() && !reaches_all_replicas) || would_leave_registers(touch, place)) {
        add_once(fragments, touch.buffer);
      }
    }
    // Nor can they read back a fragment that now lies in memory.
    if (copies > 1 && std::ranges::any_of(fragments, [&](const BufferRef& each) { return writes(all, each); })) {
      for (const Touch& touch : all) {
        if (is_fragment_element(touch) && touch.writes()) add_once(fragments, touch.buffer);
      }
    }
    return fragments;
  }

  /// A register that is chosen by the thread's number puts its whole fragment in local memory, where each matrix
  /// instruction would have to load and store it.
  bool would_leave_registers(const Touch& touch, const Placement& place) const {
    if (!multiplied_.contains(touch.buffer)) return false;
    const Expr number = register_of(context_.layout_of(touch.buffer), touch.indices);
    return std::ranges::any_of(place.thread_digits, [&](const Var& digit) { return depends_on(number, digit); });
  }

  /// A spill of each fragment, the statement working on the spilled tiles, and a reload of those that it writes.
  Block through_shared(Stmt& stmt, const std::vector<BufferRef>& fragments) {
    Block result;
    Block reloads;
    for (const BufferRef& fragment : fragments) {
      const BufferRef tile =
          context_.temporary(fragment->name, fragment->type, Scope::Shared, fragment->extents(), stmt.location);
      context_.remark(stmt.location, "{} goes through shared memory, since other threads hold what is needed here",
                      fragment->name);
      result.push_back(transfer(fragment, tile, context_.layout_of(fragment)));
      if (writes(touches(stmt), fragment)) reloads.push_back(transfer(tile, fragment, context_.layout_of(fragment)));
      BufferSwap(fragment, tile).rewrite(stmt);
    }
    result.push_back(std::move(stmt));
    append(result, std::move(reloads));
    return result;
  }

  static Stmt transfer(const BufferRef& from, const BufferRef& to, const FragmentLayout& layout) {
    Parallel loop{.extents = from->shape, .layout = layout};
    for (const Expr& extent : loop.extents) loop.indices.push_back(counter("i", extent));
    loop.body = {Store{{to, loop.indices}, ir::load(from, loop.indices)}};
    return loop;
  }

  Context& context_;
  Divergences divergences_;
  std::set<BufferRef> multiplied_;  ///< What matrix instructions take from registers.
};

}  // namespace

void convert_layouts(Context& context) {
  if (context.kernel.threads > 1) Converter(context).convert(context.kernel.body);
}

}  // namespace tilert::passes
