#include "runtime/host/matrix_ops.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "runtime/host/matrix.h"

namespace tilert::runtime {
namespace {

constexpr size_t kElementBytes = 2;

/// Calls `move(in_memory, in_register)` for each element. In each matrix's register a lane has two neighbours in the
/// row of its group, or in that column if the matrix is transposed.
template <class Move>
void for_each_element(Calls warp, Move move) {
  for (size_t lane = 0; lane < warp.size(); ++lane) {
    const auto& operands = warp[lane].operands<MatrixMove>();
    for (size_t i = 0; i < 2 * operands.count; ++i) {
      size_t row = lane / 4;
      size_t column = lane % 4 * 2 + i % 2;
      if (operands.transpose != 0) std::swap(row, column);
      move(warp[i / 2 * 8 + row].operands<MatrixMove>().row.address + column * kElementBytes,
           operands.registers.address + i * kElementBytes);
    }
  }
}

template <class T>
T read(const ElementOperand& registers, size_t index = 0) {
  T value;
  std::memcpy(&value, registers.address + index * sizeof value, sizeof value);
  return value;
}

/// A lane has one element of the row of its group, one of that column, and two neighbours in that row of the sum.
void multiply_doubles(Calls warp) {
  const auto operands = [&](size_t lane) { return warp[lane].operands<MmaOperands>(); };
  for (size_t lane = 0; lane < kWarpThreads; ++lane) {
    auto sums = read<std::array<double, 2>>(operands(lane).c);
    for (size_t i = 0; i < sums.size(); ++i) {
      for (size_t k = 0; k < 4; ++k) {
        sums[i] = std::fma(read<double>(operands(lane / 4 * 4 + k).a),
                           read<double>(operands((lane % 4 * 2 + i) * 4 + k).b), sums[i]);
      }
    }
    std::memcpy(operands(lane).c.address, sums.data(), sizeof sums);
  }
}

/// Of the lanes of a group that the selectors name, two have the factors of its two rows, and one those of its column.
void apply_scales(Calls warp, WarpA& a, float* b) {
  constexpr int kRun = 16;
  const auto& op = warp[0].operands<ScaledMmaOperands>();
  const auto factors = [&](int64_t lane, ElementOperand ScaledMmaOperands::* which) {
    const uint32_t magnitudes = read<uint32_t>(warp[lane].operands<ScaledMmaOperands>().*which) & 0x7f7f'7f7f;
    std::array<float, 4> values;
    decode(kFloat8E4M3, reinterpret_cast<const std::byte*>(&magnitudes), values.size(), values.data(), 1);
    return values;
  };
  for (int64_t row = 0; row < kWarpRows; ++row) {
    const auto scales = factors(row % 8 * 4 + 2 * op.a_selector + row / 8, &ScaledMmaOperands::a_scales);
    for (int k = 0; k < op.k; ++k) a.elements[row * kMostDepth + k] *= scales[k / kRun];
  }
  for (int64_t column = 0; column < op.n; ++column) {
    const auto scales = factors(column * 4 + op.b_selector, &ScaledMmaOperands::b_scales);
    for (int k = 0; k < op.k; ++k) b[k * op.n + column] *= scales[k / kRun];
  }
}

}  // namespace

void load_matrix(Calls warp) {
  for_each_element(warp, [](const std::byte* from, std::byte* to) { std::memcpy(to, from, kElementBytes); });
}

void store_matrix(Calls warp) {
  for_each_element(warp, [](std::byte* to, const std::byte* from) { std::memcpy(to, from, kElementBytes); });
}

bool mma(Calls warp) {
  constexpr int kColumns = 8;
  constexpr int kWarpBits = 32 * kWarpThreads;
  const auto& op = warp[0].operands<MmaOperands>();
  const DType input = op.a.type();
  if (input == kFloat64) {
    multiply_doubles(warp);
    return true;
  }
  const bool is_sparse = warp[0].op == host::Op::SparseMma;
  const int rows = static_cast<int>(op.m);
  const int depth = static_cast<int>(op.k);
  WarpA a;
  std::array<float, size_t{kMostDepth} * kColumns> b;
  std::array<uint32_t, kWarpThreads> metadata{};
  for (int lane = 0; lane < kWarpThreads; ++lane) {
    const auto& own = warp[lane].operands<MmaOperands>();
    a.load(input, lane, own.a.address, rows * depth * input.bits() / kWarpBits / (is_sparse ? 2 : 1));
    load_b(op.b.type(), lane, own.b.address, depth * kColumns * input.bits() / kWarpBits, b.data());
    if (is_sparse) metadata[lane] = read<uint32_t>(warp[lane].operands<SparseMmaOperands>().metadata);
  }
  const bool is_valid =
      !is_sparse || a.spread(input, metadata, static_cast<int>(warp[0].operands<SparseMmaOperands>().selector));
  if (warp[0].op == host::Op::ScaledMma) apply_scales(warp, a, b.data());

  std::array<float, size_t{kWarpRows} * kColumns> product;
  multiply(a, b.data(), depth, kColumns, product.data());
  for (int lane = 0; lane < kWarpThreads; ++lane) {
    std::byte* sums = warp[lane].operands<MmaOperands>().c.address;
    input.is_integer() ? accumulate_integers(lane, product.data(), rows, op.saturates != 0, sums)
                       : accumulate(op.c.type(), lane, product.data(), kColumns, true, sums);
  }
  return is_valid;
}

/// The four lanes of a group hold 128 bits of its row and of its column in each register. A's registers take turns
/// between the rows 8 apart, and a lane's sums are two neighbours in each of those rows.
void bit_mma(Calls warp) {
  const auto operands = [&](size_t lane) { return warp[lane].operands<BitMmaOperands>(); };
  const size_t strips = operands(0).m / 8;
  const size_t depth = operands(0).k / 128;
  for (size_t lane = 0; lane < kWarpThreads; ++lane) {
    for (size_t slot = 0; slot < 2 * strips; ++slot) {
      const size_t column = lane % 4 * 2 + slot % 2;
      auto sum = read<uint32_t>(operands(lane).c, slot);
      for (size_t word = 0; word < 4 * depth; ++word) {
        const auto a = read<uint32_t>(operands(lane / 4 * 4 + word % 4).a, word / 4 * strips + slot / 2);
        const auto b = read<uint32_t>(operands(column * 4 + word % 4).b, word / 4);
        sum += std::popcount(operands(0).counts_common != 0 ? a & b : a ^ b);
      }
      std::memcpy(operands(lane).c.address + slot * sizeof sum, &sum, sizeof sum);
    }
  }
}

}  // namespace tilert::runtime
