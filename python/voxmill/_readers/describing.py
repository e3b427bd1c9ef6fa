"""What the readers share in turning a file's metadata into an `Image`."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .image import Box, Dimension, Note


def number(value: Any, factor: float = 1.0) -> float | None:
    """Returns a number, or its text, times `factor`, rounded to 12 digits. None if it is none."""
    try:
        product = float(value) * factor
    except (TypeError, ValueError):
        return None
    return float(f"{product:.12g}") if math.isfinite(product) else None


def positive(value: Any, factor: float = 1.0) -> float | None:
    """Files write 0 or -1 for a size that they do not know."""
    result = number(value, factor)
    return result if result is not None and result > 0 else None


def in_space(name: str, size: int, step: float | None, first: float | None = None) -> Dimension:
    """Returns a spatial dimension in micrometers. Without a step, it has no position."""
    if not step:
        return Dimension(name, size)
    return Dimension(name, size, number(step), round(first or 0.0, 9), "micrometer")


def centred(name: str, size: int, step: float | None, centre: float | None) -> Dimension:
    """A stage's position is that of the field's centre."""
    first = None if centre is None or not step else centre - (size - 1) / 2 * step
    return in_space(name, size, step, first)


def coarser(fine: Dimension, size: int, factor: float) -> Dimension:
    """Returns the dimension of a stored level, whose voxels each cover `factor` of the finest."""
    step = fine.scale or 1.0
    first = fine.translation + (factor - 1) / 2 * step
    return Dimension(fine.name, size, step * factor, first, fine.unit)


def in_time(size: int, step: float | None) -> Dimension:
    return Dimension("t", size, step, unit="second") if step else Dimension("t", size)


def time_step(steps: ArrayLike, notes: list[Note]) -> float | None:
    """Returns the median of the seconds between frames, and warns if they are uneven."""
    seconds = np.asarray(steps, float)
    seconds = seconds[np.isfinite(seconds)]
    step = positive(f"{np.median(seconds):.7g}") if seconds.size else None
    if step and np.abs(seconds - step).max() > step / 4:
        text = (
            f"the frames are {seconds.min():.4g} to {seconds.max():.4g} s apart. "
            f"The time step is their median, {step:.4g} s."
        )
        notes.append(Note("uneven_times", text, is_warning=True))
    return step


def stated_if_kept(stated: float | None, measured: float | None) -> float | None:
    """The interval that was set is free of jitter, but the microscope may not have kept up."""
    return stated if stated and abs((measured or stated) - stated) < 0.01 * stated else measured


def descending(name: str) -> Note:
    return Note(
        "descending_axis",
        f"the stage moved towards lower {name}. The voxels keep the order in which they were "
        f"taken, so {name} runs against the stage's axis.",
    )


def iso_date(value: str | datetime | None) -> str:
    """Returns a date in ISO 8601, or nothing for the placeholders that stand for an unknown one."""
    try:
        date = datetime.fromisoformat(value.strip()) if isinstance(value, str) else value
    except ValueError:
        return ""
    return date.isoformat(timespec="seconds") if date and 1980 <= date.year < 2200 else ""


def hexadecimal(rgb: Sequence[int]) -> str:
    return "".join(f"{part & 255:02X}" for part in rgb[:3])


def find_gaps(present: NDArray[np.bool_], shape: Sequence[int]) -> list[Box]:
    """Returns the boxes of absent planes. `present` runs over the first dimensions of `shape`."""
    if present.all():
        return []
    if not present.any():
        return [tuple(slice(0, length) for length in shape)]
    gaps: list[Box] = []
    changes = (present[1:] != present[:-1]).any(axis=tuple(range(1, present.ndim)))
    edges = [0, *(np.flatnonzero(changes) + 1).tolist(), len(present)]
    for start, stop in pairwise(edges):
        gaps += [(slice(start, stop), *rest) for rest in find_gaps(present[start], shape[1:])]
    return gaps


def never_written(dimensions: Sequence[Dimension], place: Sequence[int]) -> ValueError:
    where = ", ".join(f"{d.name} = {index}" for d, index in zip(dimensions, place) if d.size > 1)
    return ValueError(f"the plane at {where or 'the start'} was never written.")


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in box)


_records: ContextVar[list[logging.LogRecord] | None] = ContextVar("records", default=None)


def _hold_back(record: logging.LogRecord) -> bool:
    records = _records.get()
    if records is not None and record.levelno >= logging.WARNING:
        records.append(record)
    return records is None


@contextmanager
def complaints(logger: str) -> Iterator[list[logging.LogRecord]]:
    """Collects the warnings and errors that a library logs in this thread, and prints none."""
    logging.getLogger(logger).addFilter(_hold_back)
    records: list[logging.LogRecord] = []
    token = _records.set(records)
    try:
        yield records
    finally:
        _records.reset(token)


def passed_on(records: Sequence[logging.LogRecord]) -> list[Note]:
    texts = dict.fromkeys(f"{record.name} says: {record.getMessage()}" for record in records)
    return [Note("reader_warning", text, is_warning=True) for text in list(texts)[:5]]
