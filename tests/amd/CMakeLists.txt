tilert_test(amd SOURCES bank_test.cpp code_object_test.cpp layout_test.cpp USES golden simulator target)
add_dependencies(amd_test tilert_program)
target_compile_definitions(amd_test PRIVATE TILERT_LLVM_PROGRAMS="${TILERT_LLVM_PROGRAMS}")
