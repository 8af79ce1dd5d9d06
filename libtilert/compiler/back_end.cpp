#include "compiler/back_end.h"

#include <optional>

#include "artifact/serialize.h"
#include "codegen/codegen.h"
#include "compiler/explain.h"
#include "compiler/large_stack.h"
#include "compiler/plan.h"
#include "ir/verifier.h"
#include "support/error.h"

namespace tilert::compiler {
namespace {

// NOLINTNEXTLINE(performance-unnecessary-value-param): a debug build changes the options.
passes::Lowered lower(const ir::Program& tile_ir, const Target& target, passes::Options options) {
#ifndef NDEBUG
  options.after_each_pass = [](std::string_view pass, const ir::Program& program) {
    try {
      ir::verify(program);
    } catch (Error& error) {
      error.note("after the pass {}", pass);
      throw;
    }
  };
#endif
  passes::Lowered lowered = passes::lower(tile_ir, target, options);
  // LLVM is built without its assertions, so what is malformed must not reach it.
  ir::verify(lowered.program);
  return lowered;
}

Variant make_variant(const Artifact& artifact, const passes::Lowered& lowered, const Target& target,
                     const Request& request) {
  Variant variant = plan_variant(lowered);
  // Before LLVM, which may take long over a kernel that is past a limit.
  validate(artifact, variant);
  variant.code = codegen::generate(lowered.program, target);
  if (request.assemble && !variant.code.ptx.empty())
    variant.code.binary = request.assemble(variant.code.ptx, target.arch);
  return variant;
}

}  // namespace

Target target_of(const Request& request) {
  Target target = Target::named(request.target);
  if (request.multiprocessors > 0) target.multiprocessors = request.multiprocessors;
  return target;
}

passes::Lowered lower_fast(const ir::Program& tile_ir, const Target& target, const Request& request) {
  return lower(tile_ir, target, {.plain = request.plain});
}

Compiled compile_program(const ir::Program& tile_ir, const Target& target, const Request& request) {
  const Artifact bare{.name = tile_ir.name,
                      .target = target.name,
                      .host_features = target.runs_on_host() ? codegen::host_features() : "",
                      .parameters = request.parameters,
                      .signature = signature_of(tile_ir)};
  const passes::Lowered fast = lower_fast(tile_ir, target, request);
  std::optional<Task<Variant>> general;
  if (request.general_variant && !fast.assumptions.empty()) {
    general.emplace([&] {
      return make_variant(bare, lower(tile_ir, target, {.plain = request.plain, .assume_aligned = false}), target,
                          request);
    });
  }
  Compiled compiled{.artifact = bare};
  compiled.artifact.variants.push_back(make_variant(bare, fast, target, request));
  if (general) compiled.artifact.variants.push_back(general->get());
  compiled.remarks = explain(fast, compiled.artifact.variants[0], target);
  return compiled;
}

}  // namespace tilert::compiler
