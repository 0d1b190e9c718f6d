# What `cmake --install` gives: the library, its headers, the command and a CMake package.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_destination ${CMAKE_INSTALL_LIBDIR}/cmake/batchmill)
write_basic_package_version_file(batchmillConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS batchmill EXPORT batchmillTargets)
install(TARGETS batchmill_cli)
install(DIRECTORY include/batchmill TYPE INCLUDE)
install(EXPORT batchmillTargets NAMESPACE batchmill:: DESTINATION ${package_destination})
install(FILES cmake/batchmillConfig.cmake cmake/Dependencies.cmake
  ${PROJECT_BINARY_DIR}/batchmillConfigVersion.cmake DESTINATION ${package_destination})
