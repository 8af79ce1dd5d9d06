cmake_minimum_required(VERSION 3.25)
project(tilert VERSION 0.1.0 DESCRIPTION "TileLang kernels without Python" LANGUAGES C CXX)

option(TILERT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

include(cmake/settings.cmake)
include(cmake/sanitizers.cmake)
include(cmake/parts.cmake)

# Bottom to top: a part may use only those above it in this list.
add_subdirectory(libtilert/support)
add_subdirectory(libtilert/standard)

add_subdirectory(libtilert/artifact)
add_subdirectory(libtilert/runtime)
add_subdirectory(libtilert/runtime/cuda)
add_subdirectory(libtilert/runtime/hip)
add_subdirectory(libtilert/runtime/host)
add_subdirectory(libtilert/store)
add_subdirectory(libtilert/simulator)

add_subdirectory(libtilert/layout)
add_subdirectory(libtilert/ir)
add_subdirectory(libtilert/target)
add_subdirectory(libtilert/passes)
add_subdirectory(libtilert/frontend)
add_subdirectory(libtilert/codegen)
add_subdirectory(libtilert/compiler)

add_subdirectory(autotune)
add_subdirectory(libtilert/api)

add_subdirectory(cli)

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(examples)
  add_subdirectory(bench)
  include(cmake/install.cmake)
endif()

if(TILERT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
