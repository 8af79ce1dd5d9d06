#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>

#include "autotune/config.h"
#include "store/store.h"

namespace tilert::autotune {

struct Facilities;

/// The searches of a tuning file, one for each kernel and point, are dealt to `count` shards in turn.
struct Shard {
  size_t index = 0;
  size_t count = 1;
};

/// One search, as a listener hears of it.
struct Errand {
  const KernelConfig& kernel;
  std::string entry;
  const Point& point;
  size_t device;  ///< An index into those that tune_batch was given.
};

/// It is called from a thread for each device, but from one at a time.
struct BatchListener {
  std::function<void(const Errand& errand)> started;
  std::function<void(const Errand& errand, Severity severity, const std::string& text)> noticed;
  std::function<void(const Errand& errand, const store::Trial& trial, size_t done, size_t total)> tried;
  std::function<void(const Errand& errand, const Result& result)> finished;
  std::function<void(const Errand& errand, const std::string& why)> failed;
};

/// Runs each search of a tuning file once for each model of device, on whichever device of that model is free. A device
/// for which no search is left helps with the heats of one that is under way.
///
/// Mistakes in any of its kernels are thrown before the first search starts, and none starts whose result the store
/// could not take. A search that fails does not stop the others; the first such error is thrown at the end.
void tune_batch(const Config& config, Shard shard, std::span<const Facilities> devices, const BatchListener& listener);

}  // namespace tilert::autotune
