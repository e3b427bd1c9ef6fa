"""Describes images, labels, picks and tracks as napari's layers.

napari lines the axes of its layers up from the last, and gives each channel a layer. So every layer
here has the image's axes without c, and its data counts voxels.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pint
from voxmill import Tracks, Volume
from voxmill._indexing import window
from voxmill._layers import Image, Points, contrast_limits
from voxmill._tracks.columns import to_array

LayerData = tuple[Any, dict[str, Any], str]

# In a thick slice, each ring is the cut through a ball.
_RINGS = {
    "face_color": "transparent",
    "border_color": "yellow",
    "projection_mode": "rescale_spherical",
}


class Axis(NamedTuple):
    scale: float = 1.0
    translation: float = 0.0
    unit: str | None = None


Space = dict[str, Axis]


@dataclass(frozen=True, eq=False)
class ChannelArray:
    """One channel of a volume as a lazy array along `axes`, which may add axes of length 1."""

    volume: Volume
    channel: int
    axes: str

    @property
    def shape(self) -> tuple[int, ...]:
        lengths = dict(zip(self.volume.axes, self.volume.shape))
        return tuple(lengths.get(letter, 1) for letter in self.axes)

    @property
    def dtype(self) -> np.dtype[Any]:
        """napari draws neither complex numbers nor labels of bool."""
        own = self.volume.dtype
        return np.dtype(np.uint8) if own.kind == "b" else np.empty(0, own).real.dtype

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape, dtype=object))

    def __getitem__(self, index: Any) -> Any:
        wanted = window(index, self.shape, self.axes)
        spans = {letter: slice(*span) for letter, span in zip(self.axes, wanted.ranges)}
        voxels = self.volume.read(tuple(spans.get(own, self.channel) for own in self.volume.axes))
        result = np.empty(wanted.shape, self.dtype)
        place: Any = wanted.as_stored(result)
        if place.size:
            place[...] = (abs(voxels) if voxels.dtype.kind == "c" else voxels).reshape(place.shape)
        return result[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self[...], dtype)


def space_of(image: Image) -> Space:
    """Returns the image's axes without c. napari needs at least two."""
    finest = image.levels[0]
    own = dict(zip(image.axes, map(Axis, finest.scale, finest.translation, image.units)))
    letters = set(own) - {"c"}
    letters |= set("yx") if len(letters) < 2 else set()
    return {letter: own.get(letter, Axis()) for letter in "tzyx" if letter in letters}


def space_of_graph(graph: Tracks) -> Space:
    """Returns the world that a graph states, for one that comes without an image."""
    stated = graph.metadata.get("axes") or []
    lengths = [axis for axis in stated if axis.get("type") == "space"]
    by_letter = {axis["name"][-1:].lower(): axis for axis in lengths}
    if len(by_letter) < len(lengths) or not set(by_letter) <= set("zyx"):
        by_letter = dict(zip("xyz", reversed(lengths)))
    # Positions along t count frames, whatever the unit of the stored times.
    by_letter["t"] = next((a for a in stated if a.get("type") == "time" and a.get("scale")), {})
    space = {}
    for letter in _letters_of(graph):
        axis = by_letter.get(letter, {})
        unit = axis.get("scaled_unit") or axis.get("unit")
        space[letter] = Axis(axis.get("scale") or 1.0, axis.get("offset") or 0.0, unit)
    return {letter: space.get(letter, Axis()) for letter in "tzyx" if letter in {*space, *"yx"}}


def _letters_of(graph: Tracks) -> str:
    return "t" + "zyx"[4 - to_array(graph._native.positions()).shape[1] :]


def _is_unit(name: str | None) -> bool:
    """napari refuses a layer with a unit that Pint lacks, such as "frame"."""
    return name is not None and name.isalpha() and name in pint.get_application_registry()


def _placement(space: Space) -> dict[str, Any]:
    return {
        "axis_labels": tuple(space),
        "scale": [axis.scale for axis in space.values()],
        "translate": [axis.translation for axis in space.values()],
        "units": [axis.unit if _is_unit(axis.unit) else None for axis in space.values()],
    }


def _reaching_the_end(axis: Axis, length: int) -> Axis:
    """napari divides an axis's extent by its step and rounds down, so that the least error of
    rounding takes the last plane off its slider. There is none with multiples of one power of two.
    """
    scale, start, _ = axis
    if (start + scale * (length - 1) - start) / scale >= length - 1:
        return axis
    quantum = 2 * math.ulp(abs(start) + abs(scale) * length)
    scale, start = (round(value / quantum) * quantum for value in (scale, start))
    return Axis(scale or axis.scale, start, axis.unit)


def _label_options(image: Image) -> dict[str, Any]:
    colours: dict[int | None, str] = {n: f"#{rgb}" for n, rgb in image.label_colours.items()}
    return {"colormap": colours | {0: "transparent", None: "gray"}} if colours else {}


def _channel_options(image: Image, channel: int) -> dict[str, Any]:
    colour = image.channels[channel].colour
    return {
        "rgb": False,
        "colormap": "gray" if colour == "FFFFFF" else f"#{colour}",
        "contrast_limits": contrast_limits(image, channel),
        "blending": "additive" if len(image.channels) > 1 else "translucent",
    }


def image_layers(image: Image, world: Space) -> list[LayerData]:
    """Returns a layer for each channel. `world` supplies the axes that labels lack."""
    own = space_of(image)
    from_first = "tzyx"["tzyx".index(next(iter(own))) :]
    space = {a: (world | own)[a] for a in from_first if a in world or a in own}
    # napari needs each level to be smaller than the one before.
    volumes = [image.levels[0].volume]
    for level in image.levels:
        if level.volume.size < volumes[-1].size:
            volumes.append(level.volume)
    lengths = ChannelArray(volumes[0], 0, "".join(space)).shape
    space = {a: _reaching_the_end(space[a], length) for a, length in zip(space, lengths)}
    is_labels = image.is_labels and volumes[0].dtype.kind in "biu"
    layers: list[LayerData] = []
    for c, channel in enumerate(image.channels):
        levels = [ChannelArray(volume, c, "".join(space)) for volume in volumes]
        options = _placement(space) | {
            "name": image.name if len(image.channels) == 1 else channel.name or f"{image.name} {c}",
            "multiscale": len(levels) > 1,
            "visible": channel.visible,
        }
        options |= _label_options(image) if is_labels else _channel_options(image, c)
        data = levels if len(levels) > 1 else levels[0]
        layers.append((data, options, "labels" if is_labels else "image"))
    return layers


def points_layer(name: str, points: Points, world: Space, diameter: float) -> LayerData:
    """`diameter` is in voxels."""
    space = {letter: axis for letter, axis in world.items() if letter != "t"}
    options = _placement(space) | {
        "name": name,
        "features": {column: points.picks[column] for column in ("score", "rot", "tilt", "psi")},
        "size": diameter,
    }
    return np.column_stack([points.picks[letter] for letter in space]), options | _RINGS, "points"


def tracks_layers(name: str, graph: Tracks, world: Space) -> list[LayerData]:
    """Returns the tracks, and as points the nodes without a link, for which napari draws no track.

    The graph's positions must count the frames and voxels of `world`.
    """
    space = {a: world.get(a, Axis()) for a in "tzyx" if a != "z" or a in world}
    columns = dict(zip(_letters_of(graph), to_array(graph._native.positions()).T))
    tracklets = graph.tracklets()
    zeros = np.zeros(len(tracklets))
    rows = np.column_stack([tracklets, *(columns.get(letter, zeros) for letter in space)])
    features: dict[str, Any] = {
        key: np.ma.filled(values.astype(np.float64), np.nan)
        for key, values in graph.node_props.items()
        if values.ndim == 1 and values.dtype.kind in "biuf"
    }
    features |= {"track_id": tracklets, "lineage": graph.lineages()}
    order = np.lexsort((rows[:, 1], tracklets))
    options = _placement(space) | {
        "name": name,
        "graph": graph.napari_tracks()[1],
        "features": {key: values[order] for key, values in features.items()},
    }
    layers: list[LayerData] = [(rows[order], options, "tracks")]
    is_alone = ~np.isin(graph.node_ids, graph.edges)
    if is_alone.any():
        options = _placement(space) | _RINGS | {"name": f"{name} unlinked"}
        options["features"] = {key: values[is_alone] for key, values in features.items()}
        layers.insert(0, (rows[is_alone, 1:], options, "points"))
    return layers
