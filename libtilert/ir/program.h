#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "ir/stmt.h"

namespace tilert::ir {

/// A shared, fragment or local buffer of a kernel, with what the passes have decided about it. Views have none.
struct Allocation {
  BufferRef buffer;
  std::optional<layout::FragmentLayout> layout;  ///< Fragments.
  int64_t swizzle_bytes = 0;                     ///< Shared tiles: see layout/shared_layout.h.
  /// Shared: bytes from the start of the block's shared memory, which is 1024-byte aligned. Tensor memory: columns.
  int64_t offset = -1;
  /// Shared: the kernel has chosen the layout, or relies on it, so the passes leave `swizzle_bytes` as it is.
  bool keeps_layout = false;
  std::optional<IndexMap> index_map;  ///< Tile IR: the user's layout of a shared tile, if no swizzle describes it.
};

/// How TMA sees a tensor parameter.
struct TensorMap {
  BufferRef tensor;
  std::vector<int64_t> box;  ///< For each dimension, innermost first.
  int64_t swizzle_bytes = 0;
};

/// `T.use_swizzle`: blocks visit the grid in panels, so that neighbours in time share operands in the L2 cache.
struct BlockOrder {
  int64_t panel = 0;  ///< 0 keeps the hardware's order.
  bool columns = false;
};

/// One `with T.Kernel`: a launch.
struct Kernel {
  std::string name;  ///< Unique in its program.
  Location location;
  std::array<Expr, 3> grid;        ///< int32, of constants, sizes and integer scalar parameters.
  std::array<Var, 3> block_index;  ///< int32.
  int64_t threads = 128;
  Var thread_index;                         ///< int32; threads are numbered along one dimension.
  std::array<int64_t, 3> cluster{1, 1, 1};  ///< The blocks that run together. Each extent divides the grid's.
  int64_t min_blocks = 1;                   ///< Registers are limited so that this many fit on a multiprocessor.
  BlockOrder block_order;
  std::vector<Allocation> allocations;
  std::vector<TensorMap> tensor_maps;
  int64_t shared_bytes = 0;
  Block body;

  int64_t cluster_blocks() const { return cluster[0] * cluster[1] * cluster[2]; }
  /// The block's int32 number in its cluster.
  Expr cluster_rank() const;
  Allocation& allocation(const BufferRef& buffer);
  const Allocation& allocation(const BufferRef& buffer) const;
  BufferRef allocate(std::string name, DType type, Scope scope, const std::vector<int64_t>& shape, Location where = {});
};

/// A tensor or a scalar.
struct Parameter {
  BufferRef tensor;
  Var scalar;
  bool is_output = false;

  const std::string& name() const { return tensor ? tensor->name : scalar->name; }
};

/// What `T.annotate_layout` and `T.annotate_safe_value` say about a global buffer.
struct TensorAnnotation {
  BufferRef tensor;
  std::optional<IndexMap> index_map;
  Expr safe_value;  ///< What a load outside the shape gives, if not 0.
};

/// The pass keys that change what is compiled.
struct Settings {
  bool fast_math = false;
  bool allow_tma = true;
  bool allow_producer = true;
  bool insert_barriers = true;
  bool guard_accesses = true;
};

enum class Level : uint8_t { Tile, Thread };

/// A traced entry point: kernels that launch in order. It is a value, and copies share nothing mutable.
///
/// Each device function takes, in this order: the parameters, the sizes, the workspace buffers, and the kernel's
/// tensor maps.
struct Program {
  std::string name;
  Level level = Level::Tile;
  Settings settings;
  std::vector<Var> sizes;  ///< `T.dynamic`: never negative, and each is the whole of some parameter's extent or stride.
  std::vector<Parameter> parameters;
  std::vector<BufferRef> workspace;  ///< `T.alloc_global`.
  std::vector<TensorAnnotation> annotations;
  std::vector<Kernel> kernels;
  std::vector<std::shared_ptr<const SourceFile>> libraries;  ///< LLVM bitcode or text, whose functions it may call.
};

}  // namespace tilert::ir
