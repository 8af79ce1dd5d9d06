tilert_test(passes SOURCES barrier_test.cpp gemm_test.cpp layout_test.cpp lowering.cpp memory_test.cpp pipeline_test.cpp
            producer_test.cpp team_test.cpp tensor_memory_test.cpp
            USES passes golden)
