tilert_test(limits SOURCES limits_test.cpp)
tilert_client(limits_test)
