cmake_minimum_required(VERSION 3.25)
project(batchmill VERSION 0.2.0 LANGUAGES C CXX)

option(BATCHMILL_PYTHON "Build the Python module" OFF)
option(BATCHMILL_TESTS "Build the C++ tests, examples and benchmark tools" OFF)
option(BATCHMILL_UNITY "Compile each folder as one file, which makes a whole build faster" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

include(cmake/Dependencies.cmake)
include(cmake/Unity.cmake)

# Fused multiply-add would make orders and transformed values differ between machines.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # GCC 12 warns falsely inside std::string.
endif()

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(batchmill STATIC ${library_sources})
add_library(batchmill::batchmill ALIAS batchmill)
target_compile_features(batchmill PUBLIC cxx_std_20)
target_include_directories(batchmill
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE src)
target_link_libraries(batchmill PRIVATE ${BATCHMILL_LIBRARIES})
set_source_files_properties(src/core/host.cpp
  PROPERTIES COMPILE_DEFINITIONS BATCHMILL_VERSION="${PROJECT_VERSION}")
if(TARGET batchmill::blosc2)
  set_source_files_properties(src/codec/blosc2.cpp
    PROPERTIES COMPILE_DEFINITIONS BATCHMILL_HAS_BLOSC2)
endif()
batchmill_unite_folders(batchmill)

# For the parts of this project that also use the headers in src/.
add_library(batchmill_internal INTERFACE)
target_include_directories(batchmill_internal INTERFACE src)
target_link_libraries(batchmill_internal INTERFACE batchmill ${BATCHMILL_LIBRARIES})

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(batchmill_cli ${cli_sources})
set_target_properties(batchmill_cli PROPERTIES OUTPUT_NAME batchmill)
target_link_libraries(batchmill_cli PRIVATE batchmill_internal CLI11::CLI11)
# Parsing arguments and printing need no speed, and their headers take minutes to optimise.
target_compile_options(batchmill_cli PRIVATE -O0)
batchmill_unite_folders(batchmill_cli)

include(cmake/Install.cmake)

if(BATCHMILL_PYTHON)
  add_subdirectory(python)
endif()
if(BATCHMILL_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(examples/cpp)
  add_executable(inflate_limit bench/inflate_limit.cpp)
  target_link_libraries(inflate_limit PRIVATE batchmill::deflate Threads::Threads)
  add_executable(jpeg_limit bench/jpeg_limit.cpp)
  target_link_libraries(jpeg_limit PRIVATE JPEG::JPEG Threads::Threads)
endif()
