"""An uncompressed TIFF stack to a tiled, deflated OME-TIFF pyramid, and to a folder of planes."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tifffile

from .harness import CORES, Row, Trial, race, run_command, versioned
from .synthetic import write_stack

SHAPE = (32, 2048, 2048)
LEVELS = 4


def _halve_planes(level: np.ndarray) -> np.ndarray:
    sums = level[:, ::2].astype(np.uint32) + level[:, 1::2]
    sums = sums[..., ::2] + sums[..., 1::2]
    return np.asarray((sums + 1 + (sums >> 2 & 1)) >> 2, level.dtype)  # Halves go to even.


def _pyramid_trial(folder: Path, work: Callable[[], object]) -> Trial:
    def check(_: object) -> None:
        level = tifffile.imread(folder / "in.tif")
        for k in range(LEVELS):
            np.testing.assert_array_equal(tifffile.imread(folder / "out.ome.tif", level=k), level)
            level = _halve_planes(level)

    return Trial(work, lambda: (folder / "out.ome.tif").unlink(missing_ok=True), check)


def our_pyramid(folder: Path) -> Trial:
    words = ("convert", folder / "in.tif", folder / "out.ome.tif", "--levels", LEVELS)
    flags = ("--codec", "deflate", "--memory", "256M")
    return _pyramid_trial(folder, lambda: run_command(*words, *flags))


def tifffiles_pyramid(folder: Path) -> Trial:
    def work() -> None:
        level: np.ndarray = tifffile.memmap(folder / "in.tif", mode="r")
        with tifffile.TiffWriter(folder / "out.ome.tif", bigtiff=True) as file:
            for k in range(LEVELS):
                level = _halve_planes(level) if k else level
                file.write(
                    level,
                    subifds=None if k else LEVELS - 1,
                    subfiletype=int(k > 0),
                    photometric="minisblack",
                    tile=(min(512, level.shape[1]), min(512, level.shape[2])),
                    compression="zlib",
                    compressionargs={"level": 1},
                    predictor=True,
                    maxworkers=CORES,
                )

    return _pyramid_trial(folder, work)


def _planes_trial(folder: Path, work: Callable[[], object]) -> Trial:
    def check(_: object) -> None:
        for z, plane in enumerate(tifffile.memmap(folder / "in.tif", mode="r")):
            np.testing.assert_array_equal(tifffile.imread(folder / f"out/{z:04}.tif"), plane)

    return Trial(work, lambda: shutil.rmtree(folder / "out", ignore_errors=True), check)


def our_planes(folder: Path) -> Trial:
    words = ("convert", folder / "in.tif", folder / "out/{z:04}.tif", "--memory", "256M")
    return _planes_trial(folder, lambda: run_command(*words))


def tifffiles_planes(folder: Path) -> Trial:
    def work() -> None:
        (folder / "out").mkdir()
        for z, plane in enumerate(tifffile.memmap(folder / "in.tif", mode="r")):
            tifffile.imwrite(folder / f"out/{z:04}.tif", plane)
        os.sync()  # voxmill's time includes the wait for the disk too.

    return _planes_trial(folder, work)


def compare(folder: Path) -> None:
    write_stack(folder / "in.tif", SHAPE)
    size = " x ".join(map(str, SHAPE))
    for title, ours, theirs in [
        (f"{LEVELS} deflated levels of OME-TIFF", our_pyramid, tifffiles_pyramid),
        ("a folder of planes", our_planes, tifffiles_planes),
    ]:
        rows = [Row("voxmill --memory 256M", ours), Row(versioned("tifffile"), theirs)]
        race(f"uint16 {size}, from TIFF to {title}", rows, folder)
