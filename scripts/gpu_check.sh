#!/usr/bin/env bash
# Checks and measures one GPU. It runs from the folder that `make gpu-check` packs.
#
#   build/gpu-check/run [DEVICE]     cuda by default
#
# Its later parts need the Python version that built it, with pytest, SciPy, h5py and CuPy; and for
# arrays PyTorch, or on OpenCL pyopencl, whose device PYOPENCL_CTX chooses.
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
device=${1:-cuda}
export VOXMILL_TEST_DEVICE=$device PATH="$here/bin:$PATH" PYTHONPATH="$here/python"
export LD_LIBRARY_PATH="$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" PYTHONUNBUFFERED=1
wheels=$(python3 -c 'import glob, sys; print(*(d for p in sys.path for d in glob.glob(p + "/nvidia/*/lib")), sep=":")')
export VOXMILL_GPU_LIBRARIES="${VOXMILL_GPU_LIBRARIES:-}:$wheels"
failed=()

part() {
  printf '\n== %s\n' "$1"
  "${@:2}" || failed+=("$1")
}

pytest=(python3 -m pytest -q -p no:cacheprovider --rootdir "$here" -c /dev/null)
part "devices" voxmill devices
part "the contract" voxmill_tests --gtest_filter='Contract.*' --gtest_brief=1
part "rates" voxmill_gpu_rates "$device"
part "commands and arrays" "${pytest[@]}" "$here/tests"
if [[ $device == cuda* ]]; then
  part "CuPy's arrays" env VOXMILL_TEST_LIBRARY=cupy "${pytest[@]}" "$here/tests/test_arrays.py"
fi
if [[ $device == cuda* ]] || python3 -c 'import cupy' 2> /dev/null; then
  part "matching against CuPy" python3 "$here/python/gpu_match.py" "$device"
fi

((${#failed[@]} == 0)) || { printf '\nFailed: %s\n' "${failed[@]}"; exit 1; }
