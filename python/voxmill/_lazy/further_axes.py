"""From the dimensions that a reader names to OME-Zarr's axes.

Wavelengths and the samples of a colour pixel become channels. Any other further dimension makes an
image of each index. None of them ever becomes z.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any

from .._readers.image import Box, Channel, Dimension, Image

# In the order in which they make up the axis c, of which the last runs fastest.
_CHANNEL_NAMES = ("c", "wavelength", "sample")
_AXIS_NAMES = ("t", "z", "y", "x")

_SAMPLES = [
    Channel("red", "FF0000"),
    Channel("green", "00FF00"),
    Channel("blue", "0000FF"),
    Channel("alpha", "FFFFFF"),
]


def _further(image: Image) -> list[int]:
    known = _CHANNEL_NAMES + _AXIS_NAMES
    return [i for i, each in enumerate(image.dimensions) if each.name not in known]


def count_images(image: Image) -> int:
    return math.prod(int(image.dimensions[i].size) for i in _further(image))


def indices_of(image: Image, number: int) -> dict[int, int]:
    """The index along each dimension that makes images, by the dimension's position."""
    indices = {}
    for i in reversed(_further(image)):
        number, indices[i] = divmod(number, int(image.dimensions[i].size))
    return dict(sorted(indices.items()))


def _label(dimension: Dimension, index: int) -> str:
    return dimension.labels[index] if dimension.labels else f"{dimension.name} {index}"


def name_of(image: Image, indices: dict[int, int]) -> str:
    dimensions = [(image.dimensions[i], index) for i, index in indices.items()]
    labels = [_label(each, index) for each, index in dimensions if each.size > 1]
    return ", ".join(filter(None, [image.name, *labels]))


def _channel_dimensions(image: Image) -> list[int]:
    names = [each.name if each.size != 1 else None for each in image.dimensions]
    return [names.index(name) for name in _CHANNEL_NAMES if name in names]


def axes_of(image: Image) -> list[tuple[str, list[int]]]:
    """The letter of each axis, in the file's order, and the dimensions that it is made of.

    Axes of length 1 are left out, but for y and x, which OME-Zarr needs.
    """
    names = [each.name for each in image.dimensions]
    for name in _CHANNEL_NAMES + _AXIS_NAMES:
        if names.count(name) > 1:
            raise ValueError(f"it has {names.count(name)} dimensions that are all {name}")
    channels = _channel_dimensions(image)
    axes: list[tuple[str, list[int]]] = []
    for i, each in enumerate(image.dimensions):
        if channels[-1:] == [i]:
            axes.append(("c", channels))
        elif each.name in ("y", "x") or (each.name in _AXIS_NAMES and each.size != 1):
            axes.append((each.name, [i]))
    if "y" not in names:
        letters = [letter for letter, _ in axes]
        axes.insert(letters.index("x") if "x" in letters else len(axes), ("y", []))
    return axes if "x" in names else [*axes, ("x", [])]


def finite(value: float | None) -> float | None:
    """Also drops the noise that a change of unit leaves in the last digits."""
    return float(f"{value:.14g}") if value is not None and math.isfinite(value) else None


def positive(value: float | None) -> float | None:
    return finite(value) if value is not None and value > 0 else None


def geometry_of(image: Image, indices: dict[int, int]) -> list[dict[str, Any]]:
    """Describes each of `axes_of` for the engine."""
    moved = [(image.dimensions[i].offsets, index) for i, index in indices.items()]
    offsets = [listed[index] for listed, index in moved if listed]
    described: list[dict[str, Any]] = []
    for letter, group in axes_of(image):
        described.append({"letter": letter})
        if letter != "c" and group:
            own = image.dimensions[group[0]]
            start = finite(own.translation + sum(each.get(letter, 0.0) for each in offsets))
            described[-1] |= {"scale": positive(own.scale), "translation": start, "unit": own.unit}
    return described


def gaps_of(image: Image, indices: dict[int, int]) -> list[dict[str, list[int]]]:
    """The boxes along `axes_of` whose voxels were never written."""
    sizes = [each.size for each in image.dimensions]

    def spans(gap: Box, group: list[int]) -> list[tuple[int, int]]:
        if not group:
            return [(0, 1)]
        firsts = [0]
        for outer, inner in itertools.pairwise(group):
            own = range(gap[outer].start, gap[outer].stop)
            firsts = [(first + index) * sizes[inner] for first in firsts for index in own]
        return [(first + gap[group[-1]].start, first + gap[group[-1]].stop) for first in firsts]

    groups = [group for _, group in axes_of(image)]
    return [
        {"begin": [begin for begin, _ in box], "end": [end for _, end in box]}
        for gap in image.gaps
        if all(gap[i].start <= index < gap[i].stop for i, index in indices.items())
        for box in itertools.product(*(spans(gap, group) for group in groups))
    ]


def _channels_along(dimension: Dimension) -> Sequence[Channel]:
    size = dimension.size
    if dimension.name == "sample" and size in (3, 4) and not dimension.labels:
        return _SAMPLES[:size]
    if dimension.name == "wavelength" and dimension.scale and dimension.unit in ("nm", "nanometer"):
        lengths = [dimension.translation + i * dimension.scale for i in range(size)]
        names = dimension.labels or [f"{length:g} nm" for length in lengths]
        return [Channel(name, emission=length) for name, length in zip(names, lengths)]
    return [Channel(_label(dimension, i)) for i in range(size)]


def channels_of(image: Image) -> list[Channel]:
    dimensions = [image.dimensions[i] for i in _channel_dimensions(image)]
    further = [_channels_along(each) for each in dimensions if each.name != "c"]
    own = list(image.channels)
    if dimensions and dimensions[0].name == "c":
        if len(own) != dimensions[0].size:
            own = list(_channels_along(dimensions[0])) if further or dimensions[0].labels else []
    elif further:
        # The name of the only channel would just repeat itself in each of its parts.
        own = [dataclasses.replace(own[0], name="") if own else Channel()]
    channels = []
    for parts in itertools.product(own, *further):
        last = parts[::-1]
        channels.append(
            Channel(
                " ".join(part.name for part in parts if part.name),
                next((part.colour for part in last if part.colour), ""),
                parts[0].excitation,
                next((part.emission for part in last if part.emission), None),
            )
        )
    return channels
