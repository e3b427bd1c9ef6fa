"""Where volumes come from."""

import os
import warnings
from typing import Unpack

from ._errors import in_python_terms
from ._options import PathLike, Reals, Resources, check_resources, listed
from ._recipe import Recipe
from ._volume import Volume


def open(
    path: PathLike,
    level: int = 0,
    *,
    axes: str | None = None,
    voxel_size: Reals | None = None,
    unit: str | None = None,
    **resources: Unpack[Resources],
) -> Volume:
    """Opens a volume. Only its metadata is read.

    Args:
        path: A Zarr array, an OME-Zarr image, a TIFF file, a folder or pattern of TIFF files, or
            an MRC file.
        level: Of an OME-Zarr pyramid; 0 is the finest.
        axes: Letters of "tczyx" in the order that the file stores its axes, in place of its own.
        voxel_size: For z, y and x, in place of the file's.
        unit: Of the voxel size, such as "micrometer", in place of the file's.
        resources: Defaults for all that this volume computes; see `Volume`.
    """
    name = os.fsdecode(path)
    if name and "://" not in name:
        # Voxels are read later, perhaps from another working directory.
        name = os.path.join(os.getcwd(), name) if not os.path.isabs(name) else name
    options = {"level": level, "axes": axes, "voxel_size": listed(voxel_size), "unit": unit}
    recipe = Recipe(name, options)
    native = recipe.build()
    for note in native.notes():
        warnings.warn(in_python_terms(note), stacklevel=2)
    return Volume(native, recipe, check_resources(resources))
