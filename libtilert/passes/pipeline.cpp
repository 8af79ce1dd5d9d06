#include "passes/pipeline.h"

#include <array>

#include "passes/analysis/registers.h"
#include "passes/passes.h"
#include "passes/size_limit.h"

namespace tilert::passes {
namespace {

struct Pass {
  std::string_view name;
  void (*run)(Context&);
};

constexpr auto kPasses = std::to_array<Pass>({
    {"simplify", simplify},
    {"order_blocks", order_blocks},  // After simplify, which would inline its divisions into every address.
    {"collapse_block", collapse_block},
    {"resolve_views", resolve_views},
    {"apply_layouts", apply_layouts},
    {"form_teams", form_teams},
    {"keep_in_step", keep_in_step},
    {"assign_fragments", assign_fragments},
    {"swizzle_tiles", swizzle_tiles},
    {"fold_clears", fold_clears},
    {"use_tensor_memory", use_tensor_memory},
    {"choose_gemms", choose_gemms},
    {"isolate_reductions", isolate_reductions},
    {"choose_copies", choose_copies},
    {"overlap_gemms", overlap_gemms},
    {"split_producer", split_producer},
    {"pipeline_loops", pipeline_loops},  // The last pass to see copies whole.
    {"manage_tensor_memory", manage_tensor_memory},
    {"expand_tile_ops", expand_tile_ops},
    {"infer_layouts", infer_layouts},
    {"stage_epilogues", stage_epilogues},
    {"convert_layouts", convert_layouts},  // The last pass to allocate shared memory.
    {"plan_shared_memory", plan_shared_memory},
    {"place_barriers", place_barriers},  // Needs the plan, since tiles that overlap are hazards to each other.
    {"place_fences", place_fences},
    {"take_turns", take_turns},
    {"lower_tiles", lower_tiles},
    {"unroll_loops", unroll_loops},
    {"pair_lanes", pair_lanes},
});

void check_threads(const Kernel& kernel, const Target& target) {
  if (kernel.threads <= target.max_threads) return;
  throw Error(ErrorCode::DoesNotFit,
              format("this kernel asks for {} threads; {} allows {} per block", kernel.threads, target.arch,
                     target.max_threads),
              kernel.location);
}

Lowered run_passes(Program program, const Target& target, const Options& options, bool has_spare_memory) {
  Lowered lowered{std::move(program)};
  if (options.assume_aligned && !options.plain && target.isa != Isa::Host) assume_multiples(lowered);

  std::vector<Context> contexts;
  for (Kernel& kernel : lowered.program.kernels) {
    check_threads(kernel, target);
    contexts.push_back({lowered, kernel, target, options, has_spare_memory});
    contexts.back().registers = most_registers(kernel, target);
  }
  for (const Pass& pass : kPasses) {
    for (Context& context : contexts) pass.run(context);
    if (pass.run == lower_tiles) lowered.program.level = Level::Thread;
    if (pass.run == lower_tiles || pass.run == unroll_loops) check_size(lowered.program);
    if (options.after_each_pass) options.after_each_pass(pass.name, lowered.program);
  }
  return lowered;
}

}  // namespace

Lowered lower(Program program, const Target& target, const Options& options) {
  try {
    return run_passes(program, target, options, true);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::DoesNotFit) throw;
    return run_passes(std::move(program), target, options, false);
  }
}

}  // namespace tilert::passes
