#include "autotune/pack.h"

#include "autotune/candidates.h"
#include "autotune/identity.h"
#include "autotune/parallel.h"
#include "autotune/request.h"

namespace tilert::autotune {
namespace {

/// A library with no compiler finds kernels by name, so one name cannot stand for two sources.
void refuse_namesakes(std::map<std::pair<std::string, Parameters>, std::string>& seen, const store::Problem& problem,
                      const Location& location) {
  if (seen.try_emplace({problem.kernel, problem.parameters}, problem.tokens).first->second == problem.tokens) return;
  throw Error(ErrorCode::InvalidArgument, format("another source has a '{}' with these parameters", problem.kernel),
              location)
      .note("a packed kernel is found by its name and parameters alone, so rename one of the two");
}

}  // namespace

std::vector<Packed> pack(const Config& config, const std::vector<std::string>& targets,
                         const runtime::Device::Assembler& assemble, store::Store& tuned, store::Store& shipped) {
  std::vector<Packed> packed;
  std::vector<compiler::Request> requests;
  std::map<std::pair<std::string, Parameters>, std::string> seen;
  for (const KernelConfig& kernel : config.kernels) {
    compiler::Request request = kernel.search.request;
    request.assemble = assemble;
    request.entry = entry_of(request).name;
    const store::Problem problem = problem_of(request);
    refuse_namesakes(seen, problem, kernel.location);

    for (const std::string& target : targets) {
      request.target = Target::named(target).name;
      const std::vector<store::Tuning> tunings =
          tuned.find_all_tunings(problem, request.target, imported_tokens_check(request.source));
      shipped.save_tunings(tunings);
      std::set<std::pair<Parameters, int64_t>> winners;
      for (const store::Tuning& tuning : tunings) winners.emplace(tuning.configuration, tuning.multiprocessors);
      if (winners.empty()) winners.emplace();
      for (const auto& [configuration, multiprocessors] : winners)
        requests.emplace_back(configured(request, configuration)).multiprocessors = static_cast<int>(multiprocessors);
      packed.push_back({request.entry, request.parameters, request.target, tunings.size(), winners.size()});
    }
  }
  for_each_in_parallel(requests.size(), [&](size_t index) {
    const compiler::Request& request = requests[index];
    const compiler::Compiled compiled = compiler::compile(request);
    shipped.save_artifact(key_of(request), origin_of(request), portable(compiled.manifest, request.source),
                          compiled.artifact);
  });
  return packed;
}

}  // namespace tilert::autotune
