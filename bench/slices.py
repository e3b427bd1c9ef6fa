"""Reconstruction of sinograms in memory: the time that a slice takes."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from .harness import CORES, Measured, Row, Trial, race, versioned
from .synthetic import Array

ANGLES = np.linspace(0, 180, 1801)
COLUMNS = 2048
ROWS = 64
# Gaussians, as X, Y and their width in parts of the detector, and their height.
BLOBS = [(0, 0, 0.08, 0.5), (0.2, -0.1, 0.02, 1), (-0.25, 0.3, 0.005, 0.8)]


def sinograms(rows: int) -> Array:
    """Each row has its own density, which is 1 in the last."""
    turn = np.deg2rad(ANGLES)[:, None]
    steps = (np.arange(COLUMNS) - (COLUMNS - 1) / 2) / COLUMNS
    sinogram = np.zeros((ANGLES.size, COLUMNS), "float32")
    for x, y, width, height in BLOBS:
        offsets = steps - x * np.cos(turn) - y * np.sin(turn)
        peak = height * width * COLUMNS * np.sqrt(2 * np.pi)
        sinogram += peak * np.exp(-(offsets**2) / (2 * width**2))
    densities = np.arange(1, rows + 1, dtype="float32") / rows
    return densities[:, None, None] * (sinogram + 1e-6)  # The offset keeps subnormals away.


def phantom() -> Array:
    steps = (np.arange(COLUMNS) - (COLUMNS - 1) / 2) / COLUMNS
    image = np.zeros((COLUMNS, COLUMNS))
    for x, y, width, height in BLOBS:
        image += height * np.exp(-((steps - x) ** 2 + (steps[:, None] + y) ** 2) / (2 * width**2))
    return image


def _trial(last_slice: Callable[[], Array], rows: int, tolerance: float) -> Trial:
    kept: list[Array] = []

    def work() -> Measured:
        start = time.perf_counter()
        result = last_slice()
        seconds = time.perf_counter() - start
        kept[:] = [result.copy()]
        return Measured(seconds / rows)

    def check(_: object) -> None:
        truth = phantom()
        error = np.linalg.norm(kept[0] - truth) / np.linalg.norm(truth)
        assert error < tolerance, error

    return Trial(work, check=check)


def ours() -> Trial:
    import voxmill as vm

    data = sinograms(ROWS)
    return _trial(lambda: vm.reconstruct(data, ANGLES, (COLUMNS - 1) / 2)[-1], ROWS, 2e-4)


def algotom_dfi() -> Trial:
    from algotom.rec.reconstruction import dfi_reconstruction

    data = np.ascontiguousarray(sinograms(CORES).swapaxes(0, 1))
    centre = (COLUMNS - 1) / 2
    return _trial(
        lambda: dfi_reconstruction(data, centre, filter_name=None, apply_log=False, ncore=CORES)[
            :, -1
        ],
        CORES,
        0.2,
    )


def algotom_fbp() -> Trial:
    from algotom.rec.reconstruction import fbp_reconstruction

    (data,) = sinograms(1)
    centre = (COLUMNS - 1) / 2
    return _trial(
        lambda: fbp_reconstruction(data, centre, filter_name=None, apply_log=False, gpu=False),
        1,
        0.2,
    )


def compare(folder: Path) -> None:
    rows = [
        Row("voxmill", ours),
        Row(versioned("algotom", f", DFI, {CORES} threads"), algotom_dfi, at_least=120, rounds=2),
        Row(versioned("algotom", ", FBP"), algotom_fbp, rounds=1),
    ]
    race(f"reconstruct: float32 {ROWS} x {ANGLES.size} x {COLUMNS}, ramp; per slice", rows)
