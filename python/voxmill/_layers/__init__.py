"""What a viewer shows of a dataset: its levels, channels, labels, picks and tracks.

All lies in one world: position = translation + scale * index, where an index stands for its voxel's
centre, and each axis has the image's unit.
"""

import os
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

from .._errors import BadTypeError
from .._options import PathLike, Resources
from .._tracks import Tracks, read_tracks
from .contrast import contrast_limits
from .images import Channel, Image, Level, image_layer, label_layers
from .marks import Graph, Points, graph_layer, has_later_frames, points_layer
from .source import Source, is_path

__all__ = [
    "Channel",
    "Graph",
    "Image",
    "Layers",
    "Level",
    "Points",
    "contrast_limits",
    "open_layers",
]


@dataclass(frozen=True)
class Layers:
    image: Image
    """The volume itself, which may be labels."""
    labels: list[Image]
    picks: Points | None
    tracks: Graph | None


_ARRAY_SIGNS = (
    "shape",
    "__array__",
    "__array_interface__",
    "__cuda_array_interface__",
    "__dlpack__",
)


def _may_hold_voxels(given: Any) -> bool:
    if is_path(given) or any(hasattr(given, sign) for sign in _ARRAY_SIGNS):
        return True
    is_list = isinstance(given, Sequence) and not isinstance(given, bytes)
    return is_list and not any(map(is_path, given))


def _check_types(given: Any, labels: Any, picks: Any, tracks: Any, name: Any) -> None:
    def require(is_right: bool, value: Any, rule: str) -> None:
        if not is_right:
            raise BadTypeError(f"{rule}, not {'None' if value is None else type(value).__name__}.")

    require(_may_hold_voxels(given), given, "the source must be a path, an array or a volume")
    rule = 'labels must be a path, an array, a volume, a name or "none"'
    require(labels is None or _may_hold_voxels(labels), labels, rule)
    rule = "picks must be a path or an array from Match.pick"
    require(is_path(picks) or isinstance(picks, Sized | None), picks, rule)
    rule = "tracks must be a path or a voxmill.Tracks"
    require(is_path(tracks) or isinstance(tracks, Tracks | None), tracks, rule)
    require(isinstance(name, str | None), name, 'name must be text, such as "TS_01" or "2"')


def open_layers(
    given: Any,
    *,
    labels: Any = None,
    picks: Any = None,
    tracks: PathLike | Tracks | None = None,
    name: str | None = None,
    opening: Mapping[str, Any] | None = None,
    resources: Resources | None = None,
) -> Layers:
    """Reads the metadata, the picks and the tracks, but no voxel. Remarks become warnings.

    Args:
        given: A path, a volume or an array. Of a plate or a series, the first image is taken.
        labels: None for all that the image has, "none", the name of one of those, or a path, a
            volume or an array.
        picks: A file, the folder of a search, or an array as `Match.pick` returns it.
        tracks: A graph, or its path.
        name: The tomogram's name in the file of picks.
        opening: Keywords of `voxmill.open`, for a path.
        resources: See `Volume`.
    """
    _check_types(given, labels, picks, tracks, name)
    graph = tracks if isinstance(tracks, Tracks | None) else read_tracks(tracks)
    needs_time = graph is not None and has_later_frames(graph)
    source = Source(given, opening or {}, resources or {}, needs_time)
    title = os.path.basename(source.path.rstrip("/")) if source.path else "volume"
    return Layers(
        image_layer(title, source.volume),
        label_layers(source, labels),
        None if picks is None else points_layer(source, picks, name),
        None if graph is None else graph_layer(source, graph),
    )
