find_package(GTest REQUIRED)
include(GoogleTest)

set(test_paths TILERT_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TILERT_PROGRAM="$<TARGET_FILE:tilert_program>")

# tilert_test(<name> SOURCES <file>... [USES <part>...] [LIBRARIES <target>...]) builds the program <name>_test.
function(tilert_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;USES;LIBRARIES")
  add_executable(${name}_test ${test_SOURCES})
  list(TRANSFORM test_USES PREPEND tilert_)
  target_link_libraries(${name}_test PRIVATE ${test_USES} ${test_LIBRARIES} GTest::gmock GTest::gtest_main)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name}_test PRIVATE ${test_paths})
  # Test bodies are quicker to compile than to optimise.
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  gtest_discover_tests(${name}_test TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

set(TILERT_PYTHON /usr/bin/python3 CACHE FILEPATH
  "Runs the Python tests. It needs NumPy, and those that need PyTorch, Triton or transformers are skipped without")

# tilert_python_test(<name> <file>) runs a file that may import the binding, and exits with 77 if it cannot run here.
function(tilert_python_test name file)
  add_test(NAME ${name} COMMAND ${TILERT_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${file} --verbose)
  set(variables
    PYTHONPATH=${PROJECT_SOURCE_DIR}/bindings/python TILERT_BUILD=${PROJECT_BINARY_DIR} TILERT_LIBRARY=$<TARGET_FILE:tilert>)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${variables}" SKIP_RETURN_CODE 77)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
