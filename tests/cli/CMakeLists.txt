find_package(nlohmann_json REQUIRED CONFIG)

tilert_test(cli
  SOURCES compile_test.cpp crowd_test.cpp disk_test.cpp layout_test.cpp run_test.cpp tune_test.cpp
  USES cli
  LIBRARIES nlohmann_json::nlohmann_json stand_in)
add_dependencies(cli_test tilert_program)
