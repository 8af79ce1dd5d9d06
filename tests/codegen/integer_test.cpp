#include <algorithm>
#include <bit>
#include <functional>

#include "codegen/reference.h"
#include "codegen/rig.h"
#include "support/text.h"

namespace tilert::test {
namespace {

__extension__ using Wide = __int128;
using Operation = std::function<Wide(Wide, Wide)>;

Wide floor_quotient(Wide a, Wide b) {
  const Wide quotient = a / b;
  return quotient * b != a && (a < 0) != (b < 0) ? quotient - 1 : quotient;
}

const std::vector<std::pair<std::string, Operation>> kDivisions{
    {"a // {}", floor_quotient},
    {"a % {}", [](Wide a, Wide b) { return a - floor_quotient(a, b) * b; }},
    {"truncdiv(a, {})", std::divides()},
    {"truncmod(a, {})", std::modulus()}};

/// The extremes, and small numbers of both signs.
Words edges_of(DType type) {
  if (type.is_bool()) return {0, 1};
  const uint64_t half = mask_of(type) / 2;
  Words words{half - 1, half, half + 1, half + 2, half / 3};
  for (const uint64_t small : {0, 1, 2, 3, 7, 8, 9, 15, 16, 31, 32, 33, 63, 64, 100})
    words.insert(words.end(), {small & mask_of(type), -small & mask_of(type)});
  return words;
}

class Integers : public OnDevice {
 protected:
  /// Over every pair of an edge and one of `seconds`, as scalars and as vectors.
  static void check(Elementwise function, const Words& seconds, const Operation& operation) {
    const DType type = function.operand;
    Words a;
    Words b;
    Words expected;
    for (const uint64_t x : edges_of(type)) {
      for (const uint64_t y : seconds) {
        a.push_back(x);
        b.push_back(y);
        const Wide result = operation(static_cast<Wide>(value_of(x, type)), static_cast<Wide>(value_of(y, type)));
        expected.push_back(static_cast<uint64_t>(result) & mask_of(function.result));
      }
    }
    const Words results = function.apply(device(), {a, b});
    const auto wrong = std::ranges::mismatch(results, expected).in1 - results.begin();
    if (wrong == std::ssize(results)) return;
    ADD_FAILURE() << format("{} of {} {:#x} and {:#x} is {:#x}, not {:#x}", function.expression,
                            type.with_lanes(function.lanes).name(), a[wrong], b[wrong], results[wrong],
                            expected[wrong]);
  }

  static void check_every_type(const std::string& expression, const Operation& operation, bool compares = false) {
    test_each(kIntegerTypes, [&](DType type) {
      for (const int lanes : {1, 4})
        check({expression, type, compares ? kBool : type, lanes}, edges_of(type), operation);
    });
  }
};

TEST_P(Integers, ArithmeticWraps) {
  check_every_type("a + b", std::plus());
  check_every_type("a - b", std::minus());
  check_every_type("a * b", [](Wide a, Wide b) { return static_cast<uint64_t>(a) * static_cast<uint64_t>(b); });
  check_every_type("abs(a)", [](Wide a, Wide) { return a < 0 ? -a : a; });
}

TEST_P(Integers, OrderFollowsTheSign) {
  check_every_type("min(a, b)", [](Wide a, Wide b) { return std::min(a, b); });
  check_every_type("max(a, b)", [](Wide a, Wide b) { return std::max(a, b); });
  check_every_type("a < b", std::less(), true);
  check_every_type("a <= b", std::less_equal(), true);
  check_every_type("a != b", std::not_equal_to(), true);
}

TEST_P(Integers, Bits) { check_every_type("(a & b) ^ (a | b)", std::bit_xor()); }

TEST_P(Integers, CountsOfBits) {
  for (const DType type : kIntegerTypes) {
    const auto bits = [&](Wide a) { return static_cast<uint64_t>(a) & mask_of(type); };
    check({"popcount(a)", type}, {0}, [&](Wide a, Wide) { return std::popcount(bits(a)); });
    check({"clz(a)", type}, {0}, [&](Wide a, Wide) { return type.bits() - std::bit_width(bits(a)); });
  }
}

TEST_P(Integers, AShiftBeyondTheWidthLeavesNothing) {
  const auto is_beyond = [](Wide count) { return count < 0 || count >= 64; };
  check_every_type("a << b", [&](Wide a, Wide b) { return is_beyond(b) ? 0 : static_cast<uint64_t>(a) << b; });
  check_every_type("a >> b", [&](Wide a, Wide b) { return a >> (is_beyond(b) ? 64 : b); });
}

TEST_P(Integers, DivisionByAVariable) {
  test_each(kIntegerTypes, [](DType type) {
    Words divisors = edges_of(type);
    std::erase(divisors, 0);
    for (const auto& [pattern, operation] : kDivisions) {
      for (const int lanes : {1, 4})
        check({format_erased(pattern, fmt::make_format_args("b")), type, type, lanes}, divisors, operation);
    }
  });
}

TEST_P(Integers, DivisionByAConstant) {
  for (const DType type : {kInt8, kInt32, kInt64, kUInt32}) {
    for (const int64_t divisor : {1, 8, 7, -1, -8, -7}) {
      if (divisor < 0 && !type.is_signed()) continue;
      for (const auto& [pattern, operation] : kDivisions)
        check({format_erased(pattern, fmt::make_format_args(divisor)), type}, {divisor & mask_of(type)}, operation);
    }
  }
}

TEST_P(Integers, Bools) {
  check({"a & b", kBool}, {0, 1}, std::bit_and());
  check({"a ^ b", kBool, kBool, 4}, {0, 1}, std::bit_xor());
  check({"a < b", kBool}, {0, 1}, std::less());
  check({"a + b", kBool}, {0, 1}, std::bit_or());
}

INSTANTIATE_TEST_SUITE_P(On, Integers, testing::Values("cpu", "cuda"), name_by_device);

}  // namespace
}  // namespace tilert::test
