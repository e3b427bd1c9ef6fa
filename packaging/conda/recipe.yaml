# The conda package: the command and the Python package, linked to conda-forge's libraries.
# `make conda` builds and tests it.

context:
  version: "0.2.0"

package:
  name: voxmill
  version: ${{ version }}

source:
  - path: ../..
  # conda-forge has no VkFFT. scripts/setup.sh unpacks the version of requirements/sources.txt.
  - path: ../../.deps/sources/pyvkfft/src/VkFFT
    use_gitignore: false
    target_directory: vkfft

build:
  number: 0
  script:
    # rattler-build's own choice is Make, with one job.
    - export CMAKE_GENERATOR=Ninja CMAKE_BUILD_PARALLEL_LEVEL=$CPU_COUNT
    - $PYTHON -m pip install . --no-deps --no-build-isolation --verbose
      -Cbuild-dir=build -Ccmake.define.VOXMILL_VKFFT_INCLUDE="$SRC_DIR/vkfft/vkFFT"

requirements:
  build:
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - cmake >=3.26
    - ninja
  host:
    - python
    - pip
    - scikit-build-core >=0.11
    - nanobind >=2.9,<4
    - libhwy
    - blosc
    - zstd
    - lz4-c
    - libdeflate
    - isa-l
    - xxhash
    - zlib
    - bzip2
    - libtiff >=4.5
    - hdf5 * nompi*
    - liblzf
    - libzip
    - libpng
    - cfitsio
    - libcurl
    - openssl
    - gemmi >=0.7
    - opencl-headers
    - pugixml
    - nlohmann_json
    - cli11
    - fmt
  run:
    - python
    - numpy >=1.26

tests:
  - python:
      imports:
        - voxmill
      pip_check: true
  - script:
      - voxmill --version | grep -Fw ${{ version }}
      - python check.py
    files:
      recipe:
        - check.py
    requirements:
      run:
        - tifffile
        - zarr >=3.1

about:
  summary: Huge scientific volumes from raw files to results, under a memory cap
  license: MIT
  license_file:
    - LICENSE
    - vkfft/LICENSE
