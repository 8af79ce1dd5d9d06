find_package(nlohmann_json REQUIRED)

# It has HIP's soname, so once a test has loaded it, libtilert takes it for the host's own copy of HIP.
add_library(stand_in_hip SHARED stand_in.cpp)
target_include_directories(stand_in_hip PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_BINARY_DIR}/parts/runtime)
target_link_libraries(stand_in_hip PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(stand_in_hip PRIVATE -O0)
set_target_properties(stand_in_hip PROPERTIES
  OUTPUT_NAME amdhip64 SOVERSION 6 CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

tilert_test(hip SOURCES abi_test.cpp device_test.cpp USES hip LIBRARIES ${CMAKE_DL_LIBS})
tilert_client(hip_test)
add_dependencies(hip_test stand_in_hip)
target_compile_definitions(hip_test PRIVATE TILERT_STAND_IN="$<TARGET_FILE:stand_in_hip>")

find_path(TILERT_HIP_HEADERS hip/hip_runtime_api.h HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include)
if(TILERT_HIP_HEADERS)
  target_include_directories(hip_test SYSTEM PRIVATE ${TILERT_HIP_HEADERS})
endif()
