// Layouts spread from those that gemms and users have fixed: a loop runs where the elements of a fragment that it
// sweeps live, and its other fragments are laid out to suit it. When nothing more follows, the largest loop left gets a
// layout that suits memory, and that spreads in turn. Demands that still conflict are convert_layouts' to settle.

#include <algorithm>
#include <map>
#include <unordered_map>

#include "ir/linear.h"
#include "passes/analysis/divergence.h"
#include "passes/analysis/gemm_plan.h"
#include "passes/analysis/placement.h"
#include "passes/lower/lower.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

/// Above this many elements, a copy in every thread costs more than a trip through shared memory.
constexpr int64_t kMaxReplicatedElements = 64;

/// An access whose indices are the loop's own, each at most once, in any order, and perhaps moved on by whole extents.
struct Use {
  BufferRef fragment;
  std::vector<int> dims;  ///< The loop's dimension for each of the fragment's, or -1 where that has extent 1.
  bool writes;
  bool is_reshaped = false;  ///< Instead, the loop sweeps all of it in order, under another shape.
};

struct LoopNode {
  Parallel* loop;
  std::vector<int64_t> extents;
  std::vector<Use> uses;
};

/// The same elements in the same places under another shape, if no digit straddles two dimensions unevenly.
std::optional<FragmentLayout> reshaped(const FragmentLayout& layout, const std::vector<int64_t>& shape) {
  for (int dim = 0; dim < std::ssize(layout.shape); ++dim) {
    if (layout.span(dim) != layout.shape[dim]) return std::nullopt;
  }
  const auto pitch = [](const std::vector<int64_t>& of, int dim) { return product(std::span(of).subspan(dim + 1)); };
  const auto convert = [&](const std::vector<layout::Digit>& from, std::vector<layout::Digit>& to) {
    for (const layout::Digit& digit : from) {
      if (digit.replicates()) to.push_back(digit);
      int64_t step = digit.stride * pitch(layout.shape, digit.dim);
      for (int64_t left = digit.replicates() ? 1 : digit.extent; left > 1;) {
        int dim = 0;
        while (pitch(shape, dim) > step) ++dim;
        const int64_t stride = step / pitch(shape, dim);
        const int64_t extent = std::min(left, shape[dim] / stride);
        if (step % pitch(shape, dim) != 0 || shape[dim] % (stride * extent) != 0 || left % extent != 0) return false;
        to.push_back({extent, dim, stride});
        left /= extent;
        step *= extent;
      }
    }
    return true;
  };
  FragmentLayout result{shape};
  return convert(layout.threads, result.threads) && convert(layout.registers, result.registers)
             ? std::optional(result.canonical())
             : std::nullopt;
}

std::optional<Use> use_of(const Touch& touch, const LoopNode& node, const Divergence& divergence) {
  Use use{touch.buffer, {}, touch.writes()};
  const std::vector<int64_t> shape = touch.buffer->extents();
  const std::vector<Var>& indices = node.loop->indices;
  if (shape != node.extents && product(shape) == product(node.extents) &&
      same(linearize(touch.indices, touch.buffer->shape), linearize(indices, node.loop->extents))) {
    const auto is_plain = [](const Expr& index) { return index.as_integer() || index.is(ExprKind::Variable); };
    use.is_reshaped = !std::ranges::all_of(touch.indices, is_plain);
    if (use.is_reshaped) return use;
  }
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    const Expr& index = touch.indices[dim];
    const auto found = std::ranges::find_if(indices, [&](const Var& each) {
      if (index.type() != each.type() || slope(index, each) != 1) return false;
      const Expr start = substitute(index, each, constant(0, each.type()));
      return start.range().is_multiple_of(node.extents[&each - indices.data()]) && !divergence.varies(start);
    });
    const int source = shape[dim] == 1 ? -1 : static_cast<int>(found - indices.begin());
    if (source >= 0 &&
        (found == indices.end() || node.extents[source] > shape[dim] || std::ranges::count(use.dims, source) > 0)) {
      return std::nullopt;
    }
    use.dims.push_back(source);
  }
  return use;
}

/// The layout that runs each iteration where its element lives, if every iteration has an element of its own.
std::optional<FragmentLayout> loop_layout_from(const Use& use, const FragmentLayout& layout, const LoopNode& node) {
  if (use.is_reshaped) return reshaped(layout, node.extents);
  std::vector<int> sources;
  for (int dim = 0; dim < std::ssize(node.extents); ++dim) {
    const auto found = std::ranges::find(use.dims, dim);
    if (found == use.dims.end() && node.extents[dim] > 1) return std::nullopt;
    sources.push_back(found == use.dims.end() ? -1 : static_cast<int>(found - use.dims.begin()));
  }
  // Padding along a dimension of extent 1 would turn into replicas, which do not hold the element.
  FragmentLayout result = layout.project(sources);
  if (replicas(result) != replicas(layout)) return std::nullopt;
  result.shape = node.extents;
  // A loop over the first part of a fragment needs only the registers that hold that.
  for (layout::Digit& digit : result.registers) {
    digit.extent = std::min(digit.extent, ceil_div(result.shape[digit.dim], std::max<int64_t>(digit.stride, 1)));
  }
  return result;
}

/// The same iterations in each thread, but row by row, so that neighbours can be accessed as vectors.
FragmentLayout row_by_row(FragmentLayout loop) {
  std::ranges::sort(loop.registers, {}, [](const layout::Digit& digit) { return std::pair(-digit.dim, digit.stride); });
  return loop.canonical();
}

/// The layout that puts each element where its iterations run, if that settles all of the fragment.
std::optional<FragmentLayout> fragment_layout_from(const Use& use, const FragmentLayout& loop) {
  const std::vector<int64_t> shape = use.fragment->extents();
  if (use.is_reshaped) return reshaped(loop, shape);
  FragmentLayout result = loop.project(use.dims);
  for (int dim = 0; dim < std::ssize(shape); ++dim) {
    if (result.span(dim) == result.shape[dim] && shape[dim] > result.shape[dim] &&
        shape[dim] % result.shape[dim] == 0) {
      result = result.repeat_on_registers(dim, shape[dim] / result.shape[dim]).canonical();
    }
  }
  return result.shape == shape ? std::optional(result) : std::nullopt;
}

class Inference {
 public:
  explicit Inference(Context& context) : context_(context), threads_(context.threads()), divergence_(context) {
    for (Allocation& allocation : context.kernel.allocations) allocations_[allocation.buffer.get()] = &allocation;
  }

  /// `steps` are all the statements of the current threads, but for those inside a Parallel.
  void run(const std::vector<Stmt*>& steps) {
    std::vector<Touch> all;
    for (Stmt* stmt : steps) {
      std::ranges::move(touches_of_step(*stmt), std::back_inserter(all));
      if (const auto* reduce = stmt->as<Reduce>()) reductions_.push_back(reduce);
      if (auto* loop = stmt->as<Parallel>()) add_loop(*loop, stmt->location);
    }
    std::vector<BufferRef> fragments;
    for (const Touch& touch : all) {
      if (touch.buffer->scope == Scope::Fragment) add_once(fragments, touch.buffer);
    }
    std::ranges::stable_sort(loops_, std::greater(), [](const LoopNode& node) { return product(node.extents); });
    for (const BufferRef& fragment : fragments) fit_to_threads(layout_of(fragment), fragment->name, fragment->location);
    for (const Touch& touch : all) replicate_if_shared(touch);

    spread();
    for (const LoopNode& node : loops_) {
      if (node.loop->layout || waits_for_reduction(node)) continue;
      node.loop->layout = layout_for_memory(node.extents);
      spread();
    }
    for (const BufferRef& fragment : fragments) {
      if (layout_of(fragment) || is_result(fragment)) continue;
      layout_of(fragment) = layout_for_memory(fragment->extents());
      spread();
    }
    for (const LoopNode& node : loops_) {
      if (!node.loop->layout) node.loop->layout = layout_for_memory(node.extents);
    }
  }

 private:
  std::optional<FragmentLayout>& layout_of(const BufferRef& fragment) {
    return allocations_.at(fragment.get())->layout;
  }

  /// Every layout must span the threads exactly. A user's that cannot is only a hint.
  void fit_to_threads(std::optional<FragmentLayout>& layout, const std::string& owner, const Location& location) const {
    if (!layout) return;
    const int64_t threads = layout->thread_count();
    if (threads_.count % threads != 0) {
      context_.remark(location, "the layout of {} is set aside, since its {} threads do not divide the {} that use it",
                      owner, threads, threads_.count);
    }
    layout = threads_.count % threads == 0 ? std::optional(layout->replicate(threads_.count / threads).canonical())
                                           : std::nullopt;
  }

  void add_loop(Parallel& loop, const Location& location) {
    fit_to_threads(loop.layout, "this loop", location);
    const std::optional<std::vector<int64_t>> extents = as_integers(loop.extents);
    if (!extents) return;
    LoopNode node{&loop, *extents};
    bool touches_fragment = false;
    for (const Touch& touch : touches(loop.body)) {
      if (touch.buffer->scope == Scope::Global) narrowest_.emplace_back(*extents, touch.buffer->type.bytes());
      if (touch.buffer->scope != Scope::Fragment) continue;
      touches_fragment = true;
      if (std::optional<Use> use = use_of(touch, node, divergence_)) node.uses.push_back(*std::move(use));
    }
    if (touches_fragment) loops_.push_back(std::move(node));
  }

  /// A small fragment of which all threads want the same element is kept whole in each.
  void replicate_if_shared(const Touch& touch) {
    const Buffer& buffer = *touch.buffer;
    if (buffer.scope != Scope::Fragment || touch.indices.empty() || is_result(touch.buffer)) return;
    const bool is_uniform =
        std::ranges::none_of(touch.indices, [&](const Expr& index) { return divergence_.varies(index); });
    if (is_uniform && buffer.element_count() <= kMaxReplicatedElements && !layout_of(touch.buffer)) {
      layout_of(touch.buffer) = FragmentLayout::replicated(buffer.extents(), threads_.count);
    }
  }

  bool is_result(const BufferRef& fragment) const {
    return std::ranges::any_of(reductions_, [&](const Reduce* reduce) { return reduce->to.buffer == fragment; });
  }

  bool waits_for_reduction(const LoopNode& node) {
    return std::ranges::any_of(node.uses,
                               [&](const Use& use) { return !layout_of(use.fragment) && is_result(use.fragment); });
  }

  /// It depends on shapes and types alone, so every variant of a kernel sums in the same order.
  FragmentLayout layout_for_memory(const std::vector<int64_t>& shape) const {
    int64_t element_bytes = kFloat32.bytes();
    for (const auto& [extents, bytes] : narrowest_) {
      if (product(extents) == product(shape)) element_bytes = std::min(element_bytes, bytes);
    }
    return coalesced_layout(context_, shape, element_bytes);
  }

  void spread() {
    bool changed = true;
    while (changed) {
      changed = false;
      for (const Reduce* reduce : reductions_) changed = spread_through(*reduce) || changed;
      for (const LoopNode& node : loops_) changed = spread_through(node) || changed;
    }
  }

  bool spread_through(const Reduce& reduce) {
    const std::optional<FragmentLayout>& from = layout_of(reduce.from.buffer);
    if (!from || layout_of(reduce.to.buffer)) return false;
    std::vector<int> kept(from->shape.size());
    for (int dim = 0; dim < std::ssize(kept); ++dim) kept[dim] = dim == reduce.dim ? -1 : dim;
    layout_of(reduce.to.buffer) = from->project(kept);
    return true;
  }

  bool spread_through(const LoopNode& node) {
    std::optional<FragmentLayout>& layout = node.loop->layout;
    if (!layout) layout = best_loop_layout(node);
    if (!layout) return false;
    bool changed = false;
    for (const Use& use : node.uses) {
      if (layout_of(use.fragment) || is_result(use.fragment)) continue;
      layout_of(use.fragment) = fragment_layout_from(use, *layout);
      changed = changed || layout_of(use.fragment);
    }
    return changed;
  }

  /// A fragment that is written decides, since all its replicas must be; failing that, the least replicated one.
  std::optional<FragmentLayout> best_loop_layout(const LoopNode& node) {
    std::optional<FragmentLayout> best;
    for (const Use& use : node.uses) {
      const std::optional<FragmentLayout>& known = layout_of(use.fragment);
      std::optional<FragmentLayout> layout = known ? loop_layout_from(use, *known, node) : std::nullopt;
      if (!layout) continue;
      if (interleaves(context_.target) && layout->run() == 1) layout = row_by_row(*layout);
      if (use.writes) return layout;
      const bool suits_any_loop = replicas(*layout) == threads_.count;
      if (!suits_any_loop && (!best || replicas(*layout) < replicas(*best))) best = std::move(layout);
    }
    return best;
  }

  Context& context_;
  std::unordered_map<const Buffer*, Allocation*> allocations_;
  Threads threads_;
  Divergence divergence_;
  std::vector<LoopNode> loops_;
  std::vector<const Reduce*> reductions_;
  /// The extents of each loop that touches a tensor, with the size of that tensor's elements.
  std::vector<std::pair<std::vector<int64_t>, int64_t>> narrowest_;
};

void make_row_major(Kernel& kernel) {
  for (Allocation& allocation : kernel.allocations) {
    if (allocation.buffer->scope == Scope::Fragment)
      allocation.layout = FragmentLayout::replicated(allocation.buffer->extents(), 1);
  }
  walk(kernel.body, [](Stmt& stmt) {
    if (auto* loop = stmt.as<Parallel>()) loop->layout.reset();
  });
}

}  // namespace

void infer_layouts(Context& context) {
  if (context.kernel.threads == 1) return make_row_major(context.kernel);
  std::map<Threads, std::vector<Stmt*>> steps;
  context.visit_each([&](Stmt& stmt) { steps[context.threads()].push_back(&stmt); });
  for (const auto& entry : steps) context.within(entry.first.run({}), [&] { Inference(context).run(entry.second); });
}

}  // namespace tilert::passes
