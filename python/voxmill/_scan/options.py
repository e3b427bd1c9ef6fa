"""The keywords of flat-field correction."""

from collections.abc import Mapping
from typing import Any, Literal

from .._options import Resources


class Refinements(Resources, total=False):
    """The keywords that `FlatField` takes beside its named arguments."""

    current: Literal["per-flat", "nearest", "interpolated", "off"] | None
    flat_method: Literal["median", "mean"]
    dark_method: Literal["mean", "median"]
    flat_factor: float
    fill_dead: bool
    distortion_tile: int | None
    hot_pixels: float | None
    air: Mapping[str, slice | int] | None
    double_flat: bool
    paganin: float | None
    energy: float | None
    distance: float | None
    minus_log: bool
    trust_scan: bool


class Correction(Refinements, total=False):
    """All keywords of the correction, as `open_scan` takes them; see `FlatField`."""

    interpolation: Literal["linear", "nearest"]
    nan_value: float | None
    distortion: bool | None


def split_keywords(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
    """Returns the keywords for the engine's table, which checks them, and the resources."""
    own = dict(keywords)
    resources = {name: own.pop(name) for name in Resources.__optional_keys__ & own.keys()}
    # A size for the tiles overrules the default, which the table cannot tell from an explicit no.
    if own.get("distortion") is not None and not own["distortion"]:
        own.pop("distortion_tile", None)
    return own, resources
