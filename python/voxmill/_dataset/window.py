"""A few frames of a dataset with their nodes and links, for training."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import AnyArray, Array


@dataclass(frozen=True)
class Window:
    """A few frames with their nodes and links, as plain arrays that the caller may change."""

    image: Array
    """The voxels in C order, with the axes of the dataset's image; or the `out` that was given."""
    node_ids: NDArray[np.integer[Any]]
    """The ids of the nodes in the window, as the dataset's graph has them."""
    positions: NDArray[np.float64]
    """The t, (z), y and x of each node, as indices of `image`."""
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
        """Returns the ids, positions and links within `frames`, and `spans` of the spatial axes.

        Where a span reaches the image's edge, nodes beyond that edge are included.
        """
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


def augment(
    positions: Array, shape: tuple[int, ...], flips: list[int], turns: int
) -> tuple[int, ...]:
    """Flips along axes that count from the end, and then turns as np.rot90 does in y and x.

    Changes `positions`, and returns what becomes of the image's shape.
    """
    for axis in flips:
        positions[:, axis] = shape[axis] - 1 - positions[:, axis]
    for _ in range(turns % 4):
        positions[:, -2:] = np.column_stack([shape[-1] - 1 - positions[:, -1], positions[:, -2]])
        shape = (*shape[:-2], shape[-1], shape[-2])
    return shape


def before_augmenting(image: AnyArray, flips: list[int], turns: int) -> AnyArray:
    """Returns a view whose voxels appear in `image` flipped and turned."""

    def flipped(array: AnyArray, axis: int) -> AnyArray:
        return array[(slice(None),) * (array.ndim + axis) + (slice(None, None, -1),)]

    for _ in range(turns % 4):
        image = flipped(image.swapaxes(-2, -1), -1)
    for axis in flips:
        image = flipped(image, axis)
    return image
