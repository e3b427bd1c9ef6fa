"""From keywords to the engine's option structs."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypedDict, TypeVar

import numpy as np

from . import _voxmill
from ._errors import BadTypeError, in_python_terms

PathLike = str | os.PathLike[str]
Integers = int | Sequence[int]
Reals = float | Sequence[float]
Pair = Sequence[float]

_Struct = TypeVar("_Struct")
_log = logging.getLogger("voxmill")


class ProgressBar(Protocol):
    """What voxmill uses of a tqdm bar."""

    n: Any
    total: Any

    def update(self, n: Any, /) -> object: ...


class Resources(TypedDict, total=False):
    """The keywords of everything that computes. None of them changes a voxel."""

    threads: int | None
    memory: int | str | None
    device: str | None
    progress: Callable[[int, int], object] | ProgressBar | None
    profile: bool


def listed(values: Any) -> Any:
    """One value or several as a list of Python numbers; None stays None."""
    if values is None:
        return None
    if isinstance(values, str) or not np.iterable(values):
        values = [values]
    return [value.item() if hasattr(value, "item") else value for value in values]


def whole_numbers(values: Any, name: str) -> list[int]:
    numbers: list[int] = listed(values)
    if not numbers or not all(type(n) is int and abs(n) < 2**63 for n in numbers):
        raise BadTypeError(f"{name} must be whole numbers, not {values!r}.")
    return numbers


def parse_factors(factors: Integers | str | None) -> Any:
    return [] if isinstance(factors, str) and factors == "auto" else listed(factors)


def fill(struct: _Struct, **fields: object) -> _Struct:
    """Sets the fields that are not None."""
    for name, value in fields.items():
        try:
            if value is not None:
                setattr(struct, name, value.item() if isinstance(value, np.generic) else value)
        except TypeError:
            shown = value[0] if isinstance(value, list) and len(value) == 1 else value
            pair = name == "range" or isinstance(struct, _voxmill.NormalizeOptions)
            expected = (
                "must be two numbers, not" if pair and isinstance(value, list) else "cannot be"
            )
            raise BadTypeError(f"{name} {expected} {shown!r}.") from None
    return struct


def check_resources(resources: Resources) -> Resources:
    for name in resources:
        if name not in Resources.__optional_keys__:
            raise BadTypeError(f"got an unexpected keyword argument {name!r}.")
    return resources


def _as_callback(progress: Any) -> Any:
    if not hasattr(progress, "update"):
        return progress

    def advance(done: int, total: int) -> None:
        progress.total = total  # each trip through the voxels starts the bar again
        progress.update(done - progress.n)

    return advance


def _note(text: str) -> None:
    _log.info(in_python_terms(text))


def run_options(resources: Resources) -> _voxmill.RunOptions:
    threads = check_resources(resources).get("threads")
    memory = resources.get("memory")
    device = resources.get("device")
    if (memory is not None and type(memory) is not int) or memory == 0:
        memory = _voxmill.parse_bytes(str(memory))
    progress = _as_callback(resources.get("progress"))
    if progress is not None and not callable(progress):
        raise BadTypeError("progress must be a tqdm bar, or a function of (done, total).")
    profile = sys.stderr.write if resources.get("profile") else None
    try:
        return _voxmill.run_options(
            threads or 0, memory or 0, device or "auto", progress, _note, profile
        )
    except TypeError:
        raise BadTypeError(
            f"threads and memory must be whole numbers and device a string, "
            f"not {threads!r}, {memory!r} and {device!r}."
        ) from None
