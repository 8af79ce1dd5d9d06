tilert_part(target SOURCES nvidia.cpp target.cpp USES support layout)
