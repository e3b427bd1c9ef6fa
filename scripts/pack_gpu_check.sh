#!/usr/bin/env bash
# Gathers in build/gpu-check all that scripts/gpu_check.sh needs, so that the folder can be taken to
# a machine that has a GPU and can install nothing.
set -euo pipefail
cd "$(dirname "$0")/.."
out=build/gpu-check
rm -rf "$out"
mkdir -p "$out"/{bin,lib,python}

programs=(build/voxmill build/tests/voxmill_tests build/bench/voxmill_gpu_rates)
cp "${programs[@]}" "$out/bin"
cp -rL build/python/voxmill tests/python/{matching_reference,scans}.py bench/gpu_match.py "$out/python"
cp -r tests/device "$out/tests"
cp scripts/gpu_check.sh "$out/run"
# All but the C library, which must be the machine's own.
ldd "${programs[@]}" | awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|resolv)\.so/ { print $3 }' |
  sort -u | xargs -I {} cp -Ln {} "$out/lib"
find "$out" -name __pycache__ -prune -exec rm -r {} +
"$("${CXX:-g++}" -print-prog-name=strip)" "$out"/bin/* "$out"/lib/* "$out"/python/voxmill/*.so
