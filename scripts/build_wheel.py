"""Builds a wheel in dist/ that holds every library it needs but the C library, and their licences.

auditwheel cannot: it leaves the C++ library to the system, where that is often older than conda's,
and it takes the symbols of zlib-ng for those of a zlib that no system has.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Beside build/, where the compiler's cache finds the same relative paths.
BUILD = ROOT / "build-wheel"
CONDA = ROOT / ".deps/env"
PREFIX = CONDA if CONDA.exists() else Path("/usr")

C_LIBRARY = re.compile(r"lib(c|m|mvec|dl|rt|pthread|resolv|util)\.so")

# The command lies beside its libraries, wherever those are installed.
LAUNCHER = """#!python
import os
import signal
import sys

for number in signal.SIGPIPE, signal.SIGXFSZ:  # which Python ignores
    signal.signal(number, signal.SIG_DFL)
commands = (os.path.join(folder, "voxmill.libs", "voxmill") for folder in sys.path)
os.execv(next(filter(os.path.isfile, commands)), sys.argv)
"""

# Of libraries that are compiled in.
HEADERS = [
    PREFIX / "include/CLI/CLI.hpp",
    PREFIX / "include/nlohmann/json.hpp",
    PREFIX / "include/gemmi/third_party/pocketfft_hdronly.h",
    Path("/usr/include/tao/pegtl.hpp"),
    Path("/usr/include/vkFFT.h"),
]


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def only(folder: Path, pattern: str = "*") -> Path:
    (path,) = folder.glob(pattern)
    return path


def needed_libraries() -> dict[str, Path]:
    listing = run("ldd", BUILD / "voxmill")
    found = re.findall(r"(\S+) => (/.+) \(0x", listing)
    return {name: Path(path).resolve() for name, path in found if not C_LIBRARY.match(name)}


def binutil(name: str) -> str:
    return run("g++", f"-print-prog-name={name}").strip()


def bundle(tree: Path, libraries: dict[str, Path]) -> list[Path]:
    """Under names of their own, so that other packages' copies are not taken for them. Returns
    all binary files."""
    folder = tree / "voxmill.libs"
    folder.mkdir()
    own_names = {name: name.replace(".so", "-voxmill.so", 1) for name in libraries}
    for name, path in libraries.items():
        shutil.copy(path, folder / own_names[name])
    command = only(tree, "*.data/scripts/voxmill")
    shutil.copy(command, folder)
    command.write_text(LAUNCHER)
    binaries = [*folder.iterdir(), only(tree, "voxmill/*.so")]
    for path in binaries:
        # First, since stripping breaks a file that patchelf has rearranged.
        run(binutil("strip"), "--strip-unneeded", path)
        if path.name in own_names.values():
            run("patchelf", "--set-soname", path.name, path)
        for name in own_names.keys() & run("patchelf", "--print-needed", path).split():
            run("patchelf", "--replace-needed", name, own_names[name], path)
        run("patchelf", "--remove-rpath", path)
        run("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../voxmill.libs", path)
    return binaries


def platform_tag(binaries: list[Path]) -> str:
    versions = re.findall(r"Name: GLIBC_2\.(\d+)", run(binutil("readelf"), "-V", *binaries))
    return f"manylinux_2_{max(map(int, versions))}_{platform.machine()}"


def conda_licences(files: set[Path]) -> Iterator[tuple[str, Path]]:
    for record in CONDA.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if files.isdisjoint(CONDA / name for name in package["files"]):
            continue
        folder = Path(package["link"]["source"], "info/licenses")
        if not folder.parent.exists():
            sys.exit(f"conda's cache has lost {package['name']}. Run `make distclean` first.")
        yield from ((package["name"], path) for path in folder.rglob("*") if path.is_file())


def debian_licences(files: set[Path]) -> Iterator[tuple[str, Path]]:
    for path in files:
        # dpkg knows some files below /usr by their older place.
        package = run("dpkg", "--search", f"*{str(path).removeprefix('/usr')}").split(":")[0]
        yield package, Path("/usr/share/doc", package, "copyright")


def add_licences(tree: Path, libraries: dict[str, Path]) -> None:
    files = {*libraries.values(), *(path.resolve() for path in HEADERS if path.exists())}
    from_debian = {path for path in files if not path.is_relative_to(CONDA)}
    nanobind = [file for file in distribution("nanobind").files or [] if "LICENSE" in file.name]
    for package, path in [
        *conda_licences(files),
        *debian_licences(from_debian),
        *(("nanobind", Path(file.locate())) for file in nanobind),
    ]:
        folder = only(tree, "*.dist-info") / "licenses/bundled" / package
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "LICENSE").open("ab") as joined:
            joined.write(path.read_bytes() + b"\n")


def build(work: Path) -> Path:
    os.environ["CMAKE_CXX_COMPILER_LAUNCHER"] = "ccache"
    pip = [sys.executable, "-m", "pip", "wheel", "--disable-pip-version-check", "--no-deps"]
    run(*pip, "--no-build-isolation", f"-Cbuild-dir={BUILD}", "-w", work / "plain", ROOT)
    run("wheel", "unpack", "-d", work / "tree", only(work / "plain"))
    tree, libraries = only(work / "tree"), needed_libraries()
    tag = platform_tag(bundle(tree, libraries))
    add_licences(tree, libraries)
    run("wheel", "pack", "-d", work, tree)
    run("wheel", "tags", "--remove", "--platform-tag", tag, only(work, "*.whl"))
    return only(work, "*.whl")


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        wheel = build(Path(work))
        (ROOT / "dist").mkdir(exist_ok=True)
        for old in ROOT.glob("dist/voxmill-*.whl"):
            old.unlink()
        print(shutil.move(wheel, ROOT / "dist"))


if __name__ == "__main__":
    main()
