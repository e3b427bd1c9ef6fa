# The GPU back ends need only OpenCL's headers to build, and for matching on OpenCL those of VkFFT.

find_path(VOXMILL_OPENCL_INCLUDE CL/cl.h)
if(NOT VOXMILL_OPENCL_INCLUDE)
  voxmill_missing("CL/cl.h" opencl-headers opencl-c-headers)
endif()
target_include_directories(voxmill_objects SYSTEM PRIVATE ${VOXMILL_OPENCL_INCLUDE})

# Kernels are compiled at run time, from text that the library holds. Each is known by its file's name.
file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS src/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_files})
set(kernel_texts "")
foreach(file IN LISTS kernel_files)
  get_filename_component(name ${file} NAME_WE)
  if(DEFINED kernel_file_${name})
    message(FATAL_ERROR "${file} and ${kernel_file_${name}} have the same name. Rename one.")
  endif()
  set(kernel_file_${name} ${file})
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

option(VOXMILL_VKFFT "Match on OpenCL, which needs VkFFT" ON)
if(VOXMILL_VKFFT)
  find_path(VOXMILL_VKFFT_INCLUDE vkFFT.h PATH_SUFFIXES vkFFT)
  if(NOT VOXMILL_VKFFT_INCLUDE)
    message(FATAL_ERROR
      "VkFFT was not found, which matching needs on OpenCL. Run `make setup`, or install it with:\n"
      "  sudo apt-get install libvkfft-dev\n"
      "To build without it, set -DVOXMILL_VKFFT=OFF.\n")
  endif()
  target_include_directories(voxmill_objects SYSTEM PRIVATE ${VOXMILL_VKFFT_INCLUDE})
  # It only prints source text, and takes minutes to optimise.
  set_source_files_properties(src/device/gpu/vkfft.cpp PROPERTIES
    COMPILE_DEFINITIONS VOXMILL_HAS_VKFFT COMPILE_OPTIONS "-O0;-w")
endif()
