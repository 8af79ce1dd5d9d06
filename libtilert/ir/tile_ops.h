#pragma once

// The ops of tile IR alone. The block's threads run each one together.

#include "ir/ops.h"

namespace tilert::ir {

/// Independent iterations, each run once by some thread. The body holds no tile op but a nested Parallel.
struct Parallel {
  static constexpr std::string_view kName = "parallel";
  std::vector<Var> indices;
  std::vector<Expr> extents;
  Block body;
  /// Which threads run each iteration. infer_layouts sets it on loops that touch fragments.
  std::optional<layout::FragmentLayout> layout;

  void fields(Fields& f) {
    f.values("extents", extents);
    f.defines_each("indices", indices);
    f.layout("layout", layout);
    f.block("body", body);
  }
};

/// Copies with a cast. Without their constant extents of 1, the two regions have the same extents in the same order.
/// What lies outside the source buffer reads as 0 (a global one: as its safe value), and what lies outside the
/// destination is dropped.
struct Copy {
  static constexpr std::string_view kName = "copy";
  Region from;
  Region to;
  bool atomic_add = false;  ///< Adds each element to the destination atomically.
  bool allow_tma = true;
  Eviction eviction = Eviction::Normal;

  void fields(Fields& f) {
    f.region("from", from, Access::Read);
    f.region("to", to, atomic_add ? Access::Update : Access::Write);
    f.flag("atomic_add", atomic_add);
    f.flag("allow_tma", allow_tma);
    f.choice("eviction", eviction, kEvictionNames);
  }
};

/// `value` has the buffer's type.
struct Fill {
  static constexpr std::string_view kName = "fill";
  Region to;
  Expr value;

  void fields(Fields& f) {
    f.value("value", value);
    f.region("to", to, Access::Write);
  }
};

enum class WarpPolicy : uint8_t { Square, FullRow, FullCol };
inline constexpr std::array<std::string_view, 3> kWarpPolicyNames{"square", "full_row", "full_col"};

/// c[M, N] += a[M, K] · b[K, N], over the last two dimensions of each region; all extents are constants, and the others
/// are 1. No operand is global, and a and b have one type. A transpose flag says that operand is stored the other way.
struct Gemm {
  static constexpr std::string_view kName = "gemm";
  Region a;
  Region b;
  Region c;
  bool transpose_a = false;
  bool transpose_b = false;
  Expr clear = boolean(false);  ///< Overwrites c.
  WarpPolicy policy = WarpPolicy::Square;
  bool in_flight = false;  ///< May return before it is done; a GemmWait follows.
  /// If given, a is 2:4 sparse and half as deep, and this is uint16[M, K / 16]: for each four along k, from the low
  /// bits up, the 2-bit positions of the two that a keeps. A float32 counts as two elements that are kept together.
  Region metadata;
  /// If given, a[i, k] is multiplied by a_scales[i, k / run] and b[k, j] by b_scales[j, k / run], where the runs fill
  /// K.
  Region a_scales;
  Region b_scales;

  // Set by the passes.
  std::string atom;      ///< The target's matrix instruction; empty for the plain lowering.
  int64_t groups_m = 1;  ///< How the warps, or warp groups, split c.
  int64_t groups_n = 1;

  int64_t m() const { return *c.extents.end()[-2].as_integer(); }
  int64_t n() const { return *c.extents.back().as_integer(); }
  int64_t k() const { return *b.extents.end()[transpose_b ? -1 : -2].as_integer(); }

  void fields(Fields& f) {
    f.region("a", a, Access::Read);
    f.region("b", b, Access::Read);
    f.region("c", c, Access::Update);
    f.flag("transpose_a", transpose_a);
    f.flag("transpose_b", transpose_b);
    f.value("clear", clear);
    f.choice("policy", policy, kWarpPolicyNames);
    f.text("atom", atom);
    f.number("groups_m", groups_m);
    f.number("groups_n", groups_n);
    f.flag("in_flight", in_flight);
    f.region("metadata", metadata, Access::Read);
    f.region("a_scales", a_scales, Access::Read);
    f.region("b_scales", b_scales, Access::Read);
  }
};

/// Reduces dimension `dim` of `from` into `to`, which lacks it or has 1 there (a 1-D `from` gives shape [1]). Extents
/// are constants and neither region is global. Elements are cast to `to`'s type first, and joined in no fixed order.
struct Reduce {
  static constexpr std::string_view kName = "reduce";
  Region from;
  Region to;
  int64_t dim = 0;
  Combine combine = Combine::Add;
  bool absolute = false;       ///< Joins the elements' magnitudes.
  bool clear = true;           ///< If not, the result is joined with the old `to`, once.
  bool propagate_nan = false;  ///< For Max and Min.
  /// Set by the passes: shared memory for the partial results of warps that share a row.
  std::vector<BufferRef> scratch;

  void fields(Fields& f) {
    f.region("from", from, Access::Read);
    f.region("to", to, clear ? Access::Write : Access::Update);
    f.number("dim", dim);
    f.choice("combine", combine, kCombineNames);
    f.flag("absolute", absolute);
    f.flag("clear", clear);
    f.flag("propagate_nan", propagate_nan);
    f.buffers("scratch", scratch, Access::Update);
  }
};

enum class CopyEngine : uint8_t { CpAsync, Tma };
inline constexpr std::array<std::string_view, 2> kCopyEngineNames{"cp_async", "tma"};

/// Starts a Copy of one type between global and shared memory, and goes on. A TMA load adds its bytes to what `barrier`
/// expects; a TMA store and a cp.async join the open group of the threads that issue them. Where the engine cannot do
/// it, the copy is complete, for all the threads that ran it, when the op ends.
struct StartCopy {
  static constexpr std::string_view kName = "start_copy";
  Region from;
  Region to;
  CopyEngine engine = CopyEngine::CpAsync;
  Element barrier;  ///< For a TMA load.
  Expr multicast;   ///< int32 or absent: the blocks of the cluster that a TMA load also reaches, as a mask.
  Eviction eviction = Eviction::Normal;
  bool paired = false;  ///< Both blocks of a pair make such a load, and the even one's `barrier` counts them all.

  // Set by the passes.
  int64_t tensor_map = -1;   ///< Index into Kernel::tensor_maps.
  bool is_expected = false;  ///< Something else adds the bytes to what `barrier` expects.

  void fields(Fields& f) {
    f.region("from", from, Access::Read);
    f.region("to", to, Access::Write);
    f.choice("engine", engine, kCopyEngineNames);
    f.element("barrier", barrier, Access::Update);
    f.value("multicast", multicast);
    f.choice("eviction", eviction, kEvictionNames);
    f.number("tensor_map", tensor_map);
    f.flag("is_expected", is_expected);
    f.flag("paired", paired);
  }
};

/// Waits until at most `pending` in-flight gemms are unfinished. The passes fill in the lists.
struct GemmWait {
  static constexpr std::string_view kName = "gemm_wait";
  int64_t pending = 0;
  std::vector<BufferRef> accumulators;  ///< Those that may be used again afterwards.
  std::vector<BufferRef> operands;      ///< The tiles that were being read until here.

  void fields(Fields& f) {
    f.number("pending", pending);
    f.buffers("accumulators", accumulators, Access::Update);
    f.buffers("operands", operands, Access::Read);
  }
};

// The passes make the ops below; the front end does not.

/// The `count` threads from `first` on run `body` as if they were the block: its tile ops are collective over them
/// alone, and they alone hold its fragments. `first` counts from the start of the block.
struct Team {
  static constexpr std::string_view kName = "team";
  int64_t first = 0;
  int64_t count = 1;
  Var thread;  ///< int32, from 0 up to `count`.
  Block body;
  /// It and the Team before it are arms of one branch, so neither comes after the other.
  bool is_beside_previous = false;
  /// The user has it signal and wait for other teams, so a barrier between two such could stop both for ever.
  bool is_ordered_by_hand = false;

  void fields(Fields& f) {
    f.number("first", first);
    f.number("count", count);
    f.flag("is_beside_previous", is_beside_previous);
    f.flag("is_ordered_by_hand", is_ordered_by_hand);
    f.defines("thread", thread);
    f.block("body", body);
  }
};

/// A Copy of a whole fragment, laid out as an accumulator, to a tensor of its type. Each warp writes its own rows
/// piece by piece to its part of `scratch`, and starts a TMA store of each. The last of them may still be running.
struct StoreByWarps {
  static constexpr std::string_view kName = "store_by_warps";
  Region from;
  Region to;
  int64_t tensor_map = 0;
  std::vector<BufferRef> scratch;  ///< One buffer, indexed by warp, slot, row and column.

  void fields(Fields& f) {
    f.region("from", from, Access::Read);
    f.region("to", to, Access::Write);
    f.number("tensor_map", tensor_map);
    f.buffers("scratch", scratch, Access::Update);
  }
};

/// Marks where this thread has seen its share of earlier StartCopy ops into `tiles` land. It emits nothing:
/// it tells the hazard analysis that the writes happen here.
struct CopiesLanded {
  static constexpr std::string_view kName = "copies_landed";
  std::vector<BufferRef> tiles;

  void fields(Fields& f) { f.buffers("tiles", tiles, Access::Write); }
};

using TileOps = OpList<Parallel, Copy, Fill, Gemm, Reduce, StartCopy, GemmWait, Team, StoreByWarps, CopiesLanded>;

}  // namespace tilert::ir
