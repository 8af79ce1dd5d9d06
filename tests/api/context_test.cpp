// Getting a kernel: errors, structs, stores, pins, jobs and workers.

#include <thread>

#include "api/client.h"
#include "support/sanitizer.h"

namespace tilert::api_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

std::string edited(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

class Creating : public Client {
 protected:
  tilert_error* tune(tilert_tune_options options, Kernel* out = nullptr) {
    const std::array tiles{"8", "64"};
    const std::array<int64_t, 2> rows{4, 400};
    const tilert_define_axis space{"tile", tiles.data(), tiles.size()};
    const tilert_size_axis sizes{"n", rows.data(), rows.size()};
    const char* constraint = "(tile == 8) == (n < 100)";
    options = {sizeof options, &space, 1, &sizes, 1, 0, options.progress, nullptr, options.flags, &constraint, 1};
    tilert_kernel* kernel = nullptr;
    tilert_error* error = tilert_kernel_tune(context_.get(), device_.get(), &request_, &options, &kernel);
    Kernel owned(kernel, tilert_kernel_release);
    if (out != nullptr) *out = owned;
    return error;
  }

  static std::string tile_at(const Kernel& kernel, int64_t rows) {
    const tilert_size size{"n", rows};
    size_t index = 0;
    require(tilert_kernel_configuration_at(kernel.get(), &size, 1, &index));
    return configuration_of(kernel, index).defines[0].value;
  }
};

TEST_F(Creating, AMistakeInTheSourceHasItsPlaceInAWorkerToo) {
  tilert_source* none = source_.get();
  EXPECT_TRUE(is_error(tilert_source_from_text("k.py", "x = (1 +* 2)", nullptr, &none), TILERT_ERROR_COMPILE,
                       "k.py:1:9: error: "));
  EXPECT_EQ(none, nullptr);
  for (const uint64_t flags : {0, int{TILERT_CONTEXT_COMPILE_IN_WORKER}}) {
    context_ = context_with({.flags = flags});
    use_text(edited(kScale, "* factor", "* factr").c_str());
    tilert_error* error = try_to_create();
    EXPECT_STREQ(tilert_error_file(error), "k.py");
    EXPECT_EQ(tilert_error_line(error), 13);
    EXPECT_EQ(tilert_error_column(error), 67);
    EXPECT_THAT(message_of(error),
                testing::AllOf(HasSubstr("did you mean 'factor'?"), HasSubstr("* factr + offset\n")));
    use_text(kScale);
    EXPECT_EQ(scaled(create()), 7);
  }
}

TEST_F(Creating, AWorkerThatRunsOutOfMemoryIsOnlyAnError) {
  if (kIsSanitized) GTEST_SKIP() << "a worker's memory is not limited under a sanitizer";
  context_ = context_with({.flags = TILERT_CONTEXT_COMPILE_IN_WORKER, .worker_memory_bytes = 1 << 20});
  EXPECT_TRUE(is_error(try_to_create(), TILERT_ERROR_OUT_OF_MEMORY, ""));
}

TEST_F(Creating, StructsOfOlderAndNewerHeadersWork) {
  request_.struct_size = offsetof(tilert_request, flags);
  request_.flags = UINT64_MAX;
  EXPECT_EQ(scaled(create()), 7);
  request_.struct_size = 0;
  EXPECT_TRUE(is_error(try_to_create(), TILERT_ERROR_INVALID_ARGUMENT, "the struct_size of 'request' is 0"));

  struct {
    tilert_context_options known;
    uint64_t later;
  } newer{{sizeof newer}, 0};
  make(tilert_context_release, tilert_context_create, &newer.known);
  newer.later = 1;
  tilert_context* context = nullptr;
  EXPECT_TRUE(
      is_error(tilert_context_create(&newer.known, &context), TILERT_ERROR_UNSUPPORTED, "sets a field that tilert"));

  tilert_device_info older{.struct_size = offsetof(tilert_device_info, memory), .multiprocessors = -7};
  require(tilert_device_get_info(device_.get(), &older));
  EXPECT_STREQ(older.target, "cpu");
  EXPECT_EQ(older.multiprocessors, -7);
}

TEST_F(Creating, TheStoreSparesACompileUnlessAnythingDiffers) {
  const auto compiles = [&] {
    context_ = context_with({.store_path = store_.c_str()});
    return configuration_of(create()).compiled == 1;
  };
  EXPECT_TRUE(compiles());
  EXPECT_FALSE(compiles());
  request_.flags = TILERT_REQUEST_NO_GENERAL_VARIANT;
  EXPECT_TRUE(compiles());
  const tilert_define define{"factor", "5"};
  request_.defines = &define;
  request_.define_count = 1;
  EXPECT_TRUE(compiles());
  EXPECT_EQ(scaled(create()), 16);
  device_ = make(tilert_device_release, tilert_device_open, "sim:sm_80", nullptr);
  EXPECT_TRUE(compiles());
  EXPECT_FALSE(compiles());
}

TEST_F(Creating, AStoreThatIsNoUseCostsOneWarning) {
  context_ = context_with({.store_path = store_.c_str()});
  create();
  std::filesystem::resize_file(store_, 5000);
  log_.clear();
  for (int round = 0; round < 2; ++round) EXPECT_EQ(scaled(create()), 7);
  EXPECT_THAT(log_, ElementsAre(StartsWith("cannot use the store"), StartsWith("compiled"), StartsWith("compiled")));
  EXPECT_EQ(std::filesystem::file_size(store_), 5000);
}

TEST_F(Creating, ThreadsThatAskForOneKernelCompileItOnce) {
  context_ = context_with({.store_path = store_.c_str()});
  std::vector<std::jthread> threads;
  while (threads.size() < 8) threads.emplace_back([this] { EXPECT_EQ(scaled(create()), 7); });
  threads.clear();
  EXPECT_THAT(log_, testing::Contains(StartsWith("compiled")).Times(1));
}

TEST_F(Creating, AnArtifactSurvivesAsBytesButNotDamage) {
  auto artifact = make(tilert_artifact_release, tilert_artifact_compile, context_.get(), &request_, "cpu");
  std::string bytes = bytes_of(artifact.get());
  const size_t size = bytes.size();
  artifact = make(tilert_artifact_release, tilert_artifact_from_bytes, bytes.data(), bytes.size());
  EXPECT_EQ(scaled(make(tilert_kernel_release, tilert_kernel_from_artifact, device_.get(), artifact.get())), 7);
  bytes[size / 2] ^= 1;
  tilert_artifact* damaged = nullptr;
  EXPECT_TRUE(
      is_error(tilert_artifact_from_bytes(bytes.data(), size, &damaged), TILERT_ERROR_INVALID_ARGUMENT, "checksum"));
}

TEST_F(Creating, OneHandleServesEverySizeAndItsConfigurationsCanBePinned) {
  context_ = context_with({.store_path = store_.c_str()});
  require(tune({}));
  const Kernel tuned = create();
  EXPECT_EQ(configuration_of(tuned).origin, TILERT_ORIGIN_TUNED);
  std::vector<tilert_configuration> pins;
  for (const size_t index : {0, 1}) {
    const tilert_configuration_info info = configuration_of(tuned, index);
    pins.push_back({info.defines, info.define_count, info.sizes, info.size_count});
  }
  context_ = context_with({});
  request_.pinned = pins.data();
  request_.pinned_count = pins.size();
  const Kernel pinned = create();
  EXPECT_EQ(configuration_of(pinned).origin, TILERT_ORIGIN_PINNED);
  for (const Kernel& kernel : {tuned, pinned}) {
    for (const int64_t rows : {1, 4, 39, 41, 400, 5001}) {
      EXPECT_EQ(tile_at(kernel, rows), rows < 40 ? "8" : "64");
      EXPECT_EQ(scaled(kernel, rows), 7);
    }
  }
}

TEST_F(Creating, WithNoWorkerTuningSaysSoAndRunsHereOnlyIfAsked) {
  for (const char* program : {"/no/such/tilert", "/bin/true"}) {
    context_ = context_with({.worker_path = program});
    EXPECT_TRUE(is_error(tune({}), TILERT_ERROR_UNSUPPORTED, std::string("cannot start the worker ") + program));
  }
  Kernel kernel;
  require(tune({.flags = TILERT_TUNE_IN_PROCESS}, &kernel));
  EXPECT_EQ(scaled(kernel), 7);
}

TEST_F(Creating, TheProgressCallbackMayStopTuningAndAFrozenContextNeverStarts) {
  EXPECT_TRUE(is_error(tune({.progress = [](void*, const tilert_tune_progress*) { return 1; }}), TILERT_ERROR_CANCELLED,
                       "callback"));
  context_ = context_with({.flags = TILERT_CONTEXT_FROZEN});
  EXPECT_TRUE(is_error(tune({}), TILERT_ERROR_NOT_BUILT, "frozen"));
}

TEST_F(Creating, AJobGivesItsKernelOnceOrItsErrorEveryTime) {
  auto job = make(tilert_job_release, tilert_job_create_kernel, context_.get(), device_.get(), &request_);
  EXPECT_EQ(tilert_job_wait(job.get(), -1), 1);
  EXPECT_EQ(scaled(make(tilert_kernel_release, tilert_job_finish, job.get())), 7);
  tilert_kernel* kernel = nullptr;
  EXPECT_TRUE(is_error(tilert_job_finish(job.get(), &kernel), TILERT_ERROR_INVALID_ARGUMENT, "already been taken"));
  request_.entry = "scales";
  job = make(tilert_job_release, tilert_job_create_kernel, context_.get(), device_.get(), &request_);
  for (int round = 0; round < 2; ++round)
    EXPECT_TRUE(is_error(tilert_job_finish(job.get(), &kernel), TILERT_ERROR_NOT_FOUND, "did you mean 'scale'?"));
}

TEST_F(Creating, EveryStandardKernelIsASource) {
  for (size_t index = 0; const char* name = tilert_standard_kernel_name(index); ++index)
    EXPECT_GE(tilert_source_entry_count(make(tilert_source_release, tilert_source_from_file, name, nullptr).get()), 1)
        << name;
  tilert_source* source = nullptr;
  EXPECT_TRUE(is_error(tilert_source_from_file("std.nothing", nullptr, &source), TILERT_ERROR_NOT_FOUND,
                       "there is no standard kernel"));
}

}  // namespace
}  // namespace tilert::api_test
