#include "frontend/language/gemm.h"

#include "frontend/language/language.h"
#include "frontend/language/regions.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "support/integer.h"

namespace tilert::frontend {
namespace {

void check_types(const ir::Buffer& a, const ir::Buffer& b, const ir::Buffer& c) {
  if (a.type != b.type)
    throw mistake("the operands of a gemm must have one dtype, but {} is {} and {} is {}", a.name, a.type.name(),
                  b.name, b.type.name())
        .note("T.copy casts: copy one of them into a tile of the other's dtype");
  check_lanes(a, c);
  if (a.type.is_bool() || c.type.is_bool() || (a.type.is_float() && !c.type.is_float()))
    throw mistake("products of {} cannot be summed in {}, which is {}", a.type.name(), c.name, c.type.name())
        .note("make it {}", a.type.is_float() ? "float32" : "int32");
}

Value gemm(Call& call) {
  call.in.builder().emit_collective(checked_gemm(call), call.name);
  return {};
}

/// Adds to the int32 at C the dot product of the four int8 at A and at B.
Value dp4a(Call& call) {
  ir::Element a = to_element(call.in, call["A"], call.describe("A"));
  ir::Element b = to_element(call.in, call["B"], call.describe("B"));
  const ir::Element c = to_element(call.in, call["C"], call.describe("C"));
  if (a.buffer->type != kInt8 || b.buffer->type != kInt8 || c.buffer->type != kInt32)
    throw mistake("T.dp4a multiplies int8 by int8 into int32");
  ir::Expr sum = ir::load(c.buffer, c.indices);
  for (int lane = 0; lane < 4; ++lane) {
    sum = sum + ir::cast(ir::load(a.buffer, a.indices), kInt32) * ir::cast(ir::load(b.buffer, b.indices), kInt32);
    for (ir::Element* operand : {&a, &b}) operand->indices.back() = operand->indices.back() + 1;
  }
  store_element(call.in, c, sum);
  return {};
}

}  // namespace

Matrix::Matrix(const Call& call, const char* parameter, bool transposed)
    : region(to_region(call.in, call[parameter], call.describe(parameter))), is_transposed(transposed) {
  const std::vector<int64_t> extents = tile_extents(region, call.describe(parameter));
  if (!as_region(call[parameter]) || extents.size() < 2 || product(extents) != extents.back() * extents.end()[-2])
    throw mistake("{} must be a matrix, but it is {}", call.describe(parameter), spell(region))
        .note("give a buffer or a slice in which all but the last two extents are 1");
  rows = extents.end()[is_transposed ? -1 : -2];
  columns = extents.end()[is_transposed ? -2 : -1];
}

ir::Expr Matrix::at(const ir::Expr& row, const ir::Expr& column) const {
  Indices indices = region.origin;
  indices.end()[-2] = index_binary(ir::ExprKind::Add, indices.end()[-2], is_transposed ? column : row);
  indices.back() = index_binary(ir::ExprKind::Add, indices.back(), is_transposed ? row : column);
  return ir::load(region.buffer, indices);
}

ir::Gemm checked_gemm(const Call& call, const GemmForm& form) {
  const bool transpose_a = call.flag("transpose_A", false);
  const bool transpose_b = call.flag("transpose_B", false);
  const Matrix a(call, form.a, transpose_a);
  const Matrix b(call, "B", transpose_b);
  const Matrix c(call, "C", false);
  if (a.columns * form.a_share != b.rows || a.rows != c.rows || b.columns * form.b_share != c.columns) {
    Error error =
        mistake("the shapes do not fit in {}: {}{} times {}{} into {}", call.name, spell(a.region),
                transpose_a ? " transposed" : "", spell(b.region), transpose_b ? " transposed" : "", spell(c.region));
    if (form.a_share > 1) throw error.note("it needs (M, K / 2) times (K, N) into (M, N)");
    if (form.b_share > 1) throw error.note("in each block of a pair it needs (M, K) times (K, N / 2) into (M, N)");
    if (a.rows == c.rows && a.columns == b.columns && b.rows == c.columns)
      throw error.note("they would with transpose_B={}", transpose_b ? "False" : "True");
    throw error.note("it needs (M, K) times (K, N) into (M, N)");
  }
  if (a.region.buffer->scope == ir::Scope::TensorMemory && c.region.buffer->scope != ir::Scope::TensorMemory)
    throw mistake("{} is in tensor memory, so {} must be too", a.region.buffer->name, c.region.buffer->name);
  check_types(*a.region.buffer, *b.region.buffer, *c.region.buffer);
  const int64_t policy = call.integer("policy", 0);
  if (policy < 0 || policy > 2) throw mistake("policy must be T.GemmWarpPolicy.Square, .FullRow or .FullCol");
  return {a.region,
          b.region,
          c.region,
          transpose_a,
          transpose_b,
          to_condition(call.value_or("clear_accum", false), call.describe("clear_accum")),
          static_cast<ir::WarpPolicy>(policy)};
}

void define_gemm(Library& library) {
  library.function("T.gemm T.gemm_v1 T.gemm_v2",
                   "A B C transpose_A? transpose_B? policy? clear_accum? k_pack? wg_wait? * mbar? annotations?",
                   [](Call& call) {
                     if (call.has("mbar")) throw unsupported("tilert's T.gemm is synchronous, and signals no barrier");
                     return gemm(call);
                   });
  library.alias("T.GemmWarpPolicy tilelang.GemmWarpPolicy", "T.GemmWarpPolicy");
  library.constant("T.GemmWarpPolicy.Square", 0);
  library.constant("T.GemmWarpPolicy.FullRow", 1);
  library.constant("T.GemmWarpPolicy.FullCol", 2);
  library.function("T.dp4a", "A B C", dp4a);
}

}  // namespace tilert::frontend
