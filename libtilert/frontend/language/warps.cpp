// What the lanes of a warp do together.

#include <algorithm>
#include <bit>

#include "frontend/language/language.h"
#include "frontend/language/threads.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "target/target.h"

namespace tilert::frontend {
namespace {

using ir::ExprKind;
using ir::ShuffleMode;

ir::Expr mask_of(const Call& call) {
  return call.has("mask") ? to_expr(call["mask"], kUInt32, call.describe("mask")) : ir::every_lane();
}

/// A warp is 32 threads for every op but those that TileLang widens on AMD: votes, and the numbers of lanes and warps.
int64_t wave_threads(const Call& call) { return std::max(call.in.ask_device("arch").warp_size, kWarpThreads); }

ir::Expr value_of(const Call& call) {
  ir::Expr value = to_expr(call["value"], call.describe("value"));
  if (value.type().bits() > 64)
    throw mistake("{} takes at most 64 bits, and a {} has {}", call.name, value.type().name(), value.type().bits());
  return value;
}

Native::Body shuffle(ShuffleMode mode, const char* lane) {
  return [=](Call& call) -> Value {
    const int64_t width = call.integer("width", kWarpThreads);
    if (!std::has_single_bit<uint64_t>(width) || width < 1 || (width > kWarpThreads && width != wave_threads(call))) {
      throw mistake("{} must be 1, 2, 4, 8, 16 or 32, not {}", call.describe("width"), width)
          .note("on gfx90a, gfx942 and gfx950 it may also be 64");
    }
    const ir::Expr value = value_of(call);
    return emit_for_result(call.in.builder(), value.type(),
                           ir::Shuffle{{}, value, int32_argument(call, lane), mode, width, mask_of(call)});
  };
}

Native::Body reduce(ExprKind kind) {
  return [kind](Call& call) -> Value {
    Builder& builder = call.in.builder();
    ir::Expr value = builder.snapshot(value_of(call));
    const bool is_bitwise = kind == ExprKind::And || kind == ExprKind::Or;
    if (is_bitwise ? value.type().is_float() : value.type().is_bool())
      throw mistake("{} does not work on {}", call.name, value.type().name());
    if (builder.kernel().threads % kWarpThreads != 0)
      throw mistake("{} needs whole warps, and the block has {} threads", call.name, builder.kernel().threads);
    for (int64_t flip = kWarpThreads / 2; flip > 0; flip /= 2) {
      const ir::Expr other = emit_for_result(builder, value.type(), ir::Shuffle{{}, value, ir::constant(flip)});
      const ir::Var joined = ir::variable("joined", value.type());
      builder.emit(ir::Let{joined, ir::binary(kind, value, other)});
      value = joined;
    }
    return value;
  };
}

ir::Expr ballot(const Call& call, const ir::Expr& predicate) {
  return emit_for_result(call.in.builder(), kUInt32, ir::Ballot{{}, predicate, mask_of(call)});
}

/// A mask has a bit for each lane of a warp, so a vote that is given one is the warp's alone.
ir::Expr votes(const Call& call, const ir::Expr& predicate) {
  const int64_t wave = wave_threads(call);
  if (wave == kWarpThreads || !ir::same(mask_of(call), ir::every_lane()))
    return ir::cast(ballot(call, predicate), kUInt64);
  return emit_for_result(call.in.builder(), kUInt64, ir::Ballot{.predicate = predicate, .width = wave});
}

ir::Expr predicate_of(const Call& call) { return to_condition(call["predicate"], call.describe("predicate")); }

ir::Expr match_any(const Call& call) {
  return emit_for_result(call.in.builder(), kUInt32, ir::Match{{}, value_of(call), mask_of(call)});
}

Value match_all(Call& call) {
  const ir::Expr agreeing = match_any(call);
  return ir::select(ir::equal(agreeing, ballot(call, ir::boolean(true))), mask_of(call), ir::constant(0, kUInt32));
}

ir::Expr active_lanes(const Call& call) { return emit_for_result(call.in.builder(), kUInt32, ir::ActiveLanes{}); }

ir::Expr size_argument(const Call& call, std::string_view parameter, int64_t usual) {
  const ir::Expr size = call.has(parameter) ? int32_argument(call, parameter) : ir::constant(usual);
  if (size.range().max < 1) throw mistake("{} must be at least 1", call.describe(parameter));
  return size;
}

ir::Expr thread_of(const Call& call) { return call.in.builder().kernel().thread_index; }
ir::Expr warp_of(const Call& call) { return thread_of(call) / size_argument(call, "warp_size", wave_threads(call)); }

Value elect(Call& call) {
  const int64_t extent = integer_within(call, "thread_extent", 0, INT16_MAX);
  const int64_t warps = (extent + kWarpThreads - 1) / kWarpThreads;
  return at_run_time(ir::equal(extent == 0 ? thread_of(call) : thread_of(call) % (warps * kWarpThreads), 0));
}

/// Counts set bits from `base` upward or, for a negative `offset`, downward. Gives all ones if there are too few.
Value nth_set_bit(Call& call) {
  Builder& builder = call.in.builder();
  const ir::Expr mask = builder.snapshot(mask_of(call));
  const ir::Expr base = builder.snapshot(int32_argument(call, "base"));
  const ir::Expr offset = builder.snapshot(int32_argument(call, "offset"));
  const ir::Element found = thread_variable(builder, "found", ir::every_lane());
  const ir::Element wanted = thread_variable(builder, "wanted", ir::max(ir::max(offset, 0 - offset), 1));
  builder.for_each({ir::select(ir::equal(offset, 0), ir::constant(1), ir::constant(32))}, [&](const Indices& step) {
    const ir::Expr place = ir::cast(ir::select(offset < 0, base - step[0], base + step[0]), kUInt32);
    builder.when((place < 32) & ir::equal(ir::binary(ExprKind::Shr, mask, place & 31) & 1, 1), [&] {
      builder.emit(ir::Store{wanted, load(wanted) - 1});
      builder.when(ir::equal(load(wanted), 0), [&] { builder.emit(ir::Store{found, place}); });
    });
  });
  return load(found);
}

void define_shuffles(Library& library) {
  library.function("T.shfl_sync", "value srcLane width? mask?", shuffle(ShuffleMode::Index, "srcLane"));
  library.function("T.shfl_xor", "value delta width? mask?", shuffle(ShuffleMode::Xor, "delta"));
  library.function("T.shfl_up", "value delta width? mask?", shuffle(ShuffleMode::Up, "delta"));
  library.function("T.shfl_down", "value delta width? mask?", shuffle(ShuffleMode::Down, "delta"));
  library.function("T.tvm_warp_shuffle", "mask value warp_id width warp_size dtype?",
                   shuffle(ShuffleMode::Index, "warp_id"));
  constexpr std::string_view kByOffset = "mask value offset width warp_size dtype?";
  library.function("T.tvm_warp_shuffle_up", kByOffset, shuffle(ShuffleMode::Up, "offset"));
  library.function("T.tvm_warp_shuffle_down", kByOffset, shuffle(ShuffleMode::Down, "offset"));
  library.function("T.warp_reduce_sum", "value", reduce(ExprKind::Add));
  library.function("T.warp_reduce_max", "value", reduce(ExprKind::Max));
  library.function("T.warp_reduce_min", "value", reduce(ExprKind::Min));
  library.function("T.warp_reduce_bitand", "value", reduce(ExprKind::And));
  library.function("T.warp_reduce_bitor", "value", reduce(ExprKind::Or));
}

void define_votes(Library& library) {
  library.function("T.ballot_sync T.ballot", "predicate mask?",
                   [](Call& call) { return votes(call, predicate_of(call)); });
  library.function("T.any_sync", "predicate mask?",
                   [](Call& call) { return ir::cast(0 < votes(call, predicate_of(call)), kInt32); });
  library.function("T.all_sync", "predicate mask?", [](Call& call) {
    return ir::cast(ir::equal(votes(call, ir::logical_not(predicate_of(call))), 0), kInt32);
  });
  library.function("T.match_any_sync", "value mask?", match_any);
  library.function("T.match_all_sync", "value mask?", match_all);
  library.function("T.activemask", "", [](Call& call) { return ir::cast(active_lanes(call), kUInt64); });
  library.function("T.tvm_warp_activemask", "dtype?", active_lanes);
  library.function("T.__fns", "mask base offset", nth_set_bit);
}

}  // namespace

void define_warps(Library& library) {
  define_shuffles(library);
  define_votes(library);
  library.function("T.sync_warp", "mask?", [](Call& call) {
    call.in.builder().emit(ir::SyncWarp{mask_of(call)});
    return Value();
  });
  library.function("T.get_lane_idx", "warp_size?", [](Call& call) {
    return at_run_time(thread_of(call) % size_argument(call, "warp_size", wave_threads(call)));
  });
  library.function("T.get_warp_idx T.get_warp_idx_sync", "warp_size?",
                   [](Call& call) { return at_run_time(warp_of(call)); });
  library.function("T.get_warp_group_idx", "warp_size? warps_per_group?", [](Call& call) {
    return at_run_time(warp_of(call) / size_argument(call, "warps_per_group", kWarpGroupThreads / kWarpThreads));
  });
  library.function("T.shuffle_elect", "thread_extent", elect);
}

}  // namespace tilert::frontend
