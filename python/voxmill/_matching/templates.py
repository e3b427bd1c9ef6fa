"""Templates from maps and atomic models."""

import os
from typing import Any, Literal, Unpack

from .. import _voxmill
from .._arrays import read_native
from .._open import asvolume, to_volume
from .._options import Reals, Resources, input_name, run_options
from .._volume import Volume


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
    map_voxel_size: float | None = None,
    **resources: Unpack[Resources],
) -> tuple[Volume, Volume]:
    """Returns a template, with its centre of mass at voxel n // 2, and its soft mask.

    Lengths are angstroms.

    Args:
        model: The path of a PDB or mmCIF file; or a map, as a path or a volume with a voxel size.
        voxel_size: The tomogram's voxel size.
        box: The side of the box, in voxels; by default large enough for the mask.
        lowpass: The resolution at which a Gaussian low-pass passes half; by default two voxels.
        invert: Whether to make the density negative, for dark particles.
        mirror: Whether to mirror the template along x, for a tomogram of the other hand.
        assembly: The biological assembly of a model; by default its first. "none" takes the atoms
            as they are.
        mask_shape: The mask's shape. A cylinder lies along z, and "density" follows the particle.
        mask_size: The size up to which the mask is 1: a sphere's radius; an ellipsoid's radii along
            z, y and x; a cylinder's half height and radius; or the distance from the density.
        mask_edge: The width over which the mask then falls to 0; by default three voxels.
        threshold: The fraction of the greatest value from which a voxel counts as density.
        map_voxel_size: The voxel size of a map, in place of the one that it states.
        resources: See `Volume`.
    """
    options = _voxmill.TemplateOptions(
        voxel_size=voxel_size,
        box=box,
        lowpass=lowpass,
        invert=invert,
        mirror=mirror,
        assembly=None if assembly is None else str(assembly),
        mask_shape=mask_shape,
        mask_size=mask_size,
        mask_edge=mask_edge,
        threshold=threshold,
        map_voxel_size=map_voxel_size,
    )
    source = input_name(model) if isinstance(model, str | os.PathLike) else to_volume(model)._native
    density, mask = (
        asvolume(read_native(native), scale=voxel_size, unit="angstrom")
        for native in _voxmill.make_template(source, options, run_options(resources))
    )
    return density, mask
