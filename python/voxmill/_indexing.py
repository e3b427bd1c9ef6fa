"""NumPy's basic indexing, as ranges that the engine can read."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import AnyArray
from ._errors import BadIndexError, BadValueError

_FORWARDS = slice(None)
_BACKWARDS = slice(None, None, -1)


@dataclass
class Window:
    """What an index selects."""

    ranges: list[tuple[int, int, int]]
    """Start, stop and a positive step for each axis of the volume."""
    shape: tuple[int, ...]
    """The shape of the result."""
    _undo: tuple[Any, ...]

    def as_stored(self, result: AnyArray) -> AnyArray:
        """A view of the result with the volume's axes, each running forwards."""
        view: AnyArray = result[self._undo]
        return view


def _expand(index: Any, dimensions: int) -> list[Any]:
    parts = list(index) if isinstance(index, tuple) else [index]
    dots = [i for i, part in enumerate(parts) if part is Ellipsis]
    used = sum(part is not None for part in parts) - len(dots)
    if len(dots) > 1:
        raise BadIndexError("an index can have only one ellipsis.")
    if used > dimensions:
        raise BadIndexError(f"too many indices: the volume has {dimensions} axes, not {used}.")
    at = dots[0] if dots else len(parts)
    parts[at : at + 1] = [_FORWARDS] * (dimensions - used)
    return parts


def position(part: Any, length: int, letter: str) -> int:
    """A single index, counted from the start."""
    try:
        at = None if isinstance(part, bool | np.bool_) or np.ndim(part) else operator.index(part)
    except TypeError:
        at = None
    if at is None:
        raise BadIndexError(
            f"a volume takes integers, slices, ... and None as indices, not {type(part).__name__}. "
            "Read a window first, and index that."
        )
    if not -length <= at < length:
        raise BadIndexError(f"index {at} is out of bounds for axis {letter} of size {length}.")
    return at % length


def span(part: slice, length: int) -> range:
    try:
        return range(*part.indices(length))
    except ValueError:
        raise BadValueError("the step of a slice cannot be zero.") from None
    except TypeError:
        raise BadIndexError(f"a slice must be of integers, not {part}.") from None


def window(index: Any, shape: tuple[int, ...], axes: str) -> Window:
    ranges: list[tuple[int, int, int]] = []
    result: list[int] = []
    undo: list[Any] = []
    for part in _expand(index, len(shape)):
        axis = len(ranges)
        if part is None:
            result.append(1)
            undo.append(0)
        elif isinstance(part, slice):
            picked = span(part, shape[axis])
            result.append(len(picked))
            undo.append(_FORWARDS if picked.step > 0 else _BACKWARDS)
            picked = picked[undo[-1]]
            step = picked.step if len(picked) > 1 else 1
            ranges.append((picked[0], picked[-1] + 1, step) if picked else (0, 0, 1))
        else:
            at = position(part, shape[axis], axes[axis])
            ranges.append((at, at + 1, 1))
            undo.append(None)
    return Window(ranges, tuple(result), tuple(undo))
