tilert_test(autotune
  SOURCES comparison_test.cpp config_test.cpp npy_test.cpp patience_test.cpp point_test.cpp tuner_test.cpp
  USES autotune)
