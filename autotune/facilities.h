#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "autotune/tester.h"
#include "autotune/worker.h"
#include "store/store.h"

namespace tilert::autotune {

/// What a tuner works with. It all outlives the tuner.
struct Facilities {
  Tester& tester;
  runtime::DeviceProperties device;
  runtime::Device::Assembler assemble;
  store::Store* store = nullptr;
  std::function<compiler::Compiled(const compiler::Request&)> compile = compiler::compile;
  /// For a candidate so large that only killing its compiler could keep the budget.
  std::optional<WorkerOptions> worker;
  size_t compilers = 0;  ///< How many compiles may run at once; 0 is one for each core.
  std::stop_token stop;
  /// Those of another device of this model, if one is free now. It is given back when the pointer goes.
  std::function<std::shared_ptr<const Facilities>()> borrow = [] { return nullptr; };
};

/// Told, on the thread that is tuning, what the user should know: that the search was resumed, say.
using Notice = std::function<void(Severity severity, const std::string& text)>;

}  // namespace tilert::autotune
