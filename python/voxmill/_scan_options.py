"""The keywords of flat-field correction, and a scan from their plain values."""

from typing import Any, Literal

from . import _voxmill
from ._options import Resources, fill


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


def correction_options(own: dict[str, Any]) -> _voxmill.FlatFieldOptions:
    options = fill(_voxmill.FlatFieldOptions(), **own)
    if own.get("nan_value", 1) is None:
        options.nan_value = None
    return options


def build_scan(path: str, plain: dict[str, Any]) -> _voxmill.Scan:
    parts = plain["parts"] | {
        "input": fill(_voxmill.OpenOptions(), **plain["input"]),
        "skip_frames": [_voxmill.Slice(*bounds) for bounds in plain["skip_frames"]],
        "crop": {axis: _voxmill.Slice(*bounds) for axis, bounds in plain["crop"].items()},
    }
    options = fill(_voxmill.ScanOptions(), **parts)
    return _voxmill.open_scan(path, options, correction_options(plain["correction"]))
