#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "tensor.h"

namespace tilert::device_test {

/// The Python text of a compile-time parameter.
struct Define : std::string {
  // NOLINTBEGIN(*-explicit-constructor)
  Define(const char* text) : std::string(text) {}
  Define(const Type& type) : std::string(type.name) {}
  Define(bool flag) : std::string(flag ? "True" : "False") {}
  Define(std::signed_integral auto number) : std::string(std::to_string(number)) {}
  // NOLINTEND(*-explicit-constructor)
};
using Defines = std::map<std::string, Define>;

/// Gives a new handle of the C API to a shared_ptr.
template <class Handle, class Create, class... Arguments>
std::shared_ptr<Handle> own(void (*release)(Handle*), Create create, Arguments... arguments) {
  Handle* handle = nullptr;
  check(create(arguments..., &handle));
  return {handle, release};
}

/// A file of kernels/, or a standard kernel.
std::shared_ptr<tilert_source> open_source(const std::string& file);

/// The line at which `text` first stands in a file of kernels/. Those files are built into this program.
int32_t line_of(const std::string& file, std::string_view text);

class Kernel {
 public:
  /// `file` is in kernels/, or is a standard kernel, or is the text itself.
  Kernel(tilert_device* device, const std::string& file, const char* entry, const Defines& defines, uint64_t flags);

  /// Returns when the kernel has finished. One that needs a workspace must be given its sizes.
  void operator()(const std::vector<tilert_argument>& arguments, const std::vector<tilert_size>& sizes = {}) const;
  void launch(const std::vector<tilert_argument>& arguments, tilert_launch_options options) const;
  /// "gemm.py:gemm -D stages=2", as the command line would name it.
  const std::string& name() const { return name_; }

 private:
  tilert_device* device_;
  std::string name_;
  std::shared_ptr<tilert_kernel> kernel_;
};

/// A test that runs on each device. It is skipped on a GPU that the machine lacks.
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  static bool on_gpu() { return GetParam().starts_with("cuda") || GetParam().starts_with("hip"); }
  static bool on_amd() { return GetParam().starts_with("hip") || GetParam().starts_with("sim:gfx"); }
  static bool on_simulator() { return GetParam().starts_with("sim:"); }

  /// The device's, without "sim:".
  std::string target() const;
  bool is_nvidia_before(int sm) const { return target().starts_with("sm_") && std::stoi(target().substr(3)) < sm; }
  bool has_clusters() const { return target() == "cpu" || (target().starts_with("sm_") && target().ends_with('a')); }

  Kernel compile(const std::string& file, const char* entry, const Defines& defines = {}, uint64_t flags = 0) const {
    return {device(), file, entry, defines, flags};
  }
  Tensor output(const Type& type, const Shape& shape, int64_t offset = 0) const {
    return {device(), type, shape, offset};
  }
  Tensor input(const Type& type, const Shape& shape, const Values& values, int64_t offset = 0) const;
  tilert_device* device() const { return device_; }

 private:
  tilert_device* device_ = nullptr;
};

/// For what came with Hopper. It is skipped on an older GPU.
class HopperTest : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (!IsSkipped() && !has_clusters()) GTEST_SKIP() << "it needs sm_90a or later";
  }
};

/// What `action` throws, if anything.
std::optional<Failure> failure_of(const std::function<void()>& action);

/// "sim_sm_80" for "sim:sm_80".
std::string device_label(const testing::TestParamInfo<std::string>& device);

/// "hip:0" and the `usual` simulated parts of AMD's, or all five if TILERT_TEST_EVERY_AMD is set.
std::vector<std::string> amd_devices(std::vector<std::string> usual);
/// The `usual` ones of NVIDIA's other simulated parts, or all six if TILERT_TEST_EVERY_NVIDIA is set.
std::vector<std::string> nvidia_devices(std::vector<std::string> usual);

}  // namespace tilert::device_test

#define TILERT_NEEDS_SM(sm) \
  if (is_nvidia_before(sm)) GTEST_SKIP() << "it needs sm_" #sm
#define TILERT_TEST_ON(suite, ...) INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(__VA_ARGS__), device_label)
#define TILERT_TEST_ON_EVERY_DEVICE(suite) TILERT_TEST_ON(suite, "cpu", "sim:sm_80", "sim:sm_90a", "cuda:0")
#define TILERT_TEST_ON_NVIDIA(suite, ...) \
  INSTANTIATE_TEST_SUITE_P(Nvidia, suite, testing::ValuesIn(nvidia_devices({__VA_ARGS__})), device_label)
#define TILERT_TEST_ON_AMD(suite, ...) \
  INSTANTIATE_TEST_SUITE_P(Amd, suite, testing::ValuesIn(amd_devices({__VA_ARGS__})), device_label)
