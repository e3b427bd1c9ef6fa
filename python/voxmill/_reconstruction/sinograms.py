"""Checks the sinograms and the angles that a caller gives."""

from typing import Any

import numpy as np

from .._arrays import is_lazy, share
from .._errors import BadTypeError, BadValueError
from .._open import asvolume
from .._volume import Volume


def degrees(angles: Any) -> list[float]:
    if angles is None:
        return []
    try:
        values = np.asarray(angles, np.float64)
    except (TypeError, ValueError):
        raise BadTypeError("angles must be numbers, in degrees.") from None
    if values.ndim != 1:
        raise BadValueError(f"angles must be a list, but have the shape {values.shape}.")
    return [float(angle) for angle in values]


def memory_of(sinograms: Any) -> Any:
    """The array that holds the sinograms, or None if they are lazy."""
    return None if isinstance(sinograms, Volume) or is_lazy(sinograms) else share(sinograms)


def sinogram_volume(sinograms: Any) -> Volume:
    """The sinograms with rows along z, if there are several, and with angles along y."""
    memory = memory_of(sinograms)
    given = memory if isinstance(memory, np.ndarray) else sinograms
    if len(given.shape) not in (2, 3):
        raise BadValueError(
            f"sinograms have the axes rows, angles and columns, but these have shape {given.shape}."
        )
    volume = given if isinstance(given, Volume) else asvolume(given, "zyx"[-len(given.shape) :])
    if not "zyx".endswith(volume.axes):
        raise BadValueError(f"a volume of sinograms must have the axes zyx, not {volume.axes}.")
    return volume
