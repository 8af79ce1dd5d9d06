// Each target in each type that some matrix unit takes. The inputs are small integers, so every sum is exact.

#include <array>
#include <cmath>

#include "device.h"

namespace tilert::device_test {
namespace {

constexpr int64_t kM = 64;
constexpr int64_t kN = 32;
constexpr int64_t kK = 128;

struct Form {
  const char* input;
  const char* sum;
  bool transpose_a = false;
  bool transpose_b = true;
  Defines more;
};

class Products : public DeviceTest {
 protected:
  static Values draw(const Form& form, int64_t count) {
    Values values = random_values(count, 3, 1);
    if (std::string_view(form.input).starts_with('u'))
      for (double& value : values) value += 12;
    return values;
  }

  Kernel compile_form(const char* entry, const Form& form) const {
    Defines defines{{"M", kM},
                    {"N", kN},
                    {"K", kK},
                    {"dtype", form.input},
                    {"sum_dtype", form.sum},
                    {"transpose_A", form.transpose_a},
                    {"transpose_B", form.transpose_b}};
    defines.insert(form.more.begin(), form.more.end());
    return compile("products.py", entry, defines);
  }

  Tensor operand(const Values& values, int64_t rows, bool k_is_last) const {
    const int64_t depth = std::ssize(values) / rows;
    return k_is_last ? input(kFloat32, {rows, depth}, values)
                     : input(kFloat32, {depth, rows}, transposed(values, rows, depth));
  }

  void expect_dense(const Form& form) const {
    const Values a = draw(form, kM * kK);
    const Values b = draw(form, kN * kK);
    const Tensor c = output(kFloat32, {kM, kN});
    const Kernel kernel = compile_form("dense", form);
    kernel({operand(a, kM, !form.transpose_a), operand(b, kN, form.transpose_b), c});
    EXPECT_TRUE(c.holds(product_of(a, b, kK))) << kernel.name();
  }

  void expect_sparse(Form form, int64_t word_bits) const {
    constexpr std::array<std::array<int64_t, 2>, 6> kPairs{{{0, 1}, {2, 3}, {0, 2}, {0, 3}, {1, 2}, {1, 3}}};
    const bool is_wide = std::string_view(form.input) == "float32";
    const int64_t group = is_wide ? 2 : 4;
    const Values kept = draw(form, kM * kK / 2);
    const Values choices = random_values(kM * kK / group, 1000, 1);
    Values a(kM * kK);
    std::vector<uint32_t> words(choices.size() * 4 / word_bits);
    for (int64_t at = 0; at < std::ssize(choices); ++at) {
      const auto pair = kPairs[static_cast<size_t>(std::abs(choices[at])) % (is_wide ? 2 : kPairs.size())];
      words[at * 4 / word_bits] |= (pair[0] | pair[1] << 2) << at * 4 % word_bits;
      for (int64_t i = 0; i < group / 2; ++i) a[at * group + pair[i] * group / 4] = kept[at * group / 2 + i];
    }
    const Values metadata = tabulate(std::ssize(words), [&](int64_t at) { return static_cast<int32_t>(words[at]); });
    const Values b = draw(form, kN * kK);
    const Tensor c = output(kFloat32, {kM, kN});
    form.more.insert({"word", ("int" + std::to_string(word_bits)).c_str()});
    const Kernel kernel = compile_form("sparse", form);
    kernel({operand(kept, kM, !form.transpose_a), input(kInt32, {kM, std::ssize(words) / kM}, metadata),
            operand(b, kN, form.transpose_b), c});
    EXPECT_TRUE(c.holds(product_of(a, b, kK))) << kernel.name();
  }
};

TEST_P(Products, OfWideFloats) {
  expect_dense({"float16", "float32", true, false});
  expect_dense({"float16", "float16", false, true, {{"a_in_fragment", true}}});
  expect_dense({"bfloat16", "float32"});
  expect_dense({"float32", "float32"});
  // Two such tiles are more than 64 KiB.
  if (target() != "sm_75" && !on_amd()) expect_dense({"float64", "float64", false, false, {{"threads", 256}}});
}

TEST_P(Products, OfNarrowTypes) {
  expect_dense({"float8_e4m3fn", "float32"});
  expect_dense({"float8_e5m2", "float32", false, false, {{"a_in_fragment", true}, {"threads", 64}}});
  expect_dense({"int8", "int32"});
  expect_dense({"uint8", "int32", true, true});
  expect_dense({"int4", "int32"});
  expect_dense({"uint4", "int32", false, false});
}

TEST_P(Products, Sparse) {
  expect_sparse({"float16", "float32", false, false}, 16);
  expect_sparse({"bfloat16", "float32", false, true, {{"a_in_fragment", true}}}, 32);
  expect_sparse({"float16", "float16", true, true, {{"threads", 64}}}, 8);
  expect_sparse({"float32", "float32"}, 16);
  expect_sparse({"int8", "int32"}, 32);
  expect_sparse({"float8_e4m3fn", "float32"}, 16);
}

TEST_P(Products, BlockScaled) {
  constexpr int64_t kRun = 16;
  constexpr int64_t kWords = kK / kRun / 4;
  for (const bool is_chunked : {false, true}) {
    // Scales the values by 0.5, 1 or 2, whose codes as float8_e4m3fn are 8 apart.
    const auto scale = [&](Values& values, int64_t rows) {
      Values words(rows * kWords);
      const Values exponents = random_values(rows * kK / kRun, 1, 1);
      for (int64_t run = 0; run < std::ssize(exponents); ++run) {
        const int64_t row = run / (4 * kWords);
        const int64_t word = run / 4 % kWords;
        words[is_chunked ? word * rows + row % 32 * (rows / 32) + row / 32 : run / 4] +=
            std::ldexp(0x38 + 8 * exponents[run], static_cast<int>(run % 4 * 8));
        for (int64_t k = 0; k < kRun; ++k) values[run * kRun + k] *= std::exp2(exponents[run]);
      }
      return input(kInt32, {rows, kWords}, words);
    };
    Values a = random_values(kM * kK, 4, 1);
    Values b = random_values(kN * kK, 4, 1);
    const Tensor a_codes = operand(a, kM, true);
    const Tensor b_codes = operand(b, kN, true);
    const Tensor c = output(kFloat32, {kM, kN});
    const Defines defines{
        {"M", kM}, {"N", kN}, {"K", kK}, {"sf_layout", is_chunked ? "blockscaled_chunk_kmajor" : "rowmajor"}};
    compile("products.py", "scaled", defines)({a_codes, b_codes, scale(a, kM), scale(b, kN), c});
    EXPECT_TRUE(c.holds(product_of(a, b, kK))) << is_chunked;
  }
}

TILERT_TEST_ON(Products, "cpu", "sim:sm_75", "sim:sm_80", "sim:sm_90a", "sim:sm_100a", "sim:sm_120a", "cuda:0");
TILERT_TEST_ON_NVIDIA(Products);
TILERT_TEST_ON_AMD(Products, "sim:gfx942");

}  // namespace
}  // namespace tilert::device_test
