tilert_test(limits SOURCES limits_test.cpp)
tilert_client(limits_test)
target_compile_definitions(limits_test PRIVATE TILERT_PROGRAM="$<TARGET_FILE:tilert_program>")
