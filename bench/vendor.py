"""A CZI file and a Dask array to a pyramid, beside ngff-zarr on the same reader."""

import itertools
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from .convert import CHUNK, SHAPE
from .harness import Row, Trial, median_run, print_growth, race, run_command, versioned
from .images import check_levels, open_array, remover
from .synthetic import Array, blob_planes, write_stack


def write_czi(path: Path, planes: Iterable[Array]) -> None:
    from pylibCZIrw import czi

    with czi.create_czi(str(path), exist_ok=True) as file:
        for z, plane in enumerate(planes):
            file.write(plane[..., None], plane={"Z": z})


def _trial(folder: Path, work: Callable[[], Any], exact: bool = True) -> Trial:
    def check(_: object) -> None:
        check_levels(folder / "out.zarr", tifffile.memmap(folder / "in.tif", mode="r"), exact)

    return Trial(work, remover(folder / "out.zarr"), check)


def _stack_of(read: Callable[[int], Array], planes_per_task: int) -> Any:
    import dask.array

    def block(block_id: tuple[int, ...]) -> Array:
        first = block_id[0] * planes_per_task
        return np.stack([read(z) for z in range(first, first + planes_per_task)])

    chunks = dask.array.core.normalize_chunks((planes_per_task, -1, -1), SHAPE)
    return dask.array.map_blocks(block, chunks=chunks, meta=np.empty((0, 0, 0), "uint16"))


def _planes_of_czi(folder: Path, planes_per_task: int) -> Any:
    """Each task reads its own subblocks through czifile, which voxmill uses too."""
    import czifile

    czi = czifile.CziFile(folder / "in.czi")
    czi.set_lock(True)
    entries = sorted(czi.subblock_directory, key=lambda entry: entry.start[entry.dims.index("Z")])
    return _stack_of(lambda z: entries[z].read_segment_data(czi).data().squeeze(), planes_per_task)


def _cubes_of_zarr(folder: Path) -> Any:
    """A computation of two steps on compressed chunks, which leaves the voxels as they are."""
    import dask.array

    return dask.array.from_zarr(str(folder / "in.zarr")).clip(0, 60000)


def _through_ngff_zarr(folder: Path, make: Callable[[], Any]) -> Trial:
    import ngff_zarr as nz

    from zarr.codecs import BloscCodec

    metadata = json.loads((folder / "model.zarr/0/zarr.json").read_text())
    size = metadata["codecs"][0]["configuration"]["codecs"][1]["configuration"]["blocksize"]
    codec = BloscCodec(cname="zstd", clevel=1, shuffle="shuffle", blocksize=size)

    def work() -> None:
        image = nz.to_ngff_image(make(), dims=list("zyx"))
        factors = [dict.fromkeys("zyx", 2**k) for k in range(1, 5)]
        method = nz.Methods.ITKWASM_BIN_SHRINK
        pyramid = nz.to_multiscales(image, factors, method=method, chunks=CHUNK, cache=False)
        layout = {"chunks_per_shard": (4, 8, 8), "compressors": [codec]}
        nz.to_ngff_zarr(str(folder / "out.zarr"), pyramid, version="0.5", **layout)

    return _trial(folder, work, False)


def _command(folder: Path, name: str) -> Trial:
    words = (folder / name, folder / "out.zarr", "--levels", 5, "--memory", "256M")
    return _trial(folder, lambda: run_command("convert", *words))


def ours_from_czi(folder: Path) -> Trial:
    return _command(folder, "in.czi")


def ours_from_tiff(folder: Path) -> Trial:
    return _command(folder, "in.tif")


def ngff_zarr_from_czi(folder: Path) -> Trial:
    # Tasks as deep as the output's chunks spare it most of the rechunking.
    return _through_ngff_zarr(folder, lambda: _planes_of_czi(folder, CHUNK[0]))


def ours_from_dask(folder: Path) -> Trial:
    import voxmill as vm

    def work() -> None:
        vm.asvolume(_cubes_of_zarr(folder)).write(folder / "out.zarr", levels=5, memory="256M")

    return _trial(folder, work)


def ngff_zarr_from_dask(folder: Path) -> Trial:
    return _through_ngff_zarr(folder, lambda: _cubes_of_zarr(folder))


def _write_inputs(folder: Path) -> Array:
    write_stack(folder / "in.tif", SHAPE)
    run_command("convert", folder / "in.tif", folder / "model.zarr", "--levels", 5)
    return tifffile.memmap(folder / "in.tif", mode="r")


def czi_file(folder: Path) -> None:
    write_czi(folder / "in.czi", _write_inputs(folder))
    rows = [
        Row("voxmill convert --memory 256M", ours_from_czi),
        Row("the same from TIFF", ours_from_tiff),
        Row(versioned("ngff-zarr", " with czifile"), ngff_zarr_from_czi, at_least=2, rounds=1),
    ]
    race("vendor: CZI, uint16 256 x 1024 x 1024, to 5 levels", rows, folder)


def dask_array(folder: Path) -> None:
    import zarr

    zarr.create_array(folder / "in.zarr", data=_write_inputs(folder), chunks=(64, 256, 256))
    rows = [
        Row('voxmill asvolume, memory="256M"', ours_from_dask),
        Row(versioned("ngff-zarr"), ngff_zarr_from_dask, at_least=2, rounds=1),
    ]
    race("lazy: Dask on Zarr, uint16 256 x 1024 x 1024, to 5 levels", rows, folder)


def large(folder: Path) -> None:
    """Ten times the voxels, under the same cap."""
    planes = list(blob_planes((64, 1024, 1024)))
    print("\nlarge-vendor: 0.25 and 2.5 GiB of CZI planes of 1024 x 1024, with --memory 256M")
    source, out, runs = folder / "in.czi", folder / "out.zarr", []
    for count in (128, 1280):
        write_czi(source, itertools.islice(itertools.cycle(planes), count))
        runs.append(median_run("convert", source, out, "--memory", "256M", before=remover(out)))
        assert np.array_equal(open_array(out / "0")[count - 1].read().result(), planes[-1])
    print_growth(*runs, 256)
