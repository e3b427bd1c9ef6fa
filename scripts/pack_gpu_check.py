"""Gathers what scripts/gpu_check.sh needs, for a machine with a GPU that can install nothing.

It fills the folder build/gpu-check, and packs that as dist/gpu-check.tar.gz.
"""

import shutil
import sys
import tarfile

from libraries import CXX_RUNTIME, ROOT, gather, look_in, resolved, strip

BUILD = ROOT / "build"
PACK = BUILD / "gpu-check"
ARCHIVE = ROOT / "dist/gpu-check.tar.gz"
MOST_BYTES = 40 * 2**20

PROGRAMS = [BUILD / "voxmill", BUILD / "tests/voxmill_tests", BUILD / "bench/voxmill_gpu_rates"]
MODULES = ["tests/python/matching_reference.py", "tests/python/scans.py", "bench/gpu_match.py"]


def fill() -> None:
    shutil.rmtree(PACK, ignore_errors=True)
    caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(BUILD / "python/voxmill", PACK / "python/voxmill", ignore=caches)
    shutil.copytree(ROOT / "tests/device", PACK / "tests", ignore=caches)
    for name in MODULES:
        shutil.copy(ROOT / name, PACK / "python")
    shutil.copy(ROOT / "scripts/gpu_check.sh", PACK / "run")

    gather(PROGRAMS, PACK / "lib")
    for module in PACK.glob("python/voxmill/*.so"):
        strip(module)
        look_in(module, "$ORIGIN/../../lib")
    (PACK / "bin").mkdir()
    for program in PROGRAMS:
        shutil.copy(program, PACK / "bin")
        strip(PACK / "bin" / program.name)
        look_in(PACK / "bin" / program.name, "$ORIGIN/../lib")

    # GoogleTest needs the compiler's own runtime, which must stay out of Python's way.
    (PACK / "runtime").mkdir()
    for name, path in resolved(BUILD / "tests/voxmill_tests").items():
        if CXX_RUNTIME.match(name):
            shutil.copy(path, PACK / "runtime" / name)
            strip(PACK / "runtime" / name)
    look_in(PACK / "bin/voxmill_tests", "$ORIGIN/../runtime:$ORIGIN/../lib")


def main() -> None:
    fill()
    ARCHIVE.parent.mkdir(exist_ok=True)
    with tarfile.open(ARCHIVE, "w:gz", compresslevel=6) as archive:
        archive.add(PACK, PACK.name)
    size = ARCHIVE.stat().st_size
    print(f"{ARCHIVE}: {size / 2**20:.0f} MiB")
    if size >= MOST_BYTES:
        sys.exit("The archive must be smaller than 40 MiB, to be easy to take along.")


if __name__ == "__main__":
    main()
