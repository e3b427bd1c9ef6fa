"""Gathers the shared libraries of built programs, in a form that runs on any manylinux_2_28 system.

The wheel and the pack for GPUs both take their libraries from here.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable
from importlib.metadata import distribution
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONDA = ROOT / ".deps/env"

C_LIBRARY = re.compile(r"lib(c|m|mvec|dl|rt|pthread|resolv|util)\.so")
CXX_RUNTIME = re.compile(r"lib(stdc\+\+|gcc_s)\.so")


def run(*command: str | Path, given: str | None = None) -> str:
    return subprocess.check_output(command, input=given, text=True)


def strip(path: Path) -> None:
    """Do this before anything else, since stripping breaks a file that patchelf has rearranged."""
    run(run("g++", "-print-prog-name=strip").strip(), "--strip-unneeded", path)


def look_in(path: Path, folders: str) -> None:
    """Makes `folders` the only place, beside the system's, where a file looks for libraries."""
    run("patchelf", "--remove-rpath", path)
    run("patchelf", "--force-rpath", "--set-rpath", folders, path)


def resolved(program: Path) -> dict[str, Path]:
    """All the libraries that a program loads, by the names under which it asks for them."""
    found = re.findall(r"(\S+) => (/.+) \(0x", run("ldd", program))
    return {name: Path(path).resolve() for name, path in found}


def _leave_out_suffix_list(path: Path) -> None:
    """libcurl asks libpsl only which cookies to accept, and we never turn cookies on. The real one
    brings 34 MiB of ICU. This one has no list, for which libcurl refuses every cookie."""
    symbols = run(run("g++", "-print-prog-name=nm").strip(), "--dynamic", path)
    names = re.findall(r" T (psl_\w+)", symbols)
    source = "".join(f"long {name}(void) {{ return 0; }}\n" for name in names)
    flags = ["-shared", "-fPIC", "-s", f"-Wl,-soname,{path.name},--as-needed"]
    run("gcc", *flags, "-xc", "-", "-o", path, given=source)


def _take_lerc_from_its_makers(path: Path) -> None:
    """conda's build needs a newer C++ runtime than manylinux_2_28 has, and Esri's own does not."""
    (file,) = (file for file in distribution("pylerc").files or [] if file.name == path.name)
    shutil.copy(file.locate(), path)


def _do_without_printing_halves(path: Path) -> None:
    """Highway's printer of vectors, which we never call, converts halves with a helper that the
    runtime of manylinux_2_28 lacks. As a weak symbol it may be absent."""
    import lief

    library = lief.ELF.parse(path)
    assert library is not None
    helper = library.get_dynamic_symbol("__extendhfdf2")
    if helper is None:
        return
    helper.binding = lief.ELF.Symbol.BINDING.WEAK
    helper.symbol_version.as_global()
    library.find_version_requirement("libgcc_s.so.1").remove_aux_requirement("GCC_12.0.0")
    library.write(os.fspath(path))


# What conda-forge's libraries need, by the start of their names.
ADAPTATIONS: dict[str, Callable[[Path], None]] = {
    "libpsl": _leave_out_suffix_list,
    "libLerc": _take_lerc_from_its_makers,
    "libhwy": _do_without_printing_halves,
}


def gather(programs: Iterable[Path], folder: Path) -> list[Path]:
    """Copies all that the programs need into `folder`, except the C library and the C++ runtime.
    Returns the originals."""
    folder.mkdir(parents=True, exist_ok=True)
    waiting = list(programs)
    places = {name: path for program in waiting for name, path in resolved(program).items()}
    originals = []
    while waiting:
        for name in run("patchelf", "--print-needed", waiting.pop()).split():
            copy = folder / name
            if name not in places or C_LIBRARY.match(name) or CXX_RUNTIME.match(name):
                continue
            if copy.exists():
                continue
            originals.append(places[name])
            shutil.copy(places[name], copy)
            strip(copy)
            adapt = ADAPTATIONS.get(name.partition(".")[0])
            if adapt and places[name].is_relative_to(CONDA):
                adapt(copy)
            look_in(copy, "$ORIGIN")
            waiting.append(copy)
    return originals
