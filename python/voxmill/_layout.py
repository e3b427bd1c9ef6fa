"""From the keywords that lay out OME-Zarr to the engine's options."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from . import _voxmill
from ._errors import BadTypeError
from ._options import Integers, Reals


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


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise BadTypeError(f"attributes must be what JSON can hold, not {value!r}.")
    return value.tolist()


def write_options(layout: Mapping[str, Any], **more: bool) -> _voxmill.WriteOptions:
    for name in layout.keys() - Layout.__optional_keys__:
        raise BadTypeError(f"got an unexpected keyword argument {name!r}.")
    fields = dict(layout)
    if fields.get("shards", "auto") is None:
        fields["shards"] = "none"
    if (attributes := fields.get("attributes")) is not None:
        plain = dict(attributes) if isinstance(attributes, Mapping) else attributes
        fields["attributes"] = json.dumps(plain, default=_plain)
    return _voxmill.WriteOptions(**fields, **more)
