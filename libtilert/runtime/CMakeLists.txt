find_package(Boost REQUIRED CONFIG)

tilert_part(runtime
  SOURCES binding.cpp device.cpp gpu_device.cpp kernel.cpp loaded_artifact.cpp
  USES artifact
  LIBRARIES Boost::headers)
