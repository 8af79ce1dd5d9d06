#pragma once

// The ops that tile IR and thread IR have in common. Each thread that reaches one runs it.

#include <array>

#include "ir/stmt.h"

namespace tilert::ir {

/// Evaluates `value` once, here.
struct Let {
  static constexpr std::string_view kName = "let";
  Var var;
  Expr value;

  void fields(Fields& f) {
    f.value("value", value);
    f.defines("var", var);
  }
};

/// Indexed as a Load is; in tile IR a store outside a global buffer is dropped. `value` has the buffer's type or
/// is a vector of it.
struct Store {
  static constexpr std::string_view kName = "store";
  Element to;
  Expr value;

  void fields(Fields& f) {
    f.value("value", value);
    f.element("to", to, Access::Write);
  }
};

/// How reductions and atomics join two values. Max and Min skip NaNs.
enum class Combine : uint8_t { Add, Max, Min, And, Or, Xor };
inline constexpr std::array<std::string_view, 6> kCombineNames{"add", "max", "min", "and", "or", "xor"};

enum class MemoryOrder : uint8_t { Relaxed, Acquire, Release, AcqRel, SeqCst };
inline constexpr std::array<std::string_view, 5> kMemoryOrderNames{"relaxed", "acquire", "release", "acq_rel",
                                                                   "seq_cst"};

/// A hint: how soon the L2 cache should give up what a TMA copy brings into it.
enum class Eviction : uint8_t { Normal, First, Last };
inline constexpr std::array<std::string_view, 3> kEvictionNames{"normal", "first", "last"};

/// Atomic over the whole device. In tile IR one outside a global buffer is dropped, and `previous` is then 0.
/// `value` may be a vector, as a Store's may; each lane is then atomic by itself.
struct Atomic {
  static constexpr std::string_view kName = "atomic";
  Element to;
  Expr value;
  Combine combine = Combine::Add;
  MemoryOrder order = MemoryOrder::Relaxed;
  Var previous;  ///< May be absent.

  void fields(Fields& f) {
    f.value("value", value);
    f.element("to", to, Access::Update);
    f.choice("combine", combine, kCombineNames);
    f.choice("order", order, kMemoryOrderNames);
    f.defines("previous", previous);
  }
};

/// Runs `body` with `index` from 0 up to `extent`, which is evaluated once and may be 0 or less.
struct For {
  static constexpr std::string_view kName = "for";
  Var index;
  Expr extent;
  Block body;
  /// Code generation repeats the body with `index` a constant, so that what it indexes can stay in registers.
  /// The extent is then a constant.
  bool unroll = false;
  /// Tile IR: how many versions of a shared tile the loop may keep, to load it ahead. It never changes the result.
  int64_t stages = 0;
  /// Tile IR: its iterations are independent, so their accesses may be made as vectors.
  bool is_vector = false;

  void fields(Fields& f) {
    f.value("extent", extent);
    f.defines("index", index);
    f.flag("unroll", unroll);
    f.number("stages", stages);
    f.flag("is_vector", is_vector);
    f.block("body", body);
  }
};

/// Repeats `body` until a Break. `while c:` is a Loop that starts by leaving unless c.
struct Loop {
  static constexpr std::string_view kName = "loop";
  Block body;

  void fields(Fields& f) { f.block("body", body); }
};

struct If {
  static constexpr std::string_view kName = "if";
  Expr condition;
  Block then;
  Block otherwise;

  void fields(Fields& f) {
    f.value("condition", condition);
    f.block("then", then);
    f.block("otherwise", otherwise);
  }
};

/// Leaves the innermost For or Loop.
struct Break {
  static constexpr std::string_view kName = "break";
  void fields(Fields& /*f*/) {}
};

struct Continue {
  static constexpr std::string_view kName = "continue";
  void fields(Fields& /*f*/) {}
};

/// Ends the launch with an error unless `condition` holds.
struct Assert {
  static constexpr std::string_view kName = "assert";
  Expr condition;
  std::string message;

  void fields(Fields& f) {
    f.value("condition", condition);
    f.text("message", message);
  }
};

/// Waits until `threads` threads have come to a Barrier of this `id`, and orders their accesses to memory.
struct Barrier {
  static constexpr std::string_view kName = "barrier";
  static constexpr int64_t kIds = 16;
  Expr id = constant(0);  ///< int32, the same across a warp.
  int64_t threads = 0;    ///< Whole warps of 32; 0 is the block.
  bool waits = true;      ///< If not, the thread counts as having come, and goes on.

  void fields(Fields& f) {
    f.value("id", id);
    f.number("threads", threads);
    f.flag("waits", waits);
  }
};

/// A barrier for the lanes of this thread's warp that `mask` names.
struct SyncWarp {
  static constexpr std::string_view kName = "sync_warp";
  Expr mask = constant(UINT32_MAX, kUInt32);

  void fields(Fields& f) { f.value("mask", mask); }
};

/// Says where a global buffer among the kernel's allocations lies, for the rest of the block.
struct PlaceTensor {
  static constexpr std::string_view kName = "place_tensor";
  std::vector<BufferRef> tensor;  ///< Just one.
  Expr address;                   ///< int64, aligned to an element.

  void fields(Fields& f) {
    f.value("address", address);
    f.buffers("tensor", tensor, Access::Write);
  }
};

using CommonOps = OpList<Let, PlaceTensor, Store, Atomic, For, Loop, If, Break, Continue, Assert, Barrier, SyncWarp>;

}  // namespace tilert::ir
