#include "autotune/busy.h"

#include <array>
#include <chrono>
#include <numeric>

#include "autotune/timing.h"
#include "compiler/compiler.h"

namespace tilert::autotune {
namespace {

constexpr const char* kTrifle = R"(
import tilelang.language as T

@T.prim_func
def trifle(Y: T.Tensor((1,), "int32")):
    with T.Kernel(1, threads=1):
        Y[0] = 0
)";

runtime::Kernel load_trifle(const std::shared_ptr<runtime::Device>& device) {
  const compiler::Request request{.source = {std::make_shared<SourceFile>(SourceFile{"trifle.py", kTrifle})},
                                  .target = device->properties().target,
                                  .plain = true};
  return {device, std::make_shared<Artifact>(compiler::compile(request).artifact)};
}

}  // namespace

BusyProbe::BusyProbe(std::shared_ptr<runtime::Device> device)
    : device_(std::move(device)), trifle_(load_trifle(device_)) {}

bool BusyProbe::is_busy() const {
  constexpr int kAttempts = 3;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (!launches_wait() && !fills_are_uneven()) return false;
  }
  return true;
}

/// Processes take turns of a millisecond or more on a GPU. A launch that is waited for gives up its turn, so the next
/// waits for another's, which events do not see and the host's clock does. Alone, it is back in some 10 microseconds.
bool BusyProbe::launches_wait() const {
  constexpr int kLaunches = 32;
  constexpr std::chrono::microseconds kSlowRoundTrip{300};
  const runtime::DeviceProperties& gpu = device_->properties();
  const runtime::Allocation word = runtime::allocate(device_, sizeof(int32_t));
  const std::array<int64_t, 1> shape{1};
  const std::array<runtime::Argument, 1> arguments{runtime::Tensor{
      .data = word.get(), .type = kInt32, .shape = shape, .memory = gpu.memory, .ordinal = gpu.ordinal}};
  const auto start = std::chrono::steady_clock::now();
  for (int launch = 0; launch < kLaunches; ++launch) {
    trifle_.launch(arguments, {});
    device_->synchronize(0);
  }
  return std::chrono::steady_clock::now() - start > kLaunches * kSlowRoundTrip;
}

/// Equal fills take equal times, unless other work runs at the same time, as that of another stream does.
bool BusyProbe::fills_are_uneven() const {
  constexpr size_t kBytes = size_t{64} << 20;
  constexpr int kFills = 64;
  constexpr double kHeldUp = 1.5;
  const runtime::Allocation memory = runtime::allocate(device_, kBytes);
  const std::vector<double> times = device_->time(kFills, 0, [&] { device_->fill(memory.get(), 0, kBytes, 0); });
  return std::reduce(times.begin(), times.end()) > kHeldUp * kFills * median(times);
}

}  // namespace tilert::autotune
