"""The geometry and the channels' names that an array's coordinates state, as xarray's do."""

from typing import Any, NamedTuple

import numpy as np

from .._errors import Remark, warn

# Coordinates are often rounded, or float32. They count as even within this share of a step.
_TOLERANCE = 0.01


class _Axis(NamedTuple):
    scale: float = 1.0
    translation: float = 0.0
    unit: str = ""


def _coordinates(array: Any) -> list[Any]:
    """One for each dimension, which is None where the array has none."""
    known = getattr(array, "coords", {})
    return [known.get(name) for name in getattr(array, "dims", ())]


def _axis_of(coordinate: Any, letter: str) -> _Axis:
    if coordinate is None or letter == "c" or coordinate.ndim != 1 or coordinate.size == 0:
        return _Axis()
    values = np.asarray(coordinate)
    unit = str(coordinate.attrs.get("units") or coordinate.attrs.get("unit") or "")
    if values.dtype.kind in "mM":
        since = values - values[0] if values.dtype.kind == "M" else values
        values, unit = since / np.timedelta64(1, "s"), "second"
    if values.dtype.kind not in "iuf":
        return _Axis()
    digits = 7 if values.dtype == np.float32 else 14
    places = values.astype(np.float64)
    step = (places[-1] - places[0]) / (len(places) - 1) if len(places) > 1 else 1.0
    even = places[0] + step * np.arange(len(places))
    if step > 0 and np.all(np.abs(places - even) <= _TOLERANCE * step):
        return _Axis(float(f"{step:.{digits}g}"), float(f"{places[0]:.{digits}g}"), unit)
    text = (
        f"the array's coordinates along {coordinate.name} do not rise in even steps, so {letter} "
        "has no size, position or unit. Sort or interpolate the array, or pass scale=."
    )
    warn([Remark("uneven_coordinates", text, "scale=")])
    return _Axis()


def _axis_of_unit(unit: Any) -> _Axis:
    """TensorStore states a size and a unit together."""
    is_size = unit is not None and 0 < unit.multiplier < np.inf
    return _Axis(unit.multiplier, 0.0, unit.base_unit) if is_size else _Axis()


def stated_geometry(array: Any, letters: str) -> dict[str, Any]:
    """Returns keywords of `ArrayOptions`. `letters` name the array's dimensions, in its order."""
    if hasattr(type(array), "dimension_units"):
        sizes = map(_axis_of_unit, array.dimension_units)
        axes = [a._replace(translation=a.scale * at) for a, at in zip(sizes, array.origin)]
    else:
        axes = list(map(_axis_of, _coordinates(array), letters))
    if len(axes) != len(letters) or all(axis == _Axis() for axis in axes):
        return {}
    return dict(zip(("scale", "translation", "units"), map(list, zip(*axes))))


def stated_channel_names(array: Any, letters: str) -> list[str] | None:
    coordinate = dict(zip(letters, _coordinates(array))).get("c")
    if coordinate is None or coordinate.ndim != 1:
        return None
    values = np.asarray(coordinate).tolist()
    if values == list(range(len(values))):
        return None
    return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values]
