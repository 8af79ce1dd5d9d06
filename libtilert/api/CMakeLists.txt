find_package(Boost REQUIRED CONFIG)

# What the two libraries share. It sees the compiler's headers, for their plain data, but links nothing itself.
add_library(tilert_api OBJECT
  artifact.cpp boundary.cpp context.cpp device.cpp dtype.cpp exit.cpp functions.cpp job.cpp kernel.cpp launch.cpp source.cpp)
tilert_include_as(api tilert_api PUBLIC)
target_include_directories(tilert_api PUBLIC
  ${PROJECT_SOURCE_DIR}/include $<TARGET_PROPERTY:tilert_frontend,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(tilert_api PRIVATE TILERT_VERSION_TEXT="${PROJECT_VERSION}")
target_link_libraries(tilert_api PUBLIC tilert_autotune_basics tilert_cuda tilert_hip Boost::headers)

# A clean guest: it brings its own C++ library, shows only tilert_*, and is neither unloaded nor taken apart at exit,
# since its threads may still be at work.
function(tilert_library target name alias)
  add_library(${target} SHARED ${ARGN})
  add_library(tilert::${alias} ALIAS ${target})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${target} PRIVATE tilert_api)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map,--exclude-libs,ALL,--as-needed,-z,nodelete
    LINKER:--wrap=__cxa_atexit)
  # A sanitizer lives in the program, and must see the calls to the C++ library.
  if(NOT TILERT_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,defs)
  endif()
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} EXPORT_NAME ${alias} SOVERSION ${PROJECT_VERSION_MAJOR}
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endfunction()

tilert_library(tilert tilert tilert full_edition.cpp tune.cpp)
target_link_libraries(tilert PRIVATE tilert_autotune tilert_simulator)

tilert_library(tilert_runtime_only tilert-runtime runtime object_loader.cpp runtime_edition.cpp)
