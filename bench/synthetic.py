"""Seeded data that compresses as microscopy does."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

Array = NDArray[Any]


def blob_planes(shape: tuple[int, int, int], seed: int = 0) -> Iterator[Array]:
    """Gaussian blobs on a dim background, with Poisson noise."""
    random = np.random.default_rng(seed)
    count = max(8, int(np.prod(shape)) // 2**19)
    widths = random.uniform(5, 16, count)
    z, y, x = (
        np.exp(-0.5 * ((np.arange(n)[:, None] - random.uniform(0, n, count)) / widths) ** 2)
        for n in shape
    )
    for weights in z * random.uniform(200, 3000, count):
        near = weights > 0.01
        yield random.poisson(100 + (y[:, near] * weights[near]) @ x[:, near].T).astype("uint16")


def write_stack(path: str | Path, shape: tuple[int, int, int]) -> None:
    tifffile.imwrite(
        path,
        blob_planes(shape),
        shape=shape,
        dtype="uint16",
        imagej=True,
        resolution=(2, 2),
        metadata={"axes": "ZYX", "spacing": 0.5, "unit": "um"},
    )
