"""Levels 1 to 4 of an image, built in place."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from .harness import Row, Trial, median_run, print_growth, race, run_command, run_floor, versioned
from .images import check_levels, halve, open_array, remover, write_plain_chunks
from .synthetic import blob_planes

SHAPE = (256, 1024, 1024)
CHUNK = (64, 128, 128)


def make_image(path: Path, copies: int = 1) -> None:
    """The copies lie along z."""
    import zarr

    datasets = []
    group = zarr.create_group(path)
    for k in range(5):
        shape = tuple(n >> k for n in (copies * SHAPE[0], *SHAPE[1:]))
        group.create_array(
            str(k),
            shape=shape,
            dtype="uint16",
            chunks=tuple(map(min, CHUNK, shape)),
            compressors=zarr.codecs.ZstdCodec(level=1),
            dimension_names=list("zyx"),
        )
        scale = {"type": "scale", "scale": [2.0**k] * 3}
        datasets.append({"path": str(k), "coordinateTransformations": [scale]})
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    group.attrs["ome"] = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": datasets}]}
    voxels = np.stack(list(blob_planes(SHAPE)))
    for z in range(0, copies * SHAPE[0], SHAPE[0]):
        open_array(path / "0")[z : z + SHAPE[0]].write(voxels).result()


def _trial(image: Path, work: Callable[[], object], exact: bool) -> Trial:
    return Trial(
        work,
        remover(*(image / f"{k}/c" for k in range(1, 5))),
        lambda _: check_levels(image, open_array(image / "0").read().result(), exact),
    )


def ours(image: Path) -> Trial:
    return _trial(image, lambda: run_command("pyramid", image, "--method", "mean"), True)


def floor(image: Path) -> Trial:
    level = open_array(image / "0").read().result()
    tasks: list[object] = ["unzstd", image / "0/c", 2 * np.prod(CHUNK)]
    for k in range(1, 5):
        level = halve(level)
        plain = image.parent / f"plain{k}"
        tasks += ["zstd", plain, write_plain_chunks(plain, level, CHUNK)]
    return Trial(lambda: run_floor(tasks))


def tensorstore(image: Path) -> Trial:
    import tensorstore as ts

    def work() -> None:
        for k in range(1, 5):
            halved = ts.downsample(open_array(image / str(k - 1)), [2, 2, 2], "mean")
            open_array(image / str(k)).write(halved).result()

    return _trial(image, work, True)


def ngio_consolidate(image: Path) -> Trial:
    import ngio

    return _trial(
        image, lambda: ngio.open_ome_zarr_container(image).get_image().consolidate(), False
    )


def compare(folder: Path) -> None:
    make_image(folder / "image.zarr")
    rows = [
        Row("voxmill pyramid", ours),
        Row("floor: decode and encode", floor, at_most=1.25),
        Row(versioned("tensorstore"), tensorstore, at_least=1.3),
        Row(versioned("ngio"), ngio_consolidate, at_least=5, rounds=3),
    ]
    title = "pyramid: Zarr, uint16 256 x 1024 x 1024, zstd 1, levels 1 to 4"
    race(title, rows, folder / "image.zarr", rounds=9)


def large(folder: Path) -> None:
    print("\nlarge-pyramid: 0.5 and 5 GiB of that image, with --memory 256M")
    runs = []
    for copies in (1, 10):
        image = folder / f"{copies}.zarr"
        make_image(image, copies)
        clear = remover(*(image / f"{k}/c" for k in range(1, 5)))
        runs.append(
            median_run("pyramid", image, "--method", "mean", "--memory", "256M", before=clear)
        )
        first, second = (open_array(image / name) for name in "01")
        last = first[first.shape[0] - 2 :].read().result()
        assert np.array_equal(second[second.shape[0] - 1 :].read().result(), halve(last))
    print_growth(*runs, 256)
