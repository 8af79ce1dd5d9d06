#include "autotune/builds.h"

#include <algorithm>

#include "autotune/candidates.h"
#include "autotune/identity.h"
#include "autotune/request.h"
#include "autotune/workload.h"

namespace tilert::autotune {
namespace {

/// Whether some variant takes a workload at `point`, whose tensors are always aligned.
bool can_run(const Artifact& artifact, const Point& point) {
  const Sizes sizes = Workload::sizes_of(artifact.signature, point);
  const auto holds = [&](const Constraint& constraint) {
    if (constraint.kind == Constraint::Kind::Aligned) return true;
    const int64_t value = runtime::evaluate(artifact.signature, {&constraint.value, 1}, sizes).front();
    return constraint.kind == Constraint::Kind::Multiple ? value % constraint.bound == 0 : value >= constraint.bound;
  };
  return std::ranges::any_of(artifact.variants,
                             [&](const Variant& variant) { return std::ranges::all_of(variant.constraints, holds); });
}

}  // namespace

Code Builds::code_for(const Parameters& configuration, const Point& point) {
  std::unique_lock lock(mutex_);
  Code code = compiled_[configuration];
  lock.unlock();
  compiler::Request request = configured(request_, configuration);
  if (!code) code = compile(request);
  if (!runtime::takes_same_arguments(code->signature, signature_))
    fail(ErrorCode::InvalidArgument, "it changes the kernel's arguments, so its result cannot be checked");
  request.general_variant = true;
  if (!can_run(*code, point)) code = compile(request);
  lock.lock();
  return compiled_[configuration] = code;
}

Code Builds::compile(const compiler::Request& request) {
  compiler::Compiled compiled = compile_stoppably(request);
  if (!compiled.manifest.files.empty()) note_imports(request);
  return std::make_shared<Artifact>(std::move(compiled.artifact));
}

compiler::Compiled Builds::compile_stoppably(const compiler::Request& request) const {
  if (!facilities_.worker) return facilities_.compile(request);
  try {
    const OnLeash leashed({.stop = OnLeash::current().stop, .refuses_long_steps = true});
    return facilities_.compile(request);
  } catch (const Interrupted&) {
    heed_leash();
    return compile_in_worker(*facilities_.worker, request);
  }
}

store::Imports Builds::note_imports(const compiler::Request& request) {
  const store::Imports imports = imported_tokens(trace(request).manifest, request.source);
  const std::lock_guard lock(mutex_);
  imports_.insert(imports.begin(), imports.end());
  return imports;
}

void Builds::require_same_imports() {
  const store::ImportsCheck still_hold = imported_tokens_check(request_.source);
  const std::lock_guard lock(mutex_);
  for (const auto& file : imports_) {
    if (still_hold({file})) continue;
    throw Error(ErrorCode::InvalidArgument,
                format("{} was edited while '{}' was being tuned, so the result is not kept",
                       file.first.empty() ? "an import" : file.first, request_.entry))
        .note("tune it again");
  }
}

}  // namespace tilert::autotune
