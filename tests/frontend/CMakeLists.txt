tilert_test(frontend
  SOURCES entry_test.cpp error_test.cpp import_test.cpp manual_test.cpp python_test.cpp syntax_test.cpp tile_test.cpp
          intrinsics_test.cpp names_test.cpp thread_test.cpp trace_test.cpp tracing.cpp
  USES frontend golden)
