if(NOT TILERT_SANITIZE STREQUAL "address")
  return()
endif()

# tilert_fuzzer(<name> SOURCES <file>... USES <part>...) builds the program <name>_fuzzer.
function(tilert_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 fuzzer "" "" "SOURCES;USES")
  add_executable(${name}_fuzzer ${name}_fuzzer.cpp ${fuzzer_SOURCES})
  list(TRANSFORM fuzzer_USES PREPEND tilert_)
  target_link_libraries(${name}_fuzzer PRIVATE ${fuzzer_USES})
  target_include_directories(${name}_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
endfunction()

tilert_fuzzer(source SOURCES token_mutator.cpp USES compiler)
target_compile_definitions(source_fuzzer PRIVATE TILERT_KERNELS="${PROJECT_SOURCE_DIR}/kernels")
tilert_fuzzer(ir SOURCES token_mutator.cpp USES ir)
tilert_fuzzer(artifact USES runtime)
tilert_fuzzer(npy USES autotune_basics)
