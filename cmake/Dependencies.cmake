# Finds the libraries. Nothing is downloaded: a missing one stops with the line that installs it.

find_package(Threads REQUIRED)

function(voxmill_missing name conda debian)
  message(FATAL_ERROR
    "${name} was not found. Run `make setup`, or install it with one of:\n"
    "  conda install -c conda-forge ${conda}\n"
    "  sudo apt-get install ${debian}\n")
endfunction()

# For libraries that have CMake files on both routes. Further arguments go to find_package.
macro(voxmill_find_package name conda debian)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    voxmill_missing("${name} ${ARGN}" ${conda} ${debian})
  endif()
endmacro()

# For C libraries that have none, or not on both. Makes the target voxmill_<name>.
# Further arguments are subfolders to look in.
function(voxmill_find_library name header conda debian)
  find_path(VOXMILL_${name}_INCLUDE ${header} PATH_SUFFIXES ${ARGN})
  find_library(VOXMILL_${name}_LIBRARY ${name} PATH_SUFFIXES ${ARGN})
  if(NOT VOXMILL_${name}_INCLUDE OR NOT VOXMILL_${name}_LIBRARY)
    voxmill_missing(lib${name} ${conda} ${debian})
  endif()
  add_library(voxmill_${name} UNKNOWN IMPORTED)
  set_target_properties(voxmill_${name} PROPERTIES
    IMPORTED_LOCATION ${VOXMILL_${name}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${VOXMILL_${name}_INCLUDE})
endfunction()

voxmill_find_package(fmt fmt libfmt-dev 9)
voxmill_find_package(hwy libhwy libhwy-dev)
voxmill_find_package(nlohmann_json nlohmann_json nlohmann-json3-dev)
voxmill_find_package(pugixml pugixml libpugixml-dev)
voxmill_find_package(CLI11 cli11 libcli11-dev)
voxmill_find_package(TIFF libtiff libtiff-dev 4.5)
voxmill_find_library(blosc blosc.h blosc libblosc-dev)
voxmill_find_library(zstd zstd.h zstd libzstd-dev)
voxmill_find_library(lz4 lz4.h lz4-c liblz4-dev)
voxmill_find_library(deflate libdeflate.h libdeflate libdeflate-dev)
voxmill_find_library(isal isa-l/crc.h isa-l libisal-dev)
voxmill_find_library(xxhash xxhash.h xxhash libxxhash-dev)
voxmill_find_library(z zlib.h zlib zlib1g-dev)
voxmill_find_library(bz2 bzlib.h bzip2 libbz2-dev)
voxmill_find_library(lzf liblzf/lzf.h liblzf liblzf-dev)
voxmill_find_library(hdf5 hdf5.h hdf5 libhdf5-dev hdf5/serial)
voxmill_find_library(zip zip.h libzip libzip-dev)
voxmill_find_library(png png.h libpng libpng-dev)
voxmill_find_library(cfitsio fitsio.h cfitsio libcfitsio-dev)
voxmill_find_library(curl curl/curl.h libcurl libcurl4-openssl-dev)
voxmill_find_library(crypto openssl/hmac.h openssl libssl-dev)

# gemmi comes as its source package, as headers alone (Debian), or with a library. Each holds pocketfft.
find_path(VOXMILL_gemmi_INCLUDE gemmi/third_party/pocketfft_hdronly.h)
if(NOT VOXMILL_gemmi_INCLUDE)
  voxmill_missing(gemmi gemmi "gemmi-dev tao-pegtl-dev")
endif()
add_library(voxmill_gemmi INTERFACE IMPORTED)
target_include_directories(voxmill_gemmi INTERFACE ${VOXMILL_gemmi_INCLUDE})
cmake_path(REPLACE_FILENAME VOXMILL_gemmi_INCLUDE src OUTPUT_VARIABLE gemmi_source)
if(EXISTS ${gemmi_source}/mmcif.cpp)
  set(gemmi_files mmcif pdb polyheur resinfo symmetry)
  list(TRANSFORM gemmi_files REPLACE ".+" ${gemmi_source}/\\0.cpp)
  voxmill_unit(gemmi_unit gemmi ${gemmi_files})
  set_source_files_properties(${gemmi_unit} PROPERTIES COMPILE_OPTIONS "${VOXMILL_LIGHT_OPTIMISATION};-w")
  list(APPEND VOXMILL_LIBRARY_UNITS ${gemmi_unit})
else()
  find_library(VOXMILL_gemmi_LIBRARY gemmi_cpp)
  if(VOXMILL_gemmi_LIBRARY)
    target_link_libraries(voxmill_gemmi INTERFACE ${VOXMILL_gemmi_LIBRARY})
  endif()
endif()

set(VOXMILL_LIBRARIES
  Threads::Threads ${CMAKE_DL_LIBS} voxmill_fmt hwy::hwy nlohmann_json::nlohmann_json pugixml::pugixml TIFF::TIFF
  voxmill_blosc voxmill_zstd voxmill_lz4 voxmill_deflate voxmill_isal voxmill_xxhash voxmill_z voxmill_bz2
  voxmill_lzf voxmill_hdf5 voxmill_zip voxmill_png voxmill_cfitsio voxmill_curl voxmill_crypto voxmill_gemmi)
