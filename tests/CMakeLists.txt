voxmill_find_package(GTest gtest "libgtest-dev libgmock-dev")
voxmill_find_library(rapidcheck rapidcheck.h rapidcheck librapidcheck-dev)

if(VOXMILL_SANITIZE STREQUAL thread)
  set(test_sources cpp/engine_test.cpp cpp/computed_source_test.cpp cpp/store_test.cpp cpp/zarr_test.cpp)
else()
  file(GLOB test_sources CONFIGURE_DEPENDS cpp/*.cpp)
  list(APPEND test_sources fuzz/targets.cpp fuzz/kept_test.cpp)
endif()
voxmill_unit(test_unit tests ${test_sources})
add_executable(voxmill_tests ${test_unit})
target_link_libraries(voxmill_tests PRIVATE voxmill_objects GTest::gtest_main voxmill_rapidcheck)
# Tests spend their time in the engine, and compile in half the time without optimisation.
target_compile_options(voxmill_tests PRIVATE -O0)

if(VOXMILL_SANITIZE STREQUAL address)
  add_executable(voxmill_fuzz fuzz/main.cpp fuzz/targets.cpp)
  target_link_libraries(voxmill_fuzz PRIVATE voxmill_objects)
  target_link_options(voxmill_fuzz PRIVATE -fsanitize=fuzzer)
endif()
if(VOXMILL_SANITIZE)
  return()
endif()

# It sees the public headers alone, as a user's program does.
add_library(public_api OBJECT compatibility/public_api.cpp)
target_include_directories(public_api PRIVATE ../include)
target_compile_options(public_api PRIVATE -O0)

# The test double of CUDA. NVIDIA's headers come from its wheels, which scripts/setup.sh installs.
if(EXISTS "${VOXMILL_NVIDIA}")
  file(GLOB double_sources CONFIGURE_DEPENDS cuda/*.cpp)
  voxmill_unit(double_unit cuda_double ${double_sources})
  add_library(cuda_double MODULE ${double_unit})
  foreach(package cuda_runtime cuda_nvrtc cuda_nvcc cufft)
    target_include_directories(cuda_double SYSTEM PRIVATE ${VOXMILL_NVIDIA}/${package}/include)
  endforeach()
  target_include_directories(cuda_double PRIVATE ../src)
  target_compile_definitions(cuda_double PRIVATE DOUBLE_COMPILER="${CMAKE_CXX_COMPILER}"
    DOUBLE_SHIM="${CMAKE_CURRENT_SOURCE_DIR}/cuda/kernel_shim.h")
  target_compile_options(cuda_double PRIVATE -fcx-limited-range)
  target_link_libraries(cuda_double PRIVATE Threads::Threads ${CMAKE_DL_LIBS} voxmill_runtime)
  set_target_properties(cuda_double PROPERTIES CXX_VISIBILITY_PRESET default)
endif()

# Preloaded into the command, to make its calls to the system fail.
file(GLOB fault_sources CONFIGURE_DEPENDS faults/*.cpp)
add_library(faults MODULE ${fault_sources})
target_link_libraries(faults PRIVATE Threads::Threads ${CMAKE_DL_LIBS} voxmill_runtime)
set_target_properties(faults PROPERTIES CXX_VISIBILITY_PRESET default)
