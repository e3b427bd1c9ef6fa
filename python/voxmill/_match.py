"""Template matching."""

import os
from functools import cached_property
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _voxmill
from ._arrays import Array, view_of
from ._errors import BadValueError
from ._options import PathLike, Reals, Resources, fill, listed, path_name, run_options
from ._rotations import as_matrices, as_volume, from_bytes

_COLUMNS = ["x", "y", "z", "rot", "tilt", "psi", "score"]
_PICK = np.dtype([(name, np.float64) for name in _COLUMNS])


def _read(native: _voxmill.Volume) -> Array:
    array = np.empty(native.shape(), native.dtype())
    native.read(view_of(array), run_options({}))
    return array


class Match:
    """The result of `voxmill.match`: for each voxel the best score, and the rotation that gave it.

    Lengths are angstroms, or voxels if the tomogram had no voxel size with a unit.
    """

    def __init__(self, native: _voxmill.Match) -> None:
        """Not for users: call `voxmill.match` or `voxmill.open_match`."""
        self._native = native

    @cached_property
    def scores(self) -> NDArray[np.float32]:
        """Of the tomogram's shape. From an output folder, this reads the whole map."""
        return _read(self._native.scores())

    @cached_property
    def rotation_index(self) -> NDArray[np.int32]:
        """For each voxel a place in `rotations`, or -1 where nothing was searched."""
        return _read(self._native.rotation_index().astype("int32"))

    @cached_property
    def rotations(self) -> NDArray[np.float64]:
        """N x 3 x 3."""
        return from_bytes(self._native.rotations())

    @property
    def sigma(self) -> float:
        """The root mean square of the scores of all rotations, at all voxels that have one."""
        return self._native.sigma()

    def pick(
        self,
        count: int | None = None,
        *,
        false_alarms: float | None = None,
        min_score: float | None = None,
        min_distance: float | None = None,
        border: float = 0.0,
        subvoxel: bool = True,
        **resources: Unpack[Resources],
    ) -> NDArray[np.void]:
        """Returns local maxima, the best first, as a structured array.

        Its fields are x, y, z in voxels; RELION's rot, tilt, psi in degrees; and score.

        Args:
            count: Takes the best so many.
            false_alarms: Or cuts off where noise alone would give so many picks; 1 by default.
            min_score: Or takes all from this score on.
            min_distance: Between picks; by default the mask's radius.
            border: Picks stay this far from the tomogram's edges.
            subvoxel: Whether to refine positions by a parabola through three scores.
            resources: See `Volume`.
        """
        options = fill(
            _voxmill.PickOptions(),
            count=count,
            false_alarms=false_alarms,
            min_score=min_score,
            min_distance=min_distance,
            border=border,
            subvoxel=subvoxel,
        )
        return np.frombuffer(self._native.pick(options, run_options(resources)), _PICK).copy()

    def write_picks(
        self,
        path: PathLike,
        picks: NDArray[np.void],
        format: Literal["relion5", "relion4", "warp", "dynamo", "tsv"] | None = None,
        *,
        name: str | None = None,
        tilt_pixel_size: float | None = None,
        overwrite: bool = False,
    ) -> None:
        """Writes what `pick` returned, or a part of it.

        Args:
            path: The file.
            picks: A structured array with the fields of `pick`.
            format: By default as the ending says: .star is "relion5", .tbl "dynamo", .tsv "tsv".
            name: Of the tomogram, in place of the search's.
            tilt_pixel_size: For "relion4", which counts pixels of the unbinned tilt series.
            overwrite: Whether to replace a file that exists.
        """
        given = np.atleast_1d(picks)
        if not set(_COLUMNS) <= set(given.dtype.names or ()):
            raise BadValueError(f"picks must be an array with the fields {', '.join(_COLUMNS)}.")
        options = fill(
            _voxmill.ExportOptions(),
            format=format,
            name=name,
            tilt_pixel_size=tilt_pixel_size,
            overwrite=overwrite,
        )
        rows = given[_COLUMNS].astype(_PICK).tobytes()
        self._native.write_picks(path_name(path), rows, options, run_options({}))


def match(
    tomogram: Any,
    template: Any,
    mask: Any = None,
    rotations: ArrayLike | None = None,
    *,
    angular_step: float | None = None,
    diameter: float | None = None,
    symmetry: str = "C1",
    cone: float | None = None,
    cone_axis: Reals = (0.0, 0.0, 1.0),
    score: Literal["flc", "cc", "lcc", "mcc"] = "flc",
    target_mask: Any = None,
    order: int = 3,
    float64: bool = False,
    output: PathLike | None = None,
    name: str | None = None,
    maps: Literal["mrc", "zarr"] = "mrc",
    overwrite: bool = False,
    **resources: Unpack[Resources],
) -> Match:
    """Scores the template at every voxel of the tomogram, under every rotation.

    A hit is reported where the template's voxel n // 2 lands. The four inputs are arrays,
    volumes or paths, of three axes or of two.

    Args:
        tomogram: Beyond its edges it is mirrored.
        template: Resampled if both have a voxel size and they differ.
        mask: Weights of the template's shape; by default a soft sphere round it.
        rotations: N x 3 x 3. Without them, they are those of `rotation_set`.
        angular_step: For that set, in degrees.
        diameter: Or the step is 2 voxels over this; by default the mask's.
        symmetry: See `rotation_set`, also for `cone` and `cone_axis`.
        score: "flc" is the normalised correlation under the mask, and "mcc" that over only the
            voxels that `target_mask` keeps. "cc" is the plain one, and "lcc" that of Laplacians.
        target_mask: Of the tomogram's shape. Where it is 0, nothing is searched.
        order: Of the B-spline that rotates the template, from 0 to 5.
        float64: Computes in double precision, as a check.
        output: A folder for the results, as the command writes it. Without one, they are held in
            memory, which `memory=` does not count.
        name: For rlnTomoName; by default the tomogram's file name, less its ending.
        maps: The format of the two maps in that folder.
        overwrite: Whether to replace the results of another search there.
        resources: See `Volume`.
    """
    volumes = [None if x is None else as_volume(x) for x in (mask, target_mask)]
    mask_native, target_native = (None if v is None else v._native for v in volumes)
    target, particle = as_volume(tomogram), as_volume(template)
    options = fill(
        _voxmill.MatchOptions(),
        mask=mask_native,
        target_mask=target_native,
        rotations=None if rotations is None else as_matrices(rotations).tobytes(),
        angular_step=angular_step,
        diameter=diameter,
        rotation_options=fill(
            _voxmill.RotationOptions(), symmetry=symmetry, cone=cone, cone_axis=listed(cone_axis)
        ),
        score=score,
        order=order,
        float64=float64,
        output=None if output is None else path_name(output),
        name=name,
        maps=maps,
        overwrite=overwrite,
    )
    run = target._run(resources)
    return Match(_voxmill.match(target._native, particle._native, options, run))


def open_match(folder: PathLike) -> Match:
    """Opens the output folder of a search, to pick again."""
    return Match(_voxmill.open_match(os.path.join(os.getcwd(), path_name(folder))))
