tilert_part(passes
  SOURCES
    apply_layouts.cpp build.cpp context.cpp gemm_operands.cpp pipeline.cpp relay.cpp stages.cpp
    analysis/async_copy.cpp analysis/channels.cpp analysis/divergence.cpp analysis/gemm_plan.cpp analysis/liveness.cpp
    analysis/exchange.cpp analysis/placement.cpp analysis/registers.cpp
    assume_multiples.cpp simplify.cpp order_blocks.cpp collapse_block.cpp resolve_views.cpp form_teams.cpp
    keep_in_step.cpp assign_fragments.cpp swizzle_tiles.cpp choose_gemms.cpp isolate_reductions.cpp choose_copies.cpp overlap_gemms.cpp
    split_producer.cpp pipeline_loops.cpp expand_tile_ops.cpp vector_gemm.cpp infer_layouts.cpp stage_epilogues.cpp
    convert_layouts.cpp plan_shared_memory.cpp place_barriers.cpp place_fences.cpp take_turns.cpp lower_tiles.cpp unroll_loops.cpp
    lower/addresses.cpp lower/copy.cpp lower/gemm.cpp lower/matrix_store.cpp lower/parallel.cpp lower/reduce.cpp
    lower/shared_operand.cpp lower/team.cpp lower/vector_loops.cpp lower/vectorize.cpp pair_lanes.cpp vector_reduce.cpp
    analysis/tensor_memory.cpp fold_clears.cpp use_tensor_memory.cpp without_tensor_memory.cpp manage_tensor_memory.cpp
    lower/tensor_memory.cpp size_limit.cpp
  USES ir target)
