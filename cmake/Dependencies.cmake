# Finds the system libraries, and sets BATCHMILL_LIBRARIES to their targets.

set(batchmill_missing "")

macro(batchmill_find_package name debian_package)
  find_package(${name} QUIET ${ARGN})
  if(NOT ${name}_FOUND)
    list(APPEND batchmill_missing ${debian_package})
  endif()
endmacro()

# For libraries that ship no CMake package on some systems.
macro(batchmill_find_library name header debian_package)
  find_path(BATCHMILL_${name}_INCLUDE ${header} PATH_SUFFIXES lib${name} ${name})
  find_library(BATCHMILL_${name}_LIBRARY ${name})
  if(NOT BATCHMILL_${name}_INCLUDE OR NOT BATCHMILL_${name}_LIBRARY)
    list(APPEND batchmill_missing ${debian_package})
  elseif(NOT TARGET batchmill::${name})
    add_library(batchmill::${name} UNKNOWN IMPORTED)
    set_target_properties(batchmill::${name} PROPERTIES
      IMPORTED_LOCATION ${BATCHMILL_${name}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${BATCHMILL_${name}_INCLUDE})
  endif()
endmacro()

find_package(Threads REQUIRED)
batchmill_find_package(HDF5 libhdf5-dev COMPONENTS C)
batchmill_find_package(fmt libfmt-dev)
batchmill_find_package(nlohmann_json nlohmann-json3-dev)
batchmill_find_package(CURL libcurl4-openssl-dev)
batchmill_find_package(OpenSSL libssl-dev)
batchmill_find_package(pugixml libpugixml-dev)
batchmill_find_package(ZLIB zlib1g-dev)
batchmill_find_package(JPEG libjpeg-dev)
batchmill_find_library(spng spng.h libspng-dev)
batchmill_find_library(webp webp/decode.h libwebp-dev)
batchmill_find_library(webpdemux webp/demux.h libwebp-dev)
batchmill_find_library(zimg zimg.h libzimg-dev)
batchmill_find_library(archive archive.h libarchive-dev)
batchmill_find_library(minizip minizip/unzip.h libminizip-dev)
batchmill_find_library(deflate libdeflate.h libdeflate-dev)
batchmill_find_library(zstd zstd.h libzstd-dev)
batchmill_find_library(lz4 lz4.h liblz4-dev)
batchmill_find_library(lzf lzf.h liblzf-dev)
batchmill_find_library(blosc blosc.h libblosc-dev)
batchmill_find_library(jsoncpp json/reader.h libjsoncpp-dev)
batchmill_find_library(isal isa-l/crc.h libisal-dev)
if(PROJECT_NAME STREQUAL "batchmill")
  batchmill_find_package(CLI11 libcli11-dev)
endif()
if(BATCHMILL_TESTS)
  batchmill_find_package(GTest libgmock-dev)
endif()

if(batchmill_missing)
  list(JOIN batchmill_missing " " batchmill_missing)
  message(FATAL_ERROR "batchmill needs system libraries that were not found. "
    "On Debian or Ubuntu, run:\n  sudo apt-get install ${batchmill_missing}\n")
endif()

set(BATCHMILL_LIBRARIES
  Threads::Threads HDF5::HDF5 fmt::fmt nlohmann_json::nlohmann_json CURL::libcurl OpenSSL::Crypto
  pugixml::pugixml ZLIB::ZLIB batchmill::archive batchmill::deflate batchmill::zstd batchmill::lz4
  batchmill::lzf batchmill::blosc batchmill::isal batchmill::jsoncpp batchmill::minizip
  JPEG::JPEG batchmill::spng batchmill::webpdemux batchmill::webp batchmill::zimg)

# HDF5's blosc2 filter is built in only where the system has its library, as Debian 13 does.
find_path(BATCHMILL_blosc2_INCLUDE b2nd.h)
find_library(BATCHMILL_blosc2_LIBRARY blosc2)
if(BATCHMILL_blosc2_INCLUDE AND BATCHMILL_blosc2_LIBRARY)
  batchmill_find_library(blosc2 b2nd.h libblosc2-dev)
  list(APPEND BATCHMILL_LIBRARIES batchmill::blosc2)
endif()
