"""From a beamline's file to a reconstructed volume, within a gibibyte."""

import os
import re
import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np

from .harness import Row, Trial, race, run_command
from .synthetic import Array

COUNT, ROWS, COLUMNS = 1801, 256, 2048
DETECTOR = "entry/instrument/detector"
# Each rod has its place (X, Y) and its radius as shares of the detector, and its attenuation.
RODS = [(0.02, 0.03, 0.4, 1.0), (0.15, 0.1, 0.08, 3.0), (-0.2, -0.1, 0.05, 2.0), (0, 0.25, 0.02, 6)]


def _centre() -> float:
    return 0.51 * COLUMNS


def write_scan(path: Path, rows: int) -> None:
    """Rods that taper, with counting noise, and with pixels whose gain the flats do not show."""
    import h5py
    import hdf5plugin

    random = np.random.default_rng(0)
    shape = (rows, COLUMNS)
    beam = 20000 * random.normal(1, 0.02, shape).astype("float32")
    stripes = random.normal(1, 0.003, shape).astype("float32")
    taper = np.linspace(1, 0.8, rows, dtype="float32")[:, None]
    noise = random.standard_normal(beam.size + 2**16, "float32")
    angles = np.linspace(0, 180, COUNT)
    across = ((np.arange(COLUMNS) - _centre()) / COLUMNS).astype("float32")

    def counted(light: Array) -> Array:
        start = random.integers(2**16)
        scatter = noise[start : start + beam.size].reshape(shape)
        return np.asarray(100 + light + np.sqrt(light + 9) * scatter, "uint16")

    with h5py.File(path, "w") as file:
        data = file.create_dataset(
            f"{DETECTOR}/data",
            (COUNT + 2, *shape),
            "uint16",
            chunks=(1, *shape),
            **hdf5plugin.Bitshuffle(),
        )
        data[0], data[1] = counted(0 * beam), counted(beam)
        for i, turn in enumerate(np.deg2rad(angles).astype("float32")):
            depth = np.zeros(shape, "float32")
            for x, y, radius, density in RODS:
                off = across - x * np.cos(turn) - y * np.sin(turn)
                depth += 2 * density * np.sqrt(np.maximum((radius * taper) ** 2 - off**2, 0))
            data[i + 2] = counted(beam * stripes * np.exp(-depth))
        file[f"{DETECTOR}/image_key"] = [2, 1, *[0] * COUNT]
        file["entry/sample/rotation_angle"] = [0, 0, *angles]
        file["entry/sample/rotation_angle"].attrs["units"] = "degree"


def _check(output: Path) -> None:
    import zarr

    first = np.asarray(zarr.open_array(output / "0", mode="r")[0]) * COLUMNS
    up, right = (np.mgrid[:COLUMNS, :COLUMNS] - (COLUMNS - 1) / 2) / COLUMNS
    x, y, radius, density = RODS[1]
    core = np.hypot(right - x, -up - y) < 0.8 * radius
    assert abs(first[core].mean() / (RODS[0][3] + density) - 1) < 0.02


def _trial(flags: tuple[object, ...], folder: Path) -> Trial:
    output = folder / "out.zarr"
    return Trial(
        lambda: run_command("reconstruct", folder / "scan.nx", output, "--memory", "1G", *flags),
        lambda: shutil.rmtree(output, ignore_errors=True),
        lambda _: _check(output),
    )


def _print_profile(folder: Path) -> None:
    """One job, so that the profile covers all of the run."""
    words = ["voxmill", "reconstruct", folder / "scan.nx", folder / "out.zarr", "--overwrite"]
    words += ["--memory", "1G", "--job-size", "1T", "--profile"]
    text = subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True).stderr
    counts = re.findall(r"^decodes +(\d+)$", text, re.MULTILINE)
    counts += re.findall(r"^centre .* (\d+) decodes$", text, re.MULTILINE)
    decodes = sum(map(int, counts)) / COUNT
    print(f"{decodes:.2f} decodes a frame, at most 2: {'met' if decodes <= 2 else 'MISSED'}")
    centre, rings, slices = (
        float(re.findall(rf"^{stage} +(\d+\.\d+)", text, re.MULTILINE)[0])
        for stage in ("centre +found in", "rings", "slices")
    )
    ratio = (centre + rings) / slices
    print(f"the centre {centre:.2f} s and rings {rings:.2f} s, the slices {slices:.2f} s: ", end="")
    print(f"{ratio:.2f} x, at most 1.5: {'met' if ratio <= 1.5 else 'MISSED'}", flush=True)


def compare(folder: Path) -> None:
    write_scan(folder / "scan.nx", ROWS)
    plain = ("--centre", _centre(), "--rings", "off")
    rows = [
        Row("voxmill", partial(_trial, ())),
        Row("the same, with the centre given and rings left", partial(_trial, plain), at_most=2.5),
    ]
    title = f"scan-to-volume: NXtomo with bitshuffle, {COUNT} x {ROWS} x {COLUMNS}, --memory 1G"
    race(title, rows, folder, rounds=3)
    _print_profile(folder)


def large(folder: Path) -> None:
    rows = 10 * 2**30 // (2 * COUNT * COLUMNS) + 1
    print(f"\nlarge-reconstruction: 10 GiB, {COUNT} x {rows} x {COLUMNS}, with --memory 1G")
    write_scan(folder / "scan.nx", rows)
    os.sync()
    run = _trial((), folder).work()
    _check(folder / "out.zarr")
    peak = run.peak / 2**20
    print(f"{run.seconds:.0f} s; {peak:.0f} MiB, below 1024: {'met' if peak < 1024 else 'MISSED'}")
