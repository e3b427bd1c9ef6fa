"""Ways to see that an image is right."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from . import _voxmill
from ._errors import warn
from ._options import PathLike, PathOrZarr, Reals, Resources, input_name, path_name, run_options
from ._volume import Volume


def info(
    path: PathOrZarr, *, pattern: str | None = None, ignore: str | Sequence[str] | None = None
) -> dict[str, Any]:
    """Returns all that a file says of its images, as `voxmill info --json` prints it.

    Args:
        path: Anything that `open` or `convert` takes.
        pattern: A pattern for the names of a folder's files; see `open`.
        ignore: See `open`.
    """
    options = _voxmill.OpenOptions(pattern=pattern, ignore=ignore)
    text, notes = _voxmill.describe(input_name(path), options)
    warn(notes)
    described: dict[str, Any] = json.loads(text)
    return described


class Finding(tuple[str, str]):
    """The key of a group or array, and a sentence about it. Programs should go by its `code`."""

    code = ""


def _finding(entry: dict[str, str]) -> Finding:
    finding = Finding((entry["path"], entry["message"]))
    finding.code = entry["code"]
    return finding


@dataclass(frozen=True)
class Validation:
    """What `validate` found. Each finding is a pair of a key and a sentence, and has a `code`."""

    errors: list[Finding]
    """Where the specification is broken, or voxels are wrong."""
    warnings: list[Finding]
    """What looks wrong, or breaks a rule that readers get past."""
    advice: list[Finding]
    """What the specification recommends, and is missing."""

    def __bool__(self) -> bool:
        """Whether it is valid: there are no errors."""
        return not self.errors


def validate(path: PathLike, *, deep: bool = False, **resources: Unpack[Resources]) -> Validation:
    """Checks OME-Zarr against the specification, and its arrays against its metadata.

    Args:
        path: An image, a plate, a well or a series; or a JSON file of attributes.
        deep: Whether to decode every chunk, and compare each level with the one before.
        resources: See `Volume`.
    """
    options = _voxmill.ValidateOptions(deep=bool(deep))
    found = json.loads(
        _voxmill.validate(path_name(path, writes=False), options, run_options(resources))
    )
    kinds = ("errors", "warnings", "advice")
    return Validation(*([_finding(entry) for entry in found[kind]] for kind in kinds))


def preview(
    source: PathOrZarr | Volume,
    path: PathOrZarr,
    *,
    projection: bool = False,
    at: Sequence[int] | None = None,
    time: int = 0,
    size: int = 512,
    labels: str | None = None,
    tracks: PathLike | None = None,
    picks: PathLike | None = None,
    axes: str | None = None,
    voxel_size: Reals | None = None,
    unit: str | None = None,
    pattern: str | None = None,
    ignore: str | Sequence[str] | None = None,
    channel_names: Sequence[str] | None = None,
    channel_colours: Sequence[str] | None = None,
    overwrite: bool = False,
    name: str | None = None,
    **resources: Unpack[Resources],
) -> None:
    """Draws three orthogonal views of a volume into a PNG file.

    Args:
        source: The volume to draw, named as for `open`. A `Volume` is drawn too, but without
            labels, tracks and picks.
        path: The name of the picture, which ends in .png.
        projection: Whether to show maximum projections, in place of slices.
        at: Where the slices cross, as z, y and x in voxels; by default the middle.
        time: The time point to show.
        size: The number of pixels along the volume's longest side.
        labels: The name of one of the image's labels, or "none"; by default all are outlined.
        tracks: A graph whose nodes and links are drawn.
        picks: The picks to mark: a STAR, Dynamo or TSV file, or the folder of a search.
        axes: See `open`.
        voxel_size: See `open`.
        unit: See `open`.
        pattern: See `open`.
        ignore: See `open`.
        channel_names: See `open`.
        channel_colours: See `open`.
        overwrite: Whether to replace a picture that exists.
        name: The volume's name or Dynamo number in the picks; by default from its file name.
        resources: See `Volume`.
    """
    options = _voxmill.PreviewOptions(
        axes=axes,
        voxel_size=voxel_size,
        unit=unit,
        pattern=pattern,
        ignore=ignore,
        channel_names=channel_names,
        channel_colours=channel_colours,
        projection=projection,
        at=at,
        time=time,
        size=size,
        labels=labels,
        tracks=None if tracks is None else path_name(tracks, writes=False),
        picks=None if picks is None else path_name(picks),
        overwrite=overwrite,
        name=name,
    )
    if isinstance(source, Volume):
        _voxmill.preview_volume(source._native, path_name(path), options, source._run(resources))
        return
    _voxmill.preview(
        path_name(source, writes=False), path_name(path), options, run_options(resources)
    )
