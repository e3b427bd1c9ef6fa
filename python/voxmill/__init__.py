"""Huge scientific volumes from raw files to results, under a memory cap."""

from . import _voxmill
from ._errors import Error
from ._intensity import histogram, normalize, to_float
from ._open import asvolume, open
from ._pyramid import build_pyramid
from ._statistics import Histogram, Statistics
from ._volume import Volume

__version__: str = _voxmill.version()

__all__ = [
    "Error",
    "Histogram",
    "Statistics",
    "Volume",
    "asvolume",
    "build_pyramid",
    "histogram",
    "normalize",
    "open",
    "to_float",
]
