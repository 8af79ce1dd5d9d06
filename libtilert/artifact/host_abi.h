#pragma once

// The calling convention between generated host code and whoever runs it. There are two cases:
//   a `cpu` kernel calls out to fail, and for the ops by which its threads, each a fiber, wait for each other;
//   a simulated GPU kernel also calls out for each hardware op, and announces each access to memory.
// A `site` is an index into DeviceCode::sites.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace tilert::host {

/// What generated code asks for. Most are the IR op of the name in kOpNames.
///
/// The operands are 64-bit words, one run for each field of the op, in the order of its `fields()`:
///   value                  its bits, zero-extended; kAbsent if it is absent
///   values                 their count, then each as a value
///   number, flag, choice   the integer
///   dtype                  its Scalar
///   element                its host address, then the Scalar of its buffer; two zeros if it is absent
///   buffers                their count, then the host address and the bytes of each
///   text                   nothing
///   defines                nothing: the variable takes the low bits of what the call returns
/// So registers are passed as addresses in the thread's own arrays, which any later call may read or write.
enum class Op : uint32_t {
  /// A failed Assert or a division by zero; the site's message says which. It has no operands and never returns:
  /// the thread is abandoned, and the launch ends with a KernelFault error.
  Fail,
  /// The site's message is the format.
  Print,
  /// Lets other threads run, since this one may be spinning until they do. It has no operands.
  Yield,
  /// Given an address in shared memory and a rank in the cluster, returns that of the same byte of that block.
  MapShared,
  /// Returns what the caller has registered under the site's message. Its operand says whether that is packed.
  FindFunction,
  Exit,
  Barrier,
  BarrierCount,
  SyncWarp,
  Shuffle,
  Ballot,
  Match,
  ActiveLanes,
  Elect,
  ClusterArrive,
  ClusterWait,
  GridBarrier,
  MbarrierInit,
  MbarrierArrive,
  MbarrierWait,
  CpAsync,
  CpAsyncArrive,
  LoadMatrix,
  StoreMatrix,
  Mma,
  SparseMma,
  ScaledMma,
  BitMma,
  // Only the simulator has the rest,
  /// Follows the announcement of an atomic that orders memory or whose result is used. Its operands are the address,
  /// and whether it releases, whether it acquires, and whether the thread learns the value.
  OrderAtomic,
  CpAsyncCommit,
  CpAsyncWait,
  // these only from sm_90 on,
  FenceProxyAsync,
  MbarrierExpect,
  TmaLoad,
  TmaStore,
  TmaStoreCommit,
  TmaStoreWait,
  BulkCopy,
  WgmmaFence,
  Wgmma,
  WgmmaCommit,
  WgmmaWait,
  SetRegisters,
  // and these only with tensor memory.
  TensorAllocate,
  TensorFree,
  TensorLoad,
  TensorStore,
  TensorCopy,
  TensorMma,
  TensorCommit,
  CancelCluster,
  QueryCancellation,
};

// clang-format off
inline constexpr auto kOpNames = std::to_array<std::string_view>({
    "fail", "print", "yield", "map_shared", "find_function", "exit", "barrier", "barrier_count", "sync_warp", "shuffle",
    "ballot", "match", "active_lanes", "elect", "cluster_arrive", "cluster_wait", "grid_barrier", "mbarrier_init",
    "mbarrier_arrive", "mbarrier_wait", "cp_async", "cp_async_arrive", "load_matrix", "store_matrix", "mma",
    "sparse_mma", "scaled_mma", "bit_mma", "order_atomic", "cp_async_commit", "cp_async_wait", "fence_proxy_async",
    "mbarrier_expect", "tma_load", "tma_store", "tma_store_commit", "tma_store_wait", "bulk_copy", "wgmma_fence",
    "wgmma", "wgmma_commit", "wgmma_wait", "set_registers", "tensor_allocate", "tensor_free", "tensor_load",
    "tensor_store", "tensor_copy", "tensor_mma", "tensor_commit", "cancel_cluster", "query_cancellation"});
// clang-format on

inline constexpr uint64_t kAbsent = ~uint64_t{0};

enum class Access : uint32_t { Load, Store, Atomic };

/// Registers are the Local buffers that some Wgmma of the kernel names. Other Local buffers are not announced.
/// Cluster is shared memory at an address that MapShared gave.
enum class Space : uint32_t { Global, Shared, Cluster, Registers };

/// One thread of a running block. In LLVM's terms it is `{ptr, ptr, ptr, [3 x i32], i32}`; no field changes while the
/// thread runs.
struct Thread {
  uint64_t (*call)(Thread* thread, Op op, int32_t site, const uint64_t* operands) = nullptr;
  /// Simulated code calls this before each Load, Store and Atomic, and then makes the access itself; the call does not
  /// return if the access is a fault. `buffer` is the address of the buffer's first element, and `buffer_bytes` its
  /// size, or 0 in the Global space. The site's message is the buffer's name.
  void (*announce)(Thread* thread, int32_t site, Access access, Space space, const std::byte* address, int64_t bytes,
                   const std::byte* buffer, int64_t buffer_bytes) = nullptr;
  /// Launch::shared_bytes for this block, aligned to 1024. A SharedAddress is an offset from here.
  std::byte* shared = nullptr;
  std::array<int32_t, 3> block_index{};
  int32_t thread_index = 0;
};

/// The symbol Launch::function, run once for each thread. `arguments[i]` points at the value of Launch::arguments[i].
using Entry = void (*)(void* const* arguments, Thread* thread);

/// The symbol of an int64 constant beside each entry: the bytes of its Local buffers, from which its stack is sized.
/// Entries probe their frames ("probe-stack"="inline-asm"), so that none steps over a guard page.
inline std::string local_bytes_symbol(const std::string& function) { return function + "_local_bytes"; }

/// An object file made executable. Its addresses are valid while it lives.
class Module {
 public:
  virtual ~Module() = default;
  /// Throws if there is no such symbol.
  virtual void* address(const std::string& symbol) const = 0;
};

/// Loads a DeviceCode::binary, or throws. The devices are handed one, since they cannot depend on LLVM. It may be
/// called from many threads, and many modules may define one symbol.
using Loader = std::function<std::unique_ptr<Module>(std::string_view object)>;

}  // namespace tilert::host
