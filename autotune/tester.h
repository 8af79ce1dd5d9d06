#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "autotune/search.h"
#include "runtime/device.h"
#include "store/store.h"

namespace tilert::autotune {

using Clock = std::chrono::steady_clock;

/// How long a tester is waited for. One that works in this process cannot be interrupted, and ignores it.
struct Patience {
  Seconds timeout{};
  Clock::time_point deadline = Clock::time_point::max();
  std::stop_token stop;
};

/// What is thrown when the timeout or the deadline passes.
struct Overdue : Error {
  using Error::Error;
};

/// The kernel whose configurations are tried.
struct Subject {
  compiler::Request reference;  ///< The configuration whose plain lowering is taken to be right.
  std::shared_ptr<const Supplied> supplied;
  std::optional<double> tolerance;
};

/// What the reference turned out to be like.
struct Briefing {
  std::optional<std::string> weakness;  ///< Why wrong results might match it too.
  bool leaves_gaps = false;             ///< It does not write the whole of its results.
  double seconds = 0;                   ///< What it took, but for compiling, which is done only once.
};

struct Outcome {
  store::Trial::Status status = store::Trial::Status::Timed;
  std::string reason;
  std::vector<double> microseconds;
};

/// Only a search is worth the time that the most independent reference may take.
enum class Purpose : uint8_t { Search, OtherSizes };

/// Runs candidates on a device.
class Tester {
 public:
  virtual ~Tester() = default;

  /// Makes the inputs and the reference for the tests that follow.
  virtual Briefing prepare(const std::shared_ptr<const Subject>& subject, const Point& point, Purpose purpose,
                           const Patience& patience) = 0;
  /// Compares the artifact's results with the reference if `check` is set, and then times that many launches.
  /// What is the artifact's fault is an outcome, and anything else is thrown.
  virtual Outcome test(const std::shared_ptr<const Artifact>& artifact, bool check, int launches,
                       const Patience& patience) = 0;
  /// Whether a GPU is being shared with other work, which would make any timing worthless. It needs no preparation.
  virtual bool is_busy(const Patience& patience) = 0;
};

/// Works in this process, where a candidate that crashes or never ends takes the caller with it.
std::unique_ptr<Tester> local_tester(std::shared_ptr<runtime::Device> device);

/// The outcome for an error that compiling or running a candidate gave.
Outcome outcome_of(const Error& error, store::Trial::Status otherwise);

}  // namespace tilert::autotune
