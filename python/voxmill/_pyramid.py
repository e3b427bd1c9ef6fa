"""Pyramids of images that exist."""

from typing import Literal, Unpack

from . import _voxmill
from ._options import Integers, PathLike, Resources, fill, parse_factors, path_name, run_options


def build_pyramid(
    path: PathLike,
    levels: int | None = None,
    method: str | None = None,
    from_level: int = 0,
    *,
    factors: Integers | Literal["auto"] | None = None,
    dry_run: bool = False,
    **resources: Unpack[Resources],
) -> None:
    """Adds or rebuilds the levels of an OME-Zarr image in place. What is None stays as it is.

    Args:
        path: The image.
        levels: How many there are to be; level 0 counts.
        method: "mean", "mode", "min", "max", "median" or "stride".
        from_level: This level and the finer ones are only read.
        factors: Between levels, for z, y and x; or "auto", which halves the finest axes.
        dry_run: Print the plan, and write nothing.
        resources: See `Volume`.
    """
    options = fill(
        _voxmill.PyramidOptions(),
        levels=levels,
        method=method,
        from_level=from_level,
        factors=parse_factors(factors),
        dry_run=dry_run,
    )
    report = _voxmill.build_pyramid(path_name(path), options, run_options(resources))
    if dry_run:
        print(report.plan, end="")
