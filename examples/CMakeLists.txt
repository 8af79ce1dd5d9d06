add_executable(matmul_example matmul.c)
tilert_client(matmul_example)
target_link_libraries(matmul_example PRIVATE m)
set_target_properties(matmul_example PROPERTIES OUTPUT_NAME matmul RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# One program, linked to each library.
find_library(TILERT_JANSSON libjansson.a REQUIRED)
add_library(llama_engine OBJECT llama/checkpoint.c llama/graph.c llama/kernels.c llama/main.c llama/model.c)
target_include_directories(llama_engine PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(llama_engine PUBLIC ${TILERT_JANSSON} ${CMAKE_DL_LIBS} m)

function(llama_program target name library)
  add_executable(${target})
  target_link_libraries(${target} PRIVATE llama_engine ${library})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib" LINK_DEPENDS_NO_SHARED ON)
endfunction()
llama_program(llama_example llama tilert::tilert)
llama_program(llama_runtime_example llama-runtime tilert::runtime)
