add_executable(voxmill_floor floor.cpp)
target_link_libraries(voxmill_floor PRIVATE Threads::Threads voxmill_blosc voxmill_zstd)
