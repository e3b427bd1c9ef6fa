"""The keywords for the filters of template matching."""

import os
from collections.abc import Sequence
from typing import Any, Literal

from . import _voxmill
from ._errors import BadTypeError, Remark, warn
from ._options import Pair, PathLike, Reals, Resources, fill, listed, path_name


class Filters(Resources, total=False):
    """Beside the resources. docs/picking.md has their meaning, under the names of their flags."""

    lowpass: float | None
    highpass: float | None
    whiten: bool
    suppress_beads: float | None
    tilt_range: Pair | None
    tilts: Reals | PathLike | None
    dose: Reals | PathLike | None
    dose_per_tilt: float | None
    dose_weighting: Literal["grant", "b-factor"]
    defocus: Reals | PathLike | None
    voltage: float | None
    spherical_aberration: float | None
    amplitude_contrast: float | None
    phase_shift: float | None
    phase_flipped: bool
    tilt_axis: str
    beam_axis: str


def with_name(path: Any, names: Sequence[str]) -> Any:
    """Puts in the first of `names` that gives a file, or else the last. Only paths change."""
    if not isinstance(path, str | os.PathLike):
        return path
    paths = [path_name(path).replace("{name}", name) for name in names]
    return next((own for own in paths[:-1] if os.path.exists(own)), paths[-1])


def split_filters(
    keywords: Filters, names: Sequence[str]
) -> tuple[_voxmill.FilterOptions, Resources]:
    """One of `names` stands for {name} in paths."""
    rest: Any = dict(keywords)
    filters = _voxmill.FilterOptions()
    for key in Filters.__optional_keys__ - Resources.__optional_keys__:
        value = with_name(rest.pop(key, None), names)
        if key in ("tilts", "dose", "defocus", "tilt_range") and not isinstance(value, str):
            value = listed(value)
        if key == "tilt_range" and isinstance(value, str):
            raise BadTypeError(f"tilt_range must be two numbers, not {value!r}.")
        fill(filters, **{key: value})
        if (
            key == "tilts"
            and isinstance(value, list)
            and len(value) == 2
            and value[0] < 0 < value[1]
        ):
            text = (
                f"tilts={tuple(value)} is a series of only two tilts. For the wedge between them, "
                "pass tilt_range= instead."
            )
            warn([Remark("two_tilts", text, "tilt_range=")])
    return filters, rest
