#include "codegen/host/operands.h"

#include "codegen/amdgpu/limits.h"
#include "ir/matrix_ops.h"
#include "support/warps.h"

namespace tilert::codegen {
namespace {

constexpr int64_t kRegisterBytes = 4;
constexpr int64_t kRowBytes = 16;

/// `a_bits` and `b_bits` are what A and B take for each step along k.
int64_t bytes_in_lane(const ir::Mma& op, const ir::Element& operand, int64_t a_bits, int64_t b_bits) {
  constexpr int64_t kWarpBits = 8 * kWarpThreads;
  if (&operand == &op.a) return op.m * op.k * a_bits / kWarpBits;
  if (&operand == &op.b) return op.n * op.k * b_bits / kWarpBits;
  return &operand == &op.c ? op.m * op.n * op.c.buffer->type.bits() / kWarpBits : kRegisterBytes;
}

int64_t bytes_in_lane(const ir::Mma& op, const ir::Element& operand, const Target& target) {
  const std::vector<AmdInstruction> instructions = amd_instructions(target);
  if (const AmdInstruction* amd = find_instruction(instructions, op))
    return (&operand == &op.c ? amd->c : (&operand == &op.a ? amd->a : amd->b)).bytes();
  return bytes_in_lane(op, operand, op.a.buffer->type.bits(), op.b.buffer->type.bits());
}

int64_t constant_reach(const ir::Stmt& stmt, const ir::Element& operand, const Target& target) {
  const int bits = operand.buffer->type.bits();
  if (const auto* op = stmt.as<ir::Mma>()) return bytes_in_lane(*op, operand, target);
  if (const auto* op = stmt.as<ir::SparseMma>()) return bytes_in_lane(*op, operand, bits / 2, bits);
  if (const auto* op = stmt.as<ir::ScaledMma>()) return bytes_in_lane(*op, operand, bits, bits);
  if (const auto* op = stmt.as<ir::BitMma>()) return bytes_in_lane(*op, operand, 1, 1);
  if (const auto* op = stmt.as<ir::Wgmma>()) {
    if (&operand == &op->c) return op->n / 2 * bits / 8;
    return &operand == &op->a_registers ? 4 * kRegisterBytes : kRegisterBytes;
  }
  if (const auto* op = stmt.as<ir::CpAsync>()) return op->bytes;
  return operand.buffer->type.bytes();
}

/// Eight lanes point at the rows of each matrix.
template <class Move>
Reach reach_of_move(const Move& op, const ir::Element& operand, const ir::Kernel& kernel) {
  if (&operand == &op.registers) return {ir::constant(op.count * kRegisterBytes)};
  return {ir::constant(kRowBytes), kernel.thread_index % kWarpThreads < 8 * op.count};
}

}  // namespace

Reach reach_of(const ir::Stmt& stmt, const ir::Element& operand, const Unit& unit) {
  if (const auto* op = stmt.as<ir::LoadMatrix>()) return reach_of_move(*op, operand, unit.kernel);
  if (const auto* op = stmt.as<ir::StoreMatrix>()) return reach_of_move(*op, operand, unit.kernel);
  if (const auto* op = stmt.as<ir::BulkCopy>(); op != nullptr && &operand != &op->barrier)
    return {op->bytes, 0 < op->bytes};
  return {ir::constant(constant_reach(stmt, operand, unit.target))};
}

}  // namespace tilert::codegen
