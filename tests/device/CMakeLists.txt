# One program that needs only ../lib and ../bin, so that it can be carried with them to a machine with a GPU.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS kernels/*.py ${PROJECT_SOURCE_DIR}/examples/gemm_*.py)

tilert_test(device SOURCES ${sources})
tilert_client(device_test)
add_dependencies(device_test tilert_program)
tilert_embed(device_test kernel_table.inc ${kernel_files} ${PROJECT_SOURCE_DIR}/examples/matmul.py)
# These go through every element of every tensor.
set_source_files_properties(std_common.cpp tensor.cpp values.cpp PROPERTIES COMPILE_OPTIONS -O2)
