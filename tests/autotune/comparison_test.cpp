#include "autotune/comparison.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <set>
#include <vector>

#include "autotune/random_values.h"

namespace tilert::autotune {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr auto kUnwritten = std::bit_cast<float>(0xFFFFFFFF);
constexpr size_t kSeveralChunks = 700'001;

template <class Element>
std::span<const std::byte> bytes_of(const std::vector<Element>& elements) {
  return std::as_bytes(std::span(elements));
}

template <class Element>
std::vector<Element> random_elements(DType type, size_t count, uint64_t seed) {
  std::vector<Element> elements(count);
  fill_random(std::as_writable_bytes(std::span(elements)), type, seed);
  return elements;
}

bool matches(float got, float want, double typical_magnitude = 0) {
  return !compare(bytes_of<float>({got}), bytes_of<float>({want}), kFloat32, 0.01, typical_magnitude);
}

TEST(RandomInputs, DependOnTheSeedAlone) {
  const std::vector<float> values = random_elements<float>(kFloat32, kSeveralChunks, 1);
  EXPECT_TRUE(values == random_elements<float>(kFloat32, kSeveralChunks, 1));
  EXPECT_FALSE(values == random_elements<float>(kFloat32, kSeveralChunks, 2));
}

TEST(RandomInputs, FloatsFillTheUnitIntervalAndDoNotRepeat) {
  const std::vector<float> values = random_elements<float>(kFloat32, kSeveralChunks, 1);
  EXPECT_THAT(std::ranges::min(values), testing::AllOf(testing::Ge(-1), testing::Lt(-0.99)));
  EXPECT_THAT(std::ranges::max(values), testing::AllOf(testing::Le(1), testing::Gt(0.99)));
  // Were a stretch to come again, a kernel that read the wrong rows could still pass.
  EXPECT_EQ(std::search(values.begin() + 1, values.end(), values.begin(), values.begin() + 4), values.end());
}

TEST(RandomInputs, BytesTakeEveryValueButWiderIntegersAreSafeIndices) {
  const std::vector<int8_t> bytes = random_elements<int8_t>(kInt8, 100'000, 1);
  EXPECT_EQ(std::set(bytes.begin(), bytes.end()).size(), 256);
  const std::vector<int32_t> words = random_elements<int32_t>(kInt32, 1000, 1);
  EXPECT_THAT(std::set(words.begin(), words.end()), testing::ElementsAre(0, 1));
  const std::vector<uint8_t> flags = random_elements<uint8_t>(kBool, 1000, 1);
  EXPECT_THAT(std::set(flags.begin(), flags.end()), testing::ElementsAre(0, 1));
}

TEST(Surveying, LeavesOutWhatIsUnwrittenOrNotFinite) {
  const Survey found = survey(bytes_of<float>({1, kUnwritten, kInfinity, -7, kNan}), kFloat32);
  EXPECT_EQ(found.typical_magnitude, 5);
  EXPECT_EQ(found.first_non_finite, 2);
}

TEST(Surveying, LeavesOutSentinelsButNotTheTopOfASpread) {
  const auto typical = [](const std::vector<float>& values) {
    return survey(bytes_of(values), kFloat32).typical_magnitude;
  };
  EXPECT_EQ(typical({1, -1e9, -1e9, -1e9, -7}), 5);
  EXPECT_EQ(typical({1, -8190, -8195, 3e38F, -7}), 5);
  EXPECT_EQ(typical({1000, -7000}), 5000);
  EXPECT_EQ(typical({0, 0, 0, 1e9}), 5e8);
  EXPECT_NEAR(typical({2, 1e-8F, 1e-8F, 1e-8F}), 1, 1e-9);
}

TEST(Comparing, AllowsAnErrorInProportionToTheValue) {
  EXPECT_TRUE(matches(100.9F, 100));
  EXPECT_FALSE(matches(101.1F, 100));
  EXPECT_TRUE(matches(-0.0F, 0));
}

TEST(Comparing, AllowsASumThatCancelledTheErrorOfItsNeighbours) {
  EXPECT_FALSE(matches(0.09F, 0));
  EXPECT_TRUE(matches(0.09F, 0, 10));
  EXPECT_FALSE(matches(0.11F, 0, 10));
}

TEST(Comparing, WhatIsNotFiniteMatchesOnlyItsLike) {
  EXPECT_TRUE(matches(-kNan, kNan));
  EXPECT_TRUE(matches(kInfinity, kInfinity));
  EXPECT_TRUE(matches(kUnwritten, kUnwritten));
  EXPECT_FALSE(matches(kNan, 1));
  EXPECT_FALSE(matches(1, kNan));
  EXPECT_FALSE(matches(1, kInfinity));
  EXPECT_FALSE(matches(-kInfinity, kInfinity));
  EXPECT_FALSE(matches(kUnwritten, kNan));
  EXPECT_FALSE(matches(kNan, kUnwritten));
}

TEST(Comparing, BFloat16MayBeRoundedTheOtherWay) {
  const auto differs_from_one = [](uint16_t bits) {
    return compare(bytes_of<uint16_t>({bits}), bytes_of<uint16_t>({0x3F80}), kBFloat16, tolerance_of(kBFloat16), 0)
        .has_value();
  };
  EXPECT_FALSE(differs_from_one(0x3F81));
  EXPECT_TRUE(differs_from_one(0x3F83));
}

TEST(Comparing, IntegersAreExactBeyondADoublesPrecision) {
  constexpr int64_t kLarge = int64_t{1} << 60;
  EXPECT_TRUE(compare(bytes_of<int64_t>({kLarge + 1}), bytes_of<int64_t>({kLarge}), kInt64, 0, 0).has_value());
}

TEST(Comparing, CountsEveryDifferenceAndFindsTheFirst) {
  const std::vector<float> want(kSeveralChunks, 1);
  std::vector<float> got = want;
  got[300'000] = got[600'000] = got.back() = 2;
  const std::optional<Mismatch> mismatch = compare(bytes_of(got), bytes_of(want), kFloat32, 0.01, 1);
  ASSERT_TRUE(mismatch);
  EXPECT_EQ(mismatch->count, 3);
  EXPECT_EQ(mismatch->first, 300'000);
}

}  // namespace
}  // namespace tilert::autotune
