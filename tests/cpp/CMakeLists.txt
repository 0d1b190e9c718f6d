file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(batchmill_tests ${test_sources})
target_include_directories(batchmill_tests PRIVATE .)
target_link_libraries(batchmill_tests PRIVATE batchmill_internal GTest::gmock GTest::gtest_main)
target_compile_options(batchmill_tests PRIVATE -O0)
target_compile_definitions(batchmill_tests
  PRIVATE BATCHMILL_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
batchmill_unite_folders(batchmill_tests)
add_test(NAME batchmill_tests COMMAND batchmill_tests)
