#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "layout/fragment_layout.h"
#include "support/dtype.h"

namespace tilert {

/// A matrix instruction: c[m, n] += a[m, k] · b[k, n], with the registers that hold each operand.
struct MatrixAtom {
  enum class Kind : uint8_t {
    Warp,       ///< mma.sync, MFMA or WMMA: every operand is in registers.
    WarpGroup,  ///< wgmma: b, and a unless it is in registers, are read from shared memory; n may be any multiple.
  };
  std::string name;
  Kind kind = Kind::Warp;
  DType input;
  DType accumulator;
  layout::FragmentLayout a;
  layout::FragmentLayout b;  ///< Empty for a WarpGroup.
  layout::FragmentLayout c;
  bool transposed = false;         ///< The instruction is given b first and a second, so that its columns are c's rows.
  int64_t instructions = 1;        ///< So many share k among them, each taking the next run of a's and b's registers.
  std::optional<DType> widens_to;  ///< What the inputs are converted to in registers, if the hardware lacks their type.
  /// 2:4 sparse: `a` holds the kept half of its elements, and this their positions, as in ir::Gemm.
  std::optional<layout::FragmentLayout> metadata;
  /// Block-scaled: the factors for each row of a and each column of b, as in ir::Gemm.
  struct Scales {
    DType type;
    layout::FragmentLayout a;
    layout::FragmentLayout b;
  };
  std::optional<Scales> scales;

  int64_t m() const { return c.shape[0]; }
  int64_t n() const { return c.shape[1]; }
  int64_t k() const { return a.shape[1] * (metadata ? 2 : 1); }
  int64_t threads() const { return c.thread_count(); }
};

enum class Isa : uint8_t { Host, Nvptx, Amdgpu };

/// An architecture as data. Passes ask what it has, never which one it is.
struct Target {
  std::string name;  ///< "cpu", "sm_90a", "sim:sm_90a".
  std::string arch;  ///< The name without "sim:".
  Isa isa = Isa::Host;
  /// The thread IR is the GPU's, but it is compiled for the host and calls the simulator's models.
  bool simulated = false;
  int compute_capability = 0;  ///< 90 for sm_90a.
  std::string device_name;     ///< Of the usual part, as is `multiprocessors`.
  int multiprocessors = 1;

  int64_t warp_size = 1;  ///< The threads that can shuffle with each other.
  int64_t max_threads = 1024;
  int64_t max_shared_bytes = 0;
  int64_t max_private_bytes = int64_t{256} * 1024;  ///< Of one thread's registers and local memory.
  int64_t vector_bytes = 16;                        ///< The widest access of one thread.
  int64_t vector_registers = 0;                     ///< Of that width, for the CPU's matrix kernel.
  bool aligned_vectors = true;                      ///< Whether such an access must be aligned to its size.
  int64_t block_registers = 65536;                  ///< Of 4 bytes, for all the threads of a block.
  int64_t thread_registers = 256;
  bool has_numbered_barriers = true;
  bool has_cp_async = false;
  bool has_load_matrix = false;
  bool has_store_matrix = false;
  bool has_tma = false;
  int64_t tensor_memory_columns = 0;  ///< Each of 128 lanes by 4 bytes. With them comes tcgen05.
  std::vector<MatrixAtom> atoms;      ///< Best first.

  /// Throws an error that lists the targets if `name` is none of them.
  static Target named(std::string_view name);
  static std::vector<std::string> names();

  bool runs_on_host() const { return isa == Isa::Host || simulated; }
  const MatrixAtom& atom(std::string_view atom_name) const;
};

}  // namespace tilert
