#include "codegen/capabilities.h"

#include <algorithm>
#include <functional>

#include "codegen/amdgpu/limits.h"
#include "ir/hardware_ops.h"
#include "ir/matrix_ops.h"
#include "ir/tensor_memory_ops.h"
#include "ir/walk.h"
#include "support/error.h"
#include "target/alternatives.h"

namespace tilert::codegen {
namespace {

using namespace ir;

template <class T, class... Others>
concept OneOf = (std::same_as<T, Others> || ...);

template <Op... Ops>
bool is_one_of(const Stmt& stmt) {
  return (stmt.is<Ops>() || ...);
}

/// Each overload of `lacks` names what the target is missing for an op, or returns nothing.
class Inspector {
 public:
  explicit Inspector(const Target& target) : target_(target) {}

  bool is_idle(const Stmt& stmt) const {
    if (is_one_of<CpAsyncCommit, CpAsyncWait>(stmt)) return !target_.has_cp_async;
    if (is_one_of<FenceProxyAsync, MbarrierExpect, TmaStoreCommit, TmaStoreWait, SetRegisters>(stmt))
      return !target_.has_tma;
    if (is_one_of<WgmmaFence, WgmmaCommit, WgmmaWait>(stmt)) return !has(MatrixAtom::Kind::WarpGroup);
    // On the host, launches never overlap.
    return is_one_of<PrefetchTensorMap, StartNextKernel, AwaitPreviousKernel>(stmt) &&
           (!target_.has_tma || target_.runs_on_host());
  }

  /// Its runtime stands in for a warp's instructions, and for clusters.
  bool is_cpu() const { return target_.isa == Isa::Host; }
  bool has_clusters() const { return target_.has_tma || is_cpu(); }

  std::string inspect(const Stmt& stmt) const {
    if (is_one_of<CancelCluster, QueryCancellation>(stmt))
      return unless(target_.tensor_memory_columns > 0, "cluster launch control");
    if (is_among(stmt, TensorHardwareOps{})) return unless(target_.tensor_memory_columns > 0, "tensor memory");
    const std::string missing = target_.isa == Isa::Amdgpu ? amdgpu_lacks(stmt, target_) : "";
    return missing.empty() ? inspect(stmt, HardwareOps{}) + inspect(stmt, MatrixOps{}) : missing;
  }

 private:
  template <Op... Ops>
  std::string inspect(const Stmt& stmt, OpList<Ops...> /*list*/) const {
    std::string missing;
    ((stmt.is<Ops>() ? void(missing = lacks(*stmt.as<Ops>())) : void()), ...);
    return missing;
  }

  static std::string unless(bool present, std::string_view what) { return std::string(present ? "" : what); }

  bool has(MatrixAtom::Kind kind) const { return std::ranges::count(target_.atoms, kind, &MatrixAtom::kind) > 0; }
  bool has(MatrixAtom::Kind kind, DType input, DType accumulator) const {
    return std::ranges::any_of(target_.atoms, [&](const MatrixAtom& atom) {
      return atom.kind == kind && atom.input == input && atom.accumulator == accumulator;
    });
  }
  bool has_mbarriers() const { return target_.isa != Isa::Nvptx || target_.has_cp_async; }

  /// The inputs may differ in their sign, or be the two 8-bit floats.
  bool has(const Mma& op, bool is_sparse, bool is_scaled) const {
    if (target_.isa == Isa::Amdgpu)
      return !is_sparse && !is_scaled && find_instruction(amd_instructions(target_), op) != nullptr;
    static const Target kModelled = Target::named("sm_120a");
    const DType sum = is_sparse ? op.c.buffer->type : sum_with_same_operands(op.a.buffer->type, op.c.buffer->type);
    const auto takes = [&](DType input) {
      return std::ranges::any_of((is_cpu() ? kModelled : target_).atoms, [&](const MatrixAtom& atom) {
        return atom.kind == MatrixAtom::Kind::Warp && !atom.widens_to && atom.input == input &&
               atom.accumulator == sum && atom.m() == op.m && atom.n() == op.n && atom.k() == op.k &&
               atom.metadata.has_value() == is_sparse && atom.scales.has_value() == is_scaled;
      });
    };
    const DType a = op.a.buffer->type;
    const DType b = op.b.buffer->type;
    return takes(a) && takes(b) && (a == b || (a.bits() == b.bits() && a.bits() <= 8));
  }

  static std::string describe(const Mma& op) {
    return format("mma of {} by {} into {} in the shape m{}n{}k{}", op.a.buffer->type.name(), op.b.buffer->type.name(),
                  op.c.buffer->type.name(), op.m, op.n, op.k);
  }

  template <Op T>
  std::string lacks(const T& /*op*/) const {
    if constexpr (OneOf<T, TmaLoad, TmaStore, BulkCopy>) return unless(target_.has_tma, "TMA");
    if constexpr (OneOf<T, MbarrierInit, MbarrierWait, CpAsyncArrive>) return unless(has_mbarriers(), "mbarriers");
    if constexpr (OneOf<T, CpAsync>) return unless(is_cpu() || target_.has_cp_async, "cp.async");
    if constexpr (OneOf<T, ClusterArrive, ClusterWait, RemoteLoad, RemoteStore>)
      return unless(has_clusters(), "clusters");
    return "";
  }
  static std::string lacks(const Shuffle& op) {
    return unless(op.value.type().bits() <= 64, "shuffle of " + op.value.type().name());
  }
  std::string lacks(const LoadMatrix& /*op*/) const { return unless(is_cpu() || target_.has_load_matrix, "ldmatrix"); }
  std::string lacks(const StoreMatrix& /*op*/) const {
    return unless(is_cpu() || target_.has_store_matrix, "stmatrix");
  }
  std::string lacks(const MbarrierArrive& op) const {
    if (!has_mbarriers()) return "mbarriers";
    if (op.block && !has_clusters()) return "clusters";
    return unless(target_.has_tma || op.expect_bytes == 0, "mbarrier that counts bytes");
  }

  std::string lacks(const Mma& op) const { return unless(has(op, false, false), describe(op)); }
  std::string lacks(const SparseMma& op) const { return unless(has(op, true, false), "sparse " + describe(op)); }
  std::string lacks(const ScaledMma& op) const { return unless(has(op, false, true), "block-scaled " + describe(op)); }
  std::string lacks(const BitMma& op) const {
    const bool is_known = op.n == 8 && (op.k == 128 ? op.m == 8 || op.m == 16 : op.k == 256 && op.m == 16);
    const int first_capability = op.m == 8 && !op.counts_common ? 75 : 80;
    return unless(
        is_known && (is_cpu() || (target_.isa == Isa::Nvptx && target_.compute_capability >= first_capability)),
        format("mma of single bits by '{}' in the shape m{}n{}k{}", op.counts_common ? "and" : "xor", op.m, op.n,
               op.k));
  }

  std::string lacks(const Wgmma& op) const {
    const std::string input = op.input.name();
    if (!has(MatrixAtom::Kind::WarpGroup)) return "wgmma";
    if (!has(MatrixAtom::Kind::WarpGroup, op.input, op.c.buffer->type))
      return format("wgmma of {} into {}", input, op.c.buffer->type.name());
    if (op.input == kInt8 && op.n > 32 && op.n % 16 != 0) return format("wgmma of int8 with {} columns", op.n);
    if ((op.a_mn_major || op.b_mn_major) && op.input.bytes() != 2) return format("wgmma that transposes {}", input);
    return unless(!op.a_registers.buffer || !op.a_mn_major, "wgmma that transposes registers");
  }

  const Target& target_;
};

Error lacking(const Target& target, std::string_view what, const Location& location,
              const std::function<bool(const Inspector&)>& has_it) {
  const Error error(ErrorCode::Unsupported, format("{} has no {}", target.name, what), location);
  return with_alternatives(error, [&](const Target& other) { return has_it(Inspector(other)); });
}

}  // namespace

bool is_idle(const Stmt& stmt, const Target& target) { return Inspector(target).is_idle(stmt); }

int64_t local_bytes(const Kernel& kernel) {
  int64_t bytes = 0;
  for (const Allocation& allocation : kernel.allocations)
    if (allocation.buffer->scope == Scope::Local) bytes += allocation.buffer->bytes();
  return bytes;
}

void require_capabilities(const Kernel& kernel, const Target& target) {
  const int64_t most_local_bytes = target.isa == Isa::Host ? int64_t{256} << 20 : int64_t{511} << 10;
  if (local_bytes(kernel) > most_local_bytes) {
    throw Error(ErrorCode::DoesNotFit,
                format("each thread needs {} for its fragments and local arrays; {} allows {}",
                       format_bytes(local_bytes(kernel)), target.name, format_bytes(most_local_bytes)),
                kernel.location)
        .note("use smaller tiles");
  }
  const Inspector inspector(target);
  if (kernel.cluster_blocks() > 1 && !inspector.has_clusters())
    throw lacking(target, "clusters", kernel.location, &Inspector::has_clusters);
  walk(kernel.body, [&](const Stmt& stmt) {
    const std::string missing = inspector.inspect(stmt);
    if (missing.empty()) return;
    throw lacking(target, missing, stmt.location, [&](const Inspector& other) {
      return other.inspect(stmt).empty();
    }).locate(kernel.location);
  });
}

}  // namespace tilert::codegen
