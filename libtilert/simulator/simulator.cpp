#include "simulator/simulator.h"

#include <algorithm>
#include <cstring>

#include "simulator/checked_gang.h"
#include "simulator/tensor_map.h"

namespace tilert::simulator {
namespace {

struct Architecture {
  std::string_view name;
  int compute_capability = 0;
  std::optional<AmdFamily> amd;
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
    {.name = "sim:gfx90a", .amd = AmdFamily::Cdna2},
    {.name = "sim:gfx942", .amd = AmdFamily::Cdna3},
    {.name = "sim:gfx950", .amd = AmdFamily::Cdna4},
    {.name = "sim:gfx1100", .amd = AmdFamily::Rdna3},
    {.name = "sim:gfx1201", .amd = AmdFamily::Rdna4},
});

constexpr std::string_view kCountsBanks = "+banks";

class SimulatedDevice final : public runtime::HostDevice {
 public:
  SimulatedDevice(const Architecture& architecture, bool counts_banks, host::Loader loader)
      : HostDevice(describe(std::string(architecture.name), counts_banks), std::move(loader)),
        compute_capability_(architecture.compute_capability),
        amd_(architecture.amd),
        counts_banks_(counts_banks) {}

  void encode_tensor_map(const runtime::TensorMapLayout& layout, runtime::TensorMap& map) const override {
    if (compute_capability_ < 90) return Device::encode_tensor_map(layout, map);
    map = encode(layout);
  }

  void run(const runtime::HostFunction& function, const runtime::LaunchCall& call) override {
    GridHistory history;
    const std::vector<runtime::MemoryRange> reachable = allocations();
    BankTotals banks;
    HostDevice::run(function, SimulatedCall{call, &history, reachable, counts_banks_ ? &banks : nullptr});
    banks.require_no_conflicts(function);
  }

 private:
  static runtime::DeviceProperties describe(const std::string& name, bool counts_banks) {
    return {.name = counts_banks ? name + std::string(kCountsBanks) : name,
            .model = "Simulated " + name.substr(name.find(':') + 1),
            .target = name,
            .multiprocessors = 4,
            .checks_bounds = true};
  }

  std::unique_ptr<runtime::Gang> make_gang() const override {
    return std::make_unique<CheckedGang>(compute_capability_, amd_);
  }

  int compute_capability_;
  std::optional<AmdFamily> amd_;
  bool counts_banks_;
};

}  // namespace

std::vector<std::string> device_names() {
  std::vector<std::string> names;
  names.reserve(kArchitectures.size());
  for (const Architecture& architecture : kArchitectures) names.emplace_back(architecture.name);
  return names;
}

std::shared_ptr<runtime::Device> open_device(std::string_view name, host::Loader loader) {
  const bool counts_banks = name.ends_with(kCountsBanks);
  if (counts_banks) name.remove_suffix(kCountsBanks.size());
  const auto* found = std::ranges::find(kArchitectures, name, &Architecture::name);
  if (found == kArchitectures.end()) {
    throw Error(ErrorCode::NotFound, format("there is no simulated device '{}'", name))
        .note("the simulated devices are {}", join(device_names(), ", "));
  }
  return std::make_shared<SimulatedDevice>(*found, counts_banks, std::move(loader));
}

}  // namespace tilert::simulator
