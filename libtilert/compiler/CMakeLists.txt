# The build's identity is a digest of LLVM's version and of every file that decides what a kernel compiles to.
set(patterns support artifact layout ir target frontend passes codegen compiler)
list(TRANSFORM patterns REPLACE ".+" "${PROJECT_SOURCE_DIR}/libtilert/\\0/*")
file(GLOB_RECURSE compiler_files CONFIGURE_DEPENDS ${patterns})
add_custom_command(OUTPUT build_id.cpp
  COMMAND ${CMAKE_COMMAND} "-DFILES=${compiler_files}" -DLLVM_VERSION=${LLVM_PACKAGE_VERSION}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/build_id.cmake
  DEPENDS ${compiler_files}
  VERBATIM)

tilert_part(compiler
  SOURCES back_end.cpp build_id.cpp compiler.cpp cubin.cpp explain.cpp formulas.cpp large_stack.cpp layouts.cpp plan.cpp
  USES artifact codegen frontend passes
  LIBRARIES Threads::Threads)
