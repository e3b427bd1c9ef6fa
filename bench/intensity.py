"""Histograms and normalisation of one large image in memory."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from .harness import CORES, Row, Trial, race, versioned
from .synthetic import Array, blob_planes

_pool = ThreadPoolExecutor(CORES)


def save_image(folder: Path, dtype: str) -> Path:
    image = next(blob_planes((1, 4096, 4096))).astype(dtype)
    if image.dtype.kind == "f":
        image += np.random.default_rng(0).random(image.shape, "float32")
    np.save(folder / "image.npy", image)
    return folder / "image.npy"


def _in_parts(function: Callable[..., Any], *arrays: Array) -> list[Any]:
    return list(_pool.map(function, *(np.array_split(array, CORES) for array in arrays)))


def _limits_in_parts(image: Array) -> tuple[float, float]:
    lows, highs = zip(*_in_parts(lambda part: (part.min(), part.max()), image))
    return float(min(lows)), float(max(highs))


def _silx(image: Array) -> Any:
    from silx.opencl.image import ImageProcessing

    return ImageProcessing(template=image)


def _histogram(image: Array, work: Callable[[], Any], exact: bool = False) -> Trial:
    """Peers that compute in single precision put values on an edge into the bin beside it."""

    def check(counts: Array) -> None:
        expected = np.histogram(image.astype("float64"), 256)[0]
        crossed = abs(np.cumsum(counts - expected))[:-1]
        assert np.all(crossed <= (0 if exact else np.maximum(expected[:-1], expected[1:])))

    return Trial(work, check=check)


def our_histogram(path: Path, device: str = "cpu") -> Trial:
    import voxmill as vm

    image = np.load(path)
    return _histogram(image, lambda: vm.histogram(image, device=device)[0], exact=True)


def fast_histogram(path: Path) -> Trial:
    from fast_histogram import histogram1d

    image = np.load(path)
    flat = image.ravel()
    return _histogram(image, lambda: histogram1d(flat, 256, (flat.min(), flat.max())))


def fast_histogram_split(path: Path) -> Trial:
    from fast_histogram import histogram1d

    image = np.load(path)

    def work() -> Any:
        limits = _limits_in_parts(image)
        return sum(_in_parts(lambda part: histogram1d(part.ravel(), 256, limits), image))

    return _histogram(image, work)


def numpy_histogram(path: Path) -> Trial:
    image = np.load(path)
    return _histogram(image, lambda: np.histogram(image, 256)[0])


def silx_histogram(path: Path) -> Trial:
    image = np.load(path)
    processing = _silx(image)
    return _histogram(image, lambda: processing.histogram(processing.to_float(image), 256)[0])


def histogram(folder: Path) -> None:
    for dtype in ("uint16", "float32"):
        rows = [
            Row("voxmill", our_histogram),
            Row(versioned("fast-histogram"), fast_histogram, at_least=3),
            Row("fast-histogram, split over the cores", fast_histogram_split),
            Row(versioned("numpy"), numpy_histogram, rounds=3),
            Row(versioned("silx", " on PoCL"), silx_histogram, rounds=3),
        ]
        race(f"histogram: {dtype} 4096 x 4096", rows, save_image(folder, dtype), rounds=21)


def _normalize(image: Array, work: Callable[[Array], Any]) -> Trial:
    out = np.empty(image.shape, "float32")

    def check(_: object) -> None:
        exact = image.astype("float64")
        assert abs(out - (exact - exact.min()) / np.ptp(exact)).max() < 1e-6

    return Trial(lambda: work(out), check=check)


def _scale(image: Array, out: Array, low: float, high: float) -> None:
    np.subtract(image, np.float32(low), out=out)
    out *= np.float32(1 / (high - low))


def our_normalize(path: Path, device: str = "cpu") -> Trial:
    import voxmill as vm

    image = np.load(path)
    return _normalize(image, lambda out: vm.normalize(image, out=out, device=device))


def numpy_normalize(path: Path) -> Trial:
    image = np.load(path)
    return _normalize(image, lambda out: _scale(image, out, float(image.min()), float(image.max())))


def numpy_normalize_split(path: Path) -> Trial:
    image = np.load(path)

    def work(out: Array) -> None:
        limits = _limits_in_parts(image)
        _in_parts(lambda part, into: _scale(part, into, *limits), image, out)

    return _normalize(image, work)


def silx_normalize(path: Path) -> Trial:
    image = np.load(path)
    processing = _silx(image)
    return _normalize(
        image, lambda out: np.copyto(out, processing.normalize(processing.to_float(image)))
    )


def normalize(folder: Path) -> None:
    for dtype in ("uint16", "float32"):
        rows = [
            Row("voxmill", our_normalize),
            Row(versioned("numpy"), numpy_normalize, at_least=2),
            Row("numpy, split over the cores", numpy_normalize_split),
            Row(versioned("silx", " on PoCL"), silx_normalize, rounds=3),
        ]
        race(f"normalize: {dtype} 4096 x 4096", rows, save_image(folder, dtype), rounds=21)


def on_pocl(folder: Path) -> None:
    pairs = {
        "histogram": (our_histogram, silx_histogram),
        "normalize": (our_normalize, silx_normalize),
    }
    for (name, (ours, theirs)), dtype in product(pairs.items(), ("uint16", "float32")):
        rows = [
            Row("voxmill on PoCL", partial(ours, device="opencl")),
            Row(versioned("silx", " on PoCL"), theirs, at_least=2),
        ]
        race(f"{name}: {dtype} 4096 x 4096", rows, save_image(folder, dtype), rounds=7)
