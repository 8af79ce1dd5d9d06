find_package(nlohmann_json REQUIRED CONFIG)
find_library(TILERT_SQLITE libsqlite3.a REQUIRED)

tilert_part(store
  SOURCES database.cpp json.cpp rows.cpp schema.cpp store.cpp store_file.cpp upkeep.cpp
  USES artifact
  LIBRARIES ${TILERT_SQLITE} nlohmann_json::nlohmann_json)
