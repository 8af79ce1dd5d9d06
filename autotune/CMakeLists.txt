find_package(cereal REQUIRED CONFIG)

tilert_part(autotune
  SOURCES batch.cpp budget.cpp builds.cpp busy.cpp candidates.cpp comparison.cpp compile_queue.cpp estimate.cpp
          helpers.cpp identity.cpp journal.cpp order.cpp other_sizes.cpp pack.cpp patience.cpp process.cpp race.cpp
          random_values.cpp referee.cpp reference.cpp screen.cpp session.cpp surroundings.cpp tester.cpp tuner.cpp
          worker.cpp workload.cpp
  USES autotune_basics compiler host store
  LIBRARIES cereal::cereal)
set_source_files_properties(worker.cpp PROPERTIES COMPILE_DEFINITIONS TILERT_VERSION_TEXT="${PROJECT_VERSION}")
# These loops pass over every element of every trial, in a Debug build too.
set_source_files_properties(comparison.cpp random_values.cpp PROPERTIES COMPILE_OPTIONS -O2)

# This much needs no compiler, so the `tilert` program and the runtime-only library can link it.
add_library(tilert_autotune_basics STATIC
  config.cpp host_tensor.cpp npy.cpp parallel.cpp point.cpp request.cpp space.cpp)
target_include_directories(tilert_autotune_basics PUBLIC
  ${PROJECT_BINARY_DIR}/parts/autotune ${PROJECT_BINARY_DIR}/parts/compiler)
target_link_libraries(tilert_autotune_basics PUBLIC tilert_host tilert_standard tilert_store)
