#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "autotune/search.h"
#include "runtime/device.h"
#include "store/store.h"

namespace tilert::autotune {

using Code = std::shared_ptr<const Artifact>;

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

/// The most independent reference may take long. A quick one will do for what is also checked against that.
enum class Rigour : uint8_t { Full, Quick };

/// Runs candidates on a device. One that works in this process cannot stop a kernel that is running.
class Tester {
 public:
  virtual ~Tester() = default;

  /// Opens the device now, which the other calls do if they must.
  virtual void open(const Patience& /*patience*/) {}
  /// Makes the inputs and the reference for the tests that follow.
  virtual Briefing prepare(const std::shared_ptr<const Subject>& subject, const Point& point, Rigour rigour,
                           const Patience& patience) = 0;
  /// Compares the artifact's results with the reference if `check` is set, and then times that many launches.
  /// What is the artifact's fault is an outcome, and anything else is thrown.
  virtual Outcome test(const Code& artifact, bool check, int launches, const Patience& patience) = 0;
  /// Whether a GPU is being shared with other work, which would make any timing worthless. It needs no preparation.
  virtual bool is_busy(const Patience& patience) = 0;
};

/// Works in this process, where a candidate that crashes or never ends takes the caller with it.
std::unique_ptr<Tester> local_tester(std::shared_ptr<runtime::Device> device);

/// Gets the code and tests it. A candidate that outlasts the timeout has timed out; one that the deadline cuts short is
/// skipped.
Outcome run_trial(Tester& tester, const std::function<Code()>& code, bool check, int launches,
                  const Patience& patience);

/// The outcome for an error that compiling or running a candidate gave.
Outcome outcome_of(const Error& error, store::Trial::Status otherwise);

}  // namespace tilert::autotune
