// Blackwell's tensor memory, the gemms that a kernel starts there by hand, and cluster launch control.

#include "frontend/language/gemm.h"
#include "frontend/language/language.h"
#include "frontend/language/threads.h"
#include "frontend/limits.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "frontend/trace/dtypes.h"
#include "ir/tensor_memory_ops.h"
#include "support/integer.h"

namespace tilert::frontend {
namespace {

using ir::Scope;

constexpr int64_t kLanes = 128;
/// Of the scales in one column.
constexpr int64_t kScaleRows = 32;

Value allocate(Call& call) {
  ir::Buffer buffer{call.rest.result_name.empty() ? "buffer" : call.rest.result_name,
                    to_device_dtype(call.in, call["dtype"], call.describe("dtype")), Scope::TensorMemory,
                    to_shape(call.in, call["shape"], call.describe("shape"))};
  const std::optional<std::vector<int64_t>> shape = buffer.constant_shape();
  if (!shape || shape->size() < 2 || constant_factor(buffer.shape) == 0 ||
      constant_factor(buffer.shape) > limits::kTileElements ||
      (shape->end()[-2] % kLanes != 0 && shape->end()[-2] != 64))
    throw mistake("tensor memory holds matrices of 64 rows or a multiple of 128, not the shape {}",
                  spell_shape(buffer.shape));
  if (buffer.type.lanes != 1 || buffer.type.is_bool() || buffer.type.bits() < 8 || buffer.type.bits() > 32)
    throw mistake("tensor memory holds numbers of 8, 16 or 32 bits, not {}", buffer.type.name());
  return call.in.make<BufferValue>(call.in.builder().allocate(std::move(buffer)));
}

void emit_arrival(const Call& call, bool paired) {
  call.in.builder().emit_collective(ir::ArriveAfterGemms{mbarrier_argument(call, "mbar"), paired}, call.name);
}

ir::StartGemm checked_start(const Call& call) {
  const bool paired = pair_argument(call, "use_2cta");
  return {checked_gemm(call, {.b_share = paired ? 2 : 1}), paired};
}

/// Into a fragment it is an ordinary gemm.
Value start_gemm(Call& call) {
  const ir::StartGemm op = checked_start(call);
  const bool is_started = op.gemm.c.buffer->scope == Scope::TensorMemory;
  if (op.paired && !is_started) throw mistake("with use_2cta, {} must be made by T.alloc_tmem", call.describe("C"));
  call.in.builder().emit_collective(is_started ? ir::Stmt(op) : ir::Stmt(op.gemm), call.name);
  if (call.has("mbar")) emit_arrival(call, op.paired);
  return {};
}

/// Its first `columns`, from `first` on.
ir::Region scale_columns(const Call& call, const char* parameter, const ir::Expr& first, int64_t columns) {
  ir::Region region = Matrix(call, parameter, false).region;
  const ir::Buffer& buffer = *region.buffer;
  if (buffer.scope != Scope::TensorMemory || buffer.type != kUInt32 ||
      !region.extents.end()[-2].range().is_multiple_of(kLanes))
    throw mistake("{} must be 128 rows of uint32 in tensor memory", call.describe(parameter));
  if (first.range().min + columns > *region.extents.back().as_integer())
    throw mistake("{} needs {} columns, but it is {}", call.describe(parameter), first.range().min + columns,
                  spell(region));
  region.origin.back() = index_binary(ir::ExprKind::Add, region.origin.back(), first);
  region.extents.back() = ir::constant(columns);
  return region;
}

Value start_scaled_gemm(Call& call) {
  constexpr int64_t kDepth = 32;
  ir::StartGemm op = checked_start(call);
  ir::Gemm& gemm = op.gemm;
  if (gemm.c.buffer->scope != Scope::TensorMemory) throw mistake("{} must be made by T.alloc_tmem", call.describe("C"));
  if (const DType input = gemm.a.buffer->type; input != kFloat8E4M3 && input != kFloat8E5M2)
    throw unsupported("tilert's {} multiplies 8-bit floats, not {}", call.name, input.name());
  const auto run = [&](const char* parameter) {
    const int64_t length = integer_within(call, parameter, kDepth, INT32_MAX);
    if (length % kDepth != 0 || gemm.k() % kDepth != 0)
      throw mistake("{} and K must be multiples of {}", call.describe(parameter), kDepth);
    return length;
  };
  op.a_run = run("sf_a_granularity_k");
  op.b_run = run("sf_b_granularity_k");
  op.first_k = call.in.builder().snapshot(int32_argument(call, "k_start"));
  gemm.a_scales = scale_columns(call, "SFA_tmem", ir::constant(0), ceil_div(gemm.m(), kScaleRows));
  gemm.b_scales = scale_columns(call, "SFB_tmem", ir::constant(0), ceil_div(gemm.n(), kScaleRows));
  call.in.builder().emit_collective(op, call.name);
  if (call.has("mbar")) emit_arrival(call, op.paired);
  return {};
}

ir::Region scale_words(const Call& call) {
  ir::Region words = to_region(call.in, call["smem_src"], call.describe("smem_src"));
  const std::vector<int64_t> extents = tile_extents(words, call.describe("smem_src"));
  if (words.buffer->scope != Scope::Shared || words.buffer->type != kUInt32 || product(extents) != extents.back() ||
      extents.back() % kLanes != 0 || !position_of({words.buffer, words.origin}).range().is_multiple_of(4))
    throw mistake("{} must be a row of uint32 in shared memory, aligned and a multiple of 128 long",
                  call.describe("smem_src"));
  return words;
}

/// Brings the words of the rows that are 32 apart side by side.
Value transpose_scales(Call& call) {
  Builder& builder = call.in.builder();
  const ir::Region words = scale_words(call);
  const ir::BufferRef held = builder.allocate({"scales", kUInt32, Scope::Fragment, {words.extents.back()}});
  for_all(call, held->shape, false, [&](const Indices& at) {
    const ir::Expr row = at[0] / kLanes * kLanes + at[0] % 4 * kScaleRows + at[0] / 4 % kScaleRows;
    builder.emit(ir::Store{{held, at}, load_at(words, {row})});
  });
  builder.emit_collective(ir::Copy{ir::Region::whole(held), words}, call.name);
  return {};
}

Value copy_scales(Call& call) {
  const ir::Region words = scale_words(call);
  const ir::Expr first = call.has("tmem_col_offset") ? int32_argument(call, "tmem_col_offset") : ir::constant(0);
  const ir::Region columns = scale_columns(call, "tmem_dst", first, *words.extents.back().as_integer() / kScaleRows);
  call.in.builder().emit_collective(ir::CopyScales{words, columns, pair_argument(call, "use_2cta")}, call.name);
  return {};
}

ir::Element answer_argument(const Call& call) {
  ir::Element answer = to_element(call.in, call["result"], call.describe("result"));
  const ir::Range position = position_of(answer).range();
  if (answer.buffer->scope != Scope::Shared || answer.buffer->type.bits() != 32 ||
      position.min + 4 > answer.buffer->element_count() || !position.is_multiple_of(4))
    throw mistake("{} must be four aligned uint32 in shared memory", call.describe("result"));
  return answer;
}

Native::Body cancel_cluster(bool multicast) {
  return [multicast](Call& call) {
    call.in.builder().emit(ir::CancelCluster{answer_argument(call), mbarrier_argument(call, "mbarrier"), multicast});
    return Value();
  };
}

Native::Body query_cancellation(int64_t axis) {
  return [axis](Call& call) -> Value {
    const ir::Expr result = emit_for_result(call.in.builder(), kUInt32,
                                            ir::QueryCancellation{.answer = answer_argument(call), .axis = axis});
    return axis < 0 ? ir::cast(result, kInt32) : result;
  };
}

}  // namespace

bool pair_argument(const Call& call, std::string_view parameter) {
  const bool is_paired = call.flag(parameter, false);
  if (is_paired && call.in.builder().kernel().cluster_blocks() % 2 != 0)
    throw mistake("{} needs pairs of blocks", call.describe(parameter)).note("use T.ClusterKernel with cluster_dims=2");
  return is_paired;
}

void define_tensor_memory(Library& library) {
  library.function("T.alloc_tmem", "shape dtype", allocate);
  // The memory is freed when the kernel ends, its layout is the instructions', and each op brings its own fences.
  library.function(
      "T.deallocate_tmem T.make_blockscaled_gemm_layout T.tcgen05_before_thread_sync T.tcgen05_after_thread_sync",
      "*arguments **keywords", ignore);
  library.function("T.tcgen05_gemm T.tcgen05_mma",
                   "A B C transpose_A? transpose_B? policy? clear_accum? * mbar? use_2cta? annotations?", start_gemm);
  library.function("T.tcgen05_gemm_blockscaled T.tcgen05_mma_blockscaled",
                   "A B C SFA_tmem SFB_tmem transpose_A? transpose_B? clear_accum? wg_wait? mbar? * k_start? "
                   "sf_a_granularity_k? sf_b_granularity_k? use_2cta? annotations?",
                   start_scaled_gemm);
  library.function("T.tcgen05_mma_arrive", "mbar arrive_2cta?", [](Call& call) {
    emit_arrival(call, pair_argument(call, "arrive_2cta"));
    return Value();
  });
  library.function("T.tcgen05_sf_warp_transpose", "smem_src", transpose_scales);
  library.function("T.tcgen05_cp_warpx4", "smem_src tmem_dst tmem_col_offset? * use_2cta?", copy_scales);

  library.function("T.clc_try_cancel", "result mbarrier", cancel_cluster(false));
  library.function("T.clc_try_cancel_multicast", "result mbarrier", cancel_cluster(true));
  library.function("T.clc_is_canceled", "result", query_cancellation(-1));
  for (const int64_t axis : {0, 1, 2})
    library.function(format("T.clc_get_first_ctaid_{}", "xyz"[axis]), "result", query_cancellation(axis));
}

}  // namespace tilert::frontend
