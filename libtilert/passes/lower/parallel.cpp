#include <algorithm>
#include <bit>
#include <numeric>

#include "ir/linear.h"
#include "passes/analysis/placement.h"
#include "passes/lower/lower.h"

namespace tilert::passes {
namespace {

/// A GPU hides latency by having many loads in flight, so short loops over vectors are unrolled.
constexpr int64_t kMaxUnrolledVectors = 16;

/// Of what the body could access by vectors; 0 if there is nothing.
int64_t narrowest_element(const Context& context, const std::vector<Touch>& all) {
  int64_t bytes = 0;
  for (const Touch& touch : all) {
    if (!is_memory(touch.buffer) && !context.is_collapsed()) continue;
    bytes = bytes == 0 ? touch.buffer->type.bytes() : std::min<int64_t>(bytes, touch.buffer->type.bytes());
  }
  return bytes;
}

int64_t vector_lanes(const Context& context, int64_t element_bytes) {
  if (context.options.plain || element_bytes == 0) return 1;
  // Wider CPU vectors of narrow elements would only make more code, as they are widened to compute.
  constexpr int64_t kMaxLanes = 16;
  return std::clamp<int64_t>(std::bit_floor<uint64_t>(context.target.vector_bytes / element_bytes), 1, kMaxLanes);
}

Block at_indices(const Parallel& loop, const Indices& values) {
  Rewriter rewriter;
  for (size_t dim = 0; dim < values.size(); ++dim)
    rewriter.bind(loop.indices[dim], cast(values[dim], loop.indices[dim].type()));
  Block body = loop.body;
  rewriter.rewrite(body);
  // A Continue ends the iteration, not the loops that the iterations are put in.
  if (leaves_early(body)) return {For{counter("once", constant(1)), constant(1), std::move(body)}};
  return body;
}

/// Deals the iterations out to the threads in turn.
Block lower_without_layout(Context& context, const Parallel& loop) {
  if (!loop.body.empty() && !as_integers(loop.extents))
    context.remark(loop.body[0].location, "loop: an element at a time, since its extents are not constants");
  if (context.threads().count == 1)
    return serial_nest(loop.extents, [&](const Indices& at) { return at_indices(loop, at); });
  Block result;
  Indices extents;
  const DType type = loop.extents.size() == 1 && loop.extents[0].type() == kInt32 ? kInt32 : kInt64;
  Expr total = constant(1, type);
  for (const Expr& extent : loop.extents) {
    extents.push_back(let(result, "extent", max(cast(extent, type), 0)));
    total = total * extents.back();
  }
  const Expr thread = cast(context.threads().index, type);
  const Expr turns = (total - thread - 1) / context.threads().count + 1;
  append(result, serial(turns, [&](const Expr& turn) {
           return at_indices(loop, delinearize(turn * context.threads().count + thread, extents));
         }));
  return result;
}

FragmentLayout free_layout(const Context& context, const std::vector<int64_t>& extents, const std::vector<Touch>& all) {
  const bool is_unaligned = context.target.aligned_vectors && std::ranges::any_of(all, [&](const Touch& touch) {
                              return touch.buffer->scope == Scope::Global && !context.may_assume_aligned(touch.buffer);
                            });
  const int64_t element_bytes = narrowest_element(context, all);
  return coalesced_layout(context, extents,
                          is_unaligned || element_bytes == 0 ? context.target.vector_bytes : element_bytes);
}

/// Says how a loop or a copy is shared out, and what keeps it from wider vectors.
void explain(Context& context, const Parallel& loop, const FragmentLayout& layout, int64_t lanes, int64_t most_lanes) {
  if (loop.body.empty()) return;
  std::string text = format("loop: {} of {} elements a thread", layout.register_count(), product(layout.shape));
  if (replicas(layout) > 1) text += format(", each in {} threads", replicas(layout));
  if (most_lanes > 1) text += format(", {} at a time", lanes);
  if (lanes < most_lanes) {
    text += format("; not {}, since ", most_lanes);
    if (layout.shape.back() % most_lanes != 0) {
      text += format("its rows are {} long", layout.shape.back());
    } else {
      text += product(layout.shape) < most_lanes * layout.thread_count() ? "it has too few for that"
                                                                         : "its fragments lie in shorter runs";
    }
  }
  context.remark(loop.body[0].location, "{}", text);
}

/// Makes the first `lanes` registers a digit of their own.
FragmentLayout with_lane_digit(FragmentLayout layout, int64_t lanes) {
  layout::Digit& rest = layout.registers[0];
  const layout::Digit lane{lanes, rest.dim, 1};
  rest = {rest.extent / lanes, rest.dim, lanes};
  if (rest.extent == 1) layout.registers.erase(layout.registers.begin());
  layout.registers.insert(layout.registers.begin(), lane);
  return layout;
}

void guard_memory_writes(Block& block, const Expr& condition) {
  expand_each(block, [&](Stmt stmt, Block& out) {
    const auto* store = stmt.as<Store>();
    const bool is_guarded = store != nullptr && is_memory(store->to.buffer);
    append(out, when(is_guarded ? condition : boolean(true), {std::move(stmt)}));
  });
}

}  // namespace

FragmentLayout coalesced_layout(const Context& context, const std::vector<int64_t>& shape, int64_t element_bytes) {
  int64_t run = std::gcd(vector_lanes(context, element_bytes), shape.back());
  while (run > 1 && product(shape) < run * context.threads().count) run /= 2;
  return FragmentLayout::blocked(shape, context.threads().count, run);
}

Block lower_parallel(Context& context, const Parallel& loop) {
  const std::optional<std::vector<int64_t>> extents = as_integers(loop.extents);
  if (!extents || std::ranges::min(*extents) <= 0 || product(*extents) > INT32_MAX / 2)
    return lower_without_layout(context, loop);

  const std::vector<Touch> all = touches(loop.body);
  const FragmentLayout layout = loop.layout ? loop.layout->canonical() : free_layout(context, *extents, all);
  const int64_t most_lanes = vector_lanes(context, narrowest_element(context, all));
  const int64_t lanes = std::gcd(std::gcd(layout.run(), extents->back()), most_lanes);
  explain(context, loop, layout, lanes, most_lanes);
  const Placement place(lanes > 1 ? with_lane_digit(layout, lanes) : layout);

  // Every replica of an iteration updates its own registers, and only the first writes memory.
  const bool all_replicas_run = std::ranges::any_of(
      all, [](const Touch& touch) { return touch.writes() && touch.buffer->scope == Scope::Fragment; });
  Block body = at_indices(loop, place.coordinates);
  Expr is_element = place.is_element;
  if (lanes > 1) {
    body = vectorize(context, std::move(body), place.register_digits[0]);
    is_element = substitute(is_element, place.register_digits[0], constant(0));
  }
  if (all_replicas_run) guard_memory_writes(body, place.is_first_replica);
  body = place.for_each_register(when(is_element, std::move(body)), lanes > 1 ? 1 : 0);

  if (context.target.isa != Isa::Host && lanes > 1 && layout.register_count() <= kMaxUnrolledVectors * lanes) {
    Block* level = &body;
    for (size_t digit = 1; digit < place.register_digits.size(); ++digit) {
      For& each = *level->front().as<For>();
      each.unroll = true;
      level = &each.body;
    }
  }
  Block result = place.define_thread_digits(context.threads().index);
  append(result, when(all_replicas_run ? boolean(true) : place.is_first_replica, std::move(body)));
  return result;
}

}  // namespace tilert::passes
