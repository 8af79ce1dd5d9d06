#include "runtime/host/matrix.h"
#include "runtime/host/matrix_ops.h"
#include "simulator/ops.h"

namespace tilert::simulator {

using runtime::MatrixMove;
using runtime::MmaOperands;

namespace {

/// The warp makes the accesses as one, so afterwards each of its threads has seen them all.
void announce_rows(CheckedGang& gang, Calls warp, Instruction instruction, host::Access access) {
  const Word count = warp[0].operands<MatrixMove>().count;
  if (count != 1 && count != 2 && count != 4) {
    throw gang.reporter.fault(Fault::InvalidInstruction, warp[0].site, "{} moves 1, 2 or 4 matrices, not {}",
                              op_name(warp[0].op), count);
  }
  for (const Call& call : warp.first(8 * count)) {
    const Accessor who = gang.accessor(call, instruction, Timeline::Warp);
    const std::byte* address = call.operands<MatrixMove>().row.address;
    gang.memory.require_aligned(who, address, kChunkBytes);
    gang.memory.announce(who, access, host::Space::Shared, address, kChunkBytes);
  }
  for (const Call& call : warp) {
    gang.registers.touch(call, call.operands<MatrixMove>().registers.address, static_cast<int64_t>(4 * count));
    gang.clocks.commit_group(call.thread, Timeline::Warp);
    gang.clocks.wait_for_groups(call.thread, Timeline::Warp, 0);
  }
}

/// `a_bits` and `b_bits` are what A and B take for each step along k.
void touch_operands(CheckedGang& gang, Calls warp, int64_t a_bits, int64_t b_bits) {
  for (const Call& call : warp) {
    const auto& op = call.operands<MmaOperands>();
    gang.registers.touch(call, op.a.address, op.m * op.k / kWarpThreads * a_bits / 8);
    gang.registers.touch(call, op.b.address, op.k * op.n / kWarpThreads * b_bits / 8);
    gang.registers.touch(call, op.c.address, op.c.type().bytes_of(op.m * op.n / kWarpThreads));
  }
}

}  // namespace

void load_matrix(CheckedGang& gang, Calls warp) {
  announce_rows(gang, warp, Instruction::Ldmatrix, host::Access::Load);
  runtime::load_matrix(warp);
}

void store_matrix(CheckedGang& gang, Calls warp) {
  announce_rows(gang, warp, Instruction::Stmatrix, host::Access::Store);
  runtime::store_matrix(warp);
  gang.memory.settle();
}

Error invalid_metadata(const CheckedGang& gang, const Call& call) {
  return gang.reporter.fault(Fault::InvalidInstruction, call.site, "the metadata of this sparse product is invalid")
      .note("each four bits name two positions, the lower first; for float32 they are 0b0100 or 0b1110");
}

void mma(CheckedGang& gang, Calls warp) {
  const auto& op = warp[0].operands<MmaOperands>();
  const DType a = op.a.type();
  const DType b = op.b.type();
  const DType c = op.c.type();
  const bool is_known =
      warp[0].op == host::Op::ScaledMma || (runtime::is_supported(a, c) && runtime::is_supported(b, c));
  if (!is_known || (a != b && (a.bits() != b.bits() || a.bits() > 8))) {
    throw gang.reporter.fault(Fault::InvalidInstruction, warp[0].site, "there is no mma.sync of {} and {} into {}",
                              a.name(), b.name(), c.name());
  }
  touch_operands(gang, warp, warp[0].op == host::Op::SparseMma ? a.bits() / 2 : a.bits(), b.bits());
  if (!runtime::mma(warp)) throw invalid_metadata(gang, warp[0]);
}

void bit_mma(CheckedGang& gang, Calls warp) {
  touch_operands(gang, warp, 1, 1);
  runtime::bit_mma(warp);
}

}  // namespace tilert::simulator
