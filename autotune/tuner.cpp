// What a tuner settles once for all points. session.cpp has the search at each.

#include "autotune/tuner.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "autotune/budget.h"
#include "autotune/candidates.h"
#include "autotune/identity.h"
#include "autotune/point.h"
#include "autotune/request.h"
#include "autotune/screen.h"
#include "autotune/workload.h"
#include "host/thread_pool.h"
#include "support/hash.h"

namespace tilert::autotune {
namespace {

/// Of all that decides a result, but for the point and the budget.
std::string question_of(const Search& search) {
  std::vector<std::string> texts{format("{} {} {} {}", search.tolerance.value_or(-1), search.check_other_sizes,
                                        search.timeout.count(), search.worker_memory)};
  for (const Parameters& candidate : search.candidates) texts.push_back(describe(candidate));
  for (const Condition& constraint : search.constraints) texts.push_back(constraint.text);
  for (const auto& [name, range] : search.supplied->ranges)
    texts.push_back(format("{} {} {}", name, range.low, range.high));
  for (const auto* arrays : {&search.supplied->inputs, &search.supplied->expected}) {
    for (const auto& [name, array] : *arrays) texts.insert(texts.end(), {name, digest(array.bytes)});
  }
  return digest_of(texts);
}

}  // namespace

Tuner::Tuner(Facilities facilities, Search search) : facilities_(std::move(facilities)), search_(std::move(search)) {
  const Clock::time_point start = Clock::now();
  if (facilities_.compilers == 0) facilities_.compilers = runtime::usable_cpus();
  compiler::Request& request = search_.request;
  request.target = facilities_.device.target;
  request.multiprocessors = facilities_.device.multiprocessors;
  request.assemble = facilities_.assemble;
  request.general_variant = false;
  within_budget("evaluating the kernel", [&] {
    entry_ = entry_of(request);
    request.entry = entry_.name;
    search_.candidates = candidates_of(search_, entry_);
    if (choose_reference()) defaults_ = defaults_among(search_.candidates, entry_);
    reference_imports_ = builds_.note_imports(subject_->reference);
  });
  place_ = digest_of({describe(request), problem_of(request).tokens, describe(reference_imports_)});
  question_ = question_of(search_);
  setup_ = Clock::now() - start;
}

void Tuner::within_budget(std::string_view doing, const std::function<void()>& work) const {
  const Budget budget(search_);
  try {
    Patience{.deadline = budget.limit(), .stop = facilities_.stop}.bear_with(work);
  } catch (const Overdue&) {
    throw budget.ran_out(doing);
  }
}

/// Returns whether it is the kernel's defaults.
bool Tuner::choose_reference() {
  std::exception_ptr failure;
  for (size_t attempt = 0; attempt <= search_.candidates.size(); ++attempt) {
    compiler::Request request =
        configured(search_.request, attempt == 0 ? Parameters() : search_.candidates[attempt - 1]);
    request.plain = true;
    try {
      signature_ = compiler::check(request);
      subject_ = std::make_shared<Subject>(Subject{std::move(request), search_.supplied, search_.tolerance});
      return attempt == 0;
    } catch (const Error&) {
      // The first candidate's error says more than that of the defaults, which may only be missing.
      if (attempt == 1) failure = std::current_exception();
    }
  }
  std::rethrow_exception(failure);
}

Sizes Tuner::expect(const Point& point) {
  // That reaches all of a usual space, and a sample of a huge one.
  constexpr std::chrono::milliseconds kLookForMistakes{100};
  check_supplied(signature_, point, *search_.supplied);
  if (!search_.constraints.empty()) {
    within_budget("looking for a configuration that meets the constraints",
                  [&] { Screen(search_, entry_, point).sift(Clock::now() + kLookForMistakes); });
  }
  points_.push_back(point);
  return sizes_at(signature_, point);
}

std::string Tuner::place_of(const Point& point) const {
  const Sizes sizes = sizes_at(signature_, point);
  return digest_of({place_, describe(Point(sizes.begin(), sizes.end()))});
}

std::string Tuner::question_at(const Point& point) const { return digest_of({question_, describe(point)}); }

}  // namespace tilert::autotune
