tilert_test(amd SOURCES bank_test.cpp layout_test.cpp USES golden simulator target)
