add_executable(voxmill_floor floor.cpp)
target_link_libraries(voxmill_floor PRIVATE Threads::Threads voxmill_blosc voxmill_zstd)

add_executable(voxmill_gpu_rates gpu_rates.cpp)
target_include_directories(voxmill_gpu_rates PRIVATE ../src)
target_link_libraries(voxmill_gpu_rates PRIVATE voxmill_static voxmill_fmt voxmill_runtime)
