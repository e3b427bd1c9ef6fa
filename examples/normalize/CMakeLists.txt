# Install voxmill with `cmake --install build --prefix P`, and configure this with
# -DCMAKE_PREFIX_PATH=P.
cmake_minimum_required(VERSION 3.22)
project(normalize_example LANGUAGES CXX)

find_package(voxmill REQUIRED)
add_executable(normalize_example main.cpp)
target_link_libraries(normalize_example PRIVATE voxmill::voxmill)
