# The GPU back ends need only OpenCL's headers to build, and for matching on OpenCL those of VkFFT.

find_path(VOXMILL_OPENCL_INCLUDE CL/cl.h)
if(NOT VOXMILL_OPENCL_INCLUDE)
  voxmill_missing("CL/cl.h" opencl-headers opencl-c-headers)
endif()
target_include_directories(voxmill_objects SYSTEM PRIVATE ${VOXMILL_OPENCL_INCLUDE})

# Compiled at run time, from text that the library holds.
file(GLOB kernel_files CONFIGURE_DEPENDS src/device/gpu/kernels/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_files})
set(kernel_texts "")
foreach(file IN LISTS kernel_files)
  get_filename_component(name ${file} NAME_WE)
  file(READ ${file} text)
  string(APPEND kernel_texts "  if (name == \"${name}\") return R\"kernel(${text})kernel\";\n")
endforeach()
file(CONFIGURE OUTPUT kernel_text.cpp @ONLY CONTENT [[
#include <string_view>
namespace voxmill::gpu {
std::string_view kernel_text(std::string_view name) {
@kernel_texts@  return {};
}
}
]])
target_sources(voxmill_objects PRIVATE ${PROJECT_BINARY_DIR}/kernel_text.cpp)

option(VOXMILL_VKFFT "Match on OpenCL, if VkFFT is found" ON)
find_path(VOXMILL_VKFFT_INCLUDE vkFFT.h PATHS /usr/include /usr/local/include PATH_SUFFIXES vkFFT)
if(VOXMILL_VKFFT AND VOXMILL_VKFFT_INCLUDE)
  # Alone in a folder, since a compiler from conda must not see the system's other headers.
  file(GLOB vkfft_files ${VOXMILL_VKFFT_INCLUDE}/vkFFT*)
  file(COPY ${vkfft_files} DESTINATION ${PROJECT_BINARY_DIR}/vkfft FOLLOW_SYMLINK_CHAIN)
  target_include_directories(voxmill_objects SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/vkfft)
  # It only prints source text, and takes minutes to optimise.
  set_source_files_properties(src/device/gpu/vkfft.cpp PROPERTIES
    COMPILE_DEFINITIONS VOXMILL_HAS_VKFFT COMPILE_OPTIONS "-O0;-w")
endif()
