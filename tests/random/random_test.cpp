// Runs random programs on every device. TILERT_RANDOM_SEEDS=FIRST:COUNT chooses others than the usual ones, and
// a count of 1 also prints the program.

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <thread>

#include "device/device.h"
#include "random/program.h"
#include "support/text.h"

namespace tilert::random_test {
namespace {

using device_test::check;
using device_test::Failure;
using device_test::own;

constexpr const char* kUsualSeeds = "0:300";

std::vector<uint64_t> seeds_to_run(const char* usual) {
  const char* given = std::getenv("TILERT_RANDOM_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  const std::string text = given != nullptr ? given : usual;
  std::vector<uint64_t> seeds(std::stoull(text.substr(text.find(':') + 1)));
  std::iota(seeds.begin(), seeds.end(), std::stoull(text));
  return seeds;
}

testing::AssertionResult gives_its_result(const Program& program, tilert_device* device) {
  const auto context = own(tilert_context_release, tilert_context_create, nullptr);
  const auto source = own(tilert_source_release, tilert_source_from_text, "random.py", program.source.c_str(), nullptr);

  std::vector<device_test::Tensor> tensors;
  tensors.reserve(program.parameters.size());
  std::vector<tilert_argument> arguments;
  for (const auto& [array, after, misalignment] : program.parameters) {
    tensors.emplace_back(device, *array.type, array.shape, misalignment).write(array.values);
    arguments.push_back(tensors.back());
  }
  arguments.push_back({.kind = TILERT_ARGUMENT_INTEGER, .integer = program.scalar});
  const auto run = [&](uint64_t flags) {
    const tilert_request request{
        .struct_size = sizeof request, .source = source.get(), .entry = "main", .flags = flags};
    const auto kernel = own(tilert_kernel_release, tilert_kernel_create, context.get(), device, &request);
    check(tilert_kernel_launch(kernel.get(), arguments.data(), arguments.size(), nullptr));
    check(tilert_device_synchronize(device, 0));
  };
  // The general variant takes as long to compile as the other, and few launches need it.
  try {
    run(TILERT_REQUEST_NO_GENERAL_VARIANT);
  } catch (const Failure& failure) {
    if (failure.code != TILERT_ERROR_INVALID_ARGUMENT) throw;
    run(0);
  }
  for (size_t index = 0; index < tensors.size(); ++index) {
    const Parameter& parameter = program.parameters[index];
    if (testing::AssertionResult holds = tensors[index].holds(parameter.after); !holds)
      return holds << "\nof " << parameter.before.name;
  }
  return testing::AssertionSuccess();
}

void expect_results_on(const std::vector<std::string>& names, const char* usual_seeds = kUsualSeeds,
                       unsigned threads = 1) {
  std::vector<std::shared_ptr<tilert_device>> devices;
  devices.reserve(names.size());
  for (const std::string& name : names)
    devices.push_back(own(tilert_device_release, tilert_device_open, name.c_str(), nullptr));

  const std::vector<uint64_t> seeds = seeds_to_run(usual_seeds);
  std::vector<uint64_t> too_large(devices.size());
  const auto try_seed = [&](uint64_t seed) {
    const Program program = make_program(seed);
    if (seeds.size() == 1) std::cout << program.source;
    for (size_t index = 0; index < devices.size(); ++index) {
      const std::string context = format("\non {}, in the program of seed {}:\n{}", names[index], seed, program.source);
      try {
        EXPECT_TRUE(gives_its_result(program, devices[index].get())) << context;
      } catch (const Failure& failure) {
        if (failure.code == TILERT_ERROR_DOES_NOT_FIT) ++std::atomic_ref(too_large[index]);
        EXPECT_EQ(failure.code, TILERT_ERROR_DOES_NOT_FIT) << failure.message << context;
      }
    }
  };
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> workers(threads);
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      for (size_t at = next++; at < seeds.size(); at = next++)
        EXPECT_NO_THROW(try_seed(seeds[at])) << "seed " << seeds[at];
    });
  }
  workers.clear();
  std::cout << format("Of {} programs, {} were too large for {}\n", seeds.size(), join(too_large, ", "),
                      join(names, ", "));
  EXPECT_LE(std::ranges::max(too_large), seeds.size() / 20 + 2) << "too many programs were too large to be tried";
}

TEST(RandomPrograms, GiveTheirOwnResultOnTheCpuAndInTheSimulator) {
  expect_results_on({"cpu", "sim:sm_80", "sim:sm_90a"});
}

TEST(RandomPrograms, GiveTheirOwnResultOnSimulatedAmdGpus) { expect_results_on({"sim:gfx942", "sim:gfx1100"}, "0:60"); }

TEST(RandomPrograms, GiveTheirOwnResultOnSimulatedBlackwell) { expect_results_on({"sim:sm_100a"}, "0:60"); }

void expect_results_on_gpu(const char* name) {
  try {
    own(tilert_device_release, tilert_device_open, name, nullptr);
  } catch (const Failure& failure) {
    GTEST_SKIP() << failure.message;
  }
  expect_results_on({name}, kUsualSeeds, std::max(std::thread::hardware_concurrency(), 1U));
}

TEST(RandomPrograms, GiveTheirOwnResultOnTheGpu) { expect_results_on_gpu("cuda"); }

TEST(RandomPrograms, GiveTheirOwnResultOnAnAmdGpu) { expect_results_on_gpu("hip"); }

}  // namespace
}  // namespace tilert::random_test
