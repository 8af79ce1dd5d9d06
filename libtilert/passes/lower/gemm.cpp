// A register operand is named by the element of its fragment that the first thread of the block holds in it.

#include <bit>

#include "passes/analysis/gemm_plan.h"
#include "passes/analysis/placement.h"
#include "passes/lower/lower.h"

namespace tilert::passes {
namespace {

/// An operand in shared memory, indexed by (m or n, k) from the start of one group's part of it.
struct SharedOperand {
  const Region& region;
  bool is_mn_major;
  Expr start;

  Element at(const Expr& mn, const Expr& k) const { return matrix_element(region, start + mn, k, is_mn_major); }
};

class GemmLowering {
 public:
  GemmLowering(Context& context, const Gemm& gemm, const Expr& group)
      : context_(context),
        gemm_(gemm),
        plan_(context, gemm),
        atom_(*plan_.atom),
        a_{gemm.a, gemm.transpose_a, group % plan_.groups_m * plan_.rows},
        b_{gemm.b, !gemm.transpose_b, group / plan_.groups_m % plan_.groups_n * plan_.columns},
        a_is_shared_(gemm.a.buffer->scope == Scope::Shared) {}

  Block by_warp_groups() const {
    Block result;
    const Expr keeps =
        gemm_.clear.as_integer() ? logical_not(gemm_.clear) : let(result, "keeps", logical_not(gemm_.clear));
    const Expr a_first = a_is_shared_ ? let(result, "a_descriptor", descriptor(a_)) : Expr();
    const Expr b_first = let(result, "b_descriptor", descriptor(b_));
    result.emplace_back(WgmmaFence{});
    for (int64_t k = 0; k < plan_.depth; k += atom_.k()) {
      for (int64_t m = 0; m < plan_.rows; m += atom_.m()) {
        for (int64_t n = 0; n < plan_.columns; n += plan_.instruction_columns) {
          result.emplace_back(Wgmma{
              .n = plan_.instruction_columns,
              .input = atom_.input,
              .c = {gemm_.c.buffer, constants({m, n})},
              .a_registers = a_is_shared_ ? Element() : Element{gemm_.a.buffer, constants({m, k})},
              .a_descriptor = a_is_shared_ ? a_first + descriptor_step(a_, m, k) : Expr(),
              .b_descriptor = b_first + descriptor_step(b_, n, k),
              .a_mn_major = a_is_shared_ && a_.is_mn_major,
              .b_mn_major = b_.is_mn_major,
              .accumulate = k == 0 ? keeps : boolean(true),
          });
        }
      }
    }
    result.emplace_back(WgmmaCommit{});
    if (!gemm_.in_flight) result.emplace_back(WgmmaWait{0, {gemm_.c.buffer}});
    return result;
  }

  Block by_warps() {
    const int64_t tiles_m = plan_.rows / atom_.m();
    const int64_t tiles_n = plan_.columns / atom_.n();
    const BufferRef a_tiles = a_is_shared_ ? registers("a", tiles_m, atom_.a) : nullptr;
    const BufferRef b_tiles = registers("b", tiles_n, atom_.b);

    Block result = when(gemm_.clear, clear_accumulator());
    append(result, unrolled(plan_.depth / atom_.k(), [&](const Expr& step) {
             const Expr k = step * atom_.k();
             Block body = a_is_shared_ ? load_tiles(a_, a_tiles, atom_.a, 0, k) : Block();
             append(body, load_tiles(b_, b_tiles, atom_.b, 1, k));
             append(body, unrolled(tiles_m, [&](const Expr& i) {
                      const Expr m = i * atom_.m();
                      const Element a =
                          a_is_shared_ ? Element{a_tiles, {i, constant(0)}} : Element{gemm_.a.buffer, {m, k}};
                      return unrolled(tiles_n, [&](const Expr& j) -> Block {
                        return {Mma{a,
                                    {b_tiles, {j, constant(0)}},
                                    {gemm_.c.buffer, {m, j * atom_.n()}},
                                    atom_.m(),
                                    atom_.n(),
                                    atom_.k()}};
                      });
                    }));
             return body;
           }));
    return result;
  }

 private:
  /// The matrix descriptor of the operand's first slice. Its addresses and strides count 16-byte chunks.
  Expr descriptor(const SharedOperand& operand) const {
    const SharedLayout layout = context_.shared_layout(operand.region.buffer);
    const int64_t row_chunks = layout.swizzle_bytes / SharedLayout::kChunkBytes;
    const uint64_t next_panel = operand.is_mn_major ? layout.rows * row_chunks : 1;
    const uint64_t next_eight_rows = SharedLayout::kPatternRows * row_chunks;
    const uint64_t swizzle = std::bit_width<uint64_t>(SharedLayout::kLineBytes / layout.swizzle_bytes);
    const auto fields = static_cast<int64_t>(next_panel << 16 | next_eight_rows << 32 | swizzle << 62);
    const Expr address =
        shared_address(operand.region.buffer, panel_offset(context_, operand.at(constant(0), constant(0))));
    return cast(binary(ExprKind::Shr, address, constant(4, kUInt32)), kUInt64) + constant(fields, kUInt64);
  }

  Expr descriptor_step(const SharedOperand& operand, int64_t mn, int64_t k) const {
    const Expr elements = panel_offset(context_, operand.at(constant(mn), constant(k))) -
                          panel_offset(context_, operand.at(constant(0), constant(0)));
    return cast(elements * atom_.input.bytes() / SharedLayout::kChunkBytes, kUInt64);
  }

  BufferRef registers(const char* name, int64_t tiles, const FragmentLayout& layout) {
    return context_.kernel.allocate(name, atom_.input, Scope::Local, {tiles, layout.register_count()});
  }

  Block clear_accumulator() const {
    const Placement place(context_.layout_of(gemm_.c.buffer));
    Block result = place.define_thread_digits(context_.threads().index);
    append(result,
           place.for_each_register({Store{{gemm_.c.buffer, place.coordinates}, constant(0, atom_.accumulator)}}));
    return result;
  }

  /// Fills `tiles` with the instruction's operands for one step along k. `mn_dim` is m's or n's place in `layout`.
  Block load_tiles(const SharedOperand& operand, const BufferRef& tiles, const FragmentLayout& layout, int mn_dim,
                   const Expr& k) const {
    const int64_t count = tiles->extents()[0];
    const int64_t size = layout.shape[mn_dim];
    const Expr lane = context_.threads().index % atom_.threads();
    if (!can_load_matrices(operand)) {
      const Placement place(layout);
      Block result = place.define_thread_digits(lane);
      append(result, unrolled(count, [&](const Expr& tile) {
               const Element from =
                   operand.at(tile * size + place.coordinates[mn_dim], k + place.coordinates[1 - mn_dim]);
               return place.for_each_register(
                   {Store{{tiles, {tile, register_of(layout, place.coordinates)}}, load(from)}});
             }));
      return result;
    }

    // ldmatrix moves 8 rows of 16 bytes into each register, and eight lanes name the rows of each.
    constexpr int64_t kRows = 8;
    const int64_t per_tile = layout.register_count() * atom_.input.bytes() / 4;
    const int64_t tiles_at_once = per_tile == 2 && count % 2 == 0 ? 2 : 1;
    const Expr matrix = lane / kRows % (per_tile * tiles_at_once);
    const Expr matrix_mn = (per_tile == 4 ? matrix % 2 : matrix / 2) * kRows;
    const Expr matrix_k = (per_tile == 4 ? matrix / 2 : matrix % 2) * (atom_.k() / 2);
    return unrolled(count / tiles_at_once, [&](const Expr& step) -> Block {
      const Expr mn = step * (tiles_at_once * size) + matrix_mn;
      const Element row = operand.is_mn_major ? operand.at(mn, k + matrix_k + lane % kRows)
                                              : operand.at(mn + lane % kRows, k + matrix_k);
      return {
          LoadMatrix{{tiles, {step * tiles_at_once, constant(0)}}, row, per_tile * tiles_at_once, operand.is_mn_major}};
    });
  }

  bool can_load_matrices(const SharedOperand& operand) const {
    const int64_t chunk = SharedLayout::kChunkBytes / atom_.input.bytes();
    return context_.target.has_load_matrix && (!operand.is_mn_major || atom_.input.bytes() == 2) &&
           operand.region.buffer->extents().back() % chunk == 0 &&
           operand.region.origin.back().range().is_multiple_of(chunk);
  }

  Context& context_;
  const Gemm& gemm_;
  GemmPlan plan_;
  const MatrixAtom& atom_;
  SharedOperand a_;
  SharedOperand b_;
  bool a_is_shared_;
};

}  // namespace

Block lower_gemm(Context& context, const Gemm& gemm) {
  const MatrixAtom& atom = context.target.atom(gemm.atom);
  const Threads threads = context.threads();
  const Expr group = threads.index / atom.threads();
  if (atom.kind == MatrixAtom::Kind::Warp) return GemmLowering(context, gemm, group).by_warps();
  if (group.as_integer()) return GemmLowering(context, gemm, group).by_warp_groups();
  // wgmma needs descriptors that the assembler knows to be the same across the warp.
  const Var uniform = variable("warp_group", kInt32, group.range());
  Block result{Let{uniform, (uniform_warp(context) - threads.first / kWarpThreads) / (atom.threads() / kWarpThreads)}};
  append(result, GemmLowering(context, gemm, uniform).by_warp_groups());
  return result;
}

}  // namespace tilert::passes
