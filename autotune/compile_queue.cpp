#include "autotune/compile_queue.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tilert::autotune {

CompileQueue::Compile::Compile(const Rules& rules, Parameters candidate, Clock::time_point overtaken_at)
    : configuration(std::move(candidate)),
      overtaken_at(overtaken_at),
      work([this, &rules](const std::stop_token& /*stop*/) { return rules.compile(configuration); }) {}

CompileQueue::CompileQueue(Rules rules, std::deque<Parameters> candidates, size_t seeds)
    : rules_(std::move(rules)), waiting_(std::move(candidates)), seeds_(seeds) {}

CompileQueue::~CompileQueue() {
  for (Compile& compile : started_) compile.work.interrupt();  // All of them, before any is waited for.
}

void CompileQueue::start_compiles() {
  size_t in_line = std::ranges::count_if(started_, &Compile::keeps_its_place);
  if (rules_.takes_turns && in_line > 0) return;
  for (; !waiting_.empty() && in_line < rules_.compilers && started_.size() < 2 * rules_.compilers; ++in_line) {
    started_.emplace_back(rules_, std::move(waiting_.front()),
                          seeds_ > 0 ? kNever : after(Clock::now(), rules_.hold_up));
    waiting_.pop_front();
    if (seeds_ > 0) --seeds_;
  }
}

std::list<CompileQueue::Compile>::iterator CompileQueue::next_in_line() {
  auto next = rules_.takes_turns ? std::ranges::find_if(started_, &Compile::is_awaited) : started_.end();
  if (next == started_.end()) next = std::ranges::find_if(started_, &Compile::keeps_its_place);
  return next != started_.end() ? next : started_.begin();
}

std::optional<CompileQueue::Entrant> CompileQueue::next(const Patience& patience) {
  while (!patience.is_past_deadline()) {
    require_not_cancelled(patience.stop);
    std::unique_lock lock(mutex_);
    start_compiles();
    if (started_.empty()) break;
    const auto compile = next_in_line();
    Entrant entrant{compile->configuration, compile->work.result()};
    // It may have ended only just now, and then others may be due first.
    if (compile->work.has_ended() && compile == next_in_line()) {
      started_.erase(compile);
      return entrant;
    }
    lock.unlock();
    entrant.code.wait_for(kGlance);
  }
  return std::nullopt;
}

std::vector<Parameters> CompileQueue::close() {
  const std::lock_guard lock(mutex_);
  std::vector<Parameters> rest;
  for (Compile& compile : started_) {
    compile.work.interrupt();
    rest.push_back(compile.configuration);
  }
  started_.clear();
  std::ranges::move(std::exchange(waiting_, {}), std::back_inserter(rest));
  return rest;
}

}  // namespace tilert::autotune
