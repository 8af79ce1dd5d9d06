#include "passes/analysis/gemm_plan.h"

#include <algorithm>
#include <numeric>

#include "passes/analysis/registers.h"
#include "passes/analysis/tensor_memory.h"

namespace tilert::passes {
namespace {

constexpr int64_t kMaxWarpGroupColumns = 256;
constexpr int64_t kInstructionRegisters = 28;  ///< Besides its accumulator.

int64_t widest_instruction(const Context& context, const Gemm& gemm, const MatrixAtom& atom, int64_t columns) {
  if (atom.kind == MatrixAtom::Kind::Warp) return atom.n();
  int64_t step = atom.input.is_float() ? atom.n() : 2 * atom.n();
  // Where b's rows run along n, an instruction takes whole panels of them.
  if (!gemm.transpose_b) step = std::max(step, context.shared_layout(gemm.b.buffer).panel_columns());
  const int64_t registers = context.registers - kWorkingRegisters;
  // ptxas wants each instruction to fit the registers that a thread starts with, whatever it is given later.
  const int64_t at_launch =
      registers_at_launch(context.kernel.threads, context.kernel.min_blocks) - kInstructionRegisters;
  const int64_t widest = std::min({columns, kMaxWarpGroupColumns, 2 * registers, std::max(2 * at_launch, step)});
  for (int64_t width = widest / step * step; width > 0; width -= step) {
    if (columns % width == 0) return width;
  }
  return 0;
}

/// `count` copies of the tile, each taking every `count`th place along `dim`.
FragmentLayout interleave(FragmentLayout tile, int dim, int64_t count) {
  for (auto* digits : {&tile.threads, &tile.registers}) {
    for (layout::Digit& digit : *digits) digit.stride *= digit.dim == dim ? count : 1;
  }
  tile.registers.push_back({count, dim, 1});
  tile.shape[dim] *= count;
  return tile;
}

int64_t stride_of_lanes(const FragmentLayout& accumulator, int dim) {
  return std::ranges::find(accumulator.threads, dim, &layout::Digit::dim)->stride;
}

}  // namespace

GemmPlan::GemmPlan(const Context& context, const Gemm& gemm)
    : GemmPlan(context, gemm, context.target.atom(gemm.atom), gemm.groups_m, gemm.groups_n) {
  if (!interleaves(context.target)) return;
  for (const int dim : {0, 1})
    interleaving[dim] = stride_of_lanes(context.layout_of(gemm.c.buffer), dim) / stride_of_lanes(atom->c, dim);
}

GemmPlan::GemmPlan(const Context& context, const Gemm& gemm, const MatrixAtom& with, int64_t along_m, int64_t along_n)
    : atom(&with),
      groups_m(along_m),
      groups_n(along_n),
      repeats(context.threads().count / with.threads() / (along_m * along_n)),
      rows(gemm.m() / along_m),
      columns(gemm.n() / along_n),
      depth(gemm.k()),
      instruction_columns(widest_instruction(context, gemm, with, columns)) {}

FragmentLayout GemmPlan::along_rows(const FragmentLayout& operand) const {
  return operand.repeat_on_registers(1, depth / atom->k())
      .repeat_on_registers(0, rows / atom->m())
      .repeat_on_threads(0, groups_m)
      .replicate(groups_n * repeats)
      .canonical();
}

FragmentLayout GemmPlan::along_columns(const FragmentLayout& operand) const {
  return operand.repeat_on_registers(1, depth / atom->k())
      .repeat_on_registers(0, columns / atom->n())
      .replicate(groups_m)
      .repeat_on_threads(0, groups_n)
      .replicate(repeats)
      .canonical();
}

FragmentLayout GemmPlan::c_layout() const {
  const FragmentLayout woven = interleave(interleave(atom->c, 1, interleaving[1]), 0, interleaving[0]);
  return woven.repeat_on_registers(1, columns / woven.shape[1])
      .repeat_on_registers(0, rows / woven.shape[0])
      .repeat_on_threads(0, groups_m)
      .repeat_on_threads(1, groups_n)
      .replicate(repeats)
      .canonical();
}

GemmPlan GemmPlan::interleaved(int dim) const {
  // The 16 lanes that share a k then fill the banks once.
  constexpr int64_t kLoadBytes = 8;
  GemmPlan plan = *this;
  plan.interleaving[dim] = std::gcd((dim == 0 ? rows : columns) / atom->c.shape[dim], kLoadBytes / atom->input.bytes());
  return plan;
}

Expr GemmPlan::start_of(int dim, const Expr& instruction) const {
  const int64_t count = interleaving[dim];
  return instruction / count * (count * atom->c.shape[dim]) + instruction % count;
}

std::string descriptor_obstacle(const Context& context, const Region& operand, bool is_mn_major, int64_t depth) {
  const SharedLayout layout = context.shared_layout(operand.buffer);
  const std::string& name = operand.buffer->name;
  if (layout.swizzle_bytes == 0 || (!is_mn_major && layout.panel_columns() < depth))
    return format("the shape of {} allows no swizzle", name);
  const bool is_aligned = operand.origin.end()[-2].range().is_multiple_of(SharedLayout::kPatternRows) &&
                          operand.origin.back().range().is_multiple_of(is_mn_major ? layout.panel_columns() : depth);
  return is_aligned ? std::string() : format("the slice of {} is not aligned", name);
}

bool have_one_shape(const Context& context, const Gemm& first, const Gemm& second) {
  if (first.atom != second.atom) return false;
  if (is_in_tensor_memory(first.c))
    return first.m() == second.m() && first.n() == second.n() && first.a.buffer->type == second.a.buffer->type;
  return GemmPlan(context, first).instruction_columns == GemmPlan(context, second).instruction_columns;
}

bool is_warp_group_gemm(const Context& context, const Stmt& stmt) {
  if (is_for_tensor_unit(stmt)) return true;
  const auto* gemm = stmt.as<Gemm>();
  return gemm != nullptr && !gemm->atom.empty() && context.target.atom(gemm->atom).kind == MatrixAtom::Kind::WarpGroup;
}

}  // namespace tilert::passes
