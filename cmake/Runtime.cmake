# Which C++ runtime the command and the Python module use. They link the target voxmill_runtime.
#
# A process can load only one libstdc++.so, and other packages bring the system's. So a build by a
# newer compiler, such as conda's, holds its own copy and hides it. No object and no exception of
# that copy may then pass to or from a shared C++ library: fmt and gemmi are compiled in, and
# pugixml and Highway are called with plain values alone.

add_library(voxmill_runtime INTERFACE IMPORTED)
add_library(voxmill_fmt INTERFACE IMPORTED)
if(NOT VOXMILL_STATIC_RUNTIME)
  target_link_libraries(voxmill_fmt INTERFACE fmt::fmt)
  return()
endif()

if(VOXMILL_gemmi_LIBRARY)
  message(FATAL_ERROR "VOXMILL_STATIC_RUNTIME needs gemmi's source package, not its library. Run `make setup`.")
endif()
get_target_property(fmt_include fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(voxmill_fmt INTERFACE ${fmt_include})
list(APPEND VOXMILL_LIBRARY_UNITS ${CMAKE_CURRENT_LIST_DIR}/fmt.cpp)

target_link_options(voxmill_runtime INTERFACE -static-libstdc++ LINKER:--exclude-libs,ALL)
# The compiler's helpers for arithmetic come from libgcc.a, as old systems lack some. The unwinder
# is not in there and stays the system's, because all frames of a stack must use the same one.
target_link_libraries(voxmill_runtime INTERFACE Threads::Threads -lgcc)
