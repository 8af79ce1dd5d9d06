tilert_part(target SOURCES alternatives.cpp amd.cpp nvidia.cpp target.cpp USES support layout)
