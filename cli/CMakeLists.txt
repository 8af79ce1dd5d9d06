tilert_part(cli
  SOURCES compile.cpp database.cpp json.cpp library.cpp list.cpp measure.cpp output.cpp progress.cpp report.cpp run.cpp
          tune.cpp banks.cpp layout.cpp picture.cpp
  USES autotune_basics layout)
target_link_libraries(tilert_cli PUBLIC tilert)

target_sources(tilert PRIVATE private_api.cpp)
target_include_directories(tilert PRIVATE ${PROJECT_BINARY_DIR}/parts/cli)

add_executable(tilert_program main.cpp)
target_link_libraries(tilert_program PRIVATE tilert_cli)
tilert_client(tilert_program)
set_target_properties(tilert_program PROPERTIES OUTPUT_NAME tilert)
