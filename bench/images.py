"""What the benchmarks that write pyramids share."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .synthetic import Array


def open_array(path: Path, **options: Any) -> Any:
    import tensorstore as ts

    spec = {"driver": "zarr3", "kvstore": f"file://{path}/"}
    if "metadata" in options:
        spec["metadata"] = options.pop("metadata")
    # Without its sync of each file, which is its fastest setting. voxmill's time includes a sync.
    return ts.open(spec, context=ts.Context({"file_io_sync": False}), **options).result()


def remover(*paths: Path) -> Callable[[], None]:
    def remove() -> None:
        for path in paths:
            shutil.rmtree(path, ignore_errors=True)

    return remove


def halve(level: Array) -> Array:
    import tensorstore as ts

    return ts.downsample(ts.array(level), [2, 2, 2], "mean").read().result()


def check_levels(image: Path, first: Array, exact: bool) -> None:
    """Peers that truncate or interpolate need only come near the rounded means."""
    import zarr

    group = zarr.open_group(image, mode="r")
    datasets = group.attrs["ome"]["multiscales"][0]["datasets"] if group.attrs else []
    paths = [dataset["path"] for dataset in datasets] or sorted(group)
    assert len(paths) >= 5, paths
    expected = first
    for k, path in enumerate(paths[:5]):
        level = group[path][...].squeeze()
        assert level.shape == expected.shape, (level.shape, expected.shape)
        if exact or k == 0:
            assert np.array_equal(level, expected), f"level {k} of {image} differs"
        else:
            assert abs(level.mean() / expected.mean() - 1) < 0.05, f"level {k} of {image} differs"
        expected = halve(expected)


def write_plain_chunks(path: Path, level: Array, chunk: tuple[int, ...]) -> int:
    """For the floor: the chunks one after another. Returns the bytes of each."""
    chunk = tuple(np.minimum(chunk, level.shape))
    split = [n for length, size in zip(level.shape, chunk) for n in (length // size, size)]
    path.write_bytes(level.reshape(split).transpose(0, 2, 4, 1, 3, 5).tobytes())
    return int(np.prod(chunk)) * level.itemsize
