#include <cmath>

#include "codegen/reference.h"
#include "codegen/rig.h"
#include "support/text.h"

namespace tilert::test {
namespace {

std::vector<DType> all_types() {
  std::vector<DType> types{kBool};
  for (const auto& group : {kIntegerTypes, kFloatTypes, kStorageFloatTypes})
    types.insert(types.end(), group.begin(), group.end());
  return types;
}

uint64_t expected_cast(uint64_t bits, DType from, DType to) {
  const Real value = value_of(bits, from);
  const bool wraps = !from.is_float() && to.is_integer();
  return wraps ? bits_of(value, value < 0 ? kInt64 : kUInt64) & mask_of(to) : bits_of(value, to);
}

class Conversions : public OnDevice {
 protected:
  static void check(DType from, DType to, const Words& inputs) {
    Words expected;
    for (const uint64_t bits : inputs) expected.push_back(expected_cast(bits, from, to));
    for (const int lanes : {1, 4}) {
      const Words results = Elementwise{to.with_lanes(lanes).name() + "(a)", from, to, lanes}.apply(device(), {inputs});
      for (size_t index = 0; index < inputs.size(); ++index) {
        if (same_value(results[index], expected[index], to)) continue;
        ADD_FAILURE() << format("{} {:#x} as {} is {:#x}, not {:#x}", from.with_lanes(lanes).name(), inputs[index],
                                to.name(), results[index], expected[index]);
        break;
      }
    }
  }
};

TEST_P(Conversions, EveryPairOfTypes) {
  test_each(all_types(), [](DType from) {
    Words inputs = samples_of(from, 400);
    if (from.bits() == 16) std::erase_if(inputs, [](uint64_t bits) { return bits % 128 > 1 && bits % 127 != 0; });
    for (const DType to : all_types())
      if (to != from) check(from, to, inputs);
  });
}

TEST_P(Conversions, EveryCodeWidensExactly) {
  for (const DType type : all_types())
    if (type.bits() <= 16) check(type, kFloat32, samples_of(type, 0));
}

TEST_P(Conversions, EveryTieAndItsNeighboursRoundOnce) {
  test_each(all_types(), [](DType to) {
    if (!to.is_float() || to.bits() > 16) return;
    for (const DType from : {kFloat32, kFloat64}) {
      Words inputs;
      for (uint64_t code = 0; code < mask_of(to); code += to.bits() == 16 ? 7 : 1) {
        const Real below = value_of(code, to);
        const Real above = value_of(code + 1, to);
        if (!std::isfinite(below)) continue;
        const Real step = std::isfinite(above) ? above - below : below - value_of(code - 1, to);
        const uint64_t tie = bits_of(below + step / 2, from);
        for (const uint64_t bits : {tie, bits_of(below, from)})
          inputs.insert(inputs.end(), {(bits - 1) & mask_of(from), bits, bits + 1});
      }
      check(from, to, inputs);
    }
  });
}

TEST_P(Conversions, LargeIntegersRoundOnce) {
  for (const DType from : {kInt32, kUInt32, kInt64, kUInt64}) {
    // Just beside a tie, by less than the next wider float can tell.
    const uint64_t top = uint64_t{1} << (from.bits() - 2);
    for (const auto& [to, mantissa_bits] : {std::pair{kBFloat16, 7}, {kFloat32, 23}}) {
      const uint64_t half = top >> (mantissa_bits + 1);
      check(from, to, {top + half - 1, top + half, top + half + 1, top + 3 * half - 1, top + 3 * half});
    }
  }
}

TEST_P(Conversions, IntegersOfAKnownRangeAreExact) {
  const Words codes = samples_of(kUInt16, 0);
  for (const DType to : {kFloat16, kBFloat16, kFloat32}) {
    for (const auto& [count, least] :
         {std::pair{16, 0}, {16, -8}, {128, -127}, {129, 0}, {1024, 0}, {1025, -1}, {16, 1016}}) {
      Words expected;
      for (const uint64_t code : codes) expected.push_back(bits_of(static_cast<int>(code) % count + least, to));
      const std::string expression = format("{}(int32(a) % {} + {})", to.name(), count, least);
      EXPECT_TRUE((Elementwise{expression, kUInt16, to}.apply(device(), {codes})) == expected) << expression;
    }
  }
}

TEST_P(Conversions, LanesKeepTheirOrder) {
  const Words nibbles{1, 2, 3, 4, 5, 6, 7, 8};
  EXPECT_EQ((Elementwise{"pack(lane(a, 3), lane(a, 0), pack(lane(a, 2), lane(a, 1)))", kUInt4, kUInt4, 4}.apply(
                device(), {nibbles})),
            (Words{4, 1, 3, 2, 8, 5, 7, 6}));
  EXPECT_EQ((Elementwise{"broadcast(bitcast(a, uint32), 8)", kUInt4, kUInt32, 8}.apply(device(), {nibbles})),
            Words(8, 0x87654321));
}

TEST_P(Conversions, BitcastKeepsEveryBit) {
  const Words codes = samples_of(kUInt16, 0);
  EXPECT_EQ((Elementwise{"bitcast(a, uint16)", kFloat16, kUInt16}.apply(device(), {codes})), codes);
  EXPECT_EQ((Elementwise{"bitcast(bitcast(a, float32), bfloat16x2)", kUInt16, kBFloat16, 2}.apply(device(), {codes})),
            codes);
}

INSTANTIATE_TEST_SUITE_P(On, Conversions, testing::Values("cpu", "sim:sm_80", "cuda"), name_by_device);

}  // namespace
}  // namespace tilert::test
