"""Templates from maps and atomic models."""

import os
from typing import Any, Literal, Unpack

from . import _voxmill
from ._arrays import read_native
from ._open import asvolume, to_volume
from ._options import Reals, Resources, fill, input_name, listed, run_options
from ._volume import Volume


def make_template(
    model: Any,
    voxel_size: float,
    *,
    box: int | None = None,
    lowpass: float | None = None,
    invert: bool = False,
    mirror: bool = False,
    assembly: str | int | None = None,
    mask_shape: Literal["sphere", "ellipsoid", "cylinder", "density"] = "sphere",
    mask_size: Reals | None = None,
    mask_edge: float | None = None,
    threshold: float = 0.15,
    **resources: Unpack[Resources],
) -> tuple[Volume, Volume]:
    """Returns a template, with its centre of mass at voxel n // 2, and its soft mask.

    Lengths are angstroms.

    Args:
        model: The path of a PDB or mmCIF file; or a map, as a path or a volume with a voxel size.
        voxel_size: Of the tomogram.
        box: In voxels; by default a size that holds the mask.
        lowpass: The resolution at which a Gaussian passes half; by default two voxels.
        invert: For dark particles.
        mirror: Along x, for a tomogram of the other hand.
        assembly: Of a model; by default its first. "none" takes the atoms as they are.
        mask_shape: A cylinder lies along z, and "density" follows the particle's shape.
        mask_size: Up to which the mask is 1: a sphere's radius; an ellipsoid's along z, y and x; a
            cylinder's half height and radius; or the distance from the density.
        mask_edge: Over which it then falls to 0; by default three voxels.
        threshold: What counts as density, as a share of the greatest.
        resources: See `Volume`.
    """
    options = fill(
        _voxmill.TemplateOptions(),
        voxel_size=voxel_size,
        box=box,
        lowpass=lowpass,
        invert=invert,
        mirror=mirror,
        assembly=None if assembly is None else str(assembly),
        mask_shape=mask_shape,
        mask_size=listed(mask_size),
        mask_edge=mask_edge,
        threshold=threshold,
    )
    source = input_name(model) if isinstance(model, str | os.PathLike) else to_volume(model)._native
    density, mask = (
        asvolume(read_native(native), scale=voxel_size, unit="angstrom")
        for native in _voxmill.make_template(source, options, run_options(resources))
    )
    return density, mask
