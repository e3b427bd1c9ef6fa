"""Huge scientific volumes from raw files to results, under a memory cap."""

from . import _voxmill
from ._errors import Error
from ._open import open
from ._pyramid import build_pyramid
from ._volume import Volume

__version__: str = _voxmill.version()

__all__ = ["Error", "Volume", "build_pyramid", "open"]
