#include "autotune/screen.h"

#include <algorithm>
#include <atomic>

#include "autotune/parallel.h"
#include "autotune/request.h"
#include "compiler/back_end.h"
#include "compiler/large_stack.h"

namespace tilert::autotune {
namespace {

bool meets(const Condition& condition, const compiler::Request& request) {
  try {
    return compiler::Task(
               [&] { return frontend::holds(request.source, request.parameters, condition.text, target_of(request)); })
        .get();
  } catch (const Error& error) {
    throw Error(ErrorCode::InvalidArgument, format("in the constraint \"{}\": {}", condition.text, error.message()),
                condition.location);
  }
}

}  // namespace

Screen::Screen(const Search& search, const frontend::Entry& entry, const Point& point)
    : search_(search), point_(point) {
  for (const auto& [name, number] : point)
    rest_[name] = std::visit([](auto value) { return format("{}", value); }, number);
  for (const auto& [name, default_text] : entry.parameters) {
    if (default_text) rest_.emplace(name, *default_text);
  }
}

bool Screen::allows(const Parameters& candidate) const {
  const compiler::Request request = configured(configured(search_.request, candidate), rest_);
  return std::ranges::all_of(search_.constraints, [&](const Condition& one) { return meets(one, request); });
}

bool Screen::lets_through(const Parameters& defaults) const {
  try {
    return allows(defaults);
  } catch (const Error&) {
    return true;
  }
}

Screen::Sifted Screen::sift(Clock::time_point enough) const {
  const std::vector<Parameters>& candidates = search_.candidates;
  if (search_.constraints.empty()) return {candidates};
  enum class Verdict : uint8_t { Unseen, Refused, Allowed };
  std::vector<Verdict> verdicts(candidates.size());
  std::atomic<bool> has_one = false;
  for_each_scattered(candidates.size(), [&](size_t index) {
    if (has_one && Clock::now() >= enough) return;
    verdicts[index] = allows(candidates[index]) ? Verdict::Allowed : Verdict::Refused;
    if (verdicts[index] == Verdict::Allowed) has_one = true;
  });
  if (!has_one) {
    throw Error(ErrorCode::InvalidArgument,
                format("none of the {} configurations meets the constraints{}", candidates.size(),
                       point_.empty() ? "" : " at " + describe(point_)),
                search_.constraints.front().location);
  }
  Sifted sifted{.unseen = static_cast<size_t>(std::ranges::count(verdicts, Verdict::Unseen))};
  for (size_t index = 0; index < candidates.size(); ++index) {
    if (verdicts[index] == Verdict::Allowed) sifted.allowed.push_back(candidates[index]);
  }
  return sifted;
}

}  // namespace tilert::autotune
