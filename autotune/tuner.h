#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "autotune/builds.h"
#include "autotune/facilities.h"
#include "autotune/search.h"
#include "frontend/frontend.h"

namespace tilert::autotune {

/// Told each candidate's outcome, on the thread that is tuning. What it throws ends the search.
using Progress = std::function<void(const store::Trial& trial, size_t done, size_t total)>;

/// Finds the fastest configuration of a kernel that gives the right result. The kernel's defaults are one of them.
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

  void within_budget(std::string_view doing, const std::function<void()>& work) const;
  bool choose_reference();

  Facilities facilities_;
  Search search_;  ///< Its candidates are the whole space.
  frontend::Entry entry_;
  std::optional<Parameters> defaults_;  ///< As the space spells them, or else empty. Nothing if they do not compile.
  std::shared_ptr<const Subject> subject_;
  Signature signature_;
  Builds builds_{facilities_, search_.request, signature_};
  store::Imports reference_imports_;
  std::string place_;     ///< The parts of the two digests
  std::string question_;  ///< that are the same at every point.
  std::vector<Point> points_;
  Seconds setup_{};  ///< What the constructor took, until a search has paid for it.
};

}  // namespace tilert::autotune
