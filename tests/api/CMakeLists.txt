# These are run against each library.
add_library(tests_of_both OBJECT abuse_test.cpp allocations.cpp calls.cpp shipped_test.cpp)
target_include_directories(tests_of_both PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(tests_of_both PRIVATE ${test_paths})
target_compile_options(tests_of_both PRIVATE -O0)
target_link_libraries(tests_of_both PUBLIC stand_in tilert_artifact GTest::gmock ${CMAKE_DL_LIBS})

tilert_test(api SOURCES context_test.cpp guest_test.cpp launch_test.cpp LIBRARIES tests_of_both)
tilert_client(api_test)
tilert_test(runtime_only LIBRARIES tests_of_both tilert::runtime)
foreach(test api_test runtime_only_test)
  add_dependencies(${test} tilert_program)
endforeach()

# These hold if they compile.
add_library(header_checks OBJECT layout.c)
target_include_directories(header_checks PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(header_checks PRIVATE -std=c99 -pedantic-errors -Werror=padded)
add_test(NAME api.header_is_cxx
  COMMAND ${CMAKE_CXX_COMPILER} -std=c++11 -pedantic-errors -Wall -Werror -fsyntax-only -x c++ ${PROJECT_SOURCE_DIR}/include/tilert.h)

foreach(library tilert tilert_runtime_only)
  add_test(NAME api.exports_of_${library}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_library.sh $<TARGET_FILE:${library}> ${CMAKE_CURRENT_SOURCE_DIR}/symbols.txt)
endforeach()
