set(evaluating operations.cpp per_thread.cpp program.cpp statements.cpp ../device/tensor.cpp ../device/values.cpp)
tilert_test(random SOURCES random_test.cpp ${evaluating} USES support)
tilert_client(random_test)
# These go through every element of every tile.
set_source_files_properties(${evaluating} PROPERTIES COMPILE_OPTIONS -O1)
