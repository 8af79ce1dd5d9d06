// Gemms whose operands come with something that says how to read them: the positions of a sparse one, or scales.

#include "frontend/language/gemm.h"
#include "frontend/language/language.h"
#include "frontend/language/threads.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "frontend/trace/dtypes.h"

namespace tilert::frontend {
namespace {

using ir::Expr;

constexpr int64_t kBitsPerGroup = 4;

/// How many elements along K share four bits of metadata.
int64_t group_of(DType type) {
  if (type.lanes != 1 || type.bits() < 8 || type.bits() > 32 || (type.bits() > 8 && !type.is_float()))
    throw unsupported("there is no 2:4 sparse gemm of {}", type.name());
  return type == kFloat32 ? 2 : 4;
}

/// A fragment for the passes to lay out as the instruction takes it.
ir::Region gather(const Call& call, const char* name, DType type, const std::vector<int64_t>& shape,
                  const std::function<Expr(const Expr&, const Expr&)>& element) {
  Builder& builder = call.in.builder();
  const ir::BufferRef fragment = builder.allocate({name, type, ir::Scope::Fragment, ir::constants(shape)});
  for_all(call, fragment->shape, false,
          [&](const Indices& at) { builder.emit(ir::Store{{fragment, at}, element(at[0], at[1])}); });
  return ir::Region::whole(fragment);
}

Expr shifted_down(const Expr& word, const Expr& bits) {
  return ir::binary(ir::ExprKind::Shr, ir::cast(word, kUInt32), ir::cast(bits, kUInt32));
}

ir::Region metadata_of(const Call& call, const ir::Gemm& gemm) {
  const Matrix given(call, "E", call.flag("transpose_E", false));
  const DType type = given.region.buffer->type;
  if (!type.is_integer() || type.lanes != 1 || type.bits() < 8 || type.bits() > 32)
    throw mistake("{} must hold integers of 8, 16 or 32 bits, not {}", call.describe("E"), type.name());
  const int64_t bits = gemm.k() * kBitsPerGroup / group_of(gemm.a.buffer->type);
  if (bits % 16 != 0)
    throw unsupported("the K of this sparse gemm must be a multiple of {}, not {}", 16 * gemm.k() / bits, gemm.k());
  if (given.rows != gemm.m() || given.columns * type.bits() != bits)
    throw mistake("{} must have {} bits for each of {} rows, but it is {} of {}", call.describe("E"), bits, gemm.m(),
                  spell(given.region), type.name());
  return gather(call, "metadata", kUInt16, {gemm.m(), bits / 16}, [&](const Expr& row, const Expr& word) {
    if (type.bits() == 8) {
      const auto byte = [&](int64_t half) {
        return ir::cast(ir::cast(given.at(row, 2 * word + half), kUInt8), kUInt16);
      };
      return byte(0) | ir::binary(ir::ExprKind::Shl, byte(1), ir::constant(8, kUInt16));
    }
    const int64_t words = type.bits() / 16;
    return ir::cast(shifted_down(given.at(row, word / words), word % words * 16), kUInt16);
  });
}

Native::Body sparse_gemm(bool in_flight) {
  return [in_flight](Call& call) {
    ir::Gemm op = checked_gemm(call, {.a = "A_sparse", .a_share = 2});
    op.metadata = metadata_of(call, op);
    op.in_flight = in_flight;
    call.in.builder().emit_collective(std::move(op), call.name);
    return Value();
  };
}

/// Each uint32 holds the ue4m3 factors of four runs. In rows, the words cover all of K. In chunks they cover this tile:
/// word by word, and within that with the rows that are 32 apart side by side.
ir::Region scales_of(const Call& call, const char* parameter, const char* granularity, int64_t count, int64_t depth) {
  const Matrix given(call, parameter, false);
  const int64_t run = integer_within(call, granularity, 1, depth);
  const bool is_chunked = call.choice("sf_layout", {"rowmajor", "blockscaled_chunk_kmajor"}) == 1;
  if (depth % run != 0) throw mistake("{} must divide K, which is {}", call.describe(granularity), depth);
  if (given.region.buffer->type.bits() != 32 || !given.region.buffer->type.is_integer() || given.rows != count ||
      given.columns * 4 * run < depth) {
    throw mistake("{} must be {} rows of uint32, with a byte for each {} along K, but it is {} of {}",
                  call.describe(parameter), count, run, spell(given.region), given.region.buffer->type.name());
  }
  if (is_chunked && count % 32 != 0) throw mistake("scales in chunks need a multiple of 32 rows, not {}", count);
  const Expr first = is_chunked ? ir::constant(0) : call.in.builder().snapshot(int32_argument(call, "k_start")) / run;
  return gather(call, "scales", kFloat8E4M3, {count, depth / run}, [&](const Expr& row, const Expr& step) {
    const Expr word = (first + step) / 4;
    const Expr place = is_chunked ? word * count + row % 32 * (count / 32) + row / 32 : row * given.columns + word;
    const Expr bits = shifted_down(given.at(place / given.columns, place % given.columns), (first + step) % 4 * 8);
    return ir::bitcast(ir::cast(bits & 0x7F, kUInt8), kFloat8E4M3);
  });
}

Value scaled_gemm(Call& call) {
  ir::Gemm op = checked_gemm(call);
  if (op.a.buffer->type != kFloat4E2M1)
    throw mistake("{} multiplies float4_e2m1fn, not {}", call.name, op.a.buffer->type.name());
  op.a_scales = scales_of(call, "SFA", "sf_a_granularity_k", op.m(), op.k());
  op.b_scales = scales_of(call, "SFB", "sf_b_granularity_k", op.n(), op.k());
  call.in.builder().emit_collective(std::move(op), call.name);
  return {};
}

}  // namespace

void define_compressed_gemms(Library& library) {
  constexpr std::string_view kSparse =
      "A_sparse E B C transpose_A? transpose_E? transpose_B? policy? clear_accum? k_pack? wg_wait? * annotations?";
  library.function("T.gemm_sp T.gemm_sp_v2 T.tcgen05_gemm_sp", kSparse, sparse_gemm(false));
  library.function("T.wgmma_gemm_sp", kSparse, sparse_gemm(true));
  library.function("tilelang.get_e_factor", "a_dtype meta_dtype", [](Call& call) {
    return to_dtype(call["meta_dtype"], call.describe("meta_dtype")).bits() / kBitsPerGroup *
           group_of(to_dtype(call["a_dtype"], call.describe("a_dtype")));
  });
  library.function("tilelang.get_e_replicate_factor", "a_dtype",
                   [](Call& call) { return to_dtype(call["a_dtype"], call.describe("a_dtype")).bits() > 8 ? 2 : 1; });
  library.function("T.mma_gemm_blockscaled",
                   "A B C SFA SFB transpose_A? transpose_B? policy? clear_accum? * k_start? sf_a_granularity_k? "
                   "sf_b_granularity_k? sf_layout? annotations?",
                   scaled_gemm);
}

}  // namespace tilert::frontend
