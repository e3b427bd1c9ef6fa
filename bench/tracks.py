"""Training windows of a time-lapse, and GEFF."""

import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .harness import CORES, Row, Trial, race, versioned
from .synthetic import Array
from .timelapse import FRAMES, SHAPE, make_image

NODES = 1_000_000
SLIDING = range(FRAMES - 1)
# No window shares a frame with the one before it.
AT_RANDOM = [7 * i % (FRAMES - 1) for i in SLIDING]


def make_graph(count: int, frames: int) -> tuple[Array, Array, dict[str, Array]]:
    """Cells that wander, as the challenge stores them."""
    random = np.random.default_rng(0)
    cells = count // frames
    ids = np.arange(1, count + 1, dtype="uint64")
    steps = random.integers(-1, 2, (frames, cells, 3)).cumsum(0)
    places = ((random.integers(0, SHAPE, (cells, 3)) + steps) % SHAPE).reshape(-1, 3)
    props = {"t": np.repeat(np.arange(frames), cells)} | dict(zip("zyx", places.T.copy()))
    return ids, np.column_stack([ids[:-cells], ids[cells:]]), props


def _by_numpy(folder: Path) -> Callable[[int], Array]:
    import zarr

    group = zarr.open_group(folder / "e.zarr", mode="r")
    array = group["0"]
    low, high = group.attrs["image_statistics"]["quantiles"].values()

    def window(t: int) -> Array:
        values = array[t : t + 2, :, ::4, ::4].astype("float32")
        return np.clip((values - low) / (high - low), 0, 4).astype("float16")

    return window


def _windows(folder: Path, starts: Sequence[int], window: Callable[[int], Array]) -> Trial:
    def check(images: list[Array]) -> None:
        np.testing.assert_allclose(images[5], _by_numpy(folder)(starts[5]), rtol=1e-3, atol=1e-6)

    return Trial(lambda: [window(t) for t in starts], check=check)


def make_dataset(folder: Path) -> None:
    import voxmill as vm

    make_image(folder / "e.zarr")
    vm.Tracks(*make_graph(300 * FRAMES, FRAMES)).write(folder / "e.geff")


def open_dataset(folder: Path, **resources: int) -> Any:
    import voxmill as vm

    return vm.open_dataset(
        folder / "e", quantiles=(0.001, 0.999), downsample=(1, 4, 4), dtype="float16", **resources
    )


def our_windows(folder: Path, starts: Sequence[int]) -> Trial:
    dataset = open_dataset(folder)
    return _windows(folder, starts, lambda t: dataset.window(t, 2).image)


def zarr_windows(folder: Path, starts: Sequence[int]) -> Trial:
    return _windows(folder, starts, _by_numpy(folder))


def decoding(folder: Path, starts: Sequence[int]) -> Trial:
    from numcodecs import blosc

    blosc.use_threads = False
    buffers = np.empty((2, *SHAPE), "uint16")
    pool = ThreadPoolExecutor(CORES)

    def decode(t: int) -> None:
        blosc.decompress((folder / f"e.zarr/0/c/{t}/0/0/0").read_bytes(), buffers[t % 2])

    return Trial(lambda: [list(pool.map(decode, (t, t + 1))) for t in starts])


def windows(folder: Path) -> None:
    make_dataset(folder)
    peer = f"{versioned('zarr')} with NumPy"
    title = f"windows: {len(SLIDING)} of 2 frames, stride 1, 4, 4, float16"
    rows = [
        Row("voxmill", our_windows),
        Row("floor: decode", decoding),
        Row(peer, zarr_windows, at_least=1.5),
    ]
    race(f"{title}, at random", rows, folder, AT_RANDOM)
    race(
        f"{title}, sliding",
        [Row("voxmill", our_windows), Row(peer, zarr_windows, at_least=2.5)],
        folder,
        SLIDING,
    )


def _writer(name: str) -> Callable[[Path], None]:
    import geff
    import voxmill as vm
    from geff.core_io import write_arrays

    ids, edges, props = make_graph(NODES, 100)
    axes = [{"name": name, "type": "time" if name == "t" else "space"} for name in props]

    def theirs(path: Path) -> None:
        metadata = geff.GeffMetadata(
            directed=True, axes=axes, node_props_metadata={}, edge_props_metadata={}
        )
        columns = {key: {"values": values, "missing": None} for key, values in props.items()}
        write_arrays(path, ids, columns, edges, {}, metadata, zarr_format=3)

    return theirs if name == "geff" else lambda path: vm.Tracks(ids, edges, props).write(path)


def _check(edges: Array, x: Array) -> None:
    _, expected, props = make_graph(NODES, 100)
    assert np.array_equal(edges, expected)
    assert np.array_equal(x, props["x"])


def _read_by_geff(path: Path) -> tuple[Array, Array]:
    from geff.core_io import read_to_memory

    graph = read_to_memory(path)
    return graph["edge_ids"], graph["node_props"]["x"]["values"]


def _read_by_us(path: Path) -> tuple[Array, Array]:
    import voxmill as vm

    graph = vm.read_tracks(path)
    return graph.edges, graph.node_props["x"]


def writing(name: str, folder: Path) -> Trial:
    path, write = folder / f"{name}.geff", _writer(name)
    return Trial(
        lambda: write(path),
        lambda: shutil.rmtree(path, ignore_errors=True),
        lambda _: _check(*_read_by_geff(path)),
    )


def reading(read: Callable[[Path], Any], name: str, folder: Path) -> Trial:
    return Trial(lambda: read(folder / f"{name}.geff"), check=lambda found: _check(*found))


def geff_files(folder: Path) -> None:
    peer = versioned("geff", ", array API")
    rows = [
        Row("voxmill, from arrays", partial(writing, "ours")),
        Row(peer, partial(writing, "geff"), at_least=1.5),
    ]
    race("geff: writing 1,000,000 nodes", rows, folder, rounds=9)
    for name in ("ours", "geff"):
        rows = [
            Row("voxmill", partial(reading, _read_by_us, name)),
            Row(peer, partial(reading, _read_by_geff, name), at_least=1.5),
        ]
        race(f"geff: reading what {name.replace('ours', 'voxmill')} wrote", rows, folder, rounds=9)
