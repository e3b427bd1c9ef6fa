#!/usr/bin/env bash
# Checks and measures one GPU, within 8 minutes. It runs from the folder that `make gpu-pack` packs.
#
#   tar xf gpu-check.tar.gz && gpu-check/run [DEVICE]     cuda by default
#
# The parts come in the order of their importance: right results first, and then speed. Those in
# Python need version 3.12 or later (from Debian's packages, the version that built the pack) with
# pytest, SciPy and h5py; for arrays PyTorch and CuPy, or on OpenCL pyopencl, whose device
# PYOPENCL_CTX chooses. VOXMILL_CHECK_SECONDS sets another limit for the whole.
set -uo pipefail
here=$(cd "$(dirname "$0")" && pwd)
device=${1:-cuda}
limit=${VOXMILL_CHECK_SECONDS:-470}
export VOXMILL_TEST_DEVICE=$device PATH="$here/bin:$PATH" PYTHONPATH="$here/python" PYTHONUNBUFFERED=1
wheels=$(python3 -c 'import glob, sys; print(*(d for p in sys.path for d in glob.glob(p + "/nvidia/*/lib")), sep=":")')
export VOXMILL_GPU_LIBRARIES="${VOXMILL_GPU_LIBRARIES:-}:$wheels"
verdicts=()
status=0

# Runs a part for at most a percentage of the limit, so that one that hangs leaves time for others.
part() {
  local name=$1 seconds=$((limit * $2 / 100)) start=$SECONDS verdict="NO TIME"
  ((seconds <= limit - SECONDS)) || seconds=$((limit - SECONDS))
  printf '\n== %s\n' "$name"
  if ((seconds > 0)); then
    timeout --kill-after=5 "$seconds" "${@:3}" < /dev/null
    case $? in
      0) verdict=passed ;;
      124 | 137) verdict="TIMED OUT" ;;
      *) verdict=FAILED ;;
    esac
  fi
  [[ $verdict == passed ]] || status=1
  verdicts+=("$(printf '%-10s %4d s  %s' "$verdict" $((SECONDS - start)) "$name")")
}

pytest=(python3 -m pytest -q --tb=short -p no:cacheprovider --rootdir "$here" -c /dev/null)
searches="match or scores"
part "the devices" 5 voxmill devices
part "searches give the right scores and picks" 20 "${pytest[@]}" "$here/tests/test_commands.py" -k "$searches"
part "each kernel agrees with its definition" 40 voxmill_tests --gtest_filter='Contract.*' --gtest_brief=1
part "commands give what the CPU gives" 30 "${pytest[@]}" "$here/tests/test_commands.py" -k "not ($searches)"
if [[ $device == cuda* ]] || python3 -c 'import cupy' 2> /dev/null; then
  part "the speed of matching, against CuPy" 25 python3 "$here/python/gpu_match.py" "$device"
fi
part "the rates of kernels" 15 voxmill_gpu_rates "$device"
part "arrays on the device" 15 "${pytest[@]}" "$here/tests/test_arrays.py"
if [[ $device == cuda* ]]; then
  part "CuPy's arrays" 15 env VOXMILL_TEST_LIBRARY=cupy "${pytest[@]}" "$here/tests/test_arrays.py"
fi

printf '\n== Summary\n'
printf '%s\n' "${verdicts[@]}"
exit $status
