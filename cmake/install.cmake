# `cmake --install` and CPack. Every path in the installed tree is relative, so it can be moved.

include(CMakePackageConfigHelpers)

# Always lib and bin, side by side: that is how the program and the library find each other.
install(TARGETS tilert tilert_runtime_only EXPORT tilert LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(TARGETS tilert_program RUNTIME DESTINATION bin)
install(FILES include/tilert.h DESTINATION include)
install(DIRECTORY docs/ DESTINATION share/doc/tilert)

install(EXPORT tilert NAMESPACE tilert:: FILE tilert-config.cmake DESTINATION lib/cmake/tilert)
write_basic_package_version_file(tilert-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tilert-config-version.cmake DESTINATION lib/cmake/tilert)

foreach(library tilert tilert-runtime)
  configure_file(cmake/tilert.pc.in ${library}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${library}.pc DESTINATION lib/pkgconfig)
endforeach()

# The licences of what is linked in, as the packages that it came from have them.
foreach(package
    llvm-22-dev zlib1g-dev libzstd-dev libboost1.74-dev libcereal-dev libcli11-dev libfmt-dev libsqlite3-dev
    libtomlplusplus-dev libxxhash-dev nlohmann-json3-dev libstdc++6)
  file(REAL_PATH /usr/share/doc/${package}/copyright licence)
  install(FILES ${licence} DESTINATION share/doc/tilert/licences RENAME ${package}.txt OPTIONAL)
endforeach()
# Those of LLVM and libstdc++ only refer to these.
install(FILES /usr/share/common-licenses/Apache-2.0 /usr/share/common-licenses/GPL-3
  DESTINATION share/doc/tilert/licences OPTIONAL)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The tilert authors")
set(CPACK_PACKAGE_FILE_NAME tilert-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.36), libstdc++6 (>= 12)")
include(CPack)
