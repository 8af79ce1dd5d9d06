#pragma once

// What the devices of CUDA and HIP have in common.

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/device.h"

namespace tilert::runtime {

/// Keeps modules after their kernels are released, since a captured graph may hold their functions.
class ModuleCache {
 public:
  using Loaded = std::shared_ptr<const Module>;

  Loaded find_or_load(const std::string& identity, const std::function<Loaded()>& load);
  /// Unloads those that nobody else holds, after `finish_work` has waited for their launches.
  void trim(const std::function<void()>& finish_work);

  /// These two are for the device's destructor, and take no lock.
  bool empty() const { return modules_.empty(); }
  void clear() { modules_.clear(); }

 private:
  std::mutex mutex_;
  std::map<std::string, Loaded> modules_;
};

/// A device with streams and events. It is current whenever one of the private methods is called.
class GpuDevice : public Device {
 public:
  std::vector<double> time(int repeats, Stream stream, const std::function<void()>& work) final;

 protected:
  /// A moment on a stream.
  using Event = std::shared_ptr<void>;
  using HostFunction = void (*)(void*);

 private:
  /// Filling so many bytes empties the caches.
  virtual size_t flush_bytes() const = 0;
  /// What follows on the stream waits until `function` has returned.
  virtual void enqueue(Stream stream, HostFunction function, void* argument) const = 0;
  virtual Event make_event() const = 0;
  virtual void record(const Event& event, Stream stream) const = 0;
  virtual float milliseconds_between(const Event& start, const Event& end) const = 0;

  class Gate;
};

}  // namespace tilert::runtime
