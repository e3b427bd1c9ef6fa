voxmill_find_package(GTest gtest "libgtest-dev libgmock-dev")
voxmill_find_library(rapidcheck rapidcheck.h rapidcheck librapidcheck-dev)

file(GLOB test_sources CONFIGURE_DEPENDS cpp/*.cpp)
add_executable(voxmill_tests ${test_sources})
target_link_libraries(voxmill_tests PRIVATE voxmill_objects GTest::gtest_main voxmill_rapidcheck)
# Tests spend their time in the engine, and compile in half the time without optimisation.
target_compile_options(voxmill_tests PRIVATE -O0)
