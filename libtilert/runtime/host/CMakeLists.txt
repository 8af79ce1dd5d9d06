set(Boost_USE_STATIC_LIBS ON)
find_package(Boost REQUIRED CONFIG COMPONENTS context)

tilert_part(host
  SOURCES callees.cpp cpu_device.cpp cpu_features.cpp fibers.cpp fork.cpp gang.cpp host_device.cpp lane_ops.cpp mapping.cpp
          matrix.cpp matrix_ops.cpp mbarrier.cpp print.cpp report.cpp scheduler.cpp thread_pool.cpp
  USES runtime
  LIBRARIES Boost::context Threads::Threads)
# Every barrier of every kernel passes through here, in a Debug build too.
target_compile_options(tilert_host PRIVATE -O2 ${TILERT_FIBER_OPTIONS})
