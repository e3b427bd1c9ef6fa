"""The keywords of flat-field correction."""

from typing import Any, Literal

from ._options import Resources


class Refinements(Resources, total=False):
    """See `FlatField`."""

    current: Literal["per-flat", "nearest", "interpolated", "off"] | None
    flat_method: Literal["median", "mean"]
    dark_method: Literal["mean", "median"]
    distortion_tile: int
    hot_pixels: float | None
    double_flat: bool
    minus_log: bool
    trust_scan: bool


class Correction(Refinements, total=False):
    """See `FlatField`."""

    interpolation: Literal["linear", "nearest"]
    nan_value: float | None
    distortion: bool


_OWN = Correction.__optional_keys__ - Resources.__optional_keys__


def split_keywords(keywords: Refinements) -> tuple[dict[str, Any], Any]:
    """Those of the correction, and the rest."""
    own = {name: value for name, value in keywords.items() if name in _OWN}
    return own, {name: value for name, value in keywords.items() if name not in _OWN}
