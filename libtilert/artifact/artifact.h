#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "artifact/formula.h"
#include "support/dtype.h"
#include "support/source.h"

namespace tilert {

/// What a launch takes. It is the same for every variant, and for every tile configuration of a kernel.
struct Signature {
  /// An integer that formulas may use: a dynamic size read from the tensors, or an integer scalar parameter.
  struct Value {
    std::string name;
    DType type;
    int32_t parameter = -1;  ///< The scalar parameter that gives it, or -1 for a dynamic size.
  };

  struct Parameter {
    std::string name;
    DType type;
    bool is_tensor = false;
    std::vector<Formula> shape;
    std::vector<Formula> strides;  ///< In elements.
    bool is_read = false;
    bool is_written = false;
    bool is_output = false;  ///< Named by `out_idx` or made by `T.empty`. The caller still supplies its memory.
  };

  std::vector<Parameter> parameters;
  std::vector<Value> values;
  bool takes_addresses = false;  ///< Some of its inputs say where further tensors lie.
};

/// Values of a Signature, by name.
using Sizes = std::map<std::string, int64_t>;

/// The recipe for a TMA descriptor. Dimensions are listed innermost first, as the driver takes them.
struct TensorMapPlan {
  int32_t parameter = 0;
  std::vector<Formula> extents;
  std::vector<Formula> byte_strides;  ///< For every dimension but the innermost.
  std::vector<int32_t> box;
  int32_t swizzle_bytes = 0;  ///< 0, 32, 64 or 128.
};

/// One argument of a device function. Every device takes them as `cuLaunchKernel` does: an array of pointers to values.
struct LaunchArgument {
  enum class Kind : uint8_t {
    Parameter,  ///< A tensor's address or a scalar's bits; `index` is into Signature::parameters.
    Value,      ///< A dynamic size; `index` is into Signature::values.
    Workspace,  ///< The address of Variant::workspace[index].
    TensorMap,  ///< The 128 bytes encoded from Launch::tensor_maps[index].
  };
  Kind kind = Kind::Parameter;
  int32_t index = 0;
};

struct Launch {
  std::string function;
  std::array<Formula, 3> grid;  ///< A launch with an extent of 0 or less is skipped.
  int32_t threads = 1;
  int64_t shared_bytes = 0;
  std::vector<LaunchArgument> arguments;
  std::vector<TensorMapPlan> tensor_maps;
  std::array<int32_t, 3> cluster{1, 1, 1};  ///< The blocks that run together. Each extent must divide the grid's.
  int32_t entry_registers = 0;              ///< Of each thread, if warp groups trade them.
  bool is_cooperative = false;              ///< All its blocks must run at once.
  bool may_start_early = false;             ///< It waits by itself for the stream's previous kernel.

  int32_t cluster_blocks() const { return cluster[0] * cluster[1] * cluster[2]; }
};

/// Something that a variant's code rests on, checked at each launch.
struct Constraint {
  enum class Kind : uint8_t {
    Aligned,   ///< The address of tensor parameter `parameter` is a multiple of `bound`.
    Multiple,  ///< `value` is a multiple of `bound`.
    AtLeast,   ///< `value` is `bound` or more.
  };
  Kind kind = Kind::Aligned;
  int32_t parameter = -1;
  Formula value = Formula::constant(0);
  int64_t bound = 1;
};

struct DeviceCode {
  std::string ptx;
  std::string binary;  ///< A cubin (absent where no assembler was at hand), or an ELF object for the host.
  /// Host code names a place in the source, and what went wrong there, by an index into this list.
  struct Site {
    std::string file;
    int32_t line = 0;
    int32_t column = 0;
    std::string message;
  };
  std::vector<Site> sites;
};

/// One compilation of a kernel, with the assumptions it was made under.
struct Variant {
  static constexpr int64_t kWorkspaceAlignment = 256;

  std::vector<Constraint> constraints;
  std::vector<Formula> workspace;  ///< Bytes of each piece; pieces lie in order, each aligned.
  std::vector<Launch> launches;
  DeviceCode code;
};

/// A compiled kernel as plain data. Nothing that reads it needs the compiler.
struct Artifact {
  std::string name;
  std::string target;         ///< "cpu", "sm_90a", "sim:sm_90a".
  std::string host_features;  ///< For host code: the instruction set extensions it needs, comma-separated.
  Parameters parameters;      ///< The compile-time parameters that it was given.
  Signature signature;
  std::vector<Variant> variants;  ///< A launch runs the first whose constraints hold.
};

}  // namespace tilert
