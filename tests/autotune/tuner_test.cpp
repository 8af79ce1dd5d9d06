#include "autotune/tuner.h"

#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "codegen/host/loader.h"
#include "common/errors.h"
#include "common/scratch.h"
#include "host/cpu_device.h"

namespace tilert::autotune {
namespace {

using test::error_of;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;
using Fate = Result::Fate;

/// C = A - B. Its grid is right only where `tile` divides the length, and the other parameters plant faults.
constexpr std::string_view kSubtract = R"(
import tilelang
import tilelang.language as T

@tilelang.autotune(configs=[{"tile": 8, "cost": 5}, {"tile": 16, "cost": 4}])
@tilelang.jit
def subtract(tile=4, cost=1, scale=1.0, dtype="float32", faults=False, rows=1):
    n = T.dynamic("n")

    @T.prim_func
    def main(A: T.Tensor((n,), dtype), B: T.Tensor((n,), dtype), C: T.Tensor((n,), dtype)):
        with T.Kernel(n // tile, threads=32) as block:
            staged = T.alloc_shared((rows, tile), dtype)
            if faults:
                T.device_assert(block < 1, "planted")
            for i in T.Parallel(tile):
                staged[rows - 1, i] = A[block * tile + i] - B[block * tile + i]
            for i in T.Parallel(tile):
                C[block * tile + i] = staged[rows - 1, i] * scale

    return main
)";

constexpr std::string_view kAccumulate = R"(
import tilelang
import tilelang.language as T

@tilelang.jit
def accumulate(tile=4, cost=1):
    @T.prim_func
    def main(A: T.Tensor((64,), "float32"), Total: T.Tensor((64,), "float32"), weight: T.float32):
        with T.Kernel(64 // tile, threads=32) as block:
            for i in T.Parallel(tile):
                Total[block * tile + i] += A[block * tile + i] * weight

    return main
)";

constexpr std::string_view kGather = R"(
import tilelang
import tilelang.language as T

@tilelang.jit
def gather(limit=100):
    @T.prim_func
    def main(Index: T.Tensor((64,), "int32"), Out: T.Tensor((64,), "int32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(64):
                Out[i] = T.min(Index[i], limit)

    return main
)";

/// Right up to `most` elements.
constexpr std::string_view kCapped = R"(
import tilelang
import tilelang.language as T

@tilelang.jit
def capped(most=2**30, cost=9):
    n = T.dynamic("n")

    @T.prim_func
    def main(A: T.Tensor((n,), "int32"), C: T.Tensor((n,), "int32")):
        with T.Kernel(T.ceildiv(T.min(n, most), 256), threads=32) as block:
            for i in T.Parallel(256):
                C[block * 256 + i] = A[block * 256 + i] + 1

    return main
)";

Array integers(std::vector<int32_t> values) {
  return {kInt32, {std::ssize(values)}, {reinterpret_cast<const char*>(values.data()), 4 * values.size()}, "the array"};
}

/// The CPU, except that a launch is said to take as many microseconds as its kernel's parameter `cost`. Without
/// one it takes 1, and with no parameter at all kCostOfDefaults.
class ScriptedDevice : public runtime::Device {
 public:
  static constexpr double kMicrosecondsOfTiming = 4;  ///< What a GPU adds.
  static constexpr double kCostOfDefaults = 500;

  double slowness = 1;
  std::atomic<int> loads = 0;

  void become_a_gpu() { properties_.memory = runtime::Memory::Cuda; }
  /// Two launches in three wait for a core.
  void become_loaded() { is_loaded_ = true; }

  /// Poses as a GPU that swaps the first two arguments of `subtract`.
  void become_a_broken_gpu() {
    properties_.name = "cuda:0";
    properties_.memory = runtime::Memory::Cuda;
    swaps_ = true;
  }

  /// Poses as a GPU on which every tenth fill waits for another process.
  void become_a_busy_gpu() {
    properties_.memory = runtime::Memory::Cuda;
    is_shared_ = true;
  }

  bool is_sound() const { return !is_shared_; }

  const runtime::DeviceProperties& properties() const override { return properties_; }
  void* allocate(size_t bytes) override { return cpu_->allocate(bytes); }
  void deallocate(void* address) noexcept override { cpu_->deallocate(address); }
  void copy(void* to, const void* from, size_t bytes, runtime::Stream) override { cpu_->copy(to, from, bytes, 0); }
  void fill(void* to, uint8_t byte, size_t bytes, runtime::Stream) override { cpu_->fill(to, byte, bytes, 0); }
  void synchronize(runtime::Stream) override {}

  std::shared_ptr<const runtime::Module> load(const Artifact& artifact, const Variant& variant) override {
    const auto cost = artifact.parameters.find("cost");
    const double otherwise = artifact.parameters.empty() ? kCostOfDefaults : 1;
    ++loads;
    return std::make_shared<Module>(
        *this, cpu_->load(artifact, variant),
        slowness * (cost == artifact.parameters.end() ? otherwise : std::stod(cost->second)),
        swaps_ && artifact.name == "subtract");
  }

  std::vector<double> time(int repeats, runtime::Stream, const std::function<void()>& work) override {
    cost_ = properties_.memory == runtime::Memory::Host ? 0 : kMicrosecondsOfTiming;
    work();
    std::vector<double> times(repeats, cost_);
    for (double& time : times) time += is_loaded_ && ++timings_ % 3 != 0 ? 4000 : 0;
    for (int i = 9; is_shared_ && i < repeats; i += 10) times[i] *= 20;
    return times;
  }

 private:
  class Module : public runtime::Module {
   public:
    Module(ScriptedDevice& device, std::shared_ptr<const runtime::Module> real, double cost, bool swaps)
        : device_(device), real_(std::move(real)), cost_(cost), swaps_(swaps) {}

    void launch(const runtime::LaunchCall& call) const override {
      if (swaps_) std::swap(call.arguments[0], call.arguments[1]);
      real_->launch(call);
      device_.cost_ += cost_;
    }

   private:
    ScriptedDevice& device_;
    std::shared_ptr<const runtime::Module> real_;
    double cost_;
    bool swaps_;
  };

  std::shared_ptr<Device> cpu_ = runtime::open_cpu_device(codegen::load_object);
  runtime::DeviceProperties properties_ = cpu_->properties();
  double cost_ = 0;
  int timings_ = 0;
  bool is_loaded_ = false;
  bool swaps_ = false;
  bool is_shared_ = false;
};

class Tuning : public testing::Test {
 protected:
  static Search search_of(std::vector<Parameters> candidates, Parameters fixed = {},
                          std::string_view text = kSubtract) {
    const Source source{std::make_shared<SourceFile>(SourceFile{"k.py", std::string(text)})};
    return {.request = {.source = source, .parameters = std::move(fixed)},
            .candidates = std::move(candidates),
            .check_other_sizes = false};
  }

  store::Tuning tune(const Search& search, const Point& point = {{"n", 48}}) const {
    return Tuner(facilities(), search).tune(point).tuning;
  }

  Facilities facilities(store::Store* store = nullptr) const {
    return {.tester = *tester_, .device = device_->properties(), .store = store};
  }

  /// A budget that is spent before anything is done, though nothing is given up.
  static Search with_no_time(Search search) {
    search.budget = std::chrono::nanoseconds(1);
    search.least_grace = std::chrono::hours(1);
    return search;
  }

  /// The configurations that are tried, in order.
  std::string order_of(const Search& search, const Point& point, store::Store* store = nullptr) const {
    std::vector<std::string> order;
    Tuner(facilities(store), search).tune(point, [&](const store::Trial& trial, size_t, size_t) {
      order.push_back(name_of(trial.configuration));
    });
    return join(order, "; ");
  }

  std::string error_in(const Search& search) const {
    return error_of([&] { tune(search); });
  }

  /// Of the space, so without defaults that are no part of it.
  static std::string outcomes(store::Tuning tuning) {
    if (tuning.trials.back().configuration.empty()) tuning.trials.pop_back();
    return join(tuning.trials, ", ", [](const store::Trial& trial) { return store::to_string(trial.status); });
  }

  static std::string times_in(const store::Tuning& tuning) {
    return join(tuning.trials, " ", [](const store::Trial& trial) { return format("{:.0f}", trial.microseconds); });
  }

  /// Tunes with the help of `other`, which is given all the time that it needs to take part. Returns what was said.
  std::string tune_with_helper(const std::shared_ptr<ScriptedDevice>& other, store::Tuning& tuning) const {
    constexpr int kLoadsOfReferenceAndLeader = 3;
    Search search = search_of({});
    for (const char* cost : {"900", "800", "700", "600", "300", "200", "100", "110"})
      search.candidates.push_back({{"cost", cost}});
    const std::unique_ptr<Tester> tester = local_tester(other);
    auto spare = std::make_shared<Facilities>(Facilities{.tester = *tester, .device = {.name = "the other"}});
    Facilities lent = facilities();
    lent.borrow = [&] { return std::move(spare); };
    std::string said;
    const auto wait_for_loads = [&](int count) {
      while (other->loads < count) std::this_thread::sleep_for(kGlance);
    };
    const auto progress = [&](const store::Trial&, size_t, size_t) {
      wait_for_loads(1);
      if (said.empty()) std::this_thread::sleep_for(10 * kGlance);
      if (!said.empty() && other->is_sound()) wait_for_loads(kLoadsOfReferenceAndLeader + 2);
    };
    const auto notice = [&](Severity, const std::string& text) { said += text + "\n"; };
    tuning = Tuner(lent, search).tune({{"n", 48}}, progress, notice).tuning;
    return said;
  }

  std::shared_ptr<ScriptedDevice> device_ = std::make_shared<ScriptedDevice>();
  std::unique_ptr<Tester> tester_ = local_tester(device_);
  test::Scratch scratch_;
  store::Store store_{scratch_.path("store.db")};
};

TEST_F(Tuning, TheFastestWins) {
  const store::Tuning tuning = tune(search_of({{{"cost", "30"}}, {{"cost", "10"}}, {{"cost", "11"}}}));
  EXPECT_EQ(outcomes(tuning), "timed, timed, timed");
  EXPECT_EQ(describe(tuning.configuration), "cost=10");
  EXPECT_EQ(tuning.microseconds, 10);
  EXPECT_EQ(tuning.problem.kernel, "subtract");
  EXPECT_EQ(tuning.sizes, (Sizes{{"n", 48}}));
}

TEST_F(Tuning, TheDefaultSpaceIsTheKernelsOwnLessWhatIsFixed) {
  EXPECT_EQ(describe(tune(search_of({})).configuration), "cost=4 tile=16");
  const store::Tuning tuning = tune(search_of({}, {{"tile", "4"}}));
  EXPECT_EQ(describe(tuning.problem.parameters), "tile=4");
  EXPECT_EQ(join(tuning.trials, "; ", [](const store::Trial& trial) { return name_of(trial.configuration); }),
            "cost=5; cost=4; (defaults)");
}

TEST_F(Tuning, WithNoSpaceOneIsDerivedFromWhatShapesTilesStagesAndThreads) {
  EXPECT_EQ(order_of(search_of({}, {}, kAccumulate), {}), "tile=4; tile=8; tile=2");
  // K is in the signature, the panel only orders blocks, and the dtype is no number.
  std::string matmul = read_file(TILERT_SOURCE_DIR "/examples/matmul.py");
  matmul.replace(matmul.find("N, K,"), 5, "N, K=32,");
  const Search search = with_no_time(search_of({}, {{"N", "32"}, {"block_N", "32"}}, matmul));
  Grid<std::string> tried;
  for (const store::Trial& trial : tune(search, {{"M", 8}}).trials) {
    for (const auto& [name, value] : trial.configuration) tried[name].push_back(value);
  }
  for (auto& [name, values] : tried) drop_repeats(values);
  EXPECT_EQ(tried, (Grid<std::string>{{"block_K", {"64", "128", "32"}},
                                      {"block_M", {"128", "256", "64"}},
                                      {"num_stages", {"3", "2", "4"}},
                                      {"threads", {"128", "256", "64"}}}));
}

TEST_F(Tuning, ConstraintsSeeTheCandidateTheDefaultsAndTheSizes) {
  Search search = search_of(combinations(Grid<std::string>{{"tile", {"2", "4", "16", "32"}}}), {{"cost", "3"}});
  search.constraints = {{"n % tile == 0"}, {"tile * rows > cost and dtype == 'float32'"}};
  EXPECT_EQ(order_of(search, {{"n", 48}}), "tile=4; tile=16");
  search.constraints = {{"tile > n"}};
  EXPECT_THAT(error_in(search), HasSubstr("none of the 4 configurations meets the constraints at n=48"));
  search.constraints = {{"tiles"}};
  EXPECT_THAT(error_in(search), AllOf(HasSubstr("in the constraint \"tiles\""), HasSubstr("'tiles'")));
}

TEST_F(Tuning, TheModelPutsTilesThatSuitTheProblemFirst) {
  const std::string matmul = read_file(TILERT_SOURCE_DIR "/examples/matmul.py");
  Search search =
      search_of({{{"block_M", "1"}}, {{"block_M", "256"}}, {{"block_M", "16"}}}, {{"N", "1024"}, {"K", "64"}}, matmul);
  search.budget = std::chrono::minutes(1);
  EXPECT_EQ(order_of(search, {{"M", 16}}), "(defaults); block_M=16; block_M=1; block_M=256");
}

TEST_F(Tuning, TheWinnerOfTheNearestProblemIsTriedFirst) {
  const Search search = search_of({{{"cost", "5"}}, {{"cost", "6"}}, {{"cost", "7"}}});
  for (const auto& [n, cost] : std::map<int64_t, std::string>{{4, "6"}, {64, "7"}})
    store_.save_tuning({{"subtract", "older text"}, {{"n", n}}, "another model", "cpu", {{"cost", cost}}});
  EXPECT_EQ(order_of(search, {{"n", 48}}, &store_), "(defaults); cost=7; cost=6; cost=5");
}

TEST_F(Tuning, AWinnerMustBeRightAtTheSizesAroundItsOwn) {
  Search search =
      search_of({{{"tile", "32"}, {"cost", "1"}}, {{"tile", "16"}, {"cost", "2"}}, {{"tile", "8"}, {"cost", "9"}}});
  search.check_other_sizes = true;
  // The defaults drop the tail at 65, so nobody is held to that size.
  const store::Tuning tuning = tune(search, {{"n", 64}});
  EXPECT_EQ(outcomes(tuning), "wrong result, wrong result, timed");
  EXPECT_THAT(tuning.trials[0].reason, StartsWith("at n=72: C[64] is unwritten"));
  search.candidates.pop_back();
  EXPECT_THAT(error_of([&] { tune(search, {{"n", 64}}); }), HasSubstr("set check_other_sizes = false"));
}

TEST_F(Tuning, AKernelForMultiplesOfItsTileIsCheckedAtThose) {
  std::string text(kSubtract);
  Search search = search_of({{{"tile", "1024"}, {"cost", "1"}}, {{"tile", "64"}, {"cost", "2"}}}, {},
                            text.replace(text.find("tile=4"), 6, "tile=64"));
  search.check_other_sizes = true;
  const store::Tuning tuning = tune(search, {{"n", 4096}});
  EXPECT_EQ(outcomes(tuning), "wrong result, timed");
  EXPECT_THAT(tuning.trials[0].reason, StartsWith("at n=4160:"));
}

TEST_F(Tuning, AWinnerIsCheckedFarOutAndAsFarAsItServes) {
  Search search =
      search_of({{{"most", "4000"}, {"cost", "1"}}, {{"most", "150000"}, {"cost", "2"}}, {{"cost", "3"}}}, {}, kCapped);
  search.check_other_sizes = true;
  Tuner tuner(facilities(), search);
  EXPECT_EQ(outcomes(tuner.tune({{"n", 300}}).tuning), "wrong result, timed, timed");
  tuner.expect({{"n", 100'000'000}});
  EXPECT_EQ(outcomes(tuner.tune({{"n", 300}}).tuning), "wrong result, wrong result, timed");
}

TEST_F(Tuning, ItSaysWhenNoOtherSizeCouldBeChecked) {
  Search search = search_of({{{"cost", "1"}}}, {}, kCapped);
  search.check_other_sizes = true;
  search.supplied = std::make_shared<Supplied>(Supplied{.inputs = {{"A", integers({1, 2, 3})}}});
  std::string said;
  Tuner(facilities(), search).tune({{"n", 3}}, {}, [&](Severity, const std::string& text) { said += text; });
  EXPECT_THAT(said, HasSubstr("could be checked at no other size"));
}

TEST_F(Tuning, NothingIsKeptIfAnImportIsEditedMeanwhileButForItsComments) {
  std::string text = "from helper import blocks\n" + std::string(kSubtract);
  Search search = search_of({{{"tile", "8"}}}, {}, text.replace(text.find("n // tile"), 9, "blocks(n, tile)"));
  search.request.source.include_directories = {scratch_.folder()};
  const auto tune_while_writing = [&](std::string_view edited) {
    scratch_.write("helper.py", "def blocks(n, tile): return (n + tile - 1) // tile\n");
    Tuner(facilities(&store_), search).tune({{"n", 44}}, [&](auto&&...) { scratch_.write("helper.py", edited); });
  };
  EXPECT_THAT(error_of([&] { tune_while_writing("def blocks(n, tile): return n // tile\n"); }),
              HasSubstr("helper.py was edited while 'subtract' was being tuned"));
  EXPECT_TRUE(store_.list_tunings().empty());
  tune_while_writing("def blocks(n, tile): return (n + tile - 1) // tile  # Rounds up.\n");
  EXPECT_EQ(store_.list_tunings().size(), 1);
}

TEST_F(Tuning, AStoredWinnerThatIsShownToBeWrongIsForgotten) {
  Search search = search_of({{{"scale", "1.001"}}});
  search.tolerance = 0.01;
  EXPECT_EQ(Tuner(facilities(&store_), search).tune({{"n", 48}}).fate, Fate::Saved);
  search.tolerance = 0;
  EXPECT_THROW(Tuner(facilities(&store_), search).tune({{"n", 48}}), Error);
  EXPECT_TRUE(store_.list_tunings().empty());
}

TEST_F(Tuning, TheCallerMayGiveRangesInputsAndResults) {
  Search search = search_of({{{"limit", "50"}}, {{"limit", "99"}}}, {}, kGather);
  const auto outcomes_with = [&](Supplied supplied) {
    search.supplied = std::make_shared<Supplied>(std::move(supplied));
    return outcomes(tune(search, {}));
  };
  const Array sixties = integers(std::vector(64, 60));
  EXPECT_EQ(outcomes_with({}), "timed, timed");
  EXPECT_EQ(outcomes_with({.ranges = {{"Index", {0, 99}}}}), "wrong result, timed");
  EXPECT_EQ(outcomes_with({.inputs = {{"Index", sixties}}}), "wrong result, timed");
  EXPECT_EQ(outcomes_with({.inputs = {{"Index", sixties}}, .expected = {{"Out", integers(std::vector(64, 50))}}}),
            "timed, wrong result");

  const auto mistake_in = [&](Supplied supplied) {
    search.supplied = std::make_shared<Supplied>(std::move(supplied));
    return error_of([&] { Tuner(facilities(), search).expect({}); });
  };
  EXPECT_THAT(mistake_in({.ranges = {{"Out", {}}}}), HasSubstr("the kernel reads no tensor 'Out'"));
  EXPECT_THAT(mistake_in({.ranges = {{"Index", {0, 0.5}}}}),
              HasSubstr("'Index' holds int32, so it cannot range from 0 to 0.5"));
  EXPECT_THAT(mistake_in({.inputs = {{"Index", integers({1})}}}),
              HasSubstr("must have shape (64,), but the array has shape (1,)"));
  EXPECT_THAT(mistake_in({.expected = {{"Out", sixties}}}), HasSubstr("the input 'Index' must be given too"));
}

TEST_F(Tuning, AnInterruptedSearchIsTakenUpAndAFinishedOneIsNotRepeated) {
  Search search = search_of({{{"cost", "1"}}, {{"cost", "50"}}, {{"cost", "60"}}});  // The first is the defaults.
  std::vector<std::string> compiled;
  Facilities counting = facilities(&store_);
  counting.compilers = 1;
  counting.compile = [&](const compiler::Request& request) {
    compiled.push_back(request.parameters.at("cost"));
    return compiler::compile(request);
  };
  const auto run = [&](size_t stop_after) {
    compiled.clear();
    return Tuner(counting, search).tune({{"n", 48}}, [&](const store::Trial&, size_t done, size_t) {
      if (done == stop_after) fail(ErrorCode::Cancelled, "enough");
    });
  };
  EXPECT_THROW(run(2), Error);
  const Result resumed = run(0);
  EXPECT_EQ(resumed.fate, Fate::Saved);
  EXPECT_EQ(outcomes(resumed.tuning), "timed, timed, timed");
  EXPECT_THAT(compiled, testing::ElementsAre("60", "1"));  // The winner is checked once more.

  EXPECT_EQ(run(0).fate, Fate::FoundInStore);
  EXPECT_THAT(compiled, testing::IsEmpty());
  search.candidates.pop_back();
  EXPECT_EQ(run(0).fate, Fate::Saved);
  search.again = true;
  EXPECT_THROW(run(1), Error);
  EXPECT_EQ(run(0).fate, Fate::Saved);
  EXPECT_THAT(compiled, testing::ElementsAre("50", "1"));
}

TEST_F(Tuning, AfterAnUpgradeTheWinnerIsKeptIfItStillPasses) {
  Tuner tuner(facilities(&store_), search_of({{{"tile", "32"}}, {{"tile", "8"}}}));
  store::Tuning older = tuner.tune({{"n", 48}}).tuning;
  older.build = "older";
  store_.save_tuning(older);
  EXPECT_EQ(tuner.tune({{"n", 48}}).fate, Fate::FoundInStore);
  EXPECT_EQ(store_.list_tunings().at(0).build, compiler::build_id());

  older.configuration = {{"tile", "32"}};
  store_.save_tuning(older);
  const Result result = tuner.tune({{"n", 48}});
  EXPECT_EQ(result.fate, Fate::Saved);
  EXPECT_EQ(describe(result.tuning.configuration), "tile=8");
}

TEST_F(Tuning, TimesFromABusyGpuAreNotStored) {
  device_->become_a_busy_gpu();
  EXPECT_EQ(Tuner(facilities(&store_), search_of({{{"tile", "8"}}})).tune({{"n", 48}}).fate, Fate::DeviceBusy);
  EXPECT_TRUE(store_.list_tunings().empty());
}

TEST_F(Tuning, LaunchesThatWaitForACoreMisjudgeNoCandidate) {
  device_->become_loaded();
  const store::Tuning tuning = tune(search_of({{{"cost", "90"}}, {{"cost", "50"}}, {{"cost", "10"}}}));
  EXPECT_EQ(times_in(tuning), "90 50 10 500");
  EXPECT_EQ(tuning.microseconds, 10);
}

TEST_F(Tuning, AShortGpuKernelIsTimedInBursts) {
  device_->become_a_gpu();
  EXPECT_EQ(tune(search_of({{{"cost", "2"}}})).microseconds, 2 + ScriptedDevice::kMicrosecondsOfTiming / 16);
  EXPECT_EQ(tune(search_of({{{"cost", "200"}}})).microseconds, 200 + ScriptedDevice::kMicrosecondsOfTiming);
}

TEST_F(Tuning, AFastCandidateThatSkipsATailLoses) {
  // It runs after a right one, whose results it must not inherit.
  const store::Tuning tuning = tune(search_of({{{"tile", "16"}, {"cost", "9"}}, {{"tile", "32"}, {"cost", "1"}}}));
  EXPECT_EQ(outcomes(tuning), "timed, wrong result");
  EXPECT_THAT(tuning.trials[1].reason, AllOf(HasSubstr("C[32] is unwritten"), HasSubstr("16 of 48 elements differ")));
  EXPECT_EQ(describe(tuning.configuration), "cost=9 tile=16");
}

TEST_F(Tuning, EachPointIsJudgedApart) {
  Tuner tuner(facilities(), search_of({{{"tile", "16"}, {"cost", "9"}}, {{"tile", "32"}, {"cost", "1"}}}));
  EXPECT_EQ(tuner.tune({{"n", 48}}).tuning.configuration.at("tile"), "16");
  EXPECT_EQ(tuner.tune({{"n", 64}}).tuning.configuration.at("tile"), "32");
}

TEST_F(Tuning, EveryKindOfFailureIsRecordedAndTheSearchGoesOn) {
  const store::Tuning tuning = tune(search_of({{{"rows", "2**28"}},
                                               {{"tile", "'wide'"}},
                                               {{"dtype", "float16"}},
                                               {{"faults", "True"}},
                                               {{"scale", "1.01"}},
                                               {{"tile", "8"}}}));
  EXPECT_EQ(outcomes(tuning), "does not fit, compile failed, compile failed, faulted, wrong result, timed");
  EXPECT_THAT(tuning.trials[1].reason, HasSubstr("k.py:12:"));
  EXPECT_THAT(tuning.trials[2].reason, HasSubstr("it changes the kernel's arguments"));
  EXPECT_THAT(tuning.trials[3].reason, HasSubstr("planted"));
}

TEST_F(Tuning, AToleranceReplacesThatOfTheDtype) {
  Search search = search_of({{{"scale", "1.01"}}});
  EXPECT_THAT(error_in(search), AllOf(HasSubstr("no configuration of 'subtract' passed, out of 1"),
                                      HasSubstr("note: scale=1.01: wrong result: C[")));
  search.tolerance = 0.02;
  EXPECT_EQ(outcomes(tune(search)), "timed");
}

TEST_F(Tuning, TheDefaultsWinIfNothingIsFasterUnlessAConstraintRulesThemOut) {
  Search search = search_of({{{"cost", "900"}}, {{"cost", "800"}}});
  EXPECT_EQ(name_of(tune(search).configuration), "(defaults)");
  search.constraints = {{"cost > 1"}};
  EXPECT_EQ(name_of(tune(search).configuration), "cost=800");
}

TEST_F(Tuning, ASearchThatIsCutShortKeepsTheDefaultsOrTheStoredWinner) {
  const Search search = search_of({{{"cost", "900"}}, {{"cost", "20"}}, {{"cost", "10"}}});
  const auto tune_into_store = [&](const Search& one) {
    return Tuner(facilities(&store_), one).tune({{"n", 48}}).tuning;
  };
  EXPECT_EQ(times_in(tune_into_store(with_no_time(search))), "0 0 0 500");
  EXPECT_EQ(times_in(tune_into_store(search)), "900 20 10 500");
  EXPECT_EQ(times_in(tune_into_store(with_no_time(search))), "0 0 10 500");
}

TEST_F(Tuning, AStoredWinnerThatGetsNoTrialIsNotReplaced) {
  Search search = search_of({{{"cost", "20"}}, {{"cost", "10"}}});
  Tuner(facilities(&store_), search).tune({{"n", 48}});
  Facilities loaded = facilities(&store_);
  loaded.compilers = 1;  // So the defaults have their trial meanwhile.
  loaded.compile = [](const compiler::Request& request) {
    for (; request.parameters.contains("cost"); std::this_thread::sleep_for(kGlance)) heed_leash();
    return compiler::compile(request);
  };
  search.budget = std::chrono::milliseconds(1);
  EXPECT_THAT(error_of([&] { Tuner(loaded, search).tune({{"n", 48}}); }), HasSubstr("the budget of 0.001 s ran out"));
  search.budget.reset();
  const Result kept = Tuner(facilities(&store_), search).tune({{"n", 48}});
  EXPECT_EQ(kept.fate, Fate::FoundInStore);
  EXPECT_EQ(describe(kept.tuning.configuration), "cost=10");
}

TEST_F(Tuning, WithNoDefaultsASpentBudgetStillGivesAWinner) {
  std::string text(kSubtract);
  text.replace(text.find("tile=4"), 6, "tile='wide'");
  const Search search = search_of({{{"tile", "'wider'"}}, {{"tile", "8"}}, {{"tile", "16"}}}, {}, text);
  EXPECT_EQ(outcomes(tune(with_no_time(search))), "compile failed, timed, skipped");
}

TEST_F(Tuning, ACandidateThatCompilesForeverEndsWithTheBudgetOrOnCancellation) {
  std::stop_source stop;
  Facilities endless = facilities();
  endless.stop = stop.get_token();
  bool cancels = false;
  endless.compile = [&](const compiler::Request& request) {
    for (; request.parameters.contains("cost"); std::this_thread::sleep_for(kGlance)) {
      if (cancels) stop.request_stop();
      heed_leash();
    }
    return compiler::compile(request);
  };
  Search search = with_no_time(search_of({{{"cost", "2"}}}));
  search.budget = std::chrono::milliseconds(300);
  EXPECT_EQ(outcomes(Tuner(endless, search).tune({{"n", 48}}).tuning), "skipped");
  device_->become_a_gpu();  // So it is compiled ahead too.
  endless.device = device_->properties();
  EXPECT_EQ(outcomes(Tuner(endless, search).tune({{"n", 48}}).tuning), "skipped");
  cancels = true;
  search.budget.reset();
  EXPECT_EQ(error_of([&] { Tuner(endless, search).tune({{"n", 48}}); }), "error: the work was cancelled");
}

TEST_F(Tuning, ACandidateTooLargeToBeStoppedIsLeftToAWorker) {
  Facilities apart = facilities();
  apart.worker = WorkerOptions{"/no/such/tilert"};
  apart.compile = [](const compiler::Request& request) {
    if (request.parameters.contains("cost")) heed_leash_before_long_step();
    return compiler::compile(request);
  };
  const store::Tuning tuning = Tuner(apart, search_of({{{"cost", "2"}}, {{"tile", "8"}}})).tune({{"n", 48}}).tuning;
  EXPECT_EQ(outcomes(tuning), "compile failed, timed");
  EXPECT_THAT(tuning.trials[0].reason, HasSubstr("cannot start the worker /no/such/tilert"));
}

TEST_F(Tuning, ABadValueOfAGlobalFailsOnlyItsCandidate) {
  std::string text = "PARTS = 1\n" + std::string(kSubtract);
  text.replace(text.find("n // tile"), 9, "n // (tile // PARTS)");
  EXPECT_EQ(outcomes(tune(search_of({{{"PARTS", "0"}}, {{"PARTS", "1"}}}, {}, text))), "compile failed, timed");
}

TEST_F(Tuning, TheConstraintsOfAHugeSpaceGiveWayToTheBudget) {
  Search search = with_no_time(search_of({}));
  for (int cost = 2; cost < 2000; ++cost) search.candidates.push_back({{"cost", std::to_string(cost)}});
  search.constraints = {{"cost < 1000"}};
  std::string said;
  const Result result = Tuner(facilities(), search).tune({{"n", 48}}, {}, [&](Severity, auto& text) { said += text; });
  EXPECT_THAT(said, HasSubstr("no time to apply the constraints to 1"));
  EXPECT_EQ(name_of(result.tuning.configuration), "(defaults)");
  search.least_grace = {};
  EXPECT_THAT(error_in(search), HasSubstr("ran out while evaluating the kernel"));
}

TEST_F(Tuning, AnotherDeviceSharesTheHeatsAndItsTimesAreScaled) {
  const auto other = std::make_shared<ScriptedDevice>();
  other->slowness = 3;
  store::Tuning tuning;
  EXPECT_EQ(tune_with_helper(other, tuning), "the other helps with the heats\n");
  EXPECT_EQ(times_in(tuning), "900 800 700 600 300 200 100 110 500");
  EXPECT_EQ(describe(tuning.configuration), "cost=100");
}

TEST_F(Tuning, AHelperThatFailsCostsOnlyAWarning) {
  const auto other = std::make_shared<ScriptedDevice>();
  other->become_a_busy_gpu();
  device_->become_a_gpu();
  store::Tuning tuning;
  EXPECT_EQ(tune_with_helper(other, tuning), "the other cannot help: it is busy with other work\n");
  EXPECT_EQ(describe(tuning.configuration), "cost=100");
}

TEST_F(Tuning, AReferenceThatProvesNothingIsRefusedUnlessAllowed) {
  Search zeros = search_of({{{"tile", "8"}}}, {{"scale", "0.0"}});
  EXPECT_THAT(error_in(zeros), HasSubstr("the reference writes nothing but zeros"));
  EXPECT_THAT(error_in(search_of({{{"tile", "8"}}}, {{"scale", "float('inf')"}})), HasSubstr("inf, so wrong results"));
  zeros.allow_weak_reference = true;
  EXPECT_EQ(outcomes(tune(zeros)), "timed");
}

TEST_F(Tuning, ATensorThatIsReadAndWrittenIsRestoredForEachCandidate) {
  const Search search = search_of({{{"tile", "8"}}, {{"tile", "16"}}, {{"tile", "24"}}}, {}, kAccumulate);
  EXPECT_EQ(outcomes(tune(search, {{"weight", 0.5}})), "timed, timed, wrong result");
}

TEST_F(Tuning, MistakesInNamesAreErrorsNotTrials) {
  EXPECT_THAT(error_in(search_of({{{"tile", "8"}}, {{"tiles", "8"}}})), HasSubstr("did you mean 'tile'?"));
  EXPECT_THAT(error_in(search_of({{{"tile", "8"}}}, {{"tile", "4"}})), HasSubstr("both fixed and in the space"));
}

TEST_F(Tuning, ProgressSeesEachTrialAndMayEndTheSearch) {
  std::string seen;
  const Progress progress = [&](const store::Trial& trial, size_t done, size_t total) {
    seen += format("{}/{} {};", done, total, describe(trial.configuration));
    if (done == 2) fail(ErrorCode::Cancelled, "enough");
  };
  Tuner tuner(facilities(), search_of({{{"cost", "4"}}, {{"cost", "8"}}, {{"cost", "16"}}}));
  EXPECT_EQ(error_of([&] { tuner.tune({{"n", 48}}, progress); }), "error: enough");
  EXPECT_EQ(seen, "1/4 ;2/4 cost=4;");
}

TEST_F(Tuning, AGpuIsCheckedAgainstTheCpuUnlessThatWouldTakeLong) {
  device_->become_a_broken_gpu();
  EXPECT_THAT(error_in(search_of({{{"tile", "8"}}}, {{"cost", "10"}})), HasSubstr("tile=8: wrong result"));
  EXPECT_EQ(outcomes(tune(search_of({{{"tile", "8"}}, {{"tile", "32"}}}, {{"cost", "1000000"}}))),
            "timed, wrong result");
}

}  // namespace
}  // namespace tilert::autotune
