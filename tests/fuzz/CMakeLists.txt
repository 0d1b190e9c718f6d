# libFuzzer targets for the parsers that batchmill has of its own. This is a project by itself, for
# Clang, that compiles only the few sources which the parsers need. run.sh builds and runs it.
cmake_minimum_required(VERSION 3.25)
project(batchmill_fuzz LANGUAGES C CXX)

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "libFuzzer needs Clang; set CXX to clang++")
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
include(${root}/cmake/Dependencies.cmake)

add_compile_options(-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS
  -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined)

set(sources
  core/array core/dtype core/memory core/schema core/sync core/text
  codec/checksums codec/decompress codec/filters codec/pickle codec/pickle_graph codec/shuffle
  codec/images/orientation
  cache/file cache/format core/rows codec/pack_row codec/row_record codec/stored_record
  codec/unpack_row codec/unselected_genes
  codec/bitshuffle codec/blosc2 codec/item_filters codec/utf32 chunked/numpy_type chunked/type
  core/batch containers/zarr/codecs containers/zarr/data_type containers/zarr/fill_value
  containers/zarr/attribute containers/zarr/documents containers/node
  containers/zarr/framing containers/zarr/json containers/zarr/metadata
  core/environment core/host core/interruption core/launcher io/page_cache io/url
  io/descriptor io/text_lines io/archives/gzip_stream containers/numpy/header containers/numpy/literal
  formats/arrays/megatron_index formats/cells/market_reader formats/cells/name_lists
  dataset/schema_json engine/position
  formats/archives/cifar formats/archives/idx containers/hdf5/global_heap)
list(TRANSFORM sources REPLACE ".+" "${root}/src/\\0.cpp")
add_library(parsers STATIC ${sources})
target_include_directories(parsers PUBLIC ${root}/include ${root}/src)
set_source_files_properties(${root}/src/core/host.cpp
  PROPERTIES COMPILE_DEFINITIONS BATCHMILL_VERSION="fuzz")
# That check would link in Folder, and all of io/ with it.
set_source_files_properties(${root}/src/containers/zarr/documents.cpp
  PROPERTIES COMPILE_OPTIONS -fno-sanitize=vptr)
target_link_libraries(parsers PUBLIC fmt::fmt nlohmann_json::nlohmann_json
  batchmill::deflate batchmill::zstd batchmill::lz4 batchmill::lzf batchmill::blosc batchmill::isal
  batchmill::jsoncpp OpenSSL::Crypto CURL::libcurl ZLIB::ZLIB)

file(GLOB targets CONFIGURE_DEPENDS *_fuzz.cpp)
foreach(source IN LISTS targets)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE parsers)
endforeach()
