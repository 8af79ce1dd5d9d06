#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "autotune/search.h"
#include "autotune/tester.h"
#include "frontend/frontend.h"
#include "store/store.h"

namespace tilert::autotune {

/// What a tuner works with. It all outlives the tuner.
struct Facilities {
  Tester& tester;
  runtime::DeviceProperties device;
  runtime::Device::Assembler assemble;
  store::Store* store = nullptr;
  std::function<compiler::Compiled(const compiler::Request&)> compile = compiler::compile;
  size_t compilers = 0;  ///< How many compiles may run at once; 0 is one for each core.
  std::stop_token stop;
};

/// Told each candidate's outcome, on the thread that is tuning. What it throws ends the search.
using Progress = std::function<void(const store::Trial& trial, size_t done, size_t total)>;

/// Told, before any candidate, how many trials an interrupted search has left to this one.
using Resumed = std::function<void(size_t trials)>;

/// Finds the fastest configuration of a kernel that gives the right result.
///
/// Right means close to what the plain lowering of one fixed configuration gives: the kernel's defaults, or the first
/// candidate if those do not compile. A candidate's own plain lowering would not do, as it shares the candidate's
/// mistakes, such as a tile that does not divide the tensor.
class Tuner {
 public:
  /// Generates no code and runs nothing, but throws for any mistake in the kernel or in the names of its parameters.
  Tuner(Facilities facilities, Search search);

  const std::string& entry() const { return search_.request.entry; }
  /// Throws for any mistake in the point, or in the constraints and the tensors that go with it. Returns its sizes.
  Sizes check(const Point& point) const;

  /// Saves its progress as it goes, and takes up from there if it is interrupted and asked again. Throws if no
  /// candidate passes. Candidates are compiled once for all points.
  Result tune(const Point& point, const Progress& progress = {}, const Resumed& resumed = {});

 private:
  class Session;

  void choose_reference();
  /// Code that can run at `sizes`. The general variant is compiled only once it is needed.
  std::shared_ptr<const Artifact> code_for(const Parameters& configuration, const Sizes& sizes);

  Facilities facilities_;
  Search search_;
  frontend::Entry entry_;
  std::vector<Parameters> candidates_;
  std::shared_ptr<const Subject> subject_;
  Signature signature_;
  std::mutex mutex_;
  std::map<Parameters, std::shared_ptr<const Artifact>> compiled_;
};

}  // namespace tilert::autotune
