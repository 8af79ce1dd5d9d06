#pragma once

// Blackwell's tensor memory, and the matrix unit that works in it. The memory has 128 lanes of 32-bit columns, and a
// uint32 address holds the lane above the column, from bit 16 on. A *pair* is two blocks of a cluster whose ranks
// differ in their lowest bit; a kernel that uses its matrix units in pairs uses them in no other way.

#include "ir/hardware_ops.h"
#include "ir/tile_ops.h"

namespace tilert::ir {

// Tile ops. One thread of those that run such an op issues it, always the same, and the unit does them in that order.

/// Starts a gemm into tensor memory, and goes on. Its a may lie there too, as may its scales: uint32 that CopyScales
/// has put there, each with the float8_e8m0 factors of four runs.
struct StartGemm {
  static constexpr std::string_view kName = "start_gemm";
  Gemm gemm;
  /// The even block of a pair multiplies for both. Each has its own a and c, and half of the columns of b.
  bool paired = false;
  Expr first_k;  ///< With scales, int32: where the tile begins along k, which chooses among the four factors.
  int64_t a_run = 0;
  int64_t b_run = 0;

  void fields(Fields& f) {
    gemm.fields(f);
    f.flag("paired", paired);
    f.value("first_k", first_k);
    f.number("a_run", a_run);
    f.number("b_run", b_run);
  }
};

/// Copies each 128 uint32 of shared memory, as 32 rows of four, to four columns in each quarter of the lanes.
struct CopyScales {
  static constexpr std::string_view kName = "copy_scales";
  Region from;
  Region to;
  bool paired = false;  ///< In both blocks of the pair.

  void fields(Fields& f) {
    f.region("from", from, Access::Read);
    f.region("to", to, Access::Write);
    f.flag("paired", paired);
  }
};

/// Arrives once at `barrier`, when the earlier StartGemm and CopyScales ops are done.
struct ArriveAfterGemms {
  static constexpr std::string_view kName = "arrive_after_gemms";
  Element barrier;
  bool paired = false;  ///< In both blocks of the pair.

  void fields(Fields& f) {
    f.element("barrier", barrier, Access::Update);
    f.flag("paired", paired);
  }
};

using TensorTileOps = OpList<StartGemm, CopyScales, ArriveAfterGemms>;

/// Tile IR, but run by each thread for itself: the address of an element of tensor memory.
struct TensorAddress {
  static constexpr std::string_view kName = "tensor_address";
  Var result;
  Element of;

  void fields(Fields& f) {
    f.element("of", of, Access::Update);
    f.defines("result", result);
  }
};

// Hardware ops. Each has the fences that order it with barriers.

/// tcgen05.alloc by one warp of each block, which gives up the right to more. It waits until the columns are free.
struct TensorAllocate {
  static constexpr std::string_view kName = "tensor_allocate";
  Element address;  ///< The shared uint32 that receives it.
  int64_t columns = 32;
  bool paired = false;

  void fields(Fields& f) {
    f.element("address", address, Access::Write);
    f.number("columns", columns);
    f.flag("paired", paired);
  }
};

/// tcgen05.dealloc, by the same warp. A block may not end without it.
struct TensorFree {
  static constexpr std::string_view kName = "tensor_free";
  Expr address;
  int64_t columns = 32;
  bool paired = false;

  void fields(Fields& f) {
    f.value("address", address);
    f.number("columns", columns);
    f.flag("paired", paired);
  }
};

/// tcgen05.ld or st of 16 lanes, with its wait. A warp reaches only its own quarter of the lanes.
template <Access RegisterAccess>
struct TensorMove {
  static constexpr std::string_view kName = RegisterAccess == Access::Write ? "tensor_load" : "tensor_store";
  Element registers;
  Expr address;
  int64_t bits = 256;  ///< Or 128: of each lane, for each of `count` steps.
  int64_t count = 1;

  void fields(Fields& f) {
    f.element("registers", registers, RegisterAccess);
    f.value("address", address);
    f.number("bits", bits);
    f.number("count", count);
  }
};
using TensorLoad = TensorMove<Access::Write>;
using TensorStore = TensorMove<Access::Read>;

/// tcgen05.cp.32x128b.warpx4 of the matrix in shared memory that `descriptor` describes.
struct TensorCopy {
  static constexpr std::string_view kName = "tensor_copy";
  Expr address;
  Expr descriptor;
  bool paired = false;

  void fields(Fields& f) {
    f.value("address", address);
    f.value("descriptor", descriptor);
    f.flag("paired", paired);
  }
};

enum class TensorKind : uint8_t { F16, Tf32, F8, I8 };
inline constexpr std::array<std::string_view, 4> kTensorKindNames{"f16", "tf32", "f8f6f4", "i8"};

/// tcgen05.mma, with K filling 32 bytes.
struct TensorMma {
  static constexpr std::string_view kName = "tensor_mma";
  TensorKind kind = TensorKind::F16;
  Expr c_address;
  Expr a_descriptor;  ///< uint64, or absent if `a_address` is given.
  Expr a_address;
  Expr b_descriptor;
  Expr instruction;  ///< The uint32 descriptor of the shapes and types.
  Expr accumulate = boolean(true);
  Expr a_scales;  ///< Their addresses, for the block-scaled form.
  Expr b_scales;
  bool paired = false;
  std::vector<BufferRef> tiles;  ///< Tile IR: those that the descriptors may describe.

  void fields(Fields& f) {
    f.choice("kind", kind, kTensorKindNames);
    f.value("c_address", c_address);
    f.value("a_descriptor", a_descriptor);
    f.value("a_address", a_address);
    f.value("b_descriptor", b_descriptor);
    f.value("instruction", instruction);
    f.value("accumulate", accumulate);
    f.value("a_scales", a_scales);
    f.value("b_scales", b_scales);
    f.flag("paired", paired);
    f.buffers("tiles", tiles, Access::Read);
  }
};

/// tcgen05.commit: arrives at `barrier` when this thread's earlier TensorMma and TensorCopy ops are done.
struct TensorCommit {
  static constexpr std::string_view kName = "tensor_commit";
  Element barrier;
  Expr multicast;  ///< int32 or absent: a bit for each block of the cluster whose `barrier` is meant.
  bool paired = false;

  void fields(Fields& f) {
    f.element("barrier", barrier, Access::Update);
    f.value("multicast", multicast);
    f.flag("paired", paired);
  }
};

/// clusterlaunchcontrol.try_cancel: tries to take over a cluster that has not begun. The 16 bytes of the answer are
/// counted at `barrier`.
struct CancelCluster {
  static constexpr std::string_view kName = "cancel_cluster";
  Element answer;
  Element barrier;
  bool multicast = false;  ///< To every block of this cluster.

  void fields(Fields& f) {
    f.element("answer", answer, Access::Write);
    f.element("barrier", barrier, Access::Update);
    f.flag("multicast", multicast);
  }
};

/// Reads such an answer, as a uint32: along `axis`, the index of the first block of the cluster that was taken over,
/// or 0 if none was; or with an axis of -1, whether one was.
struct QueryCancellation {
  static constexpr std::string_view kName = "query_cancellation";
  Var result;
  Element answer;
  int64_t axis = -1;

  void fields(Fields& f) {
    f.element("answer", answer, Access::Read);
    f.number("axis", axis);
    f.defines("result", result);
  }
};

using TensorHardwareOps = OpList<TensorAllocate, TensorFree, TensorLoad, TensorStore, TensorCopy, TensorMma,
                                 TensorCommit, CancelCluster, QueryCancellation>;

}  // namespace tilert::ir
