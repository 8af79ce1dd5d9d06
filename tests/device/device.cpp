#include "device.h"

#include <algorithm>
#include <cstdlib>

namespace tilert::device_test {
namespace {

bool machine_has(const std::string& name) {
  size_t count = 0;
  check(tilert_device_count(&count));
  for (size_t index = 0; index < count; ++index) {
    tilert_device_info info{.struct_size = sizeof info};
    check(tilert_device_describe(index, &info));
    if (info.name == name) return true;
  }
  return false;
}

std::string_view kernel_text(const std::string& file) {
  static const std::map<std::string, std::string_view> kTexts{
#include "kernel_table.inc"
  };
  return kTexts.at(file);
}

}  // namespace

std::shared_ptr<tilert_source> open_source(const std::string& file) {
  if (file.starts_with("std.")) return own(tilert_source_release, tilert_source_from_file, file.c_str(), nullptr);
  if (file.find('\n') != std::string::npos)
    return own(tilert_source_release, tilert_source_from_text, "text", file.c_str(), nullptr);
  const std::string text(kernel_text(file));
  return own(tilert_source_release, tilert_source_from_text, file.c_str(), text.c_str(), nullptr);
}

int32_t line_of(const std::string& file, std::string_view text) {
  const std::string_view source = kernel_text(file);
  return 1 + static_cast<int32_t>(std::ranges::count(source.substr(0, source.find(text)), '\n'));
}

Kernel::Kernel(tilert_device* device, const std::string& file, const char* entry, const Defines& defines,
               uint64_t flags)
    : device_(device), name_(file + ":" + entry) {
  std::vector<tilert_define> list;
  for (const auto& [name, value] : defines) {
    list.push_back({name.c_str(), value.c_str()});
    name_.append(" -D ").append(name).append("=").append(value);
  }
  try {
    const auto context = own(tilert_context_release, tilert_context_create, nullptr);
    const auto source = open_source(file);
    const tilert_request request{sizeof request, source.get(), entry, list.data(), list.size(), flags};
    kernel_ = own(tilert_kernel_release, tilert_kernel_create, context.get(), device, &request);
  } catch (Failure& failure) {
    failure.add_context(name_);
    throw;
  }
}

void Kernel::operator()(const std::vector<tilert_argument>& arguments, const std::vector<tilert_size>& sizes) const {
  tilert_launch_options options{.struct_size = sizeof options};
  if (!sizes.empty())
    check(tilert_kernel_workspace_at(kernel_.get(), sizes.data(), sizes.size(), &options.workspace_bytes));
  const auto workspace = options.workspace_bytes > 0 ? allocate(device_, options.workspace_bytes) : nullptr;
  options.workspace = workspace.get();
  launch(arguments, options);
}

void Kernel::launch(const std::vector<tilert_argument>& arguments, tilert_launch_options options) const {
  options.struct_size = sizeof options;
  try {
    check(tilert_kernel_launch(kernel_.get(), arguments.data(), arguments.size(), &options));
    check(tilert_device_synchronize(device_, 0));
  } catch (Failure& failure) {
    std::string context = name_ + " on";
    for (const tilert_argument& argument : arguments) {
      if (const tilert_tensor* tensor = argument.tensor)
        context.append(" ").append(testing::PrintToString(Shape(tensor->shape, tensor->shape + tensor->rank)));
    }
    failure.add_context(context);
    throw;
  }
}

void DeviceTest::SetUp() {
  const std::string& name = GetParam();
  if (on_gpu() && !machine_has(name)) GTEST_SKIP() << "this machine has no GPU " << name;
  // Starting a GPU takes longer than most tests, so each device stays open to the end.
  static auto& open_devices = *new std::map<std::string, tilert_device*>;
  if (open_devices[name] == nullptr) check(tilert_device_open(name.c_str(), nullptr, &open_devices[name]));
  device_ = open_devices[name];
  reset_random_values();
}

std::string DeviceTest::target() const {
  tilert_device_info info{.struct_size = sizeof info};
  check(tilert_device_get_info(device_, &info));
  const std::string name = info.target;
  return name.substr(name.find(':') + 1);
}

Tensor DeviceTest::input(const Type& type, const Shape& shape, const Values& values, int64_t offset) const {
  Tensor tensor = output(type, shape, offset);
  tensor.write(values);
  return tensor;
}

std::optional<Failure> failure_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Failure& failure) {
    return failure;
  }
  return std::nullopt;
}

std::vector<std::string> amd_devices(std::vector<std::string> usual) {
  if (std::getenv("TILERT_TEST_EVERY_AMD") != nullptr)  // NOLINT(concurrency-mt-unsafe)
    usual = {"sim:gfx90a", "sim:gfx942", "sim:gfx950", "sim:gfx1100", "sim:gfx1201"};
  usual.emplace_back("hip:0");
  return usual;
}

std::vector<std::string> nvidia_devices(std::vector<std::string> usual) {
  if (std::getenv("TILERT_TEST_EVERY_NVIDIA") == nullptr) return usual;  // NOLINT(concurrency-mt-unsafe)
  return {"sim:sm_70", "sim:sm_75", "sim:sm_86", "sim:sm_89", "sim:sm_100a", "sim:sm_120a"};
}

std::string device_label(const testing::TestParamInfo<std::string>& device) {
  std::string label = device.param;
  std::ranges::replace(label, ':', '_');
  return label;
}

}  // namespace tilert::device_test
