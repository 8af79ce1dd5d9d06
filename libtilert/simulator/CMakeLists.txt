tilert_part(simulator
  SOURCES amd_matrix.cpp banks.cpp
          checked_gang.cpp clocks.cpp copy_ops.cpp grid_history.cpp mbarriers.cpp memory.cpp
          register_pools.cpp registers.cpp shadow.cpp shared_matrix.cpp simulator.cpp tensor_map.cpp
          tensor_memory.cpp tensor_ops.cpp warp_ops.cpp wgmma_ops.cpp
  USES host)
# Tests push whole GEMMs through these models, in a Debug build too.
target_compile_options(tilert_simulator PRIVATE -O2 ${TILERT_FIBER_OPTIONS})
