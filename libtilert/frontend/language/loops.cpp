#include <algorithm>

#include "frontend/language/language.h"
#include "frontend/language/loop_layouts.h"
#include "frontend/language/reducers.h"
#include "frontend/language/threads.h"
#include "frontend/limits.h"
#include "frontend/python/containers.h"
#include "frontend/python/operations.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "frontend/trace/tracer.h"
#include "ir/tile_ops.h"

namespace tilert::frontend {
namespace {

using Body = Construct::Body;
using FrameKind = Builder::Frame::Kind;
using enum ir::ExprKind;

Value make_loop(Call& call, Construct::Open open) {
  return call.in.make<Construct>(Construct::Keyword::For, std::move(open));
}

ir::Expr ceil_div(const ir::Expr& a, const ir::Expr& b) {
  return index_binary(FloorDiv, index_binary(Add, a, b - 1), b);
}

/// `start + step * i` for i below `count`.
struct Steps {
  ir::Expr start;
  ir::Expr step;
  ir::Expr count;

  static Steps of(const Call& call) {
    Builder& builder = call.in.builder();
    const auto bound = [&](const char* name) {
      return builder.snapshot(to_index(call[name], call.describe(name)), name);
    };
    Steps steps{call.has("stop") ? bound("start") : ir::constant(0),
                call.has("step") ? bound("step") : ir::constant(1)};
    const ir::Expr distance = index_binary(Sub, bound(call.has("stop") ? "stop" : "start"), steps.start);
    if (steps.step.is_integer(0)) raise("ValueError", "the step of a loop cannot be zero");
    const auto [rising, falling] =
        promote(ceil_div(distance, steps.step), ceil_div(0 - distance, 0 - steps.step), "a bound");
    steps.count = ir::select(steps.step < 0, falling, rising);
    return steps;
  }

  ir::Expr at(const ir::Expr& index) const { return index_binary(Add, start, index_binary(Mul, index, step)); }
};

/// Outside a kernel each iteration is traced, since each has launches of its own.
void repeat_launches(Builder& builder, const Body& body, const Steps& steps) {
  const std::optional<int64_t> count = steps.count.as_integer();
  if (!count) throw mistake("a loop outside T.Kernel needs a count that is known at compile time");
  for (int64_t turn = 0; turn < *count; ++turn)
    builder.nested(FrameKind::Loop, {}, [&] { body.trace({steps.at(ir::constant(turn))}); });
}

/// `hints` has all but the index, the extent and the body.
Value serial_loop(Call& call, const ir::For& hints) {
  return make_loop(call, [steps = Steps::of(call), hints](Builder& builder, const Body& body) {
    if (!builder.in_kernel()) return repeat_launches(builder, body, steps);
    ir::For loop{ir::counter(body.name(0, "i"), steps.count), steps.count};
    loop.unroll = hints.unroll && can_unroll(steps.count);
    loop.is_vector = hints.is_vector && loop.unroll;
    loop.stages = builder.is_inside(FrameKind::Parallel) ? 0 : hints.stages;
    loop.body = builder.nested(FrameKind::Loop, {loop.index}, [&] { body.trace({steps.at(loop.index)}); });
    builder.emit(std::move(loop));
  });
}

Value pipelined(Call& call) {
  constexpr int64_t kMostStages = 64;
  int64_t stages = call.integer("num_stages", 0);
  for (const Value& stage : stages == 0 && call.has("stage") ? call.items("stage") : Values())
    stages = std::max(stages, to_integer(stage, "a stage") + 1);
  if (stages < 0 || stages > kMostStages) throw mistake("num_stages must be from 0 to {}, not {}", kMostStages, stages);
  return serial_loop(call, {.stages = stages});
}

std::vector<ir::Expr> extents_of(const Call& call) {
  if (call.rest.positional.size() > limits::kLoopDimensions)
    throw mistake("{} has more than {} dimensions", call.name, limits::kLoopDimensions);
  std::vector<ir::Expr> extents;
  for (const Value& extent : call.rest.positional)
    extents.push_back(call.in.builder().snapshot(to_index(extent, format("an extent of {}", call.name)), "extent"));
  if (extents.empty()) raise("TypeError", "{} needs an extent", call.name);
  return extents;
}

void trace_parallel(Interpreter& in, const Body& body, const std::vector<ir::Expr>& extents, const ir::Expr& start,
                    const Layout* layout = nullptr) {
  Builder& builder = in.builder();
  const size_t first_own = builder.kernel().allocations.size();
  ir::Parallel loop{.extents = extents};
  for (const ir::Expr& extent : extents)
    loop.indices.push_back(ir::counter(body.name(loop.indices.size(), "i"), extent));
  Values indices(loop.indices.begin(), loop.indices.end());
  indices[0] = index_binary(Add, start, loop.indices[0]);
  loop.body = builder.nested(FrameKind::Parallel, loop.indices, [&] { body.trace(indices); });
  const auto is_empty = [](const ir::Expr& extent) { return extent.range().max <= 0; };
  if (std::ranges::any_of(extents, is_empty)) return;
  if (!builder.is_inside(FrameKind::Parallel)) follow_layouts(in, loop, layout, first_own);
  const bool may_reduce = !builder.reducers.empty() && !builder.is_inside(FrameKind::Parallel);
  may_reduce ? emit_with_reductions(builder, std::move(loop)) : builder.emit(std::move(loop));
}

Value grid(Call& call) {
  return make_loop(call, [extents = extents_of(call)](Builder& builder, const Body& body) {
    std::vector<ir::Var> indices;
    const std::function<void()> next = [&] {
      if (indices.size() == extents.size()) return body.trace(Values(indices.begin(), indices.end()));
      const ir::Expr& extent = extents[indices.size()];
      const ir::Var index = indices.emplace_back(ir::counter(body.name(indices.size(), "i"), extent));
      builder.emit(ir::For{index, extent, builder.nested(FrameKind::Loop, {index}, next)});
    };
    next();
  });
}

Value persistent(Call& call) {
  const auto int32 = [&](const ir::Expr& expr) { return call.in.builder().snapshot(ir::cast(expr, kInt32)); };
  const auto argument = [&](const char* name) { return int32(to_index(call.value_or(name, 8), call.describe(name))); };
  std::vector<ir::Expr> digits = to_shape(call.in, call["domain"], call.describe("domain"));
  std::ranges::transform(digits, digits.begin(), int32);
  const ir::Expr last = digits.back();
  const ir::Expr group = ir::max(ir::min(argument("group_size"), last), 1);
  digits.back() = group;
  digits.insert(digits.begin(), ceil_div(last, group));
  ir::Expr total = ir::constant(1);
  for (const ir::Expr& digit : digits) total = total * digit;
  const Steps steps{argument("index"), argument("wave_size"),
                    ceil_div(total - argument("index"), argument("wave_size"))};
  return make_loop(call, [=](Builder& builder, const Body& body) {
    const ir::Var wave = ir::counter("wave", steps.count);
    std::vector<ir::Expr> place(digits.size());
    ir::Expr rest = steps.at(wave);
    for (size_t dim = digits.size(); dim-- > 1; rest = rest / digits[dim]) place[dim] = rest % digits[dim];
    place.back() = rest * group + place.back();
    const ir::Expr is_inside = ir::equal(last % group, 0) | (place.back() < last);
    builder.emit(ir::For{wave, steps.count, builder.nested(FrameKind::Loop, {wave}, [&] {
                           builder.when(is_inside, [&] { body.trace(Values(place.begin() + 1, place.end())); });
                         })});
  });
}

}  // namespace

void define_loops(Library& library) {
  library.function("T.serial T.Serial", "start stop? step? * annotations?",
                   [](Call& call) { return serial_loop(call, {}); });
  library.function("T.unroll T.Unroll", "start stop? step? * explicit? unroll_factor? annotations?",
                   [](Call& call) { return serial_loop(call, {.unroll = !call.has("unroll_factor")}); });
  library.function("T.vectorized T.Vectorized", "start stop? step? * annotations?",
                   [](Call& call) { return serial_loop(call, {.unroll = true, .is_vector = true}); });
  library.function("T.Pipelined", "start stop? num_stages? order? stage? sync? group? annotations?", pipelined);
  library.function("T.Parallel", "*extents coalesced_width? loop_layout? prefer_async? annotations?", [](Call& call) {
    const Layout* layout = call.has("loop_layout") ? &call.object<Layout>("loop_layout", "a T.Fragment") : nullptr;
    return make_loop(call, [&in = call.in, extents = extents_of(call), layout](Builder& /*builder*/, const Body& body) {
      trace_parallel(in, body, extents, ir::constant(0), layout);
    });
  });
  library.function("T.parallel", "start stop? * annotations?", [](Call& call) {
    return make_loop(call, [&in = call.in, steps = Steps::of(call)](Builder& /*builder*/, const Body& body) {
      trace_parallel(in, body, {steps.count}, steps.start);
    });
  });
  library.function("T.grid", "*extents", grid);
  library.function("T.Persistent", "domain wave_size index group_size?", persistent);
  define_embedded(library, "schedulers", "T.BaseTileScheduler T.PersistentTileScheduler");
  library.function("T.loop_break T.break_loop", "", emits(ir::Break{}));
  library.function("T.continue_loop", "", emits(ir::Continue{}));
}

}  // namespace tilert::frontend
