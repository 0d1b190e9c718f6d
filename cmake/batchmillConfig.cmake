# Read by find_package(batchmill), which gives the target batchmill::batchmill.

# CMake's search for HDF5 compiles a C program.
enable_language(C)
include(${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/batchmillTargets.cmake)
