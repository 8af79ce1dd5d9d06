#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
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

/// Told, on the same thread, what else the user should know: that the search was resumed, say.
using Notice = std::function<void(Severity severity, const std::string& text)>;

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
  /// The points that are expected tell how far the winner of each will have to serve.
  Sizes expect(const Point& point);
  /// Digests of where the result at a point is stored, and of what decides it.
  std::string place_of(const Point& point) const;
  std::string question_at(const Point& point) const;

  /// Saves its progress as it goes, and takes up from there if it is interrupted and asked again. Throws if no
  /// candidate passes. Candidates are compiled once for all points.
  Result tune(const Point& point, const Progress& progress = {}, const Notice& notice = {});

 private:
  class Session;

  void choose_reference();
  /// Code that can run at `sizes`. The general variant is compiled only once it is needed.
  std::shared_ptr<const Artifact> code_for(const Parameters& configuration, const Sizes& sizes);
  std::shared_ptr<const Artifact> compile(const compiler::Request& request);
  /// Remembers what the files that `request` imports hold now, and returns that.
  store::Imports note_imports(const compiler::Request& request);
  /// Throws if one of them has been edited, since what was checked is then not what a later compile would get.
  void require_same_imports();

  Facilities facilities_;
  Search search_;
  frontend::Entry entry_;
  std::vector<Parameters> candidates_;
  std::shared_ptr<const Subject> subject_;
  Signature signature_;
  std::vector<Point> points_;
  store::Imports reference_imports_;
  std::mutex mutex_;                              ///< For the rest.
  std::set<store::Imports::value_type> imports_;  ///< A file is here twice if it changed.
  std::map<Parameters, std::shared_ptr<const Artifact>> compiled_;
};

}  // namespace tilert::autotune
