#include "simulator/amd_matrix.h"

#include <array>
#include <bit>
#include <cstring>
#include <mutex>
#include <vector>

#include "support/numeric.h"

namespace tilert::simulator {
namespace {

using enum AmdFamily;

struct Operands {
  runtime::ElementOperand a;
  runtime::ElementOperand b;
  runtime::ElementOperand c;
  int64_t m;
  int64_t n;
  int64_t k;
};

constexpr size_t kMostElements = 32 * 32;
using Matrix = std::array<double, kMostElements>;

bool is_float8(AmdFamily family, DType type) {
  if (family == Cdna3) return type == kFloat8E4M3Fnuz || type == kFloat8E5M2Fnuz;
  return (family == Cdna4 || family == Rdna4) && (type == kFloat8E4M3 || type == kFloat8E5M2);
}

bool exists(AmdFamily family, const Operands& op) {
  const DType input = op.a.type();
  const DType sum = !input.is_float() ? kInt32 : input == kFloat64 ? kFloat64 : kFloat32;
  const bool is_byte = input == kInt8 || is_float8(family, input);
  const bool is_half = input == kFloat16 || input == kBFloat16;
  const bool agree = op.b.type() == input || (is_float8(family, input) && is_float8(family, op.b.type()));
  if (!agree || op.c.type() != sum || op.m != op.n) return false;
  if (family >= Rdna3) return op.m == 16 && op.k == 16 && (is_byte || is_half);

  const int64_t held = op.m * op.k / 64;
  if (op.m != 16 && (op.m != 32 || input == kFloat64)) return false;
  if (is_half) return held == 4 || (held == 8 && family == Cdna4);
  if (is_byte) return held == (family == Cdna2 ? 4 : 8) || (held == 16 && family == Cdna4 && input == kInt8);
  return held == 1 && input == sum;
}

template <class T>
T load(const std::byte* from, int index) {
  T value;
  std::memcpy(&value, from + index * sizeof value, sizeof value);
  return value;
}

/// The value of each code of an input of 8 or 16 bits.
const std::vector<float>& values_of(DType type) {
  constexpr size_t kScalars = static_cast<size_t>(Scalar::Float64) + 1;
  static std::array<std::vector<float>, kScalars> tables;
  static std::array<std::once_flag, kScalars> made;
  std::vector<float>& table = tables[static_cast<size_t>(type.scalar)];
  std::call_once(made[static_cast<size_t>(type.scalar)], [&] {
    for (uint32_t code = 0; code >> type.bits() == 0; ++code)
      table.push_back(static_cast<float>(type.is_float() ? decode_float(code, type) : static_cast<int8_t>(code)));
  });
  return table;
}

/// Into [k * side + row].
void gather(const AmdProduct& product, Calls wave, runtime::ElementOperand Operands::* operand, Matrix& into) {
  const DType type = (wave[0].operands<Operands>().*operand).type();
  const int bytes = type.bytes();
  const int count = product.inputs_in_lane();
  const float* values = bytes <= 2 ? values_of(type).data() : nullptr;
  for (int lane = 0; lane < product.side * product.depth / count; ++lane) {
    const std::byte* registers = (wave[lane].operands<Operands>().*operand).address;
    for (int element = 0; element < count; ++element) {
      const auto [row, k] = product.input_at(lane, element);
      double& value = into[k * product.side + row];
      if (values != nullptr) {
        value = values[bytes == 1 ? load<uint8_t>(registers, element) : load<uint16_t>(registers, element)];
      } else {
        value = bytes == 4 ? load<float>(registers, element) : load<double>(registers, element);
      }
    }
  }
}

__attribute__((target_clones("avx2", "default"))) void multiply(const AmdProduct& product, const Matrix& a,
                                                                const Matrix& b, Matrix& c) {
  using Doubles = double __attribute__((vector_size(128)));
  constexpr int kColumnsAtOnce = 16;
  const int side = product.side;
  for (int row = 0; row < side; ++row) {
    for (int column = 0; column < side; column += kColumnsAtOnce) {
      Doubles sums{};
      for (int k = 0; k < product.depth; ++k) {
        Doubles b_row;
        std::memcpy(&b_row, &b[k * side + column], sizeof b_row);
        sums += a[k * side + row] * b_row;
      }
      std::memcpy(&c[row * side + column], &sums, sizeof sums);
    }
  }
}

/// `Sum` is a float, or an unsigned integer, which wraps.
template <class Sum>
void accumulate(const AmdProduct& product, Calls wave, const Matrix& terms) {
  using Term = std::conditional_t<std::is_integral_v<Sum>, int64_t, double>;
  const int count = product.outputs_in_lane();
  for (int lane = 0; lane < std::ssize(wave); ++lane) {
    std::byte* registers = wave[lane].operands<Operands>().c.address;
    for (int element = 0; element < count; ++element) {
      const auto [row, column] = product.output_at(lane, element);
      const auto sum =
          static_cast<Sum>(load<Sum>(registers, element) + static_cast<Term>(terms[row * product.side + column]));
      std::memcpy(registers + element * sizeof sum, &sum, sizeof sum);
    }
  }
}

void require_equal_halves(const Reporter& reporter, const AmdProduct& product, Calls wave) {
  const int bytes = product.inputs_in_lane() * product.input.bytes();
  for (size_t lane = 0; lane < wave.size() / 2; ++lane) {
    const auto& low = wave[lane].operands<Operands>();
    const auto& high = wave[lane + wave.size() / 2].operands<Operands>();
    if (std::memcmp(low.a.address, high.a.address, bytes) == 0 &&
        std::memcmp(low.b.address, high.b.address, bytes) == 0)
      continue;
    throw reporter.fault(
        Fault::InvalidInstruction, wave[0].site,
        "{} gives this WMMA other inputs than the lane 16 above it, and RDNA 3 needs the same from both",
        reporter.thread(wave[lane].thread));
  }
}

}  // namespace

int AmdProduct::inputs_in_lane() const { return family == Rdna3 ? depth : side * depth / wave_lanes(family); }

/// Each `side` lanes hold one run along k of every row. RDNA 4 deals out k eight bytes at a time.
AmdProduct::Place AmdProduct::input_at(int lane, int element) const {
  const int group = lane >> std::countr_zero<unsigned>(side);
  const int row = lane & (side - 1);
  if (family == Rdna3) return {row, element};
  if (family == Rdna4 && (input == kFloat16 || input == kBFloat16))
    return {row, element / 4 * 8 + group * 4 + element % 4};
  return {row, group * (side * depth >> (family == Rdna4 ? 5 : 6)) + element};
}

/// A lane holds part of one column. CDNA deals out the rows four at a time, but those of float64 singly.
AmdProduct::Place AmdProduct::output_at(int lane, int element) const {
  const int group = lane >> std::countr_zero<unsigned>(side);
  const int column = lane & (side - 1);
  if (family == Rdna3) return {2 * element + group, column};
  if (family == Rdna4) return {8 * group + element, column};
  if (input == kFloat64) return {4 * element + group, column};
  return {element / 4 * 8 + group * 4 + element % 4, column};
}

void amd_mma(const Reporter& reporter, AmdFamily family, Calls wave) {
  const auto& op = wave[0].operands<Operands>();
  if (!exists(family, op)) {
    throw reporter.fault(Fault::InvalidInstruction, wave[0].site,
                         "this GPU has no {} x {} x {} product of {} and {} into {}", op.m, op.n, op.k,
                         op.a.type().name(), op.b.type().name(), op.c.type().name());
  }
  const AmdProduct product{family, static_cast<int>(op.m), static_cast<int>(op.k), op.a.type()};
  if (family == Rdna3) require_equal_halves(reporter, product, wave);
  // They would crowd a fiber's stack.
  thread_local std::vector<Matrix> matrices(3);
  gather(product, wave, &Operands::a, matrices[0]);
  gather(product, wave, &Operands::b, matrices[1]);
  multiply(product, matrices[0], matrices[1], matrices[2]);
  if (op.c.type() == kInt32) return accumulate<uint32_t>(product, wave, matrices[2]);
  op.c.type() == kFloat32 ? accumulate<float>(product, wave, matrices[2])
                          : accumulate<double>(product, wave, matrices[2]);
}

}  // namespace tilert::simulator
