tilert_part(support SOURCES dtype.cpp error.cpp hash.cpp leash.cpp numeric.cpp source.cpp text.cpp)
