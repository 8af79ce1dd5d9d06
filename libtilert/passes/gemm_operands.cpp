#include "passes/gemm_operands.h"

namespace tilert::passes {

bool is_whole_matrix_fragment(const Region& region) {
  return region.buffer->scope == Scope::Fragment && region.buffer->rank() == 2 && region.is_whole();
}

bool OperandMover::conflicts(const BufferRef& fragment, const FragmentLayout& wanted) const {
  const std::optional<FragmentLayout>& fixed = context_.kernel.allocation(fragment).layout;
  return fixed && fixed->canonical() != wanted;
}

void OperandMover::to_shared(Region& operand) {
  if (operand.buffer->scope == Scope::Fragment) replace(operand, Scope::Shared, operand.buffer->type, Access::Read);
}

void OperandMover::to_registers(Region& operand, const FragmentLayout& layout, Access access) {
  if (!is_whole_matrix_fragment(operand) || conflicts(operand.buffer, layout))
    replace(operand, Scope::Fragment, operand.buffer->type, access);
  context_.kernel.allocation(operand.buffer).layout = layout;
}

void OperandMover::replace(Region& operand, Scope scope, DType type, Access access) {
  const std::vector<int64_t> extents = constant_extents(operand);
  const Region tile = Region::whole(context_.temporary(operand.buffer->name + "_operand", type, scope,
                                                       {extents.end() - 2, extents.end()}, location_));
  if (access != Access::Write) before_.emplace_back(Copy{operand, tile});
  if (access != Access::Read) after_.emplace_back(Copy{tile, operand});
  operand = tile;
}

Region OperandMover::computed_tile(const Region& source, DType type, const std::vector<int64_t>& shape,
                                   const std::function<Expr(const Expr&, const Expr&)>& element) {
  const BufferRef tile = context_.temporary(source.buffer->name + "_dense", type, Scope::Shared, shape, location_);
  append(before_,
         parallel(tile->shape, [&](const Indices& at) -> Block { return {Store{{tile, at}, element(at[0], at[1])}}; }));
  return Region::whole(tile);
}

void OperandMover::fill_in_zeros(Gemm& gemm) {
  const DType type = gemm.a.buffer->type;
  const int64_t group = type == kFloat32 ? 2 : 4;
  to_shared(gemm.a);
  to_shared(gemm.metadata);
  gemm.a = computed_tile(gemm.a, type, {gemm.m(), gemm.k()}, [&](const Expr& row, const Expr& k) {
    const Expr word = cast(load(matrix_element(gemm.metadata, row, k / group / 4)), kInt32);
    const Expr positions = binary(ExprKind::Shr, word, k / group % 4 * 4);
    Expr value = constant(0, type);
    for (int64_t kept = 0; kept < group / 2; ++kept) {
      const Expr position = positions / (1 + 3 * kept) % 4 / (4 / group);
      const Element source = matrix_element(gemm.a, row, k / group * (group / 2) + kept, gemm.transpose_a);
      value = select(equal(position, k % group), load(source), value);
    }
    return value;
  });
  gemm.transpose_a = false;
  gemm.metadata = {};
}

/// A float of up to 8 bits times a scale is exact in a bfloat16.
Region OperandMover::scaled(Region operand, bool is_mn_major, Region scales, int64_t depth) {
  const std::vector<int64_t> shape = constant_extents(scales);
  to_shared(operand);
  to_shared(scales);
  return computed_tile(operand, kBFloat16, {shape.end()[-2], depth}, [&](const Expr& mn, const Expr& k) {
    const Expr factor = load(matrix_element(scales, mn, k / (depth / shape.back())));
    return cast(cast(load(matrix_element(operand, mn, k, is_mn_major)), kFloat32) * cast(factor, kFloat32), kBFloat16);
  });
}

void OperandMover::make_dense(Gemm& gemm) {
  if (gemm.metadata.buffer) fill_in_zeros(gemm);
  if (!gemm.a_scales.buffer) return;
  const int64_t depth = gemm.k();
  gemm.a = scaled(gemm.a, gemm.transpose_a, std::exchange(gemm.a_scales, {}), depth);
  gemm.b = scaled(gemm.b, !gemm.transpose_b, std::exchange(gemm.b_scales, {}), depth);
  gemm.transpose_a = false;
  gemm.transpose_b = true;
}

Block OperandMover::around(Stmt stmt) {
  before_.push_back(std::move(stmt));
  append(before_, std::move(after_));
  return std::move(before_);
}

}  // namespace tilert::passes
