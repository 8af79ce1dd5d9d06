// `tune`, `pack` and `db`.

#include <nlohmann/json.hpp>

#include "cli/program.h"
#include "store/store.h"

namespace tilert::cli {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class TuneCommand : public Program {
 protected:
  void configure(std::string_view space, std::string_view sizes = "M = [8, 200]") const {
    scratch_.write("tuning/t.toml", format(R"(database = "tuned.db"
device = "cpu"
[[kernel]]
source = "../matmul.py"
params = {{ N = 64, K = 64, dtype = "float32" }}
sizes = {{ {} }}
space = {{ {} }}
constraints = "block_M < 128"  # So the defaults do not take part.
)",
                                           sizes, space));
  }

  json tunings_in(const std::string& database) const {
    return json::parse(output_of("db list --json --db " + database))["tunings"];
  }
};

TEST_F(TuneCommand, StoresAWinnerAndEveryTrialForEachSize) {
  configure("block_M = [16, 32, 0]");
  EXPECT_THAT(output_of("tune tuning/t.toml"), HasSubstr("saved in tuning/tuned.db"));
  const json tunings = tunings_in("tuning/tuned.db");
  ASSERT_EQ(tunings.size(), 2);
  for (const json& tuning : tunings) {
    const json& trials = tuning["trials"];
    ASSERT_EQ(trials.size(), 3);
    EXPECT_EQ(trials[2]["status"], "compile failed");
    EXPECT_NE(tuning["configuration"], trials[2]["configuration"]);
    EXPECT_GT(tuning["microseconds"].get<double>(), 0);
  }
  EXPECT_THAT(output_of("db list --db tuning/tuned.db"),
              ContainsRegex("matmul +K=64 N=64 dtype=float32 +M=200 .* 2/3"));
}

TEST_F(TuneCommand, LaterCommandsUseTheWinnerUntilTheKernelChanges) {
  configure("block_M = 16");
  output_of("tune tuning/t.toml --db other.db");
  EXPECT_FALSE(exists("tuning/tuned.db"));
  const std::string check = "check matmul.py -D N=64 -D K=64 -D dtype=float32 --device cpu --db other.db";
  const std::string kernel = read_file(scratch_.path("matmul.py"));
  scratch_.write("matmul.py", "# A comment changes nothing.\n" + kernel);
  EXPECT_THAT(output_of(check), HasSubstr("tuned to block_M=16"));
  scratch_.write("matmul.py", kernel + "UNUSED = 1\n");
  EXPECT_THAT(output_of(check), Not(HasSubstr("tuned to")));
}

TEST_F(TuneCommand, ShardsShareTheSearches) {
  configure("block_M = 16", "M = [1, 2, 3]");
  const auto sizes_of_shard = [&](const std::string& shard, const std::string& database) {
    output_of("tune tuning/t.toml --shard " + shard + " --db " + database);
    std::set<int> sizes;
    for (const json& tuning : tunings_in(database)) sizes.insert(tuning["sizes"]["M"].get<int>());
    return sizes;
  };
  EXPECT_THAT(sizes_of_shard("1/2", "a.db"), testing::ElementsAre(1, 3));
  EXPECT_THAT(sizes_of_shard("2/2", "b.db"), testing::ElementsAre(2));
  EXPECT_THAT(output_of("db merge a.db b.db --db all.db"), HasSubstr("a.db: 2 tuning results and 1 compiled kernel\n"));
  EXPECT_EQ(tunings_in("all.db").size(), 3);
  EXPECT_EQ(output_of("db verify --db all.db"), "ok: all.db is intact\n");
  EXPECT_THAT(output_of("db prune --max-size 0 --db all.db"), HasSubstr("dropped 1 compiled kernel"));
  EXPECT_EQ(tunings_in("all.db").size(), 3);
  EXPECT_EQ(output_of("db forget matmul --db all.db"), "dropped 3 tuning results of matmul\n");
  expect_failure("db merge a.db gone.db --db all.db", 1, "there is no store at gone.db");
}

TEST_F(TuneCommand, DevicesOfOneModelShareTheSearchesAndEachModelGetsThemAll) {
  configure("block_M = 64, block_N = 64", "M = [1, 2, 3, 4]");
  const Outcome outcome = tilert("tune tuning/t.toml --device cpu,cpu --device sim:sm_80");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  std::map<std::string, int> searches;
  for (const json& tuning : tunings_in("tuning/tuned.db")) ++searches[tuning["target"]];
  EXPECT_EQ(searches, (std::map<std::string, int>{{"cpu", 4}, {"sim:sm_80", 4}}));
  EXPECT_THAT(outcome.err, Not(HasSubstr("the store has the result")));
}

class TuneOnGpus : public TuneCommand {
 protected:
  /// The stand-in driver runs nothing, which is just what this kernel comes to. A launch's time tells which GPU ran it.
  Outcome tune_on(std::string_view gpus, std::string_view search) const {
    scratch_.write("keep.py", R"(
import tilelang
import tilelang.language as T

@tilelang.jit
def keep(threads=32):
    @T.prim_func
    def main(X: T.Tensor((T.dynamic("n"),), "float32")):
        with T.Kernel(1, threads=threads):
            X[0] = T.min(X[0], 2.0)

    return main
)");
    scratch_.write("t.toml", format("[[kernel]]\nsource = 'keep.py'\n{}", search));
    return tilert("tune t.toml --device all --db t.db",
                  format("STAND_IN_GPUS={} LD_LIBRARY_PATH={}", gpus,
                         std::filesystem::path(TILERT_STAND_IN).parent_path().string()));
  }
};

TEST_F(TuneOnGpus, OneSearchHasItsHeatsOnAllOfAModelAndItsFinalOnOne) {
  std::vector<int> threads(32);
  std::ranges::generate(threads, [count = 0]() mutable { return count += 32; });
  const Outcome outcome = tune_on("AAA", format("sizes.n = 1\nspace.threads = [{}]", join(threads, ", ")));
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("cuda:1 helps"), HasSubstr("cuda:2 helps")));
  const json tunings = tunings_in("t.db");
  ASSERT_EQ(tunings.size(), 1);
  ASSERT_EQ(tunings[0]["trials"].size(), threads.size());
  for (const json& trial : tunings[0]["trials"]) EXPECT_NEAR(trial["microseconds"].get<double>(), 250, 0.01);
}

TEST_F(TuneOnGpus, EachGetsAWorkerAndSearchesOfItsOwn) {
  EXPECT_EQ(tune_on("AAB", "sizes.n = [1, 2, 3, 4]\nspace.threads = 32").status, 0);
  std::map<std::string, std::multiset<double>> times;
  for (const json& tuning : tunings_in("t.db")) times[tuning["device"]].insert(tuning["microseconds"].get<double>());
  EXPECT_THAT(times["Model A"], testing::AllOf(testing::SizeIs(4), testing::IsSupersetOf({250, 500})));
  EXPECT_THAT(times["Model B"], testing::ElementsAre(750, 750, 750, 750));
}

TEST_F(TuneCommand, ATerminalGetsABarAndThenATable) {
  configure("block_M = [16, 32]", "M = 8");
  scratch_.write("terminal.sh", R"(script --quiet --return --command "'$1' tune tuning/t.toml" /dev/null </dev/null)");
  EXPECT_THAT(output_of("", "sh terminal.sh"),
              ContainsRegex(R"(\[#{15} {15}\] 1/2  best .*\[#{30}\] 2/2.*TUNED KERNEL)"));
}

TEST_F(TuneCommand, AKilledSearchIsResumedAndSaysSo) {
  scratch_.write("planted.py", read_file(TILERT_SOURCE_DIR "/tests/device/kernels/planted.py"));
  const std::string search = R"(device = "cpu"
[[kernel]]
source = "planted.py"
sizes.n = 64
check_other_sizes = false
space = [{ fault = "none" }, { fault = "endless" }, { fault = "endless", tile = 32 }]
timeout = "1.5s"
)";
  scratch_.write("t.toml", search);
  // The first trial is saved during the second, and the third leaves time for the kill.
  scratch_.write("kill.sh", R"("$@" & until grep -qs 2/3 err || ! kill -0 $!; do sleep 0.05; done; kill -9 $!; wait)");
  tilert("tune t.toml --db t.db", "sh kill.sh");
  const Outcome resumed = tilert("tune t.toml --db t.db");
  EXPECT_EQ(resumed.status, 0);
  EXPECT_THAT(resumed.err, ContainsRegex("resuming an interrupted search after trial [12]"));
}

TEST_F(TuneCommand, AReferenceThatOutlastsTheBudgetIsGivenUp) {
  scratch_.write("planted.py", read_file(TILERT_SOURCE_DIR "/tests/device/kernels/planted.py"));
  scratch_.write("t.toml", "budget = '1s'\n[[kernel]]\nsource = 'planted.py'\nsizes.n = 64\nparams.fault = 'endless'");
  expect_failure("tune t.toml --device cpu --db t.db", 1, "the budget of 1 s ran out while computing the reference");
}

TEST_F(TuneCommand, AWordIsTheSameWithQuotesUnlessItNamesSomething) {
  const auto compiled_after = [&](const std::string& defines) {
    const std::string signature =
        output_of("compile matmul.py -DN=8 -DK=8 --target cpu --emit json --db t.db " + defines);
    return format("{} {}", json::parse(signature)["params"][0]["dtype"].get<std::string>(),
                  json::parse(output_of("db list --json --db t.db"))["artifacts"].size());
  };
  EXPECT_EQ(compiled_after("-Ddtype=float32"), "float32 1");
  EXPECT_EQ(compiled_after("-Ddtype=\\'float32\\'"), "float32 1");
  scratch_.write("matmul.py", read_file(scratch_.path("matmul.py")) + "float32 = 'float16'\n");
  for (const int round : {2, 3}) {
    EXPECT_EQ(compiled_after("-Ddtype=float32"), format("float16 {}", round));
    EXPECT_EQ(compiled_after("-Ddtype=\\'float32\\'"), "float32 3");
  }
}

TEST_F(TuneCommand, ASearchThatIsDoneIsNotRepeatedUnlessAsked) {
  configure("block_M = 16", "M = 8");
  output_of("tune tuning/t.toml");
  EXPECT_THAT(tilert("tune tuning/t.toml").err, HasSubstr("the store has the result"));
  EXPECT_THAT(tilert("tune tuning/t.toml --retune --in-process").err, HasSubstr("1/1"));
}

TEST_F(TuneCommand, AnEditToAnImportMattersButACommentInItDoesNot) {
  scratch_.write("lib/sizes.py", "PANEL = 8\n");
  std::string kernel = "from sizes import PANEL\n" + read_file(scratch_.path("matmul.py"));
  scratch_.write("matmul.py", kernel.replace(kernel.find("panel=8"), 7, "panel=PANEL"));
  configure("block_M = 16", "M = 8");
  scratch_.write("tuning/t.toml", read_file(scratch_.path("tuning/t.toml")) + "include = '../lib'\n");
  output_of("tune tuning/t.toml");
  const auto state = [&](const std::string& folder) {
    const std::string out =
        output_of("bench matmul.py -D N=64 -D K=64 -D dtype=float32 --device cpu --db tuning/tuned.db -I " + folder);
    return format("{}, {} compiled", out.find("tuned to") == std::string::npos ? "untuned" : "tuned",
                  json::parse(output_of("db list --json --db tuning/tuned.db"))["artifacts"].size());
  };
  std::filesystem::rename(scratch_.path("lib"), scratch_.path("moved"));
  EXPECT_EQ(state("moved"), "tuned, 1 compiled");
  scratch_.write("moved/sizes.py", "PANEL = 8  # As before.\n");
  EXPECT_EQ(state("moved"), "tuned, 2 compiled");
  scratch_.write("moved/sizes.py", "PANEL = 4\n");
  EXPECT_EQ(state("moved"), "untuned, 3 compiled");
}

TEST_F(TuneCommand, TakesFilesSavedOnWindowsInFoldersWithAnyName) {
  const auto as_on_windows = [](std::string_view text) {
    return "\xEF\xBB\xBF" + join(text, "", [](char byte) { return byte == '\n' ? "\r\n" : std::string(1, byte); });
  };
  scratch_.write("mes données/noyau é.py", as_on_windows(read_file(scratch_.path("matmul.py"))));
  scratch_.write("mes données/t.toml", as_on_windows("database = 'réglé.db'\n[[kernel]]\nsource = 'noyau é.py'\nparams "
                                                     "= { N = 8, K = 8 }\nsizes.M = 8\nspace.block_M = 128\n"));
  output_of("tune 'mes données/t.toml' --device cpu");
  EXPECT_THAT(output_of("check matmul.py -D N=8 -D K=8 --device cpu --db 'mes données/réglé.db'"),
              HasSubstr("tuned to block_M=128"));
}

TEST_F(TuneCommand, TheReportKeepsNamesAsText) {
  const std::string name = "<script>'); DROP TABLE tunings; --";
  store::Store(scratch_.path("a&b.db"))
      .save_tuning(
          {.problem = {name, "", {{name, name}}},
           .device_model = name,
           .configuration = {{name, name}},
           .microseconds = 4,
           .trials = {{{{name, name}}, store::Trial::Status::Timed, 4}, {{}, store::Trial::Status::Faulted, 0, name}},
           .roofline_microseconds = 3});
  EXPECT_EQ(output_of("db report --db 'a&b.db'"), "wrote report.html\n");
  EXPECT_THAT(read_file(scratch_.path("report.html")),
              testing::AllOf(Not(HasSubstr("<script")), HasSubstr("&#60;script&#62;&#39;); DROP"),
                             HasSubstr("a&#38;b.db"), HasSubstr("75% of 3.00 us"), HasSubstr("faulted: 1")));
  expect_failure("db report --db 'a&b.db' -o 'a&b.db'", 1, "would overwrite the store");
}

TEST_F(TuneCommand, PacksWinnersWhereThereAreAnyAndDefaultsElsewhere) {
  configure("block_M = 16");
  output_of("tune tuning/t.toml");
  EXPECT_THAT(output_of("pack tuning/t.toml --target cpu sm_80 -o ship/shipped.db"),
              ContainsRegex("cpu +1, from 2 tuning results\n.* sm_80 +the default"));
  const json artifacts = json::parse(output_of("db list --json --db ship/shipped.db"))["artifacts"];
  ASSERT_EQ(artifacts.size(), 2);
  EXPECT_EQ(artifacts[0]["defines"]["block_M"], "16");
  expect_failure("pack tuning/t.toml --target cpu -o tuning/tuned.db", 1, "would overwrite the store");
  expect_failure("pack tuning/t.toml --target cpu -o matmul.py", 1, "is not an SQLite file");
  expect_failure("pack tuning/t.toml --target cpu sm_9 -o ship/shipped.db", 1, "sm_90a");
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(scratch_.path("ship"))), 1);
}

TEST_F(TuneCommand, MistakesPointIntoTheFile) {
  configure("blok_M = 16");
  expect_failure("tune tuning/t.toml", 1, "tuning/t.toml:7:11");
  configure("block_M = 16", "m = 8");
  expect_failure("tune tuning/t.toml", 1, "tuning/t.toml:6:11: error: the kernel has no dynamic size");
  configure("block_M = 16", "");
  expect_failure("tune tuning/t.toml", 1, "tuning/t.toml:4:10: error: the dynamic size 'M' has no value");
  scratch_.write("tuning/t.toml", read_file(scratch_.path("tuning/t.toml")) + "include = ['.', 'lib']\n");
  expect_failure("tune tuning/t.toml", 1, "tuning/t.toml:9:17: error: there is no folder tuning/lib");
  expect_failure("list matmul.py -I lib", 2, "does not exist: lib");
  expect_failure("db prune --older-than -1", 2, "'-1' is not a whole number of days");
  EXPECT_FALSE(exists("tuning/tuned.db"));
  configure("block_M = 16", "M = 8");
  const std::string once = read_file(scratch_.path("tuning/t.toml"));
  scratch_.write("tuning/t.toml", once + once.substr(once.find("[[")) + "tolerance = 0.1\n");
  expect_failure("tune tuning/t.toml", 1, "t.toml:10:10: error: line 4 tunes 'matmul' with the same parameters");
  scratch_.write("tuning/t.toml", "\ndevice = 'CPU'\n" + once.substr(once.find("[[")));
  expect_failure("tune tuning/t.toml", 1, "t.toml:2:10: error: there is no device 'CPU'; did you mean 'cpu'?");
  configure("block_M = 0");
  expect_failure("tune tuning/t.toml", 1, "no configuration of 'matmul' passed");
}

TEST_F(TuneCommand, RefusesADamagedStoreBeforeItSearches) {
  configure("block_M = 16");
  scratch_.write("tuning/tuned.db", std::string(4096, 'x'));
  const Outcome outcome = tilert("tune tuning/t.toml");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, ContainsRegex("^error: .*tuned.db"));
}

}  // namespace
}  // namespace tilert::cli
