"""Template matching."""

import os
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _voxmill
from ._arrays import read_native
from ._cluster import Call, Cluster, absolute
from ._errors import BadValueError, warn
from ._filters import Filters, split_filters, with_name
from ._open import asvolume, to_volume
from ._options import PathLike, Reals, Resources, fill, input_name, listed, path_name, run_options
from ._picks import Format, Picks, from_rows, read_picks, to_rows
from ._rotations import as_matrices, from_bytes
from ._volume import Volume

_PLAIN = (
    *("angular_step", "diameter", "score", "order", "float64", "invert", "mirror", "background"),
    *("coarse_to_fine", "candidates", "name", "maps", "report", "overwrite"),
)


class Match:
    """The result of `voxmill.match`: for each voxel the best score, and the rotation that gave it.

    Lengths are angstroms, or voxels if the tomogram had no voxel size with a unit.
    """

    def __init__(self, native: _voxmill.Match, tomogram: Volume | None = None) -> None:
        """Not for users: call `voxmill.match` or `voxmill.open_match`."""
        self._native = native
        self._tomogram = tomogram  # keeps alive an array that refining will read again
        self._picking = _voxmill.PickOptions()

    def _run(self, resources: Resources) -> _voxmill.RunOptions:
        return run_options(resources) if self._tomogram is None else self._tomogram._run(resources)

    @property
    def name(self) -> str:
        """Of the tomogram."""
        return self._native.name()

    @cached_property
    def scores(self) -> NDArray[np.float32]:
        """Of the tomogram's shape. From an output folder, this reads the whole map."""
        return read_native(self._native.scores())

    @cached_property
    def rotation_index(self) -> NDArray[np.int32]:
        """For each voxel a place in `rotations`, or -1 where nothing was searched."""
        return read_native(self._native.rotation_index().then("astype", {"dtype": "int32"}))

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
        refine: bool = False,
        **resources: Unpack[Resources],
    ) -> Picks:
        """Returns local maxima, the best first, as a structured array.

        Its fields are x, y, z in voxels of `scores`; RELION's rot, tilt, psi in degrees; and score.

        Args:
            count: Takes the best so many.
            false_alarms: Or cuts off where noise alone would give so many picks; 1 by default.
            min_score: Or takes all from this score on.
            min_distance: Between picks; by default the mask's radius.
            border: Picks stay this far from the tomogram's edges.
            subvoxel: Whether to refine positions by a parabola through three scores.
            refine: Whether to then fit positions and angles to the tomogram; see `voxmill.refine`.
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
            refine=refine,
        )
        picks = from_rows(self._native.pick(options, self._run(resources)))
        self._picking = options
        return picks

    def average(self, picks: Picks, **resources: Unpack[Resources]) -> Volume:
        """Returns the mean of the picked particles, each turned back to lie as the template."""
        native = self._native.average(to_rows(picks), self._run(resources))
        return asvolume(read_native(native), scale=native.scale(), unit=native.units()[0] or None)

    def write_report(
        self,
        path: PathLike,
        picks: Picks,
        *,
        overwrite: bool = False,
        **resources: Unpack[Resources],
    ) -> None:
        """Writes one HTML page on the picks, with the cut-off of the last `pick`."""
        run = self._run(resources)
        self._native.write_report(path_name(path), to_rows(picks), self._picking, overwrite, run)

    def write_picks(
        self,
        path: PathLike,
        picks: Picks,
        format: Format | None = None,
        *,
        name: str | None = None,
        tilt_pixel_size: float | None = None,
        overwrite: bool = False,
    ) -> None:
        """Writes what `pick` returned, or a part of it.

        If a coarser level or a lazily cropped or binned volume was searched, the file has the
        positions in the stored level 0.

        Args:
            path: The file.
            picks: A structured array with the fields of `pick`.
            format: By default as the ending says: .star is "relion5", .tbl "dynamo", .tsv "tsv".
            name: Of the tomogram, in place of the search's.
            tilt_pixel_size: For "relion4", which counts pixels of the unbinned tilt series.
            overwrite: Whether to replace a file that exists.
        """
        options = fill(
            _voxmill.ExportOptions(),
            format=format,
            name=name,
            tilt_pixel_size=tilt_pixel_size,
            overwrite=overwrite,
        )
        self._native.write_picks(path_name(path), to_rows(picks), options, run_options({}))


def _open_template(template: Any, tomogram: Volume, invert: bool) -> _voxmill.Volume:
    if not isinstance(template, str | os.PathLike):
        return to_volume(template)._native
    native = _voxmill.open_template(input_name(template), tomogram._native)
    notes = [note for note in native.notes() if not (invert and note.code == "bright_model")]
    warn(notes)
    return native


def _options(tomogram: Volume, keywords: dict[str, Any]) -> tuple[_voxmill.MatchOptions, Resources]:
    """From the keywords of `match`."""
    rest: Any = dict(keywords)
    native = tomogram._native
    names = [_voxmill.tomogram_stem(native), _voxmill.tomogram_name(native)]
    if rest.get("name"):
        names = [rest["name"]]
    fields = {key: rest.pop(key, None) for key in _PLAIN}
    for key in ("mask", "target_mask"):
        given = rest.pop(key, None)
        fields[key] = None if given is None else to_volume(with_name(given, names))._native
    rotations, output = rest.pop("rotations", None), rest.pop("output", None)
    options = fill(
        _voxmill.MatchOptions(),
        rotations=None if rotations is None else as_matrices(rotations).tobytes(),
        rotation_options=fill(
            _voxmill.RotationOptions(),
            symmetry=rest.pop("symmetry", None),
            cone=rest.pop("cone", None),
            cone_axis=listed(rest.pop("cone_axis", None)),
        ),
        picking=fill(_voxmill.PickOptions(), refine=rest.pop("refine", None)),
        output=None if output is None else path_name(output),
        **fields,
    )
    filters, resources = split_filters(rest, names)
    return fill(options, filters=filters), resources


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
    invert: bool = False,
    mirror: bool = False,
    background: bool = False,
    coarse_to_fine: bool = False,
    candidates: int | None = None,
    refine: bool = False,
    report: bool = False,
    client: Any = None,
    **filters: Unpack[Filters],
) -> Match:
    """Scores the template at every voxel of the tomogram, under every rotation.

    A hit is reported where the template's voxel n // 2 lands. The four inputs are arrays,
    volumes or paths, of three axes or of two.

    Args:
        tomogram: Beyond its edges it is mirrored.
        template: Resampled if both have a voxel size and they differ. Or a PDB or mmCIF file.
        mask: Weights of the template's shape; by default a soft sphere round it.
        rotations: N x 3 x 3. Without them, they are those of `rotation_set`.
        angular_step: For that set, in degrees.
        diameter: Or the step is the resolution over this; by default the mask's.
        symmetry: See `rotation_set`, also for `cone` and `cone_axis`.
        score: "flc" is the normalised correlation under the mask, and "mcc" that over only the
            voxels that `target_mask` keeps. "cc" is the plain one, and "lcc" that of Laplacians.
        target_mask: Of the tomogram's shape. Where it is 0, nothing is searched.
        order: Of the B-spline that rotates the template, from 0 to 5.
        float64: Computes in double precision, as a check.
        output: A folder for the results, as the command writes it. Without one, they are held in
            memory, which `memory=` does not count.
        name: For rlnTomoName; by default the tomogram's file name, less its ending and less what
            RELION and Warp add: rec_TS_01.mrc and TS_01_10.00Apx.mrc are TS_01.
        maps: The format of the two maps in that folder.
        overwrite: Whether to replace the results of another search there.
        invert: Reverses the template's contrast.
        mirror: Takes the template's mirror image.
        background: Takes away the scores of a template with scrambled phases.
        coarse_to_fine: Searches a binned tomogram, and scores only its candidates in full.
        candidates: How many; by default all that have a chance.
        refine: Whether the picks in the output folder are refined.
        report: Whether that folder gets report.html and average.mrc.
        client: A `dask.distributed.Client`, whose workers then search. It needs `output`.
        filters: `tilts`, `dose` and `defocus` (micrometers), as numbers or as a file; `tilt_range`,
            `dose_per_tilt`, `dose_weighting`, `phase_flipped`, `voltage`, `spherical_aberration`,
            `amplitude_contrast`, `phase_shift`, `tilt_axis`, `beam_axis`; `lowpass`, `highpass`,
            `whiten`, `suppress_beads`: all as the command's flags. And the resources of `Volume`.
    """
    keywords = {**locals(), **filters}
    for key in ("tomogram", "template", "client", "filters"):
        del keywords[key]
    target = to_volume(tomogram)
    options, resources = _options(target, keywords)
    if client is not None:
        if output is None:
            raise BadValueError(
                "a search on a cluster needs an output folder that its workers see."
            )
        paths = ("mask", "target_mask", "output", "tilts", "dose", "defocus")
        sent = {
            k: absolute(v) if k in paths else v for k, v in keywords.items() if k not in resources
        }
        Cluster(client, target, resources).write(
            Call(match, target, absolute(template), **sent), sent["output"]
        )
        return open_match(output)
    particle = _open_template(template, target, invert)
    return Match(_voxmill.match(target._native, particle, options, target._run(resources)), target)


def match_all(
    tomograms: Iterable[Any], template: Any, output: PathLike, **options: Any
) -> list[Match]:
    """Searches each tomogram into a folder of its name, and writes one picks.star for all.

    Those that an earlier call has finished are not searched again.

    Args:
        tomograms: Paths, or volumes that were opened from files.
        template: See `match`.
        output: The folder for all.
        options: Those of `match`. In a path, "{name}" stands for the tomogram's.
    """
    if isinstance(tomograms, str | os.PathLike):
        tomograms = [tomograms]
    volumes = [to_volume(tomogram) for tomogram in tomograms]
    if not volumes:
        raise BadValueError("there is no tomogram to search.")
    natives = [volume._native for volume in volumes]
    each = {_voxmill.tomogram_stem(v._native): _options(v, options)[0] for v in volumes}
    run = volumes[0]._run(_options(volumes[0], options)[1])
    particle = _open_template(template, volumes[0], options.get("invert", False))
    return [Match(r) for r in _voxmill.match_all(natives, particle, path_name(output), each, run)]


def refine(
    tomogram: Any,
    template: Any,
    picks: Picks | PathLike,
    mask: Any = None,
    *,
    order: int = 3,
    invert: bool = False,
    mirror: bool = False,
    **filters: Unpack[Filters],
) -> Picks:
    """Moves and turns each pick to the nearest maximum of the score flc, and keeps their order.

    `picks` are an array as `Match.pick` returns it, or a file for `read_picks`; call that yourself
    to give it a name. The other arguments are those of `match`.
    """
    target = to_volume(tomogram)
    given = read_picks(picks, target) if isinstance(picks, str | os.PathLike) else picks
    keywords = {"mask": mask, "order": order, "invert": invert, "mirror": mirror, **filters}
    options, resources = _options(target, keywords)
    particle, run = _open_template(template, target, invert), target._run(resources)
    return from_rows(_voxmill.refine(target._native, particle, to_rows(given), options, run))


def open_match(folder: PathLike) -> Match:
    """Opens the output folder of a search, to pick again."""
    return Match(_voxmill.open_match(os.path.join(os.getcwd(), path_name(folder))))
