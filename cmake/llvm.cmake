# The target tilert_llvm: LLVM's static libraries, with none of their symbols exported, so that a host with an LLVM of
# its own never meets this one.

find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/llvm)

# Distributions tie these two to a solver and a plug-in that tilert never calls.
get_target_property(support_libraries LLVMSupport INTERFACE_LINK_LIBRARIES)
list(FILTER support_libraries EXCLUDE REGEX "z3|ZLIB|zstd")
# Linked in, so that the library needs nothing but the C library.
find_library(TILERT_ZLIB libz.a REQUIRED)
find_library(TILERT_ZSTD libzstd.a REQUIRED)
list(APPEND support_libraries ${TILERT_ZLIB} ${TILERT_ZSTD})
set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${support_libraries}")
set_target_properties(LLVMExtensions PROPERTIES INTERFACE_LINK_LIBRARIES LLVMSupport)

llvm_map_components_to_libnames(llvm_libraries
  X86CodeGen NVPTXCodeGen AMDGPUCodeGen InstCombine ScalarOpts OrcJIT IRReader Linker)

add_library(tilert_llvm INTERFACE)
target_include_directories(tilert_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(tilert_llvm INTERFACE ${llvm_libraries})
target_link_options(tilert_llvm INTERFACE LINKER:--as-needed)

set(TILERT_LLVM_PROGRAMS ${LLVM_TOOLS_BINARY_DIR} CACHE INTERNAL "Where the tests find llvm-objdump and its kin")
