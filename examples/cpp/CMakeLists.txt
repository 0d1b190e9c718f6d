cmake_minimum_required(VERSION 3.25)
project(batchmill_example LANGUAGES CXX)

if(NOT TARGET batchmill::batchmill)
  find_package(batchmill REQUIRED)
endif()
add_executable(load_batches load_batches.cpp)
target_link_libraries(load_batches PRIVATE batchmill::batchmill)
