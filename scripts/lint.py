"""Runs every linter but the slow clang-tidy. With --fix, formats the code and runs nothing else."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# A folder of src/ includes only from those on earlier lines.
LAYERS = [
    ["base"],
    ["codec"],
    ["store"],
    ["device"],
    ["volume"],
    ["zarr", "hdf5"],
    ["formats"],
    ["engine"],
    ["pyramid", "statistics", "scan", "match", "tracks", "validate", "preview"],
    ["api"],
]
RANK = {folder: rank for rank, folders in enumerate(LAYERS) for folder in folders}


def sources() -> list[Path]:
    folders = ["include", "src", "cli", "python", "tests", "bench", "examples", "cmake"]
    found = [path for folder in folders for path in Path(folder).rglob("*")]
    return sorted(path for path in found if path.suffix in (".h", ".cpp", ".cl"))


def may_include(path: Path, header: str) -> bool:
    folder = header.split("/")[0]
    if path.parts[0] == "tests" or path.name == "gpu_rates.cpp":
        return True
    if folder == "hwy":
        return path.is_relative_to("src/device/cpu")
    if folder not in RANK:
        return True
    if path.parts[0] != "src":
        return False
    if header.startswith(("device/cpu/", "device/gpu/")):
        return path.parent == Path("src/device") or path.is_relative_to(f"src/{header[:10]}")
    return folder == path.parts[1] or RANK[folder] < RANK[path.parts[1]]


def check_includes() -> bool:
    faults = [
        f"{path}: must not include {header}"
        for path in sources()
        for header in re.findall(r'^#include [<"](.+?/.+?)[>"]', path.read_text(), re.MULTILINE)
        if not may_include(path, header)
    ]
    faults += [f"{path}: has no layer" for path in Path("src").iterdir() if path.name not in RANK]
    sys.stdout.writelines(f"{fault}\n" for fault in faults)
    return not faults


def passes(*command: str | Path) -> bool:
    return subprocess.run(command).returncode == 0


def main() -> int:
    os.chdir(ROOT)
    if "--fix" in sys.argv:
        results = [
            passes("clang-format", "-i", *sources()),
            passes("ruff", "format", "--quiet"),
            passes("ruff", "check", "--quiet", "--fix"),
        ]
    else:
        results = [
            check_includes(),
            passes("clang-format", "--dry-run", "--Werror", *sources()),
            passes("ruff", "format", "--check"),
            passes("ruff", "check"),
            passes("mypy"),
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
