"""A time-lapse, normalised and made isotropic frame by frame."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from .harness import CORES, Row, Trial, race, versioned
from .synthetic import blob_planes

FRAMES = 20
SHAPE = (64, 256, 256)
GAMMA = 0.7


def make_image(path: Path) -> None:
    import zarr

    frames = np.array([list(blob_planes(SHAPE, seed)) for seed in range(FRAMES)])
    axes = [{"name": name, "type": "time" if name == "T" else "space"} for name in "TZYX"]
    scale = {"type": "scale", "scale": [1, 1.625, 0.40625, 0.40625]}
    attributes = {
        "multiscales": [
            {"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": [scale]}]}
        ],
        "image_statistics": {
            "quantiles": {str(q): float(np.quantile(frames, q)) for q in (0.001, 0.999)}
        },
    }
    codec = zarr.codecs.BloscCodec(cname="zstd", clevel=1, shuffle="bitshuffle")
    group = zarr.create_group(path, attributes=attributes)
    group.create_array("0", data=frames, chunks=(1, *SHAPE), compressors=codec)


def _torch_frames(path: Path) -> Callable[[int], Any]:
    import torch

    import zarr

    group = zarr.open_group(path, mode="r")
    array = group["0"]
    low, high = group.attrs["image_statistics"]["quantiles"].values()

    def frame(t: int) -> Any:
        values = torch.from_numpy(array[t]).float()
        values.sub_(low).div_(high - low).clamp_(0, 1).pow_(GAMMA)
        interpolate = torch.nn.functional.interpolate
        return interpolate(values[None, None], (256, 256, 256), mode="trilinear")[0, 0].numpy()

    return frame


def _trial(path: Path, frame: Callable[[int], Any]) -> Trial:
    def work() -> Any:
        for t in range(FRAMES - 1):
            frame(t)
        return frame(FRAMES - 1)

    def check(last: Any) -> None:
        assert abs(last - _torch_frames(path)(FRAMES - 1)).max() < 1e-5

    return Trial(work, check=check)


def open_isotropic(path: Path) -> Any:
    import voxmill as vm

    return vm.open(path).normalize(quantiles=(0.001, 0.999), gamma=GAMMA).resample("isotropic")


def ours(path: Path) -> Trial:
    volume = open_isotropic(path)
    out = np.empty(volume.shape[1:], "float32")
    return _trial(path, lambda t: volume.read(t, out=out))


def ours_allocating(path: Path) -> Trial:
    return _trial(path, open_isotropic(path).read)


def floor(path: Path) -> Trial:
    from numcodecs import blosc

    blosc.use_threads = False
    buffers = np.empty((CORES, *SHAPE), "uint16")
    pool = ThreadPoolExecutor(CORES)

    def decode(thread: int) -> None:
        for t in range(thread, FRAMES, CORES):
            blosc.decompress((path / f"0/c/{t}/0/0/0").read_bytes(), buffers[thread])

    return Trial(lambda: list(pool.map(decode, range(CORES))))


def streamed(path: Path) -> Trial:
    return _trial(path, _torch_frames(path))


def compare(folder: Path) -> None:
    make_image(folder / "image.zarr")
    rows = [
        Row("voxmill, into one array", ours),
        Row("voxmill, a new array for each frame", ours_allocating),
        Row("floor: decode", floor),
        Row(f"{versioned('zarr')} with {versioned('torch')}", streamed, at_least=4),
    ]
    title = "timelapse: uint16 20 x 64 x 256 x 256, gamma 0.7, z times 4"
    race(title, rows, folder / "image.zarr")
