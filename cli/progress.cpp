#include "cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>

#include "cli/output.h"

namespace tilert::cli {
namespace {

using autotune::describe;
using Status = store::Trial::Status;

constexpr std::string_view kClearLine = "\r\x1b[K";

size_t terminal_width() {
  constexpr size_t kUsual = 80;
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : kUsual;
}

}  // namespace

ProgressDisplay::ProgressDisplay(std::vector<std::string> devices, bool is_terminal) : is_terminal_(is_terminal) {
  for (std::string& device : devices) lanes_.push_back({std::move(device)});
}

void ProgressDisplay::start(const autotune::Errand& errand) {
  const Parameters& parameters = errand.kernel.search.request.parameters;
  say(lanes_[errand.device], format("tuning {}{}{}", errand.entry, parameters.empty() ? "" : " " + describe(parameters),
                                    errand.point.empty() ? "" : " at " + describe(errand.point)));
}

void ProgressDisplay::notice(const autotune::Errand& errand, autotune::Severity severity, const std::string& text) {
  say(lanes_[errand.device], (severity == autotune::Severity::Warning ? "warning: " : "  ") + text);
}

void ProgressDisplay::show(const autotune::Errand& errand, const store::Trial& trial, size_t done, size_t total) {
  Lane& lane = lanes_[errand.device];
  const bool is_timed = trial.status == Status::Timed;
  lane.done = done;
  lane.total = total;
  if (is_timed && (lane.best == 0 || trial.microseconds < lane.best)) lane.best = trial.microseconds;
  if (trial.status == Status::Skipped) ++lane.skipped[trial.reason];
  if (trial.status == Status::Skipped || (is_terminal_ && (is_timed || trial.status == Status::DoesNotFit)))
    return draw();
  say(lane, format("  {:>{}}/{}  {:>14}  {}{}", done, std::to_string(total).size(), total,
                   is_timed ? format_time(trial.microseconds) : std::string(store::to_string(trial.status)),
                   autotune::name_of(trial.configuration), is_timed ? "" : ": " + trial.reason));
}

void ProgressDisplay::finish(const autotune::Errand& errand, const autotune::Result& result) {
  using Fate = autotune::Result::Fate;
  Lane& lane = lanes_[errand.device];
  const std::map<std::string, size_t> skipped = lane.skipped;
  lane = {lane.device};
  for (const auto& [reason, count] : skipped) say(lane, format("  {} skipped: {}", count, reason));
  if (result.fate == Fate::FoundInStore) say(lane, "  the store has the result of this search; --retune repeats it");
  if (result.fate == Fate::DeviceBusy)
    say(lane, "warning: the GPU is busy with other work, so these times are not kept");
  draw();
}

void ProgressDisplay::fail(const autotune::Errand& errand, const std::string& why) {
  Lane& lane = lanes_[errand.device];
  lane = {lane.device};
  say(lane, "  failed: " + why);
}

void ProgressDisplay::say(const Lane& lane, std::string_view line) const {
  report(format("{}{}{}", is_terminal_ ? kClearLine : "", lanes_.size() > 1 ? lane.device + ": " : "", line));
  draw();
}

void ProgressDisplay::draw() const {
  if (!is_terminal_) return;
  const size_t cells = lanes_.size() > 2 ? 4 : 30 / lanes_.size();
  std::string line;
  for (const Lane& lane : lanes_) {
    if (lane.total == 0) continue;
    line += format("  [{:<{}}] {}/{}", std::string(cells * lane.done / lane.total, '#'), cells, lane.done, lane.total);
    if (lane.best > 0 && lanes_.size() <= 2) line += "  best " + format_time(lane.best);
  }
  // A line that wrapped could not be cleared.
  std::cerr << format("{}{}", kClearLine, line.substr(0, terminal_width() - 1));
}

}  // namespace tilert::cli
