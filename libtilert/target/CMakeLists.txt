tilert_part(target SOURCES amd.cpp nvidia.cpp target.cpp USES support layout)
