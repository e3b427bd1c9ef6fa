"""Any other format, through the plug-ins of bioio that are installed. Each scene is an image."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from importlib.metadata import entry_points
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import describing
from .describing import positive
from .image import Box, Channel, Dimension, File, Image, NotRead

_NAMES = {"T": "t", "C": "c", "Z": "z", "Y": "y", "X": "x", "S": "sample", "M": "tile"}


def open_file(path: str) -> File:
    # Importing bioio takes seconds, which a file that nothing reads should not wait for.
    if not entry_points(group="bioio.readers") or not find_spec("bioio"):
        raise NotRead
    import bioio
    from bioio_base.exceptions import UnsupportedFileFormatError

    with describing.complaints("bioio.bio_image") as logged:
        try:
            plugin = bioio.BioImage.determine_plugin(path)
        except UnsupportedFileFormatError as error:
            raise NotRead(" ".join(record.getMessage() for record in logged)) from error
        reader = plugin.metadata.get_reader()(path)
        images = [_describe(reader, scene) for scene in range(len(reader.scenes))]
    return File(plugin.entrypoint.name.lower(), images)


def _describe(reader: Any, scene: int) -> Image:
    reader.set_scene(scene)
    voxels = reader.xarray_dask_data
    if "M" in voxels.dims:
        # If the plug-in does not stitch, each tile is an image.
        with suppress(NotImplementedError):
            voxels = reader.mosaic_xarray_dask_data
    steps, interval = reader.physical_pixel_sizes, reader.time_interval
    dimensions = []
    for letter, size in voxels.sizes.items():
        if letter in ("Z", "Y", "X"):
            step = positive(abs(getattr(steps, letter) or 0))
            dimensions.append(describing.in_space(letter.lower(), size, step))
        elif letter == "T":
            dimensions.append(
                describing.in_time(size, positive(interval.total_seconds()) if interval else None)
            )
        else:
            dimensions.append(Dimension(_NAMES.get(letter, f"axis {letter}"), size))
    names = voxels.coords["C"].values if "C" in voxels.dims and "C" in voxels.coords else ()
    return Image(
        dimensions,
        voxels.dtype,
        partial(_read, reader, scene, voxels.data),
        [int(length) for length in voxels.data.chunksize],
        name=str(reader.scenes[scene]),
        channels=[Channel(str(name)) for name in names],
        acquired=describing.iso_date(reader.standard_metadata.imaging_datetime),
    )


def _read(reader: Any, scene: int, voxels: Any, box: Box) -> NDArray[Any]:
    reader.set_scene(scene)  # Some plug-ins read from whichever scene is the current one.
    return np.asarray(voxels[box].compute(scheduler="synchronous"))
