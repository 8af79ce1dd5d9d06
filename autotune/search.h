#pragma once

// What a tuning file or a caller of the C API asks for, and what it gets.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "autotune/npy.h"
#include "autotune/patience.h"
#include "autotune/space.h"
#include "compiler/compiler.h"
#include "store/store.h"

namespace tilert::autotune {

/// Both ends are included.
struct Range {
  double low = 0;
  double high = 0;
};

/// What the caller says about the tensors of a trial, by name.
struct Supplied {
  std::map<std::string, Range> ranges;    ///< Of random values.
  std::map<std::string, Array> inputs;    ///< In place of random values.
  std::map<std::string, Array> expected;  ///< In place of the reference's results.
};

/// A Python expression of a configuration's parameters and of the sizes, which must be true for it to be tried.
struct Condition {
  std::string text;
  Location location;
};

struct Search {
  /// The source, the entry and the parameters that stay fixed. The tuner fills in what depends on the device.
  compiler::Request request;
  /// The configurations to try. If there are none: those of the kernel's `@tilelang.autotune`, or else derived ones.
  std::vector<Parameters> candidates;
  std::vector<Condition> constraints;
  std::shared_ptr<const Supplied> supplied = std::make_shared<Supplied>();
  /// For each point. What a search cannot do without may take as long again, or `least_grace` more.
  std::optional<Seconds> budget;
  Seconds least_grace{2};
  Seconds timeout{30};                ///< For one trial.
  int64_t worker_memory = 0;          ///< Only noted, so that a search is repeated if it changes.
  std::optional<double> tolerance;    ///< In place of the one that goes with the dtypes.
  bool allow_weak_reference = false;  ///< One that is all zeros or not finite is otherwise an error.
  bool check_other_sizes = true;      ///< A winner serves the sizes around its own, so it must be right at some too.
  bool again = false;                 ///< Searches even if the store has the result of this very search.
};

enum class Severity : uint8_t { Note, Warning };

struct Result {
  enum class Fate : uint8_t {
    Saved,
    FoundInStore,  ///< The same search had been done before.
    NotSaved,      ///< There is no store, or it could not be written.
    DeviceBusy,    ///< So the timings are not worth keeping.
  };
  store::Tuning tuning;
  Fate fate = Fate::Saved;
};

}  // namespace tilert::autotune
