#include "simulator/simulator.h"

#include <algorithm>
#include <cstring>

#include "simulator/checked_gang.h"
#include "simulator/tensor_map.h"

namespace tilert::simulator {
namespace {

struct Architecture {
  std::string_view name;
  int compute_capability;
};
constexpr auto kArchitectures = std::to_array<Architecture>({
    {"sim:sm_70", 70},
    {"sim:sm_75", 75},
    {"sim:sm_80", 80},
    {"sim:sm_86", 86},
    {"sim:sm_89", 89},
    {"sim:sm_90a", 90},
    {"sim:sm_100a", 100},
    {"sim:sm_120a", 120},
});

class SimulatedDevice final : public runtime::HostDevice {
 public:
  SimulatedDevice(const Architecture& architecture, host::Loader loader)
      : HostDevice(describe(std::string(architecture.name)), std::move(loader)),
        compute_capability_(architecture.compute_capability) {}

  void encode_tensor_map(const runtime::TensorMapLayout& layout, runtime::TensorMap& map) const override {
    if (compute_capability_ < 90) return Device::encode_tensor_map(layout, map);
    map = encode(layout);
  }

  void run(const runtime::HostFunction& function, const runtime::LaunchCall& call) override {
    GridHistory history;
    const std::vector<runtime::MemoryRange> reachable = allocations();
    HostDevice::run(function, SimulatedCall{call, &history, reachable});
  }

 private:
  static runtime::DeviceProperties describe(const std::string& name) {
    return {.name = name,
            .model = "Simulated " + name.substr(name.find(':') + 1),
            .target = name,
            .multiprocessors = 4,
            .checks_bounds = true};
  }

  std::unique_ptr<runtime::Gang> make_gang() const override {
    return std::make_unique<CheckedGang>(compute_capability_);
  }

  int compute_capability_;
};

}  // namespace

std::vector<std::string> device_names() {
  std::vector<std::string> names;
  names.reserve(kArchitectures.size());
  for (const Architecture& architecture : kArchitectures) names.emplace_back(architecture.name);
  return names;
}

std::shared_ptr<runtime::Device> open_device(std::string_view name, host::Loader loader) {
  const auto* found = std::ranges::find(kArchitectures, name, &Architecture::name);
  if (found == kArchitectures.end()) {
    throw Error(ErrorCode::NotFound, format("there is no simulated device '{}'", name))
        .note("the simulated devices are {}", join(device_names(), ", "));
  }
  return std::make_shared<SimulatedDevice>(*found, std::move(loader));
}

}  // namespace tilert::simulator
