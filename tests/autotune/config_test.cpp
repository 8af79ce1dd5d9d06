#include "autotune/config.h"

#include <gmock/gmock.h>

#include "common/errors.h"
#include "common/scratch.h"

namespace tilert::autotune {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kKernel = "[[kernel]]\nsource = 'k.py:f'\n";

class TuningFile : public testing::Test {
 protected:
  TuningFile() { scratch_.write("k.py", "# a kernel\n"); }

  Config read(std::string_view text) const { return read_config(scratch_.write("t.toml", text)); }
  KernelConfig kernel_with(std::string_view keys) const { return read(format("{}{}", kKernel, keys)).kernels.at(0); }
  std::string error_in(std::string_view text) const {
    return test::error_of([&] { read(text); });
  }

  test::Scratch scratch_;
};

TEST_F(TuningFile, ReadsEveryKey) {
  scratch_.write("lib/helper.py", "");
  const Config config = read(R"(
database = "out/tuned.db"
device = "cuda:1"
budget = "1.5m"

[[kernel]]
source = "k.py:matmul"
include = ["lib", "/usr"]
params = { N = 4096, dtype = "bfloat16", causal = true, eps = 1e-5, scale = 2.0 }
sizes = { M = [1, 16] }
args = { alpha = 0.5 }
space = { block_M = [64, 128], threads = 256 }
tolerance = 0.01
allow_weak_reference = true
)");
  EXPECT_EQ(config.database, scratch_.path("out/tuned.db"));
  EXPECT_EQ(config.devices, std::vector<std::string>{"cuda:1"});
  EXPECT_EQ(config.kernels.at(0).search.budget.value().count(), 90);
  ASSERT_EQ(config.kernels.size(), 1);
  const KernelConfig& kernel = config.kernels[0];
  EXPECT_EQ(kernel.search.request.source.main->text, "# a kernel\n");
  EXPECT_EQ(kernel.search.request.entry, "matmul");
  EXPECT_THAT(kernel.search.request.source.include_directories,
              ElementsAre(scratch_.path("lib"), "/usr", scratch_.folder()));
  EXPECT_EQ(describe(kernel.search.request.parameters), "N=4096 causal=True dtype=bfloat16 eps=1e-05 scale=2.0");
  EXPECT_THAT(kernel.points, ElementsAre(Point{{"M", 1}, {"alpha", 0.5}}, Point{{"M", 16}, {"alpha", 0.5}}));
  EXPECT_THAT(kernel.search.candidates, ElementsAre(Parameters{{"block_M", "64"}, {"threads", "256"}},
                                                    Parameters{{"block_M", "128"}, {"threads", "256"}}));
  EXPECT_EQ(kernel.search.tolerance, 0.01);
  EXPECT_TRUE(kernel.search.allow_weak_reference);
}

TEST_F(TuningFile, ReadsWhatTrialsAreGiven) {
  scratch_.write("données/lengths.npy", npy_header(kInt8, std::vector<int64_t>{2}) + "ab");
  const Config config = read(R"(
device = ["cuda:0", "cuda:1"]
timeout = "5s"
memory_limit = "1.5 GiB"
[[kernel]]
source = "k.py"
budget = "2s"
constraints = ["a < b", "b < c"]
inputs = { Lengths = "données/lengths.npy", Table = { min = 0, max = 99 } }
expected = { Out = "données/lengths.npy" }
check_other_sizes = false
)");
  EXPECT_THAT(config.devices, ElementsAre("cuda:0", "cuda:1"));
  EXPECT_EQ(config.memory_limit, 3 << 29);
  const Search& search = config.kernels.at(0).search;
  EXPECT_EQ(search.budget, Seconds(2));
  EXPECT_EQ(search.timeout, Seconds(5));
  EXPECT_EQ(search.constraints.at(1).text, "b < c");
  EXPECT_EQ(search.constraints.at(1).location.line, 8);
  EXPECT_EQ(search.supplied->inputs.at("Lengths").bytes, "ab");
  EXPECT_EQ(search.supplied->ranges.at("Table").high, 99);
  EXPECT_EQ(search.supplied->expected.at("Out").type, kInt8);
  EXPECT_FALSE(search.check_other_sizes);
}

TEST_F(TuningFile, NeedsOnlyASource) {
  const Config config = read(kKernel);
  EXPECT_EQ(config.database, std::nullopt);
  EXPECT_EQ(config.devices, std::vector<std::string>{"auto"});
  EXPECT_EQ(config.kernels.at(0).search.budget.value().count(), 60);
  EXPECT_THAT(config.kernels.at(0).points, ElementsAre(Point{}));
  EXPECT_TRUE(config.kernels.at(0).search.candidates.empty());
}

TEST_F(TuningFile, SeveralGridsAreJoinedInOrderWithoutRepeats) {
  const KernelConfig kernel = kernel_with("space = [{ a = [2, 1], b = 7 }, { a = [1, 3], b = 7 }]");
  EXPECT_EQ(join(kernel.search.candidates, "; ", [](const Parameters& one) { return describe(one); }),
            "a=2 b=7; a=1 b=7; a=3 b=7");
}

TEST_F(TuningFile, TakesAByteOrderMarkAndWindowsLineEndings) {
  const Config config = read(
      "\xEF\xBB\xBF"
      "budget = '500 ms'\r\n[[kernel]]\r\nsource = 'k.py'\r\nparams.N = 1_024");
  EXPECT_EQ(config.kernels.at(0).search.budget.value().count(), 0.5);
  EXPECT_EQ(describe(config.kernels.at(0).search.request.parameters), "N=1024");
}

TEST_F(TuningFile, MistakesAtTheTopAreLocated) {
  const std::map<std::string, std::string> errors{
      {"", "t.toml:1:1: error: there is nothing to tune"},
      {std::string("\xFF\xFE"
                   "a\0",
                   4),
       "t.toml:1:1: error: this is not UTF-8 text"},
      {"device = ", "t.toml:1:10: error: "},
      {"budgit = '1s'", "t.toml:1:1: error: unknown key 'budgit'; did you mean 'budget'?"},
      {"budget = 60", "t.toml:1:10: error: 'budget' must be a time with its unit"},
      {"budget = '-1s'", "t.toml:1:10: error: 'budget' must be a time with its unit"},
      {"device = 0", "t.toml:1:10: error: 'device' must be a string, not an integer"},
      {"[[kernel]]", "t.toml:1:1: error: this kernel has no 'source'"},
      {"[[kernel]]\nsource = 'gone.py'", "t.toml:2:10: error: cannot read " + scratch_.path("gone.py")},
  };
  for (const auto& [text, error] : errors) EXPECT_THAT(error_in(text), HasSubstr(error));
}

TEST_F(TuningFile, MistakesInAKernelAreLocated) {
  const std::map<std::string, std::string> errors{
      {"size = { M = 1 }", ":3:1: error: unknown key 'size'; did you mean 'sizes'?"},
      {"params = { N = [1, 2] }", ":3:16: error: 'N' must be a number, a boolean or a string, not a list"},
      {"space = { a = [] }", ":3:15: error: 'a' lists no values"},
      {"space = 3", ":3:9: error: 'space' must be a table, not an integer"},
      {"sizes = { M = [0] }", ":3:16: error: the size 'M' must be 1 or more"},
      {"sizes = { M = [1.5] }", ":3:16: error: 'M' must be an integer, not a float"},
      {"params = { a = 1 }\nspace = { a = 2 }", ":4:11: error: 'a' is also given on line 3"},
      {"inputs = { A = 3 }", ":3:16: error: 'A' must be the path of a .npy file, or a range"},
      {"inputs = { A = { min = 0 } }", ":3:16: error: the range of 'A' has no 'max'"},
      {"inputs = { A = { min = 0, maxx = 1 } }", ":3:27: error: unknown key 'maxx'; did you mean 'max'?"},
      {"inputs = { A = 'gone.npy' }", ":3:16: error: cannot read "},
      {"constraints = [true]", ":3:16: error: 'constraints' must be a string, not a boolean"},
      {"tolerance = 5", ":3:13: error: 'tolerance' must be a number from 0 to below 1"},
  };
  for (const auto& [keys, error] : errors) EXPECT_THAT(error_in(format("{}{}", kKernel, keys)), HasSubstr(error));
}

TEST_F(TuningFile, RefusesASpaceTooLargeToSearch) {
  const std::string axes =
      join(std::string("abcd"), ", ", [](char name) { return format("{} = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]", name); });
  const auto error_for = [&](std::string_view space) { return error_in(format("{}space = {}", kKernel, space)); };
  const auto too_many = HasSubstr(":3:9: error: these values make more than 20000 combinations");
  EXPECT_THAT(error_for(format("{{ {}, e = [1, 2, 3] }}", axes)), too_many);
  EXPECT_THAT(error_for(format("[{{ {0}, e = 1 }}, {{ {0}, e = 2 }}, {{ e = 3 }}]", axes)), too_many);
  EXPECT_THAT(error_for(format("{{ {}, e = '{}' }}", axes, std::string(100'000, 'x'))),
              HasSubstr(":3:9: error: the combinations of these values would take more than 32 MiB"));
}

}  // namespace
}  // namespace tilert::autotune
