# The toolchain and libraries on the conda-forge route; scripts/setup.sh creates it in .deps/.
name: voxmill
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=14
  - binutils
  - sysroot_linux-64=2.28
  - cmake>=3.25,<5
  - ninja
  - ccache
  - python=3.12
  - pip
  - libhwy=1.4
  - blosc=1.21
  - zstd=1.5.7
  - lz4-c=1.10
  - libdeflate=1.*
  - isa-l=2.*
  - xxhash=0.8
  - zlib=1.3
  - bzip2=1.0
  - libtiff=4.7
  - hdf5=2.*=nompi*
  - liblzf=3.6
  - libzip=1.*
  - libpng=1.6
  - cfitsio=4.*
  - libcurl=8.*
  - openssl=3.*
  - opencl-headers
  - pugixml=1.15
  - nlohmann_json=3.12
  - cli11=2.*
  - fmt=12.*
  - gtest=1.*
  - rapidcheck
