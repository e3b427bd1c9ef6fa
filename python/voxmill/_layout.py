"""From the keywords that lay out OME-Zarr to the engine's options."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np

from . import _voxmill
from ._errors import BadTypeError
from ._options import Integers, Reals, Resources, fill, listed, whole_numbers


class Layout(TypedDict, total=False):
    """The keywords of `Volume.write` that say how OME-Zarr is laid out."""

    ome_version: Literal["0.5", "0.4"] | None
    levels: int | None
    factors: Reals | Literal["auto"]
    shapes: Sequence[Integers] | None
    paths: Sequence[str] | None
    method: str | None
    label: bool
    chunks: Integers | None
    shards: Integers | Literal["auto", "none"] | None
    codec: str | None
    separator: Literal["/", "."] | None
    fill_value: float
    attributes: Mapping[str, Any] | None
    overwrite: bool


class LayoutAndResources(Layout, Resources, total=False):
    pass


def _is_word(value: object, word: str) -> bool:
    return isinstance(value, str) and value == word


def level_fields(factors: Any, shapes: Any) -> dict[str, Any]:
    """The fields that writing and rebuilding share."""
    numbers = [] if _is_word(factors, "auto") else listed(factors)
    fractional = any(isinstance(number, float) for number in numbers or ())
    if shapes is not None and not (np.iterable(shapes) and all(map(np.iterable, shapes))):
        raise BadTypeError(f"shapes must be a shape for each level, not {shapes!r}.")
    return {
        "fractional_factors" if fractional else "factors": numbers,
        "shapes": None if shapes is None else [whole_numbers(s, "a shape") for s in shapes],
    }


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise BadTypeError(f"attributes must be what JSON can hold, not {value!r}.")
    return value.tolist()


def write_options(layout: Mapping[str, Any], **more: bool) -> _voxmill.WriteOptions:
    for name in layout.keys() - Layout.__optional_keys__:
        raise BadTypeError(f"got an unexpected keyword argument {name!r}.")
    fields = dict(layout)
    fields |= level_fields(fields.pop("factors", "auto"), fields.pop("shapes", None))
    shards = fields.get("shards", "auto")
    if shards is None or _is_word(shards, "none"):
        fields["shards"] = []
    else:
        fields["shards"] = None if _is_word(shards, "auto") else listed(shards) or None
    for name in ("chunks", "paths"):
        fields[name] = listed(fields.get(name))
    if (attributes := fields.get("attributes")) is not None:
        plain = dict(attributes) if isinstance(attributes, Mapping) else attributes
        fields["attributes"] = json.dumps(plain, default=_plain)
    if isinstance(fields.get("fill_value"), bool | np.bool_):
        fields["fill_value"] = float(fields["fill_value"])
    return fill(_voxmill.WriteOptions(), **fields, **more)
