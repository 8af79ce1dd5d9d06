#include "autotune/candidates.h"

#include <algorithm>
#include <set>

#include "artifact/spelling.h"
#include "autotune/budget.h"
#include "autotune/request.h"
#include "compiler/back_end.h"
#include "compiler/large_stack.h"
#include "compiler/plan.h"
#include "ir/tile_ops.h"
#include "ir/walk.h"
#include "runtime/kernel.h"

namespace tilert::autotune {
namespace {

/// Traces a configuration to learn something of the space. That is not worth much of the budget, so it gives nothing
/// if that takes long.
std::optional<ir::Program> probe(const Search& search, const Parameters& configuration) {
  constexpr double kMostOfBudget = 0.1;
  const Patience patience{.deadline = after(Clock::now(), Budget(search).for_one_compile(kMostOfBudget)),
                          .stop = OnLeash::current().stop};
  std::optional<ir::Program> program;
  try {
    patience.bear_with([&] { program = trace(configured(search.request, configuration)).program; });
  } catch (const Error&) {
    heed_leash();
    if (!patience.is_past_deadline()) throw;
  }
  return program;
}

/// What a parameter is judged by.
struct Outline {
  explicit Outline(const ir::Program& program) : signature(compiler::signature_of(program)) {
    for (const ir::Kernel& kernel : program.kernels) {
      threads.push_back(kernel.threads);
      for (const ir::Allocation& allocation : kernel.allocations) tiles.push_back(allocation.buffer->extents());
      ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
        if (const auto* loop = stmt.as<ir::For>(); loop && loop->stages > 0) stages.push_back(loop->stages);
        if (const auto* loop = stmt.as<ir::Parallel>())
          tiles.push_back(ir::as_integers(loop->extents).value_or(std::vector<int64_t>()));
      });
    }
  }

  Signature signature;
  std::vector<int64_t> threads;
  std::vector<int64_t> stages;
  std::vector<std::vector<int64_t>> tiles;
};

/// The default first. None if the parameter is not one to tune.
std::vector<int64_t> values_to_try(const Search& search, const Outline& usual, const std::string& name, int64_t value) {
  for (const int64_t other : {value * 2, value / 2}) {
    try {
      const std::optional<ir::Program> program = probe(search, {{name, std::to_string(other)}});
      if (!program) continue;
      const Outline changed(*program);
      if (!runtime::takes_same_arguments(changed.signature, usual.signature)) return {};
      if (changed.threads != usual.threads || changed.tiles != usual.tiles)
        return {value, value * 2, std::max<int64_t>(value / 2, 1)};
      return changed.stages != usual.stages ? std::vector<int64_t>{value, 2, 3, 4} : std::vector<int64_t>();
    } catch (const Error& error) {
      if (is_about_the_machine(error)) throw;
    }
  }
  return {};
}

std::vector<Parameters> derived_candidates(const Search& search, const frontend::Entry& entry) {
  constexpr size_t kMostAxes = 7;
  const Outline usual(trace(search.request).program);
  Grid<std::string> grid;
  for (const auto& [name, default_text] : entry.parameters) {
    const std::optional<int64_t> value = positive_integer(default_text.value_or(""));
    if (!value || search.request.parameters.contains(name) || grid.size() == kMostAxes) continue;
    for (const int64_t each : values_to_try(search, usual, name, *value)) grid[name].push_back(std::to_string(each));
  }
  return combinations(grid);
}

/// The kernel's own configurations, less the parameters that the user has fixed.
std::vector<Parameters> declared_candidates(const compiler::Request& request, const frontend::Entry& entry) {
  std::vector<Parameters> candidates = compiler::declared_configurations(request);
  SpaceSize size(entry.location);
  for (const Parameters& candidate : candidates) size.add(1, bytes_of(candidate));
  for (Parameters& candidate : candidates)
    std::erase_if(candidate, [&](const auto& parameter) { return request.parameters.contains(parameter.first); });
  return candidates;
}

void check_names(const std::vector<Parameters>& candidates, const Search& search, const frontend::Entry& entry) {
  std::set<std::string> known;
  for (const frontend::Entry::Parameter& parameter : entry.parameters) known.insert(parameter.name);
  for (const Parameters& candidate : candidates) {
    for (const auto& [name, value] : candidate) {
      if (search.request.parameters.contains(name))
        fail(ErrorCode::InvalidArgument, "'{}' is both fixed and in the space; keep one of the two", name);
      try {
        // It may yet be a global or the parameter of an inner function, which only evaluation can tell.
        if (known.insert(name).second) probe(search, candidate);
      } catch (const Error& error) {
        if (error.code() == ErrorCode::InvalidArgument) throw;  // Any other is that candidate's alone.
      }
    }
  }
}

}  // namespace

frontend::Trace trace(const compiler::Request& request) {
  return compiler::Task(
             [&] { return frontend::trace(request.source, request.entry, request.parameters, target_of(request)); })
      .get();
}

frontend::Entry entry_of(const compiler::Request& request) {
  const auto entries = compiler::Task([&] { return frontend::list_entries(request.source); }).get();
  if (request.entry.empty() && entries.size() == 1) return entries.front();
  const auto found = std::ranges::find(entries, request.entry, &frontend::Entry::name);
  return found != entries.end() ? *found : frontend::Entry{request.entry};
}

std::vector<Parameters> candidates_of(const Search& search, const frontend::Entry& entry) {
  std::vector<Parameters> candidates = search.candidates;
  if (candidates.empty()) candidates = declared_candidates(search.request, entry);
  if (candidates.empty()) candidates = derived_candidates(search, entry);
  drop_repeats(candidates);
  check_names(candidates, search, entry);
  return candidates;
}

Parameters defaults_among(const std::vector<Parameters>& candidates, const frontend::Entry& entry) {
  const auto is_default = [&](const Parameters::value_type& given) {
    const auto declared = std::ranges::find(entry.parameters, given.first, &frontend::Entry::Parameter::name);
    return declared != entry.parameters.end() && declared->default_value &&
           without_quotes(*declared->default_value) == without_quotes(given.second);
  };
  const auto found =
      std::ranges::find_if(candidates, [&](const Parameters& one) { return std::ranges::all_of(one, is_default); });
  return found != candidates.end() ? *found : Parameters();
}

}  // namespace tilert::autotune
