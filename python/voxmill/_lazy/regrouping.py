"""Gives an array with any number of dimensions the five at most that the engine has."""

import dataclasses
import math
from collections.abc import Mapping, Sequence

import numpy as np

from .._arrays import Array
from .blocks import Blocks, Box, Starts, shape_of


def _merged_starts(blocks: Blocks, group: Sequence[int]) -> Starts:
    """A piece holds one index of each dimension but the last, and so is a box of the array."""
    if len(group) < 2:
        return blocks.starts[group[0]] if group else range(1)
    length = blocks.shape[group[-1]]
    count = math.prod(blocks.shape[dimension] for dimension in group[:-1])
    return [i * length + start for i in range(count) for start in blocks.starts[group[-1]]]


def _merged_grain(blocks: Blocks, group: Sequence[int]) -> int:
    return blocks.grain[group[-1]] if group else 1


def regrouped(
    blocks: Blocks, groups: Sequence[Sequence[int]], fixed: Mapping[int, int] | None = None
) -> Blocks:
    """Makes one axis of each group of dimensions, of which the last runs fastest.

    An empty group gives an axis of length 1. A dimension that is in no group stays at the index
    that `fixed` gives it, or at 0.
    """
    order = [dimension for group in groups for dimension in group]
    left_out = [dimension for dimension in range(len(blocks.shape)) if dimension not in order]

    def fetch(box: Box) -> Array:
        starts = [(fixed or {}).get(dimension, 0) for dimension in range(len(blocks.shape))]
        lengths = [1] * len(starts)
        for group, part in zip(groups, box):
            rest = part.start
            for dimension in reversed(group):
                rest, starts[dimension] = divmod(rest, blocks.shape[dimension])
            if group:
                lengths[group[-1]] = part.stop - part.start
        block = blocks.read(tuple(slice(at, at + n) for at, n in zip(starts, lengths)))
        return np.transpose(block, left_out + order).reshape(shape_of(box))

    return dataclasses.replace(
        blocks,
        shape=[math.prod(blocks.shape[dimension] for dimension in group) for group in groups],
        fetch=fetch,
        starts=[_merged_starts(blocks, group) for group in groups],
        grain=[_merged_grain(blocks, group) for group in groups] if blocks.grain else [],
    )
