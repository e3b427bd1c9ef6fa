"""A few frames of a dataset with their nodes and links, for training."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array


@dataclass(frozen=True)
class Window:
    """Plain arrays, which are the caller's to change."""

    image: Array
    """With the axes of the dataset's image, C-ordered."""
    node_ids: NDArray[np.integer[Any]]
    positions: NDArray[np.float64]
    """For each node t, (z), y and x, as indices of `image`."""
    links: NDArray[np.int64]
    """The edges among these nodes, as the rows of a source and a target."""


class NodesByFrame:
    """Nodes and links in the order of time, so that a window's are two slices."""

    def __init__(self, ids: Array, positions: Array, links: Array) -> None:
        order = np.argsort(positions[:, 0], kind="stable")
        self._ids, self._positions = ids[order], positions[order]
        self._frames = self._positions[:, 0].copy()
        rows = np.empty_like(order)
        rows[order] = np.arange(len(order))
        links = rows[links]
        self._links = links[np.argsort(links[:, 0], kind="stable")]
        self._sources = self._links[:, 0].copy()

    def select(
        self, frames: range, spans: list[range], shape: tuple[int, ...]
    ) -> tuple[Array, Array, Array]:
        """Those within `spans` of the spatial axes. Where a span reaches the image's edge, nodes
        beyond that edge are in."""
        first, end = np.searchsorted(self._frames, (frames.start, frames.stop))
        positions = self._positions[first:end] - [frames.start, *(span.start for span in spans)]
        inside = np.ones(len(positions), bool)
        for values, span, length in zip(positions.T[1:], spans, shape):
            if span.start > 0:
                inside &= values >= -0.5
            if span.stop < length:
                inside &= values < len(span) - 0.5
        links = self._links[slice(*np.searchsorted(self._sources, (first, end)))] - first
        links = links[(links[:, 1] >= 0) & (links[:, 1] < end - first)]
        links = (np.cumsum(inside) - 1)[links[inside[links].all(axis=1)]]
        return self._ids[first:end][inside], positions[inside], links


def augment(frames: list[Array], positions: Array, flips: list[int], turns: int) -> Array:
    """Flips along axes that count from the end, and then turns as np.rot90 does in y and x.

    Changes `positions`, and returns a new array.
    """
    for axis in flips:
        positions[:, axis] = frames[0].shape[axis] - 1 - positions[:, axis]
        frames = [np.flip(frame, axis) for frame in frames]
    for _ in range(turns % 4):
        positions[:, -2:] = np.column_stack(
            [frames[0].shape[-1] - 1 - positions[:, -1], positions[:, -2]]
        )
        frames = [np.rot90(frame, axes=(-2, -1)) for frame in frames]
    return np.stack(frames, out=np.empty((len(frames), *frames[0].shape), frames[0].dtype))
