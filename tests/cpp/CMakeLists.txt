file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(batchmill_tests ${test_sources})
target_link_libraries(batchmill_tests PRIVATE batchmill_internal GTest::gmock GTest::gtest_main)
target_compile_definitions(batchmill_tests
  PRIVATE BATCHMILL_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
add_test(NAME batchmill_tests COMMAND batchmill_tests)
