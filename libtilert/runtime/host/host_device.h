#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "artifact/host_abi.h"
#include "runtime/device.h"
#include "runtime/host/callees.h"
#include "runtime/host/fork.h"
#include "runtime/host/mapping.h"
#include "runtime/host/thread_pool.h"
#include "support/error.h"

namespace tilert::runtime {

/// A device function of a loaded host object.
struct HostFunction {
  const Signature* signature;
  const Launch* launch;
  const DeviceCode* code;
  host::Entry entry;
  size_t stack_bytes;
  const Callees* callees;

  const DeviceCode::Site& site(int32_t index) const;
  Location location(int32_t site_index) const;
};

using BlockIndex = std::array<int32_t, 3>;

class Gang;

/// What the CPU and the simulator share: memory is the host's, code is a host object, and blocks spread over a pool.
class HostDevice : public Device {
 public:
  /// Fills in the properties that are the host's own. Without a loader, `load` gives a NotBuilt error.
  HostDevice(DeviceProperties properties, host::Loader loader);
  ~HostDevice() override;

  const DeviceProperties& properties() const override { return properties_; }
  /// The memory is zeroed, and each page is mapped when it is first touched.
  void* allocate(size_t bytes) override;
  void deallocate(void* address) noexcept override;
  void copy(void* to, const void* from, size_t bytes, Stream stream) override;
  void fill(void* to, uint8_t byte, size_t bytes, Stream stream) override;
  void synchronize(Stream /*stream*/) override {}
  std::shared_ptr<const Module> load(const Artifact& artifact, const Variant& variant) override;

  /// Returns when every block has run, or throws the error of the first block, in the grid's order, that fails.
  virtual void run(const HostFunction& function, const LaunchCall& call);

  Callees callees;

 protected:
  std::vector<MemoryRange> allocations();

 private:
  class Grid;
  class Crew;

  virtual std::unique_ptr<Gang> make_gang() const = 0;
  bool owns(const std::byte* begin, size_t bytes);

  DeviceProperties properties_;
  host::Loader loader_;
  /// A kernel may count on one block for each multiprocessor running at once.
  int cpus_ = std::max(usable_cpus(), properties_.multiprocessors);
  std::mutex mutex_;
  std::map<const void*, Mapping> allocations_;
  PerProcess<Crew> crew_;
};

}  // namespace tilert::runtime
