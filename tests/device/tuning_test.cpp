// Tuning through the C API, with its trials in a worker.

#include <gmock/gmock.h>

#include "device.h"

namespace tilert::device_test {
namespace {

using testing::HasSubstr;

class Tuning : public DeviceTest {
 protected:
  struct Trial {
    int64_t status = 0;
    std::string reason;
  };

  /// Each of `faults` is a candidate.
  tilert_tune_options options_for(std::vector<const char*> faults) {
    faults_ = std::move(faults);
    space_ = {"fault", faults_.data(), faults_.size()};
    const auto record = [](void* trials, const tilert_tune_progress* progress) {
      const char* fault = progress->define_count > 0 ? progress->defines[0].value : "none";
      (*static_cast<std::map<std::string, Trial>*>(trials))[fault] = {progress->status, progress->reason};
      return 0;
    };
    return {sizeof(tilert_tune_options), &space_, 1, &sizes_, 1, 0, record, &trials_};
  }

  std::shared_ptr<tilert_kernel> tune(const tilert_tune_options& options) {
    return own(tilert_kernel_release, tilert_kernel_tune, context_.get(), device(), &request_, &options);
  }

  void expect_right(const tilert_kernel* kernel, int64_t n) const {
    const Tensor x = input(kInt32, {n}, tabulate(n, std::identity()));
    const Tensor y = output(kInt32, {n});
    const std::array<tilert_argument, 2> arguments{x, y};
    check(tilert_kernel_launch(kernel, arguments.data(), arguments.size(), nullptr));
    EXPECT_TRUE(y.holds(tabulate(n, [](int64_t i) { return i + 1; })));
  }

  std::shared_ptr<tilert_context> context_ = own(tilert_context_release, tilert_context_create, nullptr);
  std::shared_ptr<tilert_source> source_ = open_source("planted.py");
  tilert_request request_{sizeof request_, source_.get()};
  std::vector<const char*> faults_;
  tilert_define_axis space_{};
  int64_t size_ = 64;
  tilert_size_axis sizes_{"n", &size_, 1};
  std::map<std::string, Trial> trials_;
};

TEST_P(Tuning, AWrongAndAFaultingCandidateAreRejectedAndThisProcessGoesOn) {
  const auto kernel = tune(options_for({"wrong", "stray", "none"}));
  EXPECT_EQ(trials_["wrong"].status, TILERT_TRIAL_WRONG_RESULT);
  EXPECT_THAT(trials_["wrong"].reason, HasSubstr("Y[0] is "));
  EXPECT_EQ(trials_["stray"].status, TILERT_TRIAL_FAULTED);
  EXPECT_THAT(trials_["stray"].reason, HasSubstr(on_gpu()         ? "illegal memory access"
                                                 : on_simulator() ? "out of bounds"
                                                                  : "Segmentation fault"));
  EXPECT_EQ(trials_["none"].status, TILERT_TRIAL_TIMED);
  expect_right(kernel.get(), 1000);
}

TEST_P(Tuning, TheCallersTensorsAreUsedAndLeftAlone) {
  const Values before = tabulate(size_, std::identity());
  const Values two_more = tabulate(size_, [](int64_t i) { return i + 2; });
  const Tensor x = input(kInt32, {size_}, before);
  const Tensor y = input(kInt32, {size_}, two_more);
  const std::array<tilert_tune_input, 2> inputs{
      {{"X", TILERT_INPUT_TENSOR, tilert_argument(x).tensor}, {"Y", TILERT_INPUT_EXPECTED, tilert_argument(y).tensor}}};
  tilert_tune_options options = options_for({"wrong", "none"});
  options.inputs = inputs.data();
  options.input_count = inputs.size();
  tune(options);
  EXPECT_EQ(trials_["wrong"].status, TILERT_TRIAL_TIMED);
  EXPECT_EQ(trials_["none"].status, TILERT_TRIAL_WRONG_RESULT);
  EXPECT_TRUE(x.holds(before));
  EXPECT_TRUE(y.holds(two_more));
}

TEST_P(Tuning, AJobGivesANewKernelWhileTheOldOneIsLaunched) {
  const auto old = own(tilert_kernel_release, tilert_kernel_create, context_.get(), device(), &request_);
  const tilert_tune_options options = options_for({"wrong", "none"});
  const auto job = own(tilert_job_release, tilert_job_tune_kernel, context_.get(), device(), &request_, &options);
  context_.reset();
  source_.reset();
  while (tilert_job_wait(job.get(), 0.02) == 0) expect_right(old.get(), 100);
  tilert_job_info info{sizeof info};
  check(tilert_job_get_info(job.get(), &info));
  EXPECT_EQ(info.done, 2);
  expect_right(own(tilert_kernel_release, tilert_job_finish, job.get()).get(), 100);
  expect_right(old.get(), 100);
}

TILERT_TEST_ON(Tuning, "cpu", "sim:sm_80", "cuda:0");

class EndlessTuning : public Tuning {};

TEST_P(EndlessTuning, TimesOut) {
  tilert_tune_options options = options_for({"endless", "none"});
  options.timeout_seconds = 2;
  expect_right(tune(options).get(), 5);
  EXPECT_EQ(trials_["endless"].status, TILERT_TRIAL_TIMED_OUT);
  EXPECT_EQ(trials_["endless"].reason, "it did not finish within 2 s");
}

TEST_P(EndlessTuning, EndsWithTheBudgetOnceThereIsAWinner) {
  tilert_tune_options options = options_for({"none", "endless"});
  options.timeout_seconds = 1e6;
  options.budget_seconds = 2;
  tune(options);
  EXPECT_EQ(trials_["endless"].status, TILERT_TRIAL_SKIPPED);
}

TEST_P(EndlessTuning, CanBeCancelled) {
  tilert_tune_options options = options_for({"endless"});
  options.timeout_seconds = 1e6;
  const auto job = own(tilert_job_release, tilert_job_tune_kernel, context_.get(), device(), &request_, &options);
  EXPECT_EQ(tilert_job_wait(job.get(), 1), 0);
  tilert_job_cancel(job.get());
  EXPECT_EQ(failure_of([&] { own(tilert_kernel_release, tilert_job_finish, job.get()); }).value().code,
            TILERT_ERROR_CANCELLED);
}

TILERT_TEST_ON(EndlessTuning, "cpu");

}  // namespace
}  // namespace tilert::device_test
