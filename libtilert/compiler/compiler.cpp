#include "compiler/compiler.h"

#include "codegen/codegen.h"
#include "compiler/back_end.h"
#include "compiler/large_stack.h"
#include "compiler/plan.h"
#include "frontend/frontend.h"
#include "ir/printer.h"

namespace tilert::compiler {
namespace {

/// Traces the kernel and hands it to `finish`, all on a large stack.
auto with_trace(const Request& request, auto finish) {
  const Target target = target_of(request);
  Task task([&] { return finish(frontend::trace(request.source, request.entry, request.parameters, target), target); });
  return task.get();
}

}  // namespace

Compiled compile(const Request& request) {
  return with_trace(request, [&](const frontend::Trace& trace, const Target& target) {
    Compiled compiled = compile_program(trace.program, target, request);
    compiled.manifest = trace.manifest;
    return compiled;
  });
}

Signature check(const Request& request) {
  return with_trace(request, [&](const frontend::Trace& trace, const Target& target) {
    lower_fast(trace.program, target, request);
    return signature_of(trace.program);
  });
}

std::vector<Parameters> declared_configurations(const Request& request) {
  const Target target = target_of(request);
  Task task(
      [&] { return frontend::declared_configurations(request.source, request.entry, request.parameters, target); });
  return task.get();
}

std::string emit(const Request& request, Stage stage) {
  return with_trace(request, [&](const frontend::Trace& trace, const Target& target) {
    if (stage == Stage::TileIr) return ir::print(trace.program);
    const ir::Program program = lower_fast(trace.program, target, request).program;
    if (stage == Stage::ThreadIr) return ir::print(program);
    return stage == Stage::Llvm ? codegen::llvm_listing(program, target) : codegen::assembly_listing(program, target);
  });
}

}  // namespace tilert::compiler
