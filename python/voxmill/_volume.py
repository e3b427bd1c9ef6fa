"""The lazy volume."""

from __future__ import annotations

import math
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import DTypeLike

from . import _indexing, _voxmill
from ._arrays import Array, dtype_name, output_array, view_of
from ._errors import BadTypeError, BadValueError
from ._options import (
    Integers,
    PathLike,
    Resources,
    fill,
    listed,
    parse_factors,
    run_options,
    show,
)
from ._recipe import Recipe, apply


class Volume:
    """Voxels with their geometry, computed only when they are read or written.

    Get one from `voxmill.open` or `voxmill.asvolume`. A volume never changes: each step returns a
    new one. It can be pickled, shared between threads, and used after a fork.

    The axes are some of t, c, z, y, x, in that order. World position = translation + scale * index,
    where an index stands for its voxel's centre.

    Everything that computes takes these keywords, none of which changes a voxel:

    - `threads`: by default one for each core.
    - `memory`: a cap on voxmill's own allocations, in bytes or as "512M".
    - `device`: "auto" or "cpu".
    - `progress`: a tqdm bar, or a function of (bytes done, bytes in all).
    - `profile`: True prints the plan, and time and bytes per stage, on standard error.
    """

    def __init__(self, native: _voxmill.Volume, recipe: Recipe, resources: Resources) -> None:
        """Not for users: call `voxmill.open` or `voxmill.asvolume`."""
        self._native = native
        self._recipe = recipe
        self._resources = resources
        self._shape = tuple(native.shape())
        self._dtype = np.dtype(native.dtype())

    def _then(self, name: str, argument: Any) -> Volume:
        step = (name, argument)
        return Volume(apply(self._native, step), self._recipe.then(step), self._resources)

    @property
    def shape(self) -> tuple[int, ...]:
        """Voxels along each axis."""
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """Always in the machine's byte order."""
        return self._dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def size(self) -> int:
        """The number of voxels."""
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        """What the voxels would take in memory."""
        return self.size * self._dtype.itemsize

    @property
    def axes(self) -> str:
        """A letter for each axis, such as "tzyx"."""
        return self._native.axes()

    @property
    def scale(self) -> tuple[float, ...]:
        """The voxel size along each axis; 1 where the file states none."""
        return tuple(self._native.scale())

    @property
    def translation(self) -> tuple[float, ...]:
        """The world position of the first voxel's centre."""
        return tuple(self._native.translation())

    @property
    def units(self) -> tuple[str | None, ...]:
        """Of each axis; None where unknown."""
        return tuple(unit or None for unit in self._native.units())

    @property
    def channel_names(self) -> tuple[str, ...]:
        """One for each channel, or none."""
        return tuple(self._native.channel_names())

    def crop(self, **ranges: slice | int) -> Volume:
        """Keeps a slice of each axis that is named, as in `crop(z=slice(0, 100), t=3)`.

        The voxels keep their world positions. An integer leaves its axis with one plane.
        """
        bounds = {}
        for letter, part in ranges.items():
            if letter not in tuple(self.axes):
                raise BadValueError(f"there is no axis {letter} to crop; the axes are {self.axes}.")
            length = self._shape[self.axes.index(letter)]
            if isinstance(part, tuple | list):
                raise BadTypeError(f"crop takes slices, as in {letter}=slice{tuple(part)}.")
            if isinstance(part, slice):
                span = _indexing.span(part, length)
                bounds[letter] = (span.start, span.stop, span.step)
            else:
                at = _indexing.position(part, length, letter)
                bounds[letter] = (at, at + 1, 1)
        return self._then("crop", bounds)

    def astype(self, dtype: DTypeLike) -> Volume:
        """Casts. To integers it rounds to nearest and saturates, and NaN becomes 0."""
        return self._then("astype", dtype_name(dtype))

    def read(self, index: Any = ..., out: Any = None, **resources: Unpack[Resources]) -> Array:
        """Returns `self[index]`, and reads only what that needs.

        Args:
            index: Integers, slices, `...` and None, as in NumPy.
            out: Memory for the result, of exactly its shape and dtype, with any strides: a NumPy
                array, or a CPU tensor that speaks DLPack.
            resources: See `Volume`.
        """
        resources = self._resources | resources
        axes = self.axes
        window = _indexing.window(index, self._shape, axes)
        result = output_array(out, window.shape, self._dtype)
        run = run_options(resources)
        if result.size:
            part = self._native.crop(dict(zip(axes, window.ranges)))
            show(part.read(view_of(window.as_stored(result)), run), resources)
        return result

    def write(
        self,
        path: PathLike,
        *,
        ome_version: Literal["0.5", "0.4"] | None = None,
        levels: int | None = None,
        factors: Integers | Literal["auto"] = "auto",
        method: str | None = None,
        label: bool = False,
        chunks: Integers | None = None,
        shards: Integers | Literal["auto", "none"] | None = "auto",
        codec: str | None = None,
        separator: Literal["/", "."] | None = None,
        overwrite: bool = False,
        dry_run: bool = False,
        **resources: Unpack[Resources],
    ) -> None:
        """Writes the volume in one pass. The output appears whole or not at all.

        Args:
            path: Its ending says what to write: .zarr, .tif or .mrc.
            ome_version: "0.5" by default.
            levels: Level 0 counts. By default, down to a side of 256.
            factors: Between levels, for z, y and x. "auto" halves the finest axes.
            method: "mean" by default and "mode" for labels; "min", "max", "median" or "stride".
            label: Whether the voxels are labels.
            chunks: For z, y and x. By default 64 for volumes and 512 for planes.
            shards: For z, y and x. "auto" is some hundreds of chunks; None or "none" is no shards.
            codec: "blosc-zstd[:LEVEL]" by default; "blosc-lz4", "zstd[:LEVEL]", "gzip" or "none".
            separator: Of chunk keys; "/" by default.
            overwrite: Whether to replace an output that exists.
            dry_run: Print the plan, and write nothing.
            resources: See `Volume`.
        """
        resources = self._resources | resources
        plain = shards is None or (isinstance(shards, str) and shards == "none")
        options = fill(
            _voxmill.WriteOptions(),
            ome_version=ome_version,
            levels=levels,
            factors=parse_factors(factors),
            method=method,
            label=label,
            chunks=listed(chunks),
            shards=[] if plain else parse_factors(shards) or None,
            codec=codec,
            separator=separator,
            overwrite=overwrite,
            dry_run=dry_run,
        )
        show(self._native.write(path, options, run_options(resources)), resources, dry_run)

    def __len__(self) -> int:
        return self._shape[0]

    def __getitem__(self, index: Any) -> Any:
        result = self.read(index)
        has_dots = index is Ellipsis or (isinstance(index, tuple) and ... in index)
        return result if result.ndim or has_dots else result[()]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise BadValueError("a volume has no memory to share: reading it makes an array.")
        return self.read() if dtype is None else self.read().astype(dtype, copy=False)
