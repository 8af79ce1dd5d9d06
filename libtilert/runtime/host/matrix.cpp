#include "runtime/host/matrix.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <vector>

#include "support/numeric.h"

namespace tilert::runtime {
namespace {

constexpr int kRegisterBytes = 4;

template <class T>
T load(const std::byte* from, ptrdiff_t index) {
  T value;
  std::memcpy(&value, from + index * sizeof value, sizeof value);
  return value;
}

/// Of a float of up to 16 bits, by its code.
template <Scalar Type>
const std::vector<float>& values_of() {
  static const std::vector<float> kValues = [] {
    std::vector<float> values(size_t{1} << DType{Type}.bits());
    for (size_t bits = 0; bits < values.size(); ++bits) values[bits] = static_cast<float>(decode_float(bits, {Type}));
    return values;
  }();
  return kValues;
}

template <class Bits, class Decode>
void decode_each(const std::byte* from, int count, float* into, ptrdiff_t stride, Decode value_of) {
  for (int i = 0; i < count; ++i) into[i * stride] = value_of(load<Bits>(from, i));
}

/// Each 8 columns give a lane four elements: two neighbours in the row of its group, then two in the row 8 below.
template <class Bits, class Add>
void accumulate_each(int lane, const float* product, ptrdiff_t columns, bool add, std::byte* registers, Add sum) {
  const float* corner = product + lane / 4 * columns + ptrdiff_t{lane} % 4 * 2;
  for (ptrdiff_t i = 0; i < columns / 2; ++i) {
    const Bits result =
        sum(add ? load<Bits>(registers, i) : Bits{}, corner[i / 2 % 2 * 8 * columns + i / 4 * 8 + i % 2]);
    std::memcpy(registers + i * sizeof result, &result, sizeof result);
  }
}

}  // namespace

bool is_supported(DType input, DType accumulator) {
  if (input == kFloat8E4M3 || input == kFloat8E5M2) return accumulator == kFloat32 || accumulator == kFloat16;
  if (input.is_integer()) return input.bits() <= 8 && accumulator == kInt32;
  if (accumulator == kFloat32) return input == kFloat16 || input == kBFloat16 || input == kFloat32;
  return input == accumulator && (input == kFloat16 || input == kFloat64);
}

void decode(DType input, const std::byte* from, int count, float* into, int stride) {
  constexpr uint32_t kTf32Bits = 0xffffe000;
  switch (input.scalar) {
    case Scalar::Float16:
      return decode_each<uint16_t>(from, count, into, stride,
                                   [&values = values_of<Scalar::Float16>()](uint16_t bits) { return values[bits]; });
    case Scalar::Float8E4M3:
    case Scalar::Float8E5M2: {
      const auto& values = input == kFloat8E4M3 ? values_of<Scalar::Float8E4M3>() : values_of<Scalar::Float8E5M2>();
      return decode_each<uint8_t>(from, count, into, stride, [&](uint8_t bits) { return values[bits]; });
    }
    case Scalar::BFloat16:
      return decode_each<uint16_t>(from, count, into, stride,
                                   [](uint32_t bits) { return std::bit_cast<float>(bits << 16); });
    case Scalar::Float32:
      return decode_each<uint32_t>(from, count, into, stride,
                                   [](uint32_t bits) { return std::bit_cast<float>(bits & kTf32Bits); });
    // A sum of 64 products of bytes is exact in a float.
    case Scalar::Int8:
      return decode_each<int8_t>(from, count, into, stride, [](int8_t value) { return static_cast<float>(value); });
    case Scalar::UInt8:
      return decode_each<uint8_t>(from, count, into, stride, [](uint8_t value) { return static_cast<float>(value); });
    default:
      for (ptrdiff_t i = 0; i < count; ++i) {
        const int code = load<uint8_t>(from, i / 2) >> i % 2 * 4 & 15;
        const int integer = input.is_signed() ? (code ^ 8) - 8 : code;
        into[i * stride] = input.is_float() ? values_of<Scalar::Float4E2M1>()[code] : static_cast<float>(integer);
      }
  }
}

/// Registers 0 and 2 are in the row of the lane's group, 1 and 3 in the row 8 below; 2 and 3 in the second half of K.
void WarpA::load(DType input, int lane, const std::byte* registers, int count) {
  const int packed = 8 * kRegisterBytes / input.bits();
  for (int r = 0; r < count; ++r, registers += kRegisterBytes) {
    const int row = lane / 4 + r % 2 * 8;
    const int k = (lane % 4 + r / 2 * 4) * packed;
    decode(input, registers, packed, &elements[row * kMostDepth + k], 1);
  }
}

/// A group of lanes describes its two rows. With 8-bit elements each lane has half of one; with wider elements, each of
/// the two lanes that the selector names has half of both, the upper row in its low bits.
bool WarpA::spread(DType input, std::span<const uint32_t, 32> metadata, int selector) {
  const int groups = input.bytes() == 1 ? 16 : 8;
  bool is_ordered = true;
  for (int row = 0; row < kWarpRows; ++row) {
    float* kept = &elements[static_cast<size_t>(row) * kMostDepth];
    std::array<float, kMostDepth> dense{};
    for (ptrdiff_t group = 0; group < groups; ++group) {
      const ptrdiff_t lane = input.bytes() == 1 ? group / 8 * 2 + row / 8 : group / 4 + ptrdiff_t{2} * selector;
      const ptrdiff_t place = input.bytes() == 1 ? group % 8 : group % 4 + ptrdiff_t{row} / 8 * 4;
      const uint32_t positions = metadata[ptrdiff_t{row} % 8 * 4 + lane] >> 4 * place & 15;
      if (input == kFloat32) {
        is_ordered = is_ordered && (positions == 0b0100 || positions == 0b1110);
        dense[2 * group + positions % 4 / 2] = kept[group];
      } else {
        is_ordered = is_ordered && positions % 4 < positions / 4;
        dense[4 * group + positions % 4] = kept[2 * group];
        dense[4 * group + positions / 4] = kept[2 * group + 1];
      }
    }
    std::ranges::copy(dense, kept);
  }
  return is_ordered;
}

/// All are in the column of the lane's group, and each is further along K than those of all four lanes before it.
void load_b(DType input, int lane, const std::byte* registers, int count, float* b) {
  const int packed = 8 * kRegisterBytes / input.bits();
  for (int r = 0; r < count; ++r, registers += kRegisterBytes) {
    const int k = (lane % 4 + r * 4) * packed;
    decode(input, registers, packed, &b[k * 8 + lane / 4], 8);
  }
}

__attribute__((target_clones("avx2", "default"))) void multiply(const WarpA& a, const float* b, int depth, int columns,
                                                                float* product) {
  using Floats = float __attribute__((vector_size(32)));
  constexpr int kRowsAtOnce = 8;
  for (int row = 0; row < kWarpRows; row += kRowsAtOnce) {
    for (int column = 0; column < columns; column += 8) {
      Floats sums[kRowsAtOnce] = {};  // NOLINT(*-avoid-c-arrays): a template argument would lose the vector attribute.
      for (int k = 0; k < depth; ++k) {
        Floats b_row;
        std::memcpy(&b_row, &b[k * columns + column], sizeof b_row);
#pragma GCC unroll 8
        for (int r = 0; r < kRowsAtOnce; ++r) sums[r] += a.elements[(row + r) * kMostDepth + k] * b_row;
      }
#pragma GCC unroll 8
      for (int r = 0; r < kRowsAtOnce; ++r)
        std::memcpy(&product[(row + r) * columns + column], &sums[r], sizeof sums[r]);
    }
  }
}

void accumulate(DType accumulator, int lane, const float* product, int columns, bool add, std::byte* registers) {
  switch (accumulator.scalar) {
    case Scalar::Float16:
      return accumulate_each<uint16_t>(lane, product, columns, add, registers, [](uint16_t old, float term) {
        return static_cast<uint16_t>(encode_float(values_of<Scalar::Float16>()[old] + term, kFloat16));
      });
    case Scalar::Int32:
      return accumulate_each<uint32_t>(lane, product, columns, add, registers,
                                       [](uint32_t old, float term) { return old + static_cast<int32_t>(term); });
    default:
      return accumulate_each<float>(lane, product, columns, add, registers,
                                    [](float old, float term) { return old + term; });
  }
}

void accumulate_integers(int lane, const float* product, int rows, bool saturates, std::byte* registers) {
  for (ptrdiff_t i = 0; i < rows / 4; ++i) {
    int64_t sum = load<int32_t>(registers, i) + static_cast<int64_t>(product[i / 2 * 64 + ptrdiff_t{lane} * 2 + i % 2]);
    if (saturates) sum = std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX);
    const auto result = static_cast<int32_t>(sum);
    std::memcpy(registers + i * sizeof result, &result, sizeof result);
  }
}

}  // namespace tilert::runtime
