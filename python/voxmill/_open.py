"""Where volumes come from."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, SupportsIndex, Unpack

import numpy as np

from . import _voxmill
from ._arrays import is_lazy, named_axes, share, view_of
from ._errors import BadTypeError, BadValueError, warn
from ._lazy.arrays import Lazy, blocks_of
from ._lazy.coordinates import stated_channel_names, stated_geometry
from ._options import PathOrZarr, Reals, Resources, check_resources, input_name, listed
from ._volume import Volume
from ._zarr_nodes import is_zarr_node, stored_at


def refuse_synonym(keywords: Mapping[str, object], given: str, meant: str) -> None:
    """A file's voxel size is `voxel_size` and an array's is `scale`, which is easily mixed up."""
    if given in keywords:
        raise BadTypeError(f"got an unexpected keyword argument {given!r}. Here it is {meant}=.")


def open(
    path: PathOrZarr,
    level: SupportsIndex = 0,
    *,
    axes: str | None = None,
    voxel_size: Reals | None = None,
    unit: str | None = None,
    pattern: str | None = None,
    ignore: str | Sequence[str] | None = None,
    channel_names: Sequence[str] | None = None,
    channel_colours: Sequence[str] | None = None,
    **resources: Unpack[Resources],
) -> Volume:
    """Opens a volume. Only its metadata is read.

    Args:
        path: A Zarr array, an OME-Zarr image, TIFF, PNG, FITS, EDF, a folder or pattern of those,
            MRC, EM, a vendor's file such as CZI or ND2 (with the extra `voxmill[microscopes]`),
            "FILE.h5::/dataset", a silx data URL, or "FILE.ome.tif::1" for its second image.
            A `zarr.Group` or `zarr.Array` stands for its path. An array in a store that voxmill
            does not read itself is read through zarr-python, as by `asvolume`.
        level: The level of a stored pyramid to read. Level 0 is the finest.
        axes: Letters of "tczyx" in the order that the file stores its axes, in place of its own.
        voxel_size: The voxel size in z, y and x, in place of the file's. With four values, the
            first is the time step in seconds.
        unit: The unit of the voxel size, such as "micrometer", in place of the file's. The
            numbers are not converted.
        pattern: The names of the files in the folder `path`, which say where each belongs, such as
            "t{t}_z{z}_{c}.tif". It may also have {field}, {well} or {row} and {column}, and {} for
            any text. Then "FOLDER::B/3/0" is one image of a plate, and `axes` are each file's.
        ignore: The files that `pattern` is to pass over, such as "*_thumb*".
        channel_names: A name for each channel, in place of the file's.
        channel_colours: A colour for each channel, such as "00FF00", in place of the file's.
        resources: Defaults for all that this volume computes; see `Volume`.
    """
    refuse_synonym(resources, "scale", "voxel_size")
    refuse_synonym(resources, "channel_colors", "channel_colours")
    if is_zarr_node(path) and hasattr(path, "shape") and level == 0 and stored_at(path) is None:
        return open_array(
            path,
            axes,
            voxel_size,
            unit=unit,
            channel_names=channel_names,
            channel_colours=channel_colours,
            **resources,
        )
    options = _voxmill.OpenOptions(
        level=level,
        axes=axes,
        voxel_size=voxel_size,
        unit=unit,
        pattern=pattern,
        ignore=ignore,
        channel_names=channel_names,
        channel_colours=channel_colours,
    )
    native = _voxmill.open(input_name(path), options)
    warn(native.notes())
    return Volume(native, None, check_resources(resources))


def _letters_of(array: Any, axes: object) -> str:
    count = len(getattr(array, "dims", None) or getattr(array, "shape", ()))
    return str(axes or named_axes(array) or "tczyx"[-count:]).lower()


def _completed(given: dict[str, Any], array: Any, axes: object) -> dict[str, Any]:
    """Adds to the caller's keywords what the array says of itself."""
    if not hasattr(array, "dims") and not hasattr(array, "dimension_units"):
        return given
    letters = _letters_of(array, axes)
    stated = {"channel_names": stated_channel_names(array, letters)}
    # Positions in the array's units would not suit a scale that may be in others.
    if given["scale"] is None:
        stated |= stated_geometry(array, letters)
    return stated | {name: value for name, value in given.items() if value is not None}


def asvolume(
    array: Any,
    axes: str | None = None,
    scale: Reals | None = None,
    *,
    translation: Reals | None = None,
    unit: str | None = None,
    label: bool = False,
    channel_names: Sequence[str] | None = None,
    channel_colours: Sequence[str] | None = None,
    **resources: Unpack[Resources],
) -> Volume:
    """Wraps an array without a copy, so later changes to the array show in the volume.

    A lazy array stays lazy: it is read chunk by chunk, within the memory cap, when its voxels are
    needed. What it raises then reaches the caller as it is.

    Args:
        array: A NumPy or pyopencl array, or a CPU or CUDA tensor that speaks DLPack. It may have
            one to five axes, and any strides and byte order. Or a lazy array: one of Dask, Zarr,
            h5py, xarray or TensorStore, or any object with `shape`, `dtype` and slicing.
        axes: Letters of "tczyx" in the array's order; by default the names of xarray's dimensions,
            or else the last of those letters. The volume has them in the order t, c, z, y, x, so
            an image with axes "yxc" gives one with "cyx".
        scale: The voxel size, in the array's order: for every axis, or for the spatial ones.
            Without it, xarray's coordinates give the scale, the translation and the units.
        translation: The world position of the first voxel's centre, in the same form as `scale`.
        unit: The unit of the spatial axes, such as "micrometer".
        label: Whether the voxels are labels, which steps and pyramids never mix.
        channel_names: A name for each channel; by default xarray's coordinates along c.
        channel_colours: A colour for each channel, such as "00FF00".
        resources: Defaults for all that this volume computes; see `Volume`.
    """
    refuse_synonym(resources, "voxel_size", "scale")
    given: dict[str, Any] = {"scale": scale, "translation": translation, "unit": unit}
    given |= {"label": label, "channel_names": channel_names, "channel_colours": channel_colours}
    return _wrap(array, axes, given, resources)


def _wrap(array: Any, axes: str | None, given: dict[str, Any], resources: Resources) -> Volume:
    """`given` has keywords of `ArrayOptions`."""
    if isinstance(array, Volume):
        raise BadTypeError("this is a volume already. To read it into memory, call its read().")
    if isinstance(array, str | os.PathLike | None):
        raise BadTypeError(f"{array!r} is no array. To read a file, call voxmill.open.")
    if axes is None:
        axes = named_axes(array)
    letters = "".join(axes) if isinstance(axes, list | tuple) else axes
    options = _voxmill.ArrayOptions(axes=letters, **_completed(given, array, letters))
    if is_lazy(array):
        lazy = Lazy(array, blocks_of(array))
        return Volume(_voxmill.lazy_volume(lazy.blocks, options), lazy, check_resources(resources))
    shared = share(array)
    # A view of its own cannot be reshaped from outside, and stops the owner from being resized.
    kept = shared.view() if isinstance(shared, np.ndarray) else shared
    return Volume(_voxmill.asvolume(view_of(kept), options), kept, check_resources(resources))


def open_array(
    array: Any,
    axes: str | None,
    voxel_size: Reals | None,
    *,
    unit: str | None = None,
    label: bool = False,
    channel_names: Sequence[str] | None = None,
    channel_colours: Sequence[str] | None = None,
    **resources: Unpack[Resources],
) -> Volume:
    """Like `asvolume`, but with the voxel size as `open` takes it, whatever the array's order."""
    given: dict[str, Any] = {"scale": listed(voxel_size), "unit": unit, "label": label}
    given |= {"channel_names": channel_names, "channel_colours": channel_colours}
    sizes = given["scale"] or []
    letters = _letters_of(array, axes) if len(sizes) > 1 else ""
    spatial = [letter for letter in "zyx" if letter in letters]
    if len(sizes) == 4 and "t" in letters:
        by_letter = dict(zip("tzyx", sizes))
        given["scale"] = [by_letter.get(letter, 1) for letter in letters]
        given["units"] = ["second" if letter == "t" else "" for letter in letters]
    elif len(sizes) == len(spatial) > 1:
        given["scale"] = [sizes[spatial.index(letter)] for letter in letters if letter in spatial]
    elif len(sizes) > 1:
        with_time = " To set the time step too, give four, (t, z, y, x), with t in seconds."
        raise BadValueError(
            f"the voxel size needs one value for each of the array's {len(spatial)} spatial "
            f"axes, or one for all, but has {len(sizes)}.{with_time if 't' in letters else ''}"
        )
    return _wrap(array, axes, given, resources)


def to_volume(given: Any) -> Volume:
    """Makes a volume of a path, an array or a volume."""
    if isinstance(given, str | os.PathLike):
        return open(given)
    if isinstance(given, Volume):
        return given
    return asvolume(given)
