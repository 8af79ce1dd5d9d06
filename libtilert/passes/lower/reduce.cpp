// A thread first joins its own registers, then the lanes of a warp join by shuffles, and whatever is left goes through
// shared memory. Every thread that holds a result joins the same values in the same order, so replicas agree.

#include <numeric>

#include "passes/analysis/placement.h"
#include "passes/lower/lower.h"

namespace tilert::passes {
namespace {

/// How the threads that share a row exchange their partial results.
struct Exchange {
  std::vector<int64_t> lane_masks;
  int64_t parts = 1;  ///< How many partial results are left after the shuffles.
  Expr part = constant(0);
  Expr is_sender = boolean(true);  ///< True in one of the threads that hold each of those.
};

Exchange plan_exchange(const Context& context, const Reduce& reduce) {
  const Expr& thread = context.threads().index;
  const auto if_whole = [&](int64_t lanes) { return context.threads().come_in_groups_of(lanes) ? lanes : 1; };
  const int64_t wave = context.target.warp_size;
  const int64_t warp = std::max(if_whole(wave), if_whole(std::min(wave, kWarpThreads)));
  Exchange exchange;
  int64_t place = 1;
  for (const layout::Digit& digit : context.layout_of(reduce.from.buffer).threads) {
    const Expr value = thread / place % digit.extent;
    if (digit.replicates()) {
      exchange.is_sender = exchange.is_sender & equal(value, 0);
    } else if (digit.dim == reduce.dim) {
      const int64_t shuffled = warp % place == 0 ? std::gcd(digit.extent, warp / place) : 1;
      for (int64_t step = 1; step < shuffled; step *= 2) exchange.lane_masks.push_back(step * place);
      exchange.is_sender = exchange.is_sender & equal(value % shuffled, 0);
      exchange.part = exchange.part + value / shuffled * exchange.parts;
      exchange.parts *= digit.extent / shuffled;
    }
    place *= digit.extent;
  }
  return exchange;
}

/// Runs `body` on the coordinates of each of this thread's registers of a fragment.
Block for_each_element(const Context& context, const BufferRef& fragment, bool with_padding, const NestBody& body) {
  const Placement place(context.layout_of(fragment));
  Block result = place.define_thread_digits(context.threads().index);
  append(result,
         place.for_each_register(when(with_padding ? boolean(true) : place.is_element, body(place.coordinates))));
  return result;
}

}  // namespace

void allocate_scratch(Context& context, Reduce& reduce, const Location& location) {
  const Exchange exchange = plan_exchange(context, reduce);
  const int64_t parts = exchange.parts;
  context.remark(
      location, "reduce: {} registers a thread{}{}", context.layout_of(reduce.from.buffer).register_count(),
      exchange.lane_masks.empty() ? "" : format(", then {} shuffles for each result", exchange.lane_masks.size()),
      parts == 1
          ? ""
          : format(", then {} parts through shared memory, since shuffles cannot join all who hold a row", parts));
  if (parts == 1) return;
  const Buffer& to = *reduce.to.buffer;
  reduce.scratch = {
      context.temporary(to.name + "_parts", to.type, Scope::Shared, {parts * to.element_count()}, location)};
}

Block lower_reduce(Context& context, const Reduce& reduce) {
  const BufferRef& to = reduce.to.buffer;
  const Exchange exchange = plan_exchange(context, reduce);
  const auto take_in = [&](const Indices& at, const Expr& value) {
    return Store{{to, at}, join_values(reduce, ir::load(to, at), value)};
  };
  const auto restart = [&](const Indices& at) -> Block { return {Store{{to, at}, identity_of(reduce)}}; };

  Block result = for_each_element(context, to, true, restart);
  append(result, for_each_element(context, reduce.from.buffer, false, [&](Indices at) -> Block {
           const Expr value = reduction_input(reduce, ir::load(reduce.from.buffer, at));
           at[reduce.dim] = constant(0);
           return {take_in(at, value)};
         }));
  if (!exchange.lane_masks.empty()) {
    append(result, for_each_element(context, to, true, [&](const Indices& at) {
             Block shuffles;
             for (const int64_t mask : exchange.lane_masks) {
               const Var other = variable("other", to->type);
               shuffles.emplace_back(Shuffle{other, ir::load(to, at), constant(mask), ShuffleMode::Xor,
                                             std::max(2 * mask, kWarpThreads)});
               shuffles.emplace_back(take_in(at, other));
             }
             return shuffles;
           }));
  }
  if (exchange.parts == 1) return result;

  const auto slot = [&](const Expr& part, const Indices& at) {
    return Element{reduce.scratch[0], {part * to->element_count() + linearize(at, to->shape)}};
  };
  append(result, when(exchange.is_sender, for_each_element(context, to, false, [&](const Indices& at) -> Block {
                        return {Store{slot(exchange.part, at), ir::load(to, at)}};
                      })));
  result.emplace_back(Barrier{});
  append(result, for_each_element(context, to, false, [&](const Indices& at) {
           Block body = restart(at);
           const auto take_part = [&](const Expr& part) -> Block { return {take_in(at, load(slot(part, at)))}; };
           constexpr int64_t kMostUnrolled = 64;
           append(body, exchange.parts <= kMostUnrolled ? unrolled(exchange.parts, take_part)
                                                        : serial(constant(exchange.parts), take_part));
           return body;
         }));
  return result;
}

}  // namespace tilert::passes
