"""What a reader in Python tells the engine about a file.

A reader is a module of this package with a function `open_file(path: str) -> File`, which reads
only metadata. It imports its library at its top, as the module itself is imported only when such a
file is met. It may raise whatever its library raises: the caller makes of that one error that names
the file. A forked process opens the file anew.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike, NDArray

Box = tuple[slice, ...]
"""One slice for each dimension, with a start and a stop inside the image, and no step."""


class NotRead(Exception):
    """No installed reader takes the file. The text, if there is one, is a sentence that says
    why."""


@dataclass(frozen=True)
class Dimension:
    """One dimension of an image.

    The names "t", "c", "z", "y" and "x" are OME-Zarr's axes. "sample" (the colours of an RGB pixel,
    in that order) and "wavelength" become channels. Any other name, such as "position", "view" or
    "tile", makes an image of each index.
    """

    name: str
    size: int
    scale: float | None = None
    """The distance between voxels, or the time step. None if the file does not say."""
    translation: float = 0.0
    """The world position of the first voxel's centre, in the same unit."""
    unit: str = ""
    """As people write it, such as "um", "micrometer" or "s"."""
    labels: Sequence[str] = ()
    """A name for each index of a further dimension, such as "520 nm", or none."""
    offsets: Sequence[dict[str, float]] = ()
    """For each index of a dimension that makes images, what to add to the translations of "z", "y"
    and "x", or none."""


@dataclass(frozen=True)
class Channel:
    name: str = ""
    colour: str = ""
    """Six hexadecimal digits, RRGGBB."""
    excitation: float | None = None
    """In nanometers, as is `emission`."""
    emission: float | None = None


@dataclass(frozen=True)
class Note:
    """A remark for the user. Programs go by its code."""

    code: str
    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class Image:
    """One image. Its dimensions are in the order of `read`, and may have a length of 1."""

    dimensions: Sequence[Dimension]
    dtype: DTypeLike
    read: Callable[[Box], NDArray[np.generic]]
    """Returns the voxels of a box, in its shape and in `dtype`, with any strides and in either byte
    order."""
    grain: Sequence[int] | None = None
    """The least box that decodes alone. Each call of `read` stays within one cell of this shape.
    None means that any box can be read for the cost of its own bytes; a call then asks for a few
    MiB at most."""
    memory: int | None = None
    """The most bytes that one call allocates, with its result. The default is three times the
    largest box."""
    is_thread_safe: bool = False
    """Whether several threads may call `read` at once. Otherwise the calls for all images of the
    file take turns."""
    name: str = ""
    details: str = ""
    """The compression and the chunks as `info` shows them, such as "zstd, tiles of 512 x 512"."""
    channels: Sequence[Channel] = ()
    """One for each index of "c", or one for an image without that dimension, or none."""
    acquired: str = ""
    """The date and time of the acquisition in ISO 8601, such as "2021-03-04T10:11:12"."""
    levels: Sequence[Image] = ()
    """Coarser resolutions that the file stores, the finest first. Only their geometry and voxels
    are used."""
    notes: Sequence[Note] = ()
    gaps: Sequence[Box] = ()
    """The boxes whose voxels were never written."""


@dataclass(frozen=True)
class File:
    format: str
    """The name that programs go by, in lower case, such as "czi"."""
    images: Sequence[Image]
    files: Sequence[str] = ()
    """The other files that hold voxels or metadata, which no output may replace."""
    close: Callable[[], object] | None = None
    """Called once nothing can read from the images any more."""
