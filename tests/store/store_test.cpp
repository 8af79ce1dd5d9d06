#include "store/store.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "artifact/sample.h"
#include "artifact/scratch_folder.h"
#include "artifact/serialize.h"
#include "store/database.h"

namespace tilert::store {
namespace {

using namespace std::chrono_literals;
using sample::Fails;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const RequestKey kKey{"gemm", {{"N", "256"}}, "", "sm_90a"};
const Origin kOrigin{"source", "build"};
const Problem kProblem{"gemm", "tokens", {{"dtype", "'bfloat16'"}}};

Tuning tuning(int64_t m, const std::string& model, const std::string& block) {
  return {kProblem, {{"M", m}}, model, "sm_90a", {{"block", block}}, 2.5};
}

class StoreTest : public testing::Test {
 protected:
  bool save(const Manifest& manifest = {}) { return store.save_artifact(kKey, kOrigin, manifest, sample::gemm()); }
  bool finds() { return store.find_artifact(kKey, kOrigin, {}).has_value(); }
  Database connect() const { return {path, Database::Mode::Create, 0ms}; }

  std::vector<std::string> winners(const std::string& model, const Problem& problem = kProblem) {
    std::vector<std::string> found;
    for (const Tuning& one : store.find_tunings(problem, model, "sm_90a"))
      found.push_back(format("{}:{}", one.sizes.at("M"), one.configuration.at("block")));
    return found;
  }

  /// Every use fails softly, twice over, and the file stays as it was.
  void expect_unusable(const std::string& cause) {
    const std::string before = read_file(path);
    for (int round = 0; round < 2; ++round) {
      EXPECT_FALSE(finds());
      EXPECT_THAT(winners("H100"), IsEmpty());
      EXPECT_FALSE(save());
      EXPECT_FALSE(store.save_tuning(tuning(1, "H100", "a")));
    }
    EXPECT_THAT(warnings, ElementsAre(HasSubstr(cause)));
    EXPECT_THAT(warnings, testing::Each(HasSubstr(path)));
    EXPECT_THAT([&] { store.list_artifacts(); }, Fails(ErrorCode::Io, cause));
    EXPECT_EQ(read_file(path), before);
  }

  sample::ScratchFolder folder;
  std::string path = folder / "store.db";
  std::vector<std::string> warnings;
  Options options{[this](const std::string& warning) { warnings.push_back(warning); }, 2ms};
  Store store{path, options};
};

TEST_F(StoreTest, LookingMakesNoFile) {
  EXPECT_FALSE(finds());
  EXPECT_THAT(winners("H100"), IsEmpty());
  EXPECT_TRUE(store.list_tunings().empty());
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(StoreTest, AnotherStoreFindsWhatWasSaved) {
  ASSERT_TRUE(save());
  ASSERT_TRUE(save());
  Store other(path);
  EXPECT_EQ(serialize(other.find_artifact(kKey, kOrigin, {}).value()), serialize(sample::gemm()));
  const std::vector<ArtifactSummary> listed = other.list_artifacts();
  ASSERT_EQ(listed.size(), 1U);
  EXPECT_EQ(listed[0].key.parameters, kKey.parameters);
  EXPECT_EQ(listed[0].bytes, std::ssize(serialize(sample::gemm())));
}

TEST_F(StoreTest, EveryPartOfTheKeyCounts) {
  ASSERT_TRUE(save());
  EXPECT_FALSE(store.find_artifact({"other", kKey.parameters, "", "sm_90a"}, kOrigin, {}));
  EXPECT_FALSE(store.find_artifact({"gemm", {{"N", "128"}}, "", "sm_90a"}, kOrigin, {}));
  EXPECT_FALSE(store.find_artifact({"gemm", kKey.parameters, "plain", "sm_90a"}, kOrigin, {}));
  EXPECT_FALSE(store.find_artifact({"gemm", kKey.parameters, "", "sm_80"}, kOrigin, {}));
  EXPECT_FALSE(store.find_artifact(kKey, Origin{"edited", "build"}, {}));
  EXPECT_FALSE(store.find_artifact(kKey, Origin{"source", "newer"}, {}));
  EXPECT_TRUE(store.find_artifact(kKey, std::nullopt, {}));
}

TEST_F(StoreTest, ImportsMustHold) {
  const auto is = [](const std::string& digest) {
    return [digest](const Imports& imports) { return imports.at("helper.py") == digest; };
  };
  ASSERT_TRUE(save({.files = {{"helper.py", "one"}}}));
  EXPECT_TRUE(store.find_artifact(kKey, Origin{"source", "build", is("one")}, {}));
  EXPECT_FALSE(store.find_artifact(kKey, Origin{"source", "build", is("two")}, {}));
  Tuning result = tuning(1, "H100", "a");
  result.imports = {{"helper.py", "one"}};
  ASSERT_TRUE(store.save_tuning(result));
  EXPECT_EQ(store.find_tunings(kProblem, "H100", "sm_90a", is("one")).size(), 1U);
  EXPECT_EQ(store.find_tunings(kProblem, "H100", "sm_90a", is("two")).size(), 0U);
  result.imports = {{"helper.py", "two"}};
  ASSERT_TRUE(store.save_tuning(result));
  EXPECT_EQ(store.find_tunings(kProblem, "H100", "sm_90a", is("one")).size(), 1U);
}

TEST_F(StoreTest, ByNameAloneOnlyTheLatestSourceCounts) {
  Tuning edited = tuning(2, "H100", "b");
  edited.problem.tokens = "edited";
  ASSERT_TRUE(store.save_tunings(std::array{tuning(1, "H100", "a"), edited}));
  EXPECT_THAT(winners("H100", {"gemm", "", kProblem.parameters}), ElementsAre("2:b"));
}

TEST_F(StoreTest, DeviceAnswersMustAgree) {
  ASSERT_TRUE(save({.device_answers = {{"multiprocessors", "132"}}}));
  EXPECT_TRUE(store.find_artifact(kKey, kOrigin, {{"multiprocessors", "132"}}));
  EXPECT_FALSE(store.find_artifact(kKey, kOrigin, {{"multiprocessors", "114"}}));
  ASSERT_TRUE(save({.device_answers = {{"multiprocessors", "114"}}}));
  EXPECT_TRUE(store.find_artifact(kKey, kOrigin, {{"multiprocessors", "132"}}));
  EXPECT_TRUE(store.find_artifact(kKey, kOrigin, {{"multiprocessors", "114"}}));
}

TEST_F(StoreTest, TuningsFallBackFromTheModelToTheNewestOfTheTarget) {
  for (const Tuning& one : {tuning(128, "H100", "a"), tuning(16, "H100", "b"), tuning(128, "H200", "c")})
    ASSERT_TRUE(store.save_tuning(one));
  EXPECT_THAT(winners("H100"), ElementsAre("16:b", "128:a"));
  EXPECT_THAT(winners("H200"), ElementsAre("128:c"));
  EXPECT_THAT(winners("H20"), ElementsAre("16:b", "128:c"));
  EXPECT_TRUE(store.find_tunings(kProblem, "A100", "sm_80").empty());
  EXPECT_THAT(winners("H100", {"gemm", "edited", kProblem.parameters}), IsEmpty());
}

TEST_F(StoreTest, QuotesMatterOnlyWhereTheyChangeAValue) {
  ASSERT_TRUE(store.save_tuning(tuning(1, "H100", "a")));
  for (const char* spelling : {"bfloat16", "\"bfloat16\""})
    EXPECT_THAT(winners("H100", {"gemm", "tokens", {{"dtype", spelling}}}), ElementsAre("1:a"));
  for (const std::string value : {"True", "12"}) {
    Tuning quoted = tuning(1, "H100", "b");
    quoted.problem.parameters["dtype"] = "'" + value + "'";
    ASSERT_TRUE(store.save_tuning(quoted));
    EXPECT_THAT(winners("H100", {"gemm", "tokens", {{"dtype", value}}}), IsEmpty());
  }
}

TEST_F(StoreTest, TuningAgainReplacesTheTrialsToo) {
  Tuning result = tuning(1, "H100", "a");
  result.trials.resize(3);
  ASSERT_TRUE(store.save_tuning(result));
  result.trials = {{{{"block", "z"}}, Trial::Status::DoesNotFit, 0, "too big"}, {{}, Trial::Status::Timed, 2.5}};
  ASSERT_TRUE(store.save_tuning(result));
  const std::vector<Tuning> listed = store.list_tunings();
  ASSERT_EQ(listed.size(), 1U);
  ASSERT_EQ(listed[0].trials.size(), 2U);
  EXPECT_EQ(listed[0].trials[0].status, Trial::Status::DoesNotFit);
  EXPECT_EQ(listed[0].trials[0].reason, "too big");
  EXPECT_EQ(listed[0].trials[1].microseconds, 2.5);
  EXPECT_THAT(listed[0].tuned_at, testing::MatchesRegex("20..-..-.. ..:..:.."));
  EXPECT_EQ(connect().integer("SELECT count(*) FROM trials"), 2);
}

TEST_F(StoreTest, ManyWritersLoseNothing) {
  std::vector<std::jthread> writers;
  for (int64_t writer = 0; writer < 4; ++writer) {
    writers.emplace_back([&, writer] {
      Store own(path, {.lock_wait = 60s});
      for (int64_t m = 0; m < 5; ++m) EXPECT_TRUE(own.save_tuning(tuning(writer * 5 + m, "H100", "a")));
    });
  }
  writers.clear();
  EXPECT_EQ(winners("H100").size(), 20U);
}

TEST_F(StoreTest, AnEmptyFileBecomesAStore) {
  folder.write("store.db", "");
  EXPECT_FALSE(finds());
  EXPECT_TRUE(save());
  EXPECT_TRUE(finds());
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(StoreTest, LockedIsAMissUntilItIsUnlocked) {
  ASSERT_TRUE(save());
  Database holder = connect();
  holder.execute("BEGIN EXCLUSIVE");
  expect_unusable("locked");
  holder.execute("ROLLBACK");
  EXPECT_TRUE(finds());
}

TEST_F(StoreTest, ASaveThatWaitsForALockHoldsUpNoOtherAndCanBeStopped) {
  ASSERT_TRUE(save());
  Store shared(path, {.lock_wait = 1s});
  Database holder = connect();
  holder.execute("BEGIN IMMEDIATE");
  std::atomic<bool> has_ended = false;
  std::jthread tuner([&](const std::stop_token& stop) {
    EXPECT_FALSE(shared.save_tuning(tuning(1, "H100", "a"), stop));
    has_ended = true;
  });
  // Were each of these to wait, or one to queue behind the other thread, that would have given up by the end.
  for (int round = 0; round < 16; ++round) {
    EXPECT_TRUE(shared.find_artifact(kKey, kOrigin, {}));
    EXPECT_FALSE(shared.save_artifact(kKey, kOrigin, {}, sample::gemm()));
  }
  EXPECT_FALSE(has_ended);
}

TEST_F(StoreTest, ADamagedRowCostsOnlyItself) {
  for (const int64_t m : {1, 2, 3}) {
    Tuning result = tuning(m, "H100", "a");
    result.trials.resize(2);
    ASSERT_TRUE(store.save_tuning(result));
  }
  connect().execute(
      "UPDATE tunings SET tokens = 'x' WHERE id = 2; UPDATE trials SET status = 'timee' WHERE tuning = 3");
  EXPECT_THAT(winners("H100"), ElementsAre("1:a", "3:a"));
  EXPECT_EQ(Store(folder / "rescued.db").merge(store).tunings, 2);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("a tuning result in the store")));
  EXPECT_THAT(store.verify(), ElementsAre(HasSubstr("a tuning result of"), HasSubstr("a trial of")));
  store.prune({});
  EXPECT_THAT(store.verify(), IsEmpty());
  EXPECT_THAT(winners("H100"), ElementsAre("1:a", "3:a"));
  EXPECT_EQ(store.forget_tunings("gemm"), 2);
  EXPECT_EQ(connect().integer("SELECT count(*) FROM trials"), 0);
}

TEST_F(StoreTest, ReadOnlyStillGivesWhatItHas) {
  ASSERT_TRUE(save());
  // Permissions do not stop root, but SQLite never writes a file whose header asks for a later writer.
  constexpr size_t kWriteVersionAt = 18;
  std::string bytes = read_file(path);
  bytes[kWriteVersionAt] = 3;
  folder.write("store.db", bytes);
  EXPECT_TRUE(finds());
  EXPECT_FALSE(save());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("read-only")));
}

TEST_F(StoreTest, FullKeepsWhatItHas) {
  ASSERT_TRUE(save());
  Artifact large = sample::gemm();
  large.variants[0].code.binary.resize(1 << 20);
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{128 << 10, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const bool saved = store.save_artifact(kKey, kOrigin, {}, large);
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_FALSE(saved);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("cannot use the store")));
  EXPECT_EQ(serialize(store.find_artifact(kKey, kOrigin, {}).value()), serialize(sample::gemm()));
}

TEST_F(StoreTest, OtherFilesAreLeftAlone) {
  for (const std::string& contents : {std::string("x"), std::string("notes"), std::string(10000, 'x')}) {
    folder.write("store.db", contents);
    EXPECT_FALSE(Store(path).save_tuning(tuning(1, "H100", "a")));
    EXPECT_EQ(read_file(path), contents);
  }
  expect_unusable("damaged");
}

TEST_F(StoreTest, ACutFileIsLeftAloneUntilItIsDeleted) {
  ASSERT_TRUE(save());
  std::filesystem::resize_file(path, 6000);
  expect_unusable("damaged");
  std::filesystem::remove(path);
  EXPECT_TRUE(save());
}

TEST_F(StoreTest, AnotherProgramsDatabaseIsLeftAlone) {
  connect().execute("CREATE TABLE customers (name)");
  expect_unusable("another program");
}

TEST_F(StoreTest, ANewerVersionIsLeftAlone) {
  ASSERT_TRUE(save());
  connect().execute("PRAGMA user_version = 99");
  expect_unusable("it has version 99");
}

TEST_F(StoreTest, ADamagedArtifactIsAMissAndIsReplaced) {
  ASSERT_TRUE(save());
  connect().execute("UPDATE artifacts SET bytes = substr(bytes, 1, 200)");
  EXPECT_FALSE(finds());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("is damaged, and is passed over")));
  EXPECT_TRUE(save());
  EXPECT_TRUE(finds());
}

TEST_F(StoreTest, NoFlippedBitGivesAWrongAnswer) {
  ASSERT_TRUE(save());
  Artifact other = sample::gemm();
  other.name = "other";
  ASSERT_TRUE(store.save_artifact({"gemm", {{"N", "257"}}, "", "sm_90a"}, kOrigin, {}, other));
  ASSERT_TRUE(store.save_tuning(tuning(1, "H100", "a")));
  const std::string intact = read_file(path);
  const std::string wanted = serialize(sample::gemm());
  int misses = 0;
  for (size_t at = 0; at < intact.size(); ++at) {
    if (intact[at] == 0) continue;  // Nearly all of these are free space.
    std::string bytes = intact;
    bytes[at] ^= 1;
    folder.write("store.db", bytes);
    Store flipped(path);
    const std::optional<Artifact> artifact = flipped.find_artifact(kKey, kOrigin, {});
    ASSERT_TRUE(!artifact || serialize(*artifact) == wanted) << "byte " << at;
    for (const Tuning& found : flipped.find_tunings(kProblem, "H100", "sm_90a"))
      ASSERT_TRUE(found.configuration == (Parameters{{"block", "a"}}) && found.sizes == (Sizes{{"M", 1}}))
          << "byte " << at;
    misses += artifact ? 0 : 1;
  }
  EXPECT_GT(misses, 100);
}

TEST_F(StoreTest, EveryVersionIsReadAsItIsAndMigratedWhenWritten) {
  ASSERT_TRUE(save());
  const int64_t current = connect().integer("PRAGMA user_version");
  const Problem matmul{"matmul", "", {{"N", "1024"}, {"K", "1024"}, {"dtype", "bfloat16"}}};
  for (int64_t version = 1; version <= current; ++version) {
    std::filesystem::remove(path);
    connect().execute(read_file(format("{}/tests/store/fixtures/version_{}.sql", TILERT_SOURCE_DIR, version)));
    const std::string before = read_file(path);
    EXPECT_EQ(store.find_tunings(matmul, "", "cpu").size(), 2U);
    EXPECT_EQ(Store(path, {.is_shipped = true}).find_tunings(matmul, "", "cpu").size(), 2U);
    EXPECT_EQ(read_file(path), before);
    EXPECT_TRUE(save());
    EXPECT_EQ(connect().integer("PRAGMA user_version"), current);
    EXPECT_EQ(store.list_tunings().at(1).trials.size(), 2U);
    EXPECT_THAT(store.verify(), IsEmpty());
    store.forget_tunings("matmul");
    EXPECT_EQ(connect().integer("SELECT count(*) FROM trials"), 0);
  }
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(StoreTest, AShippedStoreNeedsNoLock) {
  const std::string odd = folder / "a ?#%é.db";
  ASSERT_TRUE(Store(odd).save_artifact(kKey, kOrigin, {}, sample::gemm()));
  Database holder(odd, Database::Mode::Existing, 0ms);
  holder.execute("BEGIN EXCLUSIVE");
  options.is_shipped = true;
  EXPECT_TRUE(Store(odd, options).find_artifact(kKey, kOrigin, {}));
  EXPECT_FALSE(Store(path, options).find_artifact(kKey, kOrigin, {}));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("No such file")));
}

TEST_F(StoreTest, TheCapEvictsTheOldestCodeAndNoTuning) {
  options.max_artifact_bytes = 2 * std::ssize(serialize(sample::gemm()));
  Store capped(path, options);
  ASSERT_TRUE(capped.save_tuning(tuning(1, "H100", "a")));
  for (const char* name : {"c", "a", "b"}) ASSERT_TRUE(capped.save_artifact({name}, kOrigin, {}, sample::gemm()));
  EXPECT_EQ(join(capped.list_artifacts(), " ", [](const ArtifactSummary& one) { return one.key.kernel; }), "a b");
  EXPECT_THAT(winners("H100"), ElementsAre("1:a"));
}

TEST_F(StoreTest, PruningDropsCodeOfOtherBuildsOrOfAnAge) {
  ASSERT_TRUE(store.save_tuning(tuning(1, "H100", "a")));
  ASSERT_TRUE(store.save_artifact({"old"}, {"source", "build on this CPU"}, {}, sample::gemm()));
  connect().execute("UPDATE artifacts SET compiled_at = datetime('now', '-10 days')");
  ASSERT_TRUE(save());
  ASSERT_TRUE(store.save_artifact(kKey, {"source", "older"}, {}, sample::gemm()));
  EXPECT_EQ(store.prune({"build"}), 1);
  EXPECT_EQ(store.prune({.build = "build", .days = 9}), 1);
  EXPECT_TRUE(finds());
  EXPECT_EQ(store.prune({.build = "build", .max_bytes = 0}), 1);
  EXPECT_THAT(winners("H100"), ElementsAre("1:a"));
}

TEST_F(StoreTest, MergingKeepsTheLaterResult) {
  const auto dated = [](int64_t m, const std::string& block, const std::string& year) {
    Tuning result = tuning(m, "H100", block);
    result.tuned_at = year + "-01-01 00:00:00";
    result.trials.resize(2);
    return result;
  };
  Store other(folder / "other.db");
  ASSERT_TRUE(store.save_tunings(std::array{dated(1, "ours", "2025"), dated(2, "ours", "2023")}));
  ASSERT_TRUE(other.save_tunings(
      std::array{dated(1, "theirs", "2024"), dated(2, "theirs", "2024"), dated(3, "theirs", "2024")}));
  ASSERT_TRUE(other.save_artifact(kKey, kOrigin, {}, sample::gemm()));
  EXPECT_EQ(store.merge(other).tunings, 2);
  EXPECT_THAT(winners("H100"), ElementsAre("1:ours", "2:theirs", "3:theirs"));
  EXPECT_EQ(store.list_tunings().back().trials.size(), 2U);
  EXPECT_TRUE(finds());
  const Counts again = store.merge(other);
  EXPECT_EQ(again.tunings + again.artifacts, 0);
}

TEST_F(StoreTest, VerifyingNamesTheRowsThatAreDamaged) {
  ASSERT_TRUE(save());
  ASSERT_TRUE(store.save_tuning(tuning(1, "H100", "a")));
  EXPECT_THAT(store.verify(), IsEmpty());
  connect().execute("UPDATE tunings SET configuration = '{}'; UPDATE artifacts SET options = 'x'");
  EXPECT_THAT(store.verify(),
              ElementsAre("a tuning result of gemm for sm_90a is damaged", "the code of gemm for sm_90a is damaged"));
}

TEST_F(StoreTest, APathThatCannotBeAFileIsAWarning) {
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  for (const std::string& bad : {folder.path(), folder / "pipe", folder / "missing/store.db", std::string()}) {
    warnings.clear();
    Store nowhere(bad, options);
    EXPECT_FALSE(nowhere.save_tuning(tuning(1, "H100", "a")));
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("cannot use the store " + bad)));
  }
}

}  // namespace
}  // namespace tilert::store
