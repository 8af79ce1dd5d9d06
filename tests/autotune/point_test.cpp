#include "autotune/point.h"

#include <gmock/gmock.h>

#include "common/errors.h"

namespace tilert::autotune {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;
using Op = Formula::Op;

const Formula kRows = Formula::value(0);
const Formula kPitch = Formula::value(1);

/// f(X: float16[extent, 8] whose rows are `pitch` apart, scale: float32), with the dynamic sizes `rows` and `pitch`.
Signature signature_with(const Formula& extent) {
  return {.parameters = {{"X", kFloat16, true, {extent, Formula::constant(8)}, {kPitch, Formula::constant(1)}},
                         {"scale", kFloat32}},
          .values = {{"rows", kInt32}, {"pitch", kInt32}}};
}

Point inferred_from(const Formula& extent, int64_t given) {
  Point point;
  infer_sizes(signature_with(extent), 0, std::vector<int64_t>{given, 8}, point);
  return point;
}

TEST(Points, ScalarsThatAreNotIntegersAreNotSizes) {
  EXPECT_EQ(sizes_at(signature_with(kRows), {{"rows", 3}, {"scale", 0.5}}), (Sizes{{"rows", 3}}));
}

TEST(Points, MistakesNameTheSize) {
  const auto error_at = [](const Point& point) { return error_of([&] { sizes_at(signature_with(kRows), point); }); };
  EXPECT_THAT(error_at({}), HasSubstr("the dynamic size 'rows' has no value"));
  EXPECT_THAT(error_at({{"row", 3}}), HasSubstr("no dynamic size or scalar parameter 'row'; did you mean 'rows'?"));
  EXPECT_THAT(error_at({{"rows", 1.5}}), HasSubstr("'rows' must be an integer, not 1.5"));
}

TEST(Points, DefaultsFillOnlyWhatAShapeLacks) {
  EXPECT_EQ(describe(with_default_sizes(signature_with(kRows), {}, 136)), "rows=136");
  EXPECT_EQ(describe(with_default_sizes(signature_with(kRows), {{"rows", 2}}, 136)), "rows=2");
}

TEST(Points, ASizeIsInferredWhereItHasOneSolution) {
  EXPECT_EQ(describe(inferred_from(kRows, 12)), "rows=12");
  EXPECT_EQ(describe(inferred_from(Formula::combine(Op::Add, kRows, Formula::constant(1)), 12)), "rows=11");
  EXPECT_EQ(describe(inferred_from(Formula::combine(Op::Mul, kRows, Formula::constant(4)), 12)), "rows=3");
  EXPECT_EQ(describe(inferred_from(Formula::combine(Op::FloorDiv, kRows, Formula::constant(2)), 12)), "");
}

TEST(Geometries, AFreeStrideLeavesNoGaps) {
  Sizes sizes{{"rows", 3}};
  const Geometry geometry = lay_out(signature_with(kRows), sizes).at(0);
  EXPECT_THAT(geometry.shape, ElementsAre(3, 8));
  EXPECT_THAT(geometry.strides, ElementsAre(8, 1));
  EXPECT_EQ(geometry.bytes, 48);
  EXPECT_EQ(sizes.at("pitch"), 8);
}

TEST(Geometries, BytesRunFromTheFirstElementToTheLast) {
  Sizes padded{{"rows", 3}, {"pitch", 10}};
  EXPECT_EQ(lay_out(signature_with(kRows), padded).at(0).bytes, 56);
  Sizes empty{{"rows", 0}};
  EXPECT_EQ(lay_out(signature_with(kRows), empty).at(0).bytes, 0);
}

TEST(Geometries, ImpossibleShapesAreRefused) {
  const auto error_at = [](Sizes sizes) { return error_of([&] { lay_out(signature_with(kRows), sizes); }); };
  EXPECT_THAT(error_at({{"rows", -1}}), HasSubstr("'rows' is -1, but may not be negative"));
  EXPECT_THAT(error_at({{"rows", INT32_MAX}, {"pitch", INT32_MAX}}), HasSubstr("is too large to allocate"));
}

}  // namespace
}  // namespace tilert::autotune
