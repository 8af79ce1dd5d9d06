#include "cli/report.h"

#include <algorithm>
#include <cmath>

#include "autotune/space.h"
#include "autotune/timing.h"
#include "cli/output.h"

namespace tilert::cli {
namespace {

using autotune::describe;
using autotune::name_of;
using Status = store::Trial::Status;

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>tilert tuning report</title>
<style>
:root { color-scheme: light dark; --line: #8884; --quiet: #777; --accent: #2a78d6; --bad: #d0453a }
body { font: 15px/1.45 system-ui, sans-serif; margin: 2rem auto; max-width: 80rem; padding: 0 1rem }
h1 { margin-bottom: 0 } h2 { margin: 2.2rem 0 .4rem; font-size: 1.1rem } h2 code { font-weight: normal }
p, th, small { color: var(--quiet) } small { display: block }
code { font-size: 13px; overflow-wrap: anywhere }
table { border-collapse: collapse; width: 100%; table-layout: fixed }
th, td { text-align: left; vertical-align: top; padding: .45rem .8rem .45rem 0; overflow-wrap: anywhere }
th { font-weight: 500; font-size: 13px } tbody tr:first-child td { border-top: 1px solid var(--line) }
td[colspan] { padding-top: 0 } summary { cursor: pointer; color: var(--bad) } li { margin: .2rem 0 }
svg { display: block; width: 100%; height: 16px; background: var(--line); margin: .2rem 0; fill: var(--accent) }
</style>
<h1>Tuning report</h1>
)";

constexpr std::string_view kColumns = R"(<table>
<thead><tr><th width="11%">Sizes<th width="15%">Device<th width="9%">Time<th width="13%">Of the roofline
<th width="20%">Candidates, from 1× to 8× the winner<th>Winner</thead>
)";

std::string escaped(std::string_view text) {
  return join(text, "", [](char byte) {
    const bool is_markup = std::string_view("<>&\"'").find(byte) != std::string_view::npos;
    return is_markup ? format("&#{};", static_cast<int>(byte)) : std::string(1, byte);
  });
}

std::string roofline_cell(const store::Tuning& tuning) {
  if (tuning.roofline_microseconds <= 0 || tuning.microseconds <= 0) return "-";
  const double percent = 100 * tuning.roofline_microseconds / tuning.microseconds;
  return format(R"(<svg><rect width="{:.1f}%" height="16"/></svg><small>{:.0f}% of {}</small>)",
                std::min(percent, 100.0), percent, format_time(tuning.roofline_microseconds));
}

/// A tick for each candidate that was timed, on a logarithmic scale.
std::string spread_cell(const store::Tuning& tuning) {
  std::vector<double> ratios;
  std::string ticks;
  for (const store::Trial& trial : tuning.trials) {
    if (trial.status != Status::Timed || tuning.microseconds <= 0) continue;
    const double ratio = ratios.emplace_back(trial.microseconds / tuning.microseconds);
    ticks += format(R"(<rect x="{:.1f}%" width="3" height="16" opacity=".7"><title>{}: {}</title></rect>)",
                    98 * std::clamp(std::log2(ratio) / 3, 0.0, 1.0), format_time(trial.microseconds),
                    escaped(name_of(trial.configuration)));
  }
  if (ratios.empty()) return "-";
  return format("<svg>{}</svg><small>{} of {} timed; median {:.2f}×, slowest {:.2f}×</small>", ticks, ratios.size(),
                tuning.trials.size(), autotune::median(ratios), std::ranges::max(ratios));
}

std::string failures_row(const store::Tuning& tuning) {
  std::map<Status, size_t> counts;
  std::string items;
  for (const store::Trial& trial : tuning.trials) {
    if (trial.status == Status::Timed) continue;
    ++counts[trial.status];
    items += format("<li><code>{}</code> <b>{}</b>: {}", escaped(name_of(trial.configuration)),
                    store::to_string(trial.status), escaped(trial.reason));
  }
  if (counts.empty()) return "";
  const auto count = [](const auto& one) { return format("{}: {}", store::to_string(one.first), one.second); };
  return format(R"(<tr><td><td colspan="5"><details><summary>{}</summary><ul>{}</ul></details>)",
                join(counts, ", ", count), items);
}

std::string rows_of(const store::Tuning& tuning) {
  return format(
      "<tbody><tr><td><code>{}</code><td>{}<small>{}, {} "
      "UTC</small><td><b>{}</b><td>{}<td>{}<td><code>{}</code>\n{}</tbody>\n",
      escaped(or_dash(describe(autotune::Point(tuning.sizes.begin(), tuning.sizes.end())))),
      escaped(tuning.device_model), escaped(tuning.target),
      escaped(tuning.tuned_at.substr(0, tuning.tuned_at.rfind(':'))), format_time(tuning.microseconds),
      roofline_cell(tuning), spread_cell(tuning), escaped(name_of(tuning.configuration)), failures_row(tuning));
}

}  // namespace

std::string to_html(const std::string& database, const std::vector<store::Tuning>& tunings) {
  std::map<std::pair<std::string, Parameters>, std::string> tables;
  for (const store::Tuning& tuning : tunings)
    tables[{tuning.problem.kernel, tuning.problem.parameters}] += rows_of(tuning);
  std::string page = format(
      "{}<p>{} in <code>{}</code>. The roofline is the time that the kernel's matrix products or its tensors' bytes "
      "would take at the nominal rates of the target's usual part, whichever is longer.\n",
      kHead, counted(std::ssize(tunings), "tuning result"), escaped(database));
  for (const auto& [problem, rows] : tables)
    page += format("<h2>{} <code>{}</code></h2>\n{}{}</table>\n", escaped(problem.first),
                   escaped(describe(problem.second)), kColumns, rows);
  return page;
}

}  // namespace tilert::cli
