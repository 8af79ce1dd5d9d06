tilert_part(hip SOURCES hip_device.cpp runtime.cpp USES runtime target LIBRARIES ${CMAKE_DL_LIBS})
