// Stores on file systems that really are read-only or full. Each command mounts its own, where no other process sees
// it.

#include "cli/program.h"

namespace tilert::cli {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;

constexpr std::string_view kMount = R"(set -e
mount -t tmpfs -o size=1m none disk
cp kept.db disk/store.db
case $1 in
  read-only) mount -o remount,bind,ro disk ;;
  full) cat /dev/zero >disk/filler 2>/dev/null || true ;;
esac
shift
"$@" && status=0 || status=$?
cmp kept.db disk/store.db && exit $status
)";

class Disk : public Program, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    scratch_.write("mount.sh", kMount);
    std::filesystem::create_directory(scratch_.path("disk"));
    output_of(check(8) + "kept.db");
    if (const Outcome outcome = on_disk("--version"); outcome.status != 0)
      GTEST_SKIP() << "no file system can be mounted here: " << outcome.err;
  }

  static std::string check(int n) { return format("check matmul.py -DN={} -DK=8 --arg M=8 --device cpu --db ", n); }

  /// It fails unless the store is left as it was.
  Outcome on_disk(std::string_view arguments) const {
    return tilert(arguments, "unshare --map-root-user --mount sh mount.sh " + GetParam());
  }
};

TEST_P(Disk, WhatIsStoredIsUsedAndWhatIsNotCostsOneWarning) {
  const Outcome found = on_disk(check(8) + "disk/store.db");
  EXPECT_EQ(found.status, 0);
  EXPECT_EQ(found.err, "");
  const Outcome compiled = on_disk(check(16) + "disk/store.db");
  EXPECT_EQ(compiled.status, 0);
  EXPECT_THAT(compiled.out, HasSubstr("ok: matmul"));
  EXPECT_THAT(compiled.err, MatchesRegex("warning: cannot use the store disk/store.db: [^\n]*" + GetParam() + "\n"));
}

TEST_P(Disk, TuningIsRefusedBeforeItSearches) {
  scratch_.write("t.toml",
                 "device = 'cpu'\n[[kernel]]\nsource = 'matmul.py'\nparams = { N = 8, K = 8 }\nsizes.M = 8\n");
  const Outcome outcome = on_disk("tune t.toml --db disk/store.db");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, MatchesRegex("error: cannot use the store [^\n]*" + GetParam() + "\n"));
}

INSTANTIATE_TEST_SUITE_P(, Disk, testing::Values("read-only", "full"),
                         [](const auto& state) { return state.param == "full" ? "full" : "read_only"; });

}  // namespace
}  // namespace tilert::cli
