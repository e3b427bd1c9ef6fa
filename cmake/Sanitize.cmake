# Flags and sources of the two builds that run under sanitizers.

set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer")
set(VOXMILL_VKFFT OFF CACHE BOOL "")

if(VOXMILL_SANITIZE STREQUAL address)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS VOXMILL_ADDRESS_SANITIZER)
  # libFuzzer follows only the code that reads files, which keeps the arithmetic quick.
  set(VOXMILL_FUZZED_SOURCES
    "/src/(base|text|recipe|codec|store|zarr|hdf5|formats|columns|volume|tasks/(tracks|validate|match/(rotations/npy|picks/pick_reading|result|filters/tilt_files)))")
elseif(VOXMILL_SANITIZE STREQUAL thread)
  set(sanitizers -fsanitize=thread)
  # The engine and what it stands on. A race does not depend on the instruction set.
  list(FILTER engine_sources INCLUDE REGEX "/src/(base|text|recipe|codec|store|device|volume|zarr|engine|ops)/")
  add_compile_definitions(HWY_COMPILE_ONLY_STATIC)
else()
  message(FATAL_ERROR "VOXMILL_SANITIZE must be address or thread, not '${VOXMILL_SANITIZE}'.")
endif()
add_compile_options(${sanitizers})
add_link_options(${sanitizers})

# conda's clang brings GNU's iconv, whose header hides the C library's.
cmake_path(GET CMAKE_CXX_COMPILER PARENT_PATH compiler_folder)
find_library(VOXMILL_CLANG_ICONV iconv PATHS ${compiler_folder}/../lib NO_DEFAULT_PATH)
if(VOXMILL_CLANG_ICONV)
  list(APPEND VOXMILL_LIBRARIES ${VOXMILL_CLANG_ICONV})
endif()
