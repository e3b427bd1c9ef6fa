"""Flat-field correction: in memory, and from a beamline's file to a pyramid."""

import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from .harness import CORES, Row, Trial, print_growth, race, run_command, run_floor, versioned
from .images import write_plain_chunks
from .synthetic import Array

COUNT, SIDE = 200, 1024
DETECTOR = "entry/instrument/detector"
LEVELS = 3


def _frames(count: int, side: int) -> Iterator[Array]:
    """A dark, a flat, projections of a ball that circles, and a flat; with counting noise."""
    random = np.random.default_rng(0)
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j].astype("float32")
    beam = 4000 * np.exp(-(x**2) / 4 - y**2) * random.normal(1, 0.02, x.shape).astype("float32")
    noise = random.standard_normal(side * side + 2**16, "float32")
    for i in range(count + 3):
        path = np.sqrt(np.maximum(0.3 - y**2 - (x - 0.3 * np.cos(np.pi * i / count)) ** 2, 0))
        light = 0 * beam if i == 0 else beam if i in (1, count + 2) else beam * np.exp(-2 * path)
        start = random.integers(2**16)
        yield (
            100 + light + np.sqrt(light + 9) * noise[start : start + x.size].reshape(x.shape)
        ).astype("uint16")


def arrays() -> tuple[Array, dict[int, Array], dict[int, Array], Array]:
    frames = np.array(list(_frames(COUNT, SIDE)))
    flats = {at: frames[at].astype("float32") for at in (1, COUNT + 2)}
    return (
        frames[2:-1],
        flats,
        {0: frames[0].astype("float32")},
        np.ones((COUNT, SIDE, SIDE), "float32"),
    )


def _check(corrected: Any, radios: Any, flats: dict[int, Array], darks: dict[int, Array]) -> None:
    for i in (0, 77, COUNT - 1):
        weight = (i + 1) / (COUNT + 1)
        flat = (1 - weight) * flats[1].astype(float) + weight * flats[COUNT + 2]
        assert abs(corrected[i] - (radios[i] - darks[0]) / (flat - darks[0])).max() < 1e-5


def ours() -> Trial:
    import voxmill as vm

    radios, flats, darks, out = arrays()
    correction = vm.FlatField(flats, darks)
    indices = range(2, COUNT + 2)
    return Trial(
        lambda: correction(radios, indices, out=out),
        check=lambda _: _check(out, radios, flats, darks),
    )


def cast() -> Trial:
    radios, _, _, out = arrays()
    pool = ThreadPoolExecutor(CORES)
    return Trial(
        lambda: list(pool.map(np.copyto, np.array_split(out, CORES), np.array_split(radios, CORES)))
    )


def _nabu(threads: int | None) -> Trial:
    from nabu.preproc.flatfield import FlatField

    radios, flats, darks, out = arrays()
    correction = FlatField(out.shape, flats, darks, np.arange(2, COUNT + 2), n_threads=threads)

    def work() -> None:
        out[...] = radios
        correction.normalize_radios(out)

    return Trial(work, check=lambda _: _check(out, radios, flats, darks))


def nabu() -> Trial:
    return _nabu(None)


def nabu_on_all_cores() -> Trial:
    return _nabu(CORES)


def in_memory(_folder: Path) -> None:
    rows = [
        Row("voxmill", ours),
        Row("floor: NumPy's cast, split over the cores", cast, at_most=1.5),
        Row(versioned("nabu"), nabu, at_least=8),
        Row(versioned("nabu", ", on all cores"), nabu_on_all_cores),
    ]
    race(f"flatfield: uint16 {COUNT} x {SIDE} x {SIDE} into float32, 2 flats, 1 dark", rows)


def write_scan(path: Path, count: int, side: int) -> None:
    import h5py
    import hdf5plugin

    with h5py.File(path, "w") as file:
        data = file.create_dataset(
            f"{DETECTOR}/data",
            (count + 3, side, side),
            "uint16",
            chunks=(1, side, side),
            **hdf5plugin.Bitshuffle(),
        )
        for i, frame in enumerate(_frames(count, side)):
            data[i] = frame
        file[f"{DETECTOR}/image_key"] = [2, 1, *[0] * count, 1]
        file["entry/sample/rotation_angle"] = np.linspace(0, 180, count + 3)


def _pyramid_trial(folder: Path, name: str, work: Any) -> Trial:
    import h5py
    import hdf5plugin  # noqa: F401

    import zarr

    def check(_: object) -> None:
        with h5py.File(folder / "scan.nx") as file:
            frames = file[f"{DETECTOR}/data"][...]
        flats = {at: frames[at].astype("float32") for at in (1, COUNT + 2)}
        first, last = (zarr.open_array(folder / name / str(k), mode="r") for k in (0, LEVELS - 1))
        _check(first, frames[2:-1], flats, {0: frames[0].astype("float32")})
        assert abs(last[5] - first[5].reshape(256, 4, 256, 4).mean((1, 3))).max() < 1e-5

    return Trial(work, lambda: shutil.rmtree(folder / name, ignore_errors=True), check)


def command(folder: Path) -> Trial:
    return _pyramid_trial(
        folder,
        "ours.zarr",
        lambda: run_command("flatfield", folder / "scan.nx", folder / "ours.zarr"),
    )


def floor(folder: Path) -> Trial:
    import zarr

    tasks: list[object] = ["read", folder / "scan.nx"]
    for k in range(LEVELS):
        level = zarr.open_array(folder / f"model.zarr/{k}", mode="r")
        plain = folder / f"{k}.plain"
        whole_chunks = np.pad(level[...], [(0, -COUNT % 64), (0, 0), (0, 0)])
        tasks += ["blosc", plain, write_plain_chunks(plain, whole_chunks, (64, 64, 64)), 4, 2**19]
    return Trial(lambda: run_floor(tasks))


def streamed(folder: Path) -> Trial:
    """A slab of one chunk's depth at a time, which is written while the next is corrected."""
    import h5py
    import tensorstore as ts
    from nabu.preproc.flatfield import FlatField

    import zarr

    def work() -> None:
        levels = []
        for k in range(LEVELS):
            metadata = zarr.open_array(folder / f"model.zarr/{k}", mode="r").metadata.to_dict()
            # Shards as deep as a slab, or each slab would rewrite them.
            metadata["chunk_grid"]["configuration"]["chunk_shape"] = (64, 256, 256)
            store = {"driver": "file", "path": str(folder / f"peer.zarr/{k}")}
            spec = {
                "driver": "zarr3",
                "kvstore": store,
                "metadata": metadata,
                "context": {"file_io_sync": False},
            }
            levels.append(ts.open(spec, create=True).result())
        with h5py.File(folder / "scan.nx") as file:
            data = file[f"{DETECTOR}/data"]
            flats = {at: data[at].astype("float32") for at in (1, COUNT + 2)}
            darks = {0: data[0].astype("float32")}
            pending: list[Any] = []
            for start in range(0, COUNT, 64):
                stop = min(start + 64, COUNT)
                slab = data[start + 2 : stop + 2].astype("float32")
                FlatField(slab.shape, flats, darks, np.arange(start, stop) + 2).normalize_radios(
                    slab
                )
                for write in pending:
                    write.result()
                pending = []
                for k, level in enumerate(levels):
                    if k:
                        slab = (
                            ts.downsample(ts.array(slab, copy=False), [1, 2, 2], "mean")
                            .read()
                            .result()
                        )
                    pending.append(
                        level[start:stop].write(slab, can_reference_source_data_indefinitely=True)
                    )
            for write in pending:
                write.result()

    return _pyramid_trial(folder, "peer.zarr", work)


def to_pyramid(folder: Path) -> None:
    write_scan(folder / "scan.nx", COUNT, SIDE)
    run_command("flatfield", folder / "scan.nx", folder / "model.zarr")
    peers = ", ".join(map(versioned, ("h5py", "nabu", "tensorstore")))
    rows = [
        Row("voxmill", command),
        Row("floor: read and compress", floor),
        Row(peers, streamed, at_least=3),
    ]
    race("scan: the same frames from NXtomo with bitshuffle-LZ4 to three levels", rows, folder)


def large(folder: Path) -> None:
    print("\nlarge-scan: 1 and 10 GiB of frames of 2048 x 2048, uint16, with --memory 1G")
    scan, out, runs = folder / "scan.nx", folder / "out.zarr", []
    for count in (128, 1280):
        write_scan(scan, count, 2048)
        os.sync()
        runs.append(run_command("flatfield", scan, out, "--memory", "1G"))
        shutil.rmtree(out)
    print_growth(*runs, 1024)
