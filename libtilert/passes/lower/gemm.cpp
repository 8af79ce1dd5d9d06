// A register operand is named by the element of its fragment that the first thread of the block holds in it.

#include <array>
#include <numeric>

#include "ir/matrix_ops.h"
#include "passes/analysis/gemm_plan.h"
#include "passes/analysis/placement.h"
#include "passes/lower/lower.h"
#include "passes/lower/shared_operand.h"

namespace tilert::passes {
namespace {

constexpr int64_t kMatrixRows = 8;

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
    constexpr auto kReader = SharedOperand::Reader::Wgmma;
    Block result;
    const Expr keeps =
        gemm_.clear.as_integer() ? logical_not(gemm_.clear) : let(result, "keeps", logical_not(gemm_.clear));
    const Expr a_first = a_is_shared_ ? let(result, "a_descriptor", a_.descriptor(context_, kReader)) : Expr();
    const Expr b_first = let(result, "b_descriptor", b_.descriptor(context_, kReader));
    result.emplace_back(WgmmaFence{});
    for (int64_t k = 0; k < plan_.depth; k += atom_.k()) {
      const int64_t step = k / atom_.k();
      const int64_t a_k = step * atom_.a.shape[1];
      for (int64_t m = 0; m < plan_.rows; m += atom_.m()) {
        for (int64_t n = 0; n < plan_.columns; n += plan_.instruction_columns) {
          result.emplace_back(Wgmma{
              .n = plan_.instruction_columns,
              .input = atom_.input,
              .c = {gemm_.c.buffer, constants({m, n})},
              .a_registers = a_is_shared_ ? Element() : Element{gemm_.a.buffer, constants({m, a_k})},
              .a_descriptor = a_is_shared_ ? a_first + a_.descriptor_step(context_, m, a_k) : Expr(),
              .b_descriptor = b_first + b_.descriptor_step(context_, n, k),
              .a_mn_major = a_is_shared_ && a_.is_mn_major,
              .b_mn_major = b_.is_mn_major,
              .accumulate = k == 0 ? keeps : boolean(true),
              .metadata =
                  atom_.metadata ? part_of(gemm_.metadata, *atom_.metadata, constant(m), constant(step)) : Element(),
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
    const BufferRef a_tiles = a_is_shared_ ? registers("a", atom_.input, tiles_m, atom_.a) : nullptr;
    const BufferRef b_tiles = registers("b", atom_.input, tiles_n, atom_.b);

    Block result = when(gemm_.clear, clear_accumulator());
    append(result, unrolled(plan_.depth / atom_.k(), [&](const Expr& step) {
             const Expr a_k = step * atom_.a.shape[1];
             Block body = a_is_shared_ ? load_tiles(a_, a_tiles, atom_.a, 0, a_k) : Block();
             append(body, load_tiles(b_, b_tiles, atom_.b, 1, step * atom_.k()));
             Tiles a = a_is_shared_ ? tiles_in(a_tiles) : tiles_of_fragment(a_k);
             Tiles b = tiles_in(b_tiles);
             if (atom_.widens_to) {
               a = widened(body, a, tiles_m, atom_.a, atom_.a.project(std::array{0}).register_count());
               b = widened(body, b, tiles_n, atom_.b, 1);
             }
             append(body, unrolled(tiles_m, [&](const Expr& i) {
                      return unrolled(tiles_n, [&](const Expr& j) { return multiply(a, b, i, j, step); });
                    }));
             return body;
           }));
    return result;
  }

 private:
  /// The element that has a given number in a given instruction's operand.
  using Tiles = std::function<Element(const Expr& tile, int64_t number)>;

  static Tiles tiles_in(const BufferRef& array) {
    return [array](const Expr& tile, int64_t number) { return Element{array, {tile, constant(number)}}; };
  }

  Tiles tiles_of_fragment(const Expr& k) const {
    return [this, k](const Expr& tile, int64_t number) {
      const std::vector<int64_t> at = atom_.a.coordinate(0, number);
      return Element{gemm_.a.buffer, {tile * atom_.m() + at[0], k + at[1]}};
    };
  }

  static Element part_of(const Region& fragment, const FragmentLayout& layout, const Expr& mn, const Expr& step) {
    return {fragment.buffer, {mn, step * layout.shape[1]}};
  }

  Block multiply(const Tiles& a, const Tiles& b, const Expr& i, const Expr& j, const Expr& step) const {
    const Expr m = plan_.start_of(0, i);
    const Expr n = plan_.start_of(1, j);
    Block result;
    for (int64_t part = 0; part < atom_.instructions; ++part) {
      Mma op{a(i, part * atom_.a.register_count() / atom_.instructions),
             b(j, part * atom_.b.register_count() / atom_.instructions),
             {gemm_.c.buffer, {m, n}},
             atom_.m(),
             atom_.n(),
             atom_.k() / atom_.instructions};
      if (atom_.transposed) {
        std::swap(op.a, op.b);
        std::swap(op.m, op.n);
      }
      if (atom_.metadata) {
        result.emplace_back(SparseMma{op, part_of(gemm_.metadata, *atom_.metadata, m, step)});
      } else if (atom_.scales) {
        result.emplace_back(ScaledMma{op, part_of(gemm_.a_scales, atom_.scales->a, m, step),
                                      part_of(gemm_.b_scales, atom_.scales->b, n, step)});
      } else {
        result.emplace_back(op);
      }
    }
    return result;
  }

  /// A register of four becomes two of two. Those of the `rows` that a lane holds then take turns again.
  Tiles widened(Block& body, const Tiles& narrow, int64_t count, const FragmentLayout& layout, int64_t rows) {
    const DType pair = atom_.widens_to->with_lanes(2);
    const Tiles wide = tiles_in(registers("widened", pair.element(), count, layout));
    append(body, unrolled(count, [&](const Expr& tile) {
             Block stores;
             for (int64_t to = 0; to < layout.register_count() / 2; ++to) {
               const int64_t from = to / (2 * rows) * 2 * rows + to % rows * 2 + to / rows % 2;
               stores.emplace_back(Store{wide(tile, 2 * to), cast(load(narrow(tile, 2 * from), 2), pair)});
             }
             return stores;
           }));
    return wide;
  }

  BufferRef registers(const char* name, DType type, int64_t tiles, const FragmentLayout& layout) {
    return context_.kernel.allocate(name, type, Scope::Local, {tiles, layout.register_count()});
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
    if (plan_.interleaving[mn_dim] > 1) return load_interleaved(operand, tiles, layout, mn_dim, k);
    if (!can_load_matrices(operand)) return load_elements(operand, tiles, layout, mn_dim, k);

    // ldmatrix fills up to four registers, each with a matrix whose rows eight lanes name.
    const int64_t per_tile = layout.register_count() * atom_.input.bits() / 32;
    const int64_t tiles_at_once = std::gcd(count, 4 / per_tile);
    const int64_t down = size / kMatrixRows;
    const int64_t across = per_tile / down;
    const Expr matrix = lane / kMatrixRows % (per_tile * tiles_at_once);
    const Expr matrix_mn = (matrix % down + matrix / per_tile * down) * kMatrixRows;
    const Expr matrix_k = matrix / down % across * (layout.shape[1 - mn_dim] / across);
    return unrolled(count / tiles_at_once, [&](const Expr& step) -> Block {
      const Expr mn = step * (tiles_at_once * size) + matrix_mn;
      const Element row = operand.is_mn_major ? operand.at(mn, k + matrix_k + lane % kMatrixRows)
                                              : operand.at(mn + lane % kMatrixRows, k + matrix_k);
      return {
          LoadMatrix{{tiles, {step * tiles_at_once, constant(0)}}, row, per_tile * tiles_at_once, operand.is_mn_major}};
    });
  }

  Block load_elements(const SharedOperand& operand, const BufferRef& tiles, const FragmentLayout& layout, int mn_dim,
                      const Expr& k) const {
    const int64_t lanes = neighbours_at_once(operand, layout.registers, 1 - mn_dim);
    FragmentLayout runs = layout;
    if (lanes > 1) runs.registers[0] = {runs.registers[0].extent / lanes, 1 - mn_dim, lanes};
    const Placement place(runs);
    Block result = place.define_thread_digits(context_.threads().index % atom_.threads());
    append(result, unrolled(tiles->extents()[0], [&](const Expr& tile) {
             const Element from =
                 operand.at(tile * layout.shape[mn_dim] + place.coordinates[mn_dim], k + place.coordinates[1 - mn_dim]);
             return place.for_each_register(
                 {Store{{tiles, {tile, register_of(layout, place.coordinates)}}, load(from, lanes)}});
           }));
    return result;
  }

  /// One load holds the same register of neighbouring tiles.
  Block load_interleaved(const SharedOperand& operand, const BufferRef& tiles, const FragmentLayout& layout, int mn_dim,
                         const Expr& k) const {
    const int64_t woven = plan_.interleaving[mn_dim];
    const int64_t lanes = operand.is_mn_major ? std::gcd(woven, alignment_of(operand)) : 1;
    const Placement place(layout);
    Block result = place.define_thread_digits(context_.threads().index % atom_.threads());
    append(result, unrolled(tiles->extents()[0] / lanes, [&](const Expr& step) {
             const Expr mn = plan_.start_of(mn_dim, step * lanes) + place.coordinates[mn_dim] * woven;
             Block body;
             const Expr run = let(body, "run", load(operand.at(mn, k + place.coordinates[1 - mn_dim]), lanes));
             for (int each = 0; each < lanes; ++each) {
               body.emplace_back(Store{{tiles, {step * lanes + each, register_of(layout, place.coordinates)}},
                                       lanes > 1 ? lane(run, each) : run});
             }
             return place.for_each_register(std::move(body));
           }));
    return result;
  }

  /// In elements, of the start of every row.
  static int64_t alignment_of(const SharedOperand& operand) {
    return std::gcd(operand.region.buffer->extents().back(), operand.region.origin.back().range().divisor);
  }

  /// How many of a thread's registers in a row one aligned load can fill.
  int64_t neighbours_at_once(const SharedOperand& operand, const std::vector<layout::Digit>& registers,
                             int k_dim) const {
    if (operand.is_mn_major || atom_.input.is_packed() || registers.empty() || registers[0].dim != k_dim ||
        registers[0].stride != 1)
      return 1;
    return std::gcd(std::gcd(registers[0].extent, SharedLayout::kChunkBytes / atom_.input.bytes()),
                    alignment_of(operand));
  }

  bool can_load_matrices(const SharedOperand& operand) const {
    const int64_t chunk = SharedLayout::kChunkBytes * 8 / atom_.input.bits();
    return context_.target.has_load_matrix &&
           (operand.is_mn_major ? atom_.input.bits() == 16 : atom_.input.bits() <= 32) &&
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
