#pragma once

// The stages after the front end, on the caller's thread. Of the request they read only the options.

#include "compiler/compiler.h"
#include "passes/pipeline.h"

namespace tilert::compiler {

/// With the multiprocessors that the request gives it.
Target target_of(const Request& request);

/// The thread IR of the variant that launches try first.
passes::Lowered lower_fast(const ir::Program& tile_ir, const Target& target, const Request& request);

/// Everything but the manifest.
Compiled compile_program(const ir::Program& tile_ir, const Target& target, const Request& request);

}  // namespace tilert::compiler
