#!/usr/bin/env bash
# Converts and draws a volume, or without an argument a synthetic stack, in the folder demo/.
set -euo pipefail
input=${1:-}
mkdir -p demo
if [[ ! $input ]]; then
  input=demo/stack.tif
  python -c 'from bench.synthetic import write_stack; write_stack("demo/stack.tif", (128, 768, 768))'
fi
name=$(basename "${input/#\~/$HOME}")
output="demo/${name%%.*}.ome.zarr"
voxmill convert "${input/#\~/$HOME}" "$output" --overwrite
voxmill info "$output"
image=$(python -c 'import sys, voxmill; print([*voxmill.list_images(sys.argv[1]), sys.argv[1]][0])' "$output")
voxmill preview "$image" "${output%.ome.zarr}.png" --max --overwrite
echo
echo "To have voxmill on the PATH and in Python: source .deps/activate"
