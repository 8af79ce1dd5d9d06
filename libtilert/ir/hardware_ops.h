#pragma once

// One op for each hardware instruction, with the meaning that the PTX manual gives it.
// An operand in registers is an Element of a Local buffer: the first of that many neighbouring elements, in the order
// in which the instruction packs them. Its index is a constant once unrolled loops are unrolled.
// A hint, or a fence, commit or wait for an engine that the target lacks, does nothing there.

#include "ir/ops.h"

namespace tilert::ir {

/// A warp is 32 threads on every target. An op with a `mask` waits for the lanes in it, which must all give that mask.
inline Expr every_lane() { return constant(UINT32_MAX, kUInt32); }

enum class ShuffleMode : uint8_t { Index, Xor, Up, Down };
inline constexpr std::array<std::string_view, 4> kShuffleModeNames{"index", "xor", "up", "down"};

/// shfl.sync, for any value of up to 64 bits.
struct Shuffle {
  static constexpr std::string_view kName = "shuffle";
  Var result;
  Expr value;
  Expr lane;  ///< int32: the lane to read, the bits to flip in this thread's, or how far up or down to look.
  ShuffleMode mode = ShuffleMode::Xor;
  int64_t width = 32;  ///< The warp acts as groups of this many lanes, a power of two up to a whole wave.
  Expr mask = every_lane();

  void fields(Fields& f) {
    f.value("value", value);
    f.value("lane", lane);
    f.choice("mode", mode, kShuffleModeNames);
    f.number("width", width);
    f.value("mask", mask);
    f.defines("result", result);
  }
};

/// vote.sync.ballot: the lanes whose `predicate` holds, as a uint32.
struct Ballot {
  static constexpr std::string_view kName = "ballot";
  Var result;
  Expr predicate;
  Expr mask = every_lane();
  int64_t width = 32;  ///< Or 64, for a whole AMD wave and a uint64 result.

  void fields(Fields& f) {
    f.value("predicate", predicate);
    f.value("mask", mask);
    f.number("width", width);
    f.defines("result", result);
  }
};

/// match.any.sync: the lanes whose `value` has the same bits as this one's, as a uint32.
struct Match {
  static constexpr std::string_view kName = "match";
  Var result;
  Expr value;
  Expr mask = every_lane();

  void fields(Fields& f) {
    f.value("value", value);
    f.value("mask", mask);
    f.defines("result", result);
  }
};

/// activemask: the lanes that happen to run this op together, as a uint32.
struct ActiveLanes {
  static constexpr std::string_view kName = "active_lanes";
  Var result;

  void fields(Fields& f) { f.defines("result", result); }
};

/// elect.sync: a bool that is true in one lane of the warp, the same each time. All its lanes run it. Under such a
/// condition ptxas knows that one thread runs, and issues TMA from uniform registers.
struct Elect {
  static constexpr std::string_view kName = "elect";
  Var result;

  void fields(Fields& f) { f.defines("result", result); }
};

/// bar.red.popc: the block's Barrier, which also counts, as an int32, the threads whose `predicate` holds.
struct BarrierCount {
  static constexpr std::string_view kName = "barrier_count";
  Var result;
  Expr predicate;

  void fields(Fields& f) {
    f.value("predicate", predicate);
    f.defines("result", result);
  }
};

/// Ends the thread. Nothing that waits for a whole warp, block, cluster or grid waits for it any more.
struct Exit {
  static constexpr std::string_view kName = "exit";
  void fields(Fields& /*f*/) {}
};

/// Ordered as an Atomic is, over the whole device. A thread may spin on one.
struct AtomicLoad {
  static constexpr std::string_view kName = "atomic_load";
  Var result;
  Element from;
  MemoryOrder order = MemoryOrder::SeqCst;

  void fields(Fields& f) {
    f.element("from", from, Access::Read);
    f.choice("order", order, kMemoryOrderNames);
    f.defines("result", result);
  }
};

struct AtomicStore {
  static constexpr std::string_view kName = "atomic_store";
  Element to;
  Expr value;
  MemoryOrder order = MemoryOrder::SeqCst;

  void fields(Fields& f) {
    f.value("value", value);
    f.element("to", to, Access::Write);
    f.choice("order", order, kMemoryOrderNames);
  }
};

/// printf. `format` takes each int64 of `values` as %lld, each uint64 as %llu and each float64 as %f.
struct Print {
  static constexpr std::string_view kName = "print";
  static constexpr size_t kMostValues = 32;
  std::string format;
  std::vector<Expr> values;

  void fields(Fields& f) {
    f.text("format", format);
    f.values("values", values);
  }
};

/// ldmatrix.m8n8.b16: `count` (1, 2 or 4) matrices, each into 4 bytes of `registers`.
struct LoadMatrix {
  static constexpr std::string_view kName = "load_matrix";
  Element registers;
  Element row;  ///< The 16 bytes of shared memory that this lane points at.
  int64_t count = 4;
  bool transpose = false;

  void fields(Fields& f) {
    f.element("registers", registers, Access::Write);
    f.element("row", row, Access::Read);
    f.number("count", count);
    f.flag("transpose", transpose);
  }
};

/// stmatrix.m8n8.b16, the reverse of LoadMatrix.
struct StoreMatrix {
  static constexpr std::string_view kName = "store_matrix";
  Element registers;
  Element row;
  int64_t count = 4;
  bool transpose = false;

  void fields(Fields& f) {
    f.element("registers", registers, Access::Read);
    f.element("row", row, Access::Write);
    f.number("count", count);
    f.flag("transpose", transpose);
  }
};

/// mma.sync.row.col, or on AMD an MFMA or WMMA: c[m, n] += a[m, k] · b[k, n], in a shape that the target has for the
/// types of the buffers. NVIDIA reads the upper 19 bits of a float32, as tf32.
struct Mma {
  static constexpr std::string_view kName = "mma";
  Element a;
  Element b;
  Element c;
  int64_t m = 16;
  int64_t n = 8;
  int64_t k = 16;
  bool saturates = false;  ///< Integer sums stop at the limits of int32.

  void fields(Fields& f) {
    f.element("a", a, Access::Read);
    f.element("b", b, Access::Read);
    f.element("c", c, Access::Update);
    f.number("m", m);
    f.number("n", n);
    f.number("k", k);
    f.flag("saturates", saturates);
  }
};

/// cp.async of 4, 8 or 16 bytes from global to shared memory. Unless `valid` it reads nothing and writes zeros.
struct CpAsync {
  static constexpr std::string_view kName = "cp_async";
  Element from;
  Element to;
  int64_t bytes = 16;
  Expr valid = boolean(true);

  void fields(Fields& f) {
    f.element("from", from, Access::Read);
    f.element("to", to, Access::Write);
    f.number("bytes", bytes);
    f.value("valid", valid);
  }
};

struct CpAsyncCommit {
  static constexpr std::string_view kName = "cp_async_commit";
  void fields(Fields& /*f*/) {}
};

struct CpAsyncWait {
  static constexpr std::string_view kName = "cp_async_wait";
  int64_t pending = 0;

  void fields(Fields& f) { f.number("pending", pending); }
};

/// cp.async.mbarrier.arrive: the current phase of `barrier` also waits for all of this thread's earlier CpAsync ops.
struct CpAsyncArrive {
  static constexpr std::string_view kName = "cp_async_arrive";
  Element barrier;
  bool counts = true;  ///< As one of the arrivals that the barrier was initialised with.

  void fields(Fields& f) {
    f.element("barrier", barrier, Access::Update);
    f.flag("counts", counts);
  }
};

/// fence.proxy.async: orders this thread's ordinary accesses to shared memory before those of TMA and wgmma.
struct FenceProxyAsync {
  static constexpr std::string_view kName = "fence_proxy_async";
  void fields(Fields& /*f*/) {}
};

/// An mbarrier is an element of a shared uint64 buffer.
struct MbarrierInit {
  static constexpr std::string_view kName = "mbarrier_init";
  Element barrier;
  int64_t arrivals = 1;

  void fields(Fields& f) {
    f.element("barrier", barrier, Access::Write);
    f.number("arrivals", arrivals);
  }
};

/// Arrives, after adding `expect_bytes` to what the current phase waits for.
struct MbarrierArrive {
  static constexpr std::string_view kName = "mbarrier_arrive";
  Element barrier;
  int64_t expect_bytes = 0;
  Expr block;  ///< int32 or absent: the rank in the cluster of the block whose `barrier` is meant.

  void fields(Fields& f) {
    f.element("barrier", barrier, Access::Update);
    f.number("expect_bytes", expect_bytes);
    f.value("block", block);
  }
};

/// Adds `bytes`, an int32, to what the current phase waits for. The phase must still lack an arrival.
struct MbarrierExpect {
  static constexpr std::string_view kName = "mbarrier_expect";
  Element barrier;
  Expr bytes;

  void fields(Fields& f) {
    f.element("barrier", barrier, Access::Update);
    f.value("bytes", bytes);
  }
};

/// Waits until the phase of this parity (an int32, 0 or 1) has completed.
struct MbarrierWait {
  static constexpr std::string_view kName = "mbarrier_wait";
  Element barrier;
  Expr parity;

  void fields(Fields& f) {
    f.element("barrier", barrier, Access::Read);
    f.value("parity", parity);
  }
};

/// prefetch.tensormap: a hint that TMA is about to use it.
struct PrefetchTensorMap {
  static constexpr std::string_view kName = "prefetch_tensor_map";
  int64_t tensor_map = 0;

  void fields(Fields& f) { f.number("tensor_map", tensor_map); }
};

/// cp.async.bulk.tensor of one box into shared memory, zero outside the tensor. Coordinates are int32, innermost first.
struct TmaLoad {
  static constexpr std::string_view kName = "tma_load";
  int64_t tensor_map = 0;  ///< Index into Kernel::tensor_maps.
  std::vector<Expr> coordinates;
  Element to;
  Element barrier;
  /// int32 or absent: a bit for each block of the cluster that gets the box at its `to`, and the bytes at its
  /// `barrier`.
  Expr multicast;
  Eviction eviction = Eviction::Normal;
  bool paired = false;  ///< cta_group::2: the bytes count at `barrier` in the even block of this one's pair.

  void fields(Fields& f) {
    f.number("tensor_map", tensor_map);
    f.values("coordinates", coordinates);
    f.element("to", to, Access::Write);
    f.element("barrier", barrier, Access::Update);
    f.value("multicast", multicast);
    f.choice("eviction", eviction, kEvictionNames);
    f.flag("paired", paired);
  }
};

/// The reverse of TmaLoad, completing in a bulk group. What lies beyond the tensor is dropped.
struct TmaStore {
  static constexpr std::string_view kName = "tma_store";
  int64_t tensor_map = 0;
  std::vector<Expr> coordinates;
  Element from;
  Eviction eviction = Eviction::Normal;

  void fields(Fields& f) {
    f.number("tensor_map", tensor_map);
    f.values("coordinates", coordinates);
    f.element("from", from, Access::Read);
    f.choice("eviction", eviction, kEvictionNames);
  }
};

struct TmaStoreCommit {
  static constexpr std::string_view kName = "tma_store_commit";
  void fields(Fields& /*f*/) {}
};

/// cp.async.bulk.wait_group: waits until at most `pending` groups are still reading shared memory.
struct TmaStoreWait {
  static constexpr std::string_view kName = "tma_store_wait";
  int64_t pending = 0;
  bool until_written = false;  ///< And until the others have reached global memory.

  void fields(Fields& f) {
    f.number("pending", pending);
    f.flag("until_written", until_written);
  }
};

/// cp.async.bulk of `bytes`, an int32 multiple of 16, which are counted at `barrier` as those of a TmaLoad are.
/// `from` is global, or else shared with `block` given.
struct BulkCopy {
  static constexpr std::string_view kName = "bulk_copy";
  Element from;
  Element to;
  Expr bytes;
  Element barrier;
  Expr block;  ///< int32 or absent: the rank of the block whose `to` and `barrier` are meant.

  void fields(Fields& f) {
    f.element("from", from, Access::Read);
    f.element("to", to, Access::Write);
    f.value("bytes", bytes);
    f.element("barrier", barrier, Access::Update);
    f.value("block", block);
  }
};

struct WgmmaFence {
  static constexpr std::string_view kName = "wgmma_fence";
  void fields(Fields& /*f*/) {}
};

/// wgmma.mma_async.m64nNkK with K filling 32 bytes of `input`, or 64 if a is sparse. It takes float16, bfloat16, tf32
/// or an 8-bit float into float32, float16 into float16, and int8 into int32.
struct Wgmma {
  static constexpr std::string_view kName = "wgmma";
  int64_t n = 8;
  DType input = kFloat16;
  Element c;            ///< n / 2 elements.
  Element a_registers;  ///< Its buffer is absent when `a_descriptor` is given.
  Expr a_descriptor;    ///< uint64.
  Expr b_descriptor;
  bool a_mn_major = false;
  bool b_mn_major = false;
  Expr accumulate = boolean(true);
  bool negates = false;          ///< Subtracts the product.
  Element metadata;              ///< One register, if a is 2:4 sparse.
  int64_t selector = 0;          ///< Which lanes of each four supply `metadata`.
  std::vector<BufferRef> tiles;  ///< Tile IR: those that the descriptors may describe.

  void fields(Fields& f) {
    f.number("n", n);
    f.dtype("input", input);
    f.element("c", c, Access::Update);
    f.element("a_registers", a_registers, Access::Read);
    f.value("a_descriptor", a_descriptor);
    f.value("b_descriptor", b_descriptor);
    f.flag("a_mn_major", a_mn_major);
    f.flag("b_mn_major", b_mn_major);
    f.value("accumulate", accumulate);
    f.flag("negates", negates);
    f.element("metadata", metadata, Access::Read);
    f.number("selector", selector);
    f.buffers("tiles", tiles, Access::Read);
  }
};

struct WgmmaCommit {
  static constexpr std::string_view kName = "wgmma_commit";
  void fields(Fields& /*f*/) {}
};

struct WgmmaWait {
  static constexpr std::string_view kName = "wgmma_wait";
  int64_t pending = 0;
  /// Whole Local buffers that the finished groups hand back. No use of them may move above the wait.
  std::vector<BufferRef> accumulators;
  std::vector<BufferRef> tiles;  ///< Tile IR: those that were being read until here.

  void fields(Fields& f) {
    f.number("pending", pending);
    f.buffers("accumulators", accumulators, Access::Update);
    f.buffers("tiles", tiles, Access::Read);
  }
};

/// setmaxnreg: from here on, each thread of the warp group has `count` registers, a multiple of 8 from 24 to 256.
/// An increase waits until other warp groups have given up as many. See entry_registers for what they begin with.
struct SetRegisters {
  static constexpr std::string_view kName = "set_registers";
  int64_t count = 0;
  bool increase = false;

  void fields(Fields& f) {
    f.number("count", count);
    f.flag("increase", increase);
  }
};

/// barrier.cluster.arrive, by whole warps. Each thread of the cluster arrives and then waits, or ends.
///
/// A block may touch another's shared memory only after such a barrier has shown that it runs, and the other may not
/// end until it knows that this is over.
struct ClusterArrive {
  static constexpr std::string_view kName = "cluster_arrive";
  bool relaxed = false;  ///< Makes only earlier MbarrierInit ops visible, not all earlier writes, and is cheaper.

  void fields(Fields& f) { f.flag("relaxed", relaxed); }
};

struct ClusterWait {
  static constexpr std::string_view kName = "cluster_wait";
  void fields(Fields& /*f*/) {}
};

/// A Load of 1 to 16 bytes from the shared memory of the cluster's block of rank `block`, an int32.
struct RemoteLoad {
  static constexpr std::string_view kName = "remote_load";
  Var result;
  Element from;
  Expr block;

  void fields(Fields& f) {
    f.element("from", from, Access::Read);
    f.value("block", block);
    f.defines("result", result);
  }
};

struct RemoteStore {
  static constexpr std::string_view kName = "remote_store";
  Element to;
  Expr value;
  Expr block;

  void fields(Fields& f) {
    f.value("value", value);
    f.element("to", to, Access::Write);
    f.value("block", block);
  }
};

/// A Barrier for every thread of the launch, whose blocks must then all fit on the device at once.
struct GridBarrier {
  static constexpr std::string_view kName = "grid_barrier";
  void fields(Fields& /*f*/) {}
};

/// griddepcontrol.launch_dependents: once every block has run it or ended, the stream's next kernel may start early.
struct StartNextKernel {
  static constexpr std::string_view kName = "start_next_kernel";
  void fields(Fields& /*f*/) {}
};

/// griddepcontrol.wait: until the stream's previous kernel has finished. Only a kernel that holds one can start early,
/// and none of its threads may touch global memory before it.
struct AwaitPreviousKernel {
  static constexpr std::string_view kName = "await_previous_kernel";
  void fields(Fields& /*f*/) {}
};

/// Those whose result, or whose effect, depends on how many threads run them or on which.
using PerThreadOps = OpList<Shuffle, Ballot, Match, ActiveLanes, Elect, BarrierCount, AtomicLoad, Print, MbarrierArrive,
                            MbarrierExpect, CpAsyncArrive>;

using HardwareOps =
    OpList<Shuffle, Ballot, Match, ActiveLanes, Elect, BarrierCount, Exit, AtomicLoad, AtomicStore, Print, LoadMatrix,
           StoreMatrix, Mma, CpAsync, CpAsyncCommit, CpAsyncWait, CpAsyncArrive, FenceProxyAsync, MbarrierInit,
           MbarrierArrive, MbarrierExpect, MbarrierWait, PrefetchTensorMap, TmaLoad, TmaStore, TmaStoreCommit,
           TmaStoreWait, BulkCopy, WgmmaFence, Wgmma, WgmmaCommit, WgmmaWait, SetRegisters, ClusterArrive, ClusterWait,
           RemoteLoad, RemoteStore, GridBarrier, StartNextKernel, AwaitPreviousKernel>;

struct Kernel;

/// The registers that each thread begins with, if the kernel has a SetRegisters, and else 0. As ptxas chooses: as many
/// as fit a multiprocessor, but no more than any SetRegisters asks for. That many for each thread is all the block has.
int64_t entry_registers(const Kernel& kernel);

}  // namespace tilert::ir
