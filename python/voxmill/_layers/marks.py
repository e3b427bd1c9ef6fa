"""Picks and tracks, as world positions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _voxmill
from .._errors import Remark, warn
from .._matching.picks import Picks, from_rows, read_picks, to_rows
from .._options import path_name
from .._tracks import Tracks
from .._tracks.columns import to_array
from .._volume import Volume
from .source import Source, is_path


@dataclass(frozen=True)
class Points:
    axes: str
    """Those of z, y and x that the image has."""
    positions: NDArray[np.float64]
    """A row for each pick, and a column for each of `axes`."""
    picks: Picks
    """The same picks with their angles and scores. Positions there count voxels."""


@dataclass(frozen=True)
class Graph:
    axes: str
    """Those of t, z, y and x that both the graph and the image have."""
    positions: NDArray[np.float64]
    """A row for each node, and a column for each of `axes`."""
    links: NDArray[np.int64]
    """For each edge, the rows of its two nodes."""
    tracks: Tracks
    """The same nodes in the same order. Positions there count frames and voxels."""


def _in_world(volume: Volume, indices: dict[str, Any]) -> dict[str, Any]:
    axes = zip(volume.axes, volume.translation, volume.scale)
    return {axis: start + scale * indices[axis] for axis, start, scale in axes if axis in indices}


def _stacked(columns: dict[str, Any]) -> tuple[str, NDArray[np.float64]]:
    return "".join(columns), np.column_stack(list(columns.values()))


def points_layer(source: Source, given: Any, name: str | None) -> Points:
    volume = source.before_steps() if is_path(given) else source.volume
    if not is_path(given):
        picks = from_rows(to_rows(given))
    elif source.path is None:
        picks = read_picks(given, volume, name=name)
    else:
        opening = _voxmill.OpenOptions(**source.opening)
        file = path_name(given, writes=False)
        picks = from_rows(_voxmill.picks_to_show(source.path, opening, file, name or ""))
    return Points(*_stacked(_in_world(volume, {axis: picks[axis] for axis in "zyx"})), picks)


def has_later_frames(graph: Tracks) -> bool:
    return bool(to_array(graph._native.positions())[:, 0].any())


def without_unplaced_nodes(graph: Tracks, needs_z: bool = True) -> Tracks:
    """Leaves out nodes whose position is NaN or infinite, which would pass for a misfit."""
    positions = to_array(graph._native.positions())
    is_placed = np.isfinite(positions if needs_z else positions[:, [0, -2, -1]]).all(axis=1)
    if is_placed.all():
        return graph
    ids = graph.node_ids[~is_placed]
    text = (
        f"the graph has no finite position for {len(ids)} of {len(is_placed)} nodes, such as node "
        f"{ids[0]}. Those are left out."
    )
    warn([Remark("nodes_without_position", text)])
    return graph.select(is_placed)


def _was_made_on(graph: Tracks, volume: Volume) -> bool:
    """Whether the graph says that it counts the voxels of this very volume, as a dataset's does."""
    own = dict(zip(volume.axes, zip(volume.scale, volume.translation)))
    stated = [
        (axis.get("scale"), axis["offset"]) == own.get(axis["name"])
        for axis in graph.metadata.get("axes") or []
        if axis.get("unit") == "pixel" and axis.get("offset") is not None
    ]
    return bool(stated) and all(stated)


def graph_layer(source: Source, read: Tracks) -> Graph:
    stated, in_time = source.as_stated(), source.before_steps()
    read = without_unplaced_nodes(read, needs_z="z" in stated.axes)
    if _was_made_on(read, source.volume) and not _was_made_on(read, stated):
        moved, in_space = read._native, source.volume
    else:
        moved = read._native.moved_onto(stated._native, source.as_stated(0)._native)
        in_space = in_time
        warn(moved.notes()[len(read._native.notes()) :])
    frames, *places = to_array(moved.positions()).T
    columns = _in_world(in_time, {"t": frames})
    columns |= _in_world(in_space, dict(zip("zyx"[3 - len(places) :], places)))
    return Graph(*_stacked(columns), to_array(moved.links()), Tracks._of(moved))
