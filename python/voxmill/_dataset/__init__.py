"""A time-lapse and its graph, loaded lazily and moved together."""

from __future__ import annotations

import functools
import operator
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import DTypeLike

from .. import _indexing, _voxmill
from .._arrays import Array, dtype_name, new_beside, output_array
from .._errors import BadIndexError, BadTypeError, BadValueError, NotFoundError, Remark, warn
from .._open import open
from .._options import (
    Integers,
    Pair,
    PathLike,
    Reals,
    Resources,
    check_resources,
    listed,
    path_name,
    run_options,
)
from .._pickles import check_version, without_progress
from .._tracks import NapariTracks, Tracks, read_tracks, to_napari
from .._tracks.columns import to_array
from .._volume import Volume
from .frames import read_frames
from .shared_pair import SharedPair
from .window import NodesByFrame, Window, augment, before_augmenting

# Windows that version 0.1.0 pickled look for their class in this module.
sys.modules["voxmill._window"] = sys.modules[Window.__module__]

_PICKLE_VERSION = 1
_SMALL_FRAME = 2**20
"""A frame of at most this many voxels is read whole, so that different crops can share it."""


def _spatial(volume: Volume, values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(value for axis, value in zip(volume.axes, values) if axis in "zyx")


class Dataset:
    """A time-lapse with its tracks. Get one from `voxmill.open_dataset`.

    It never changes, can be pickled, and works in forked and in spawned loader workers.
    """

    def __init__(self, path: str, options: dict[str, Any], resources: Resources) -> None:
        """Not for users: call `voxmill.open_dataset`."""
        self._paths = _voxmill.find_dataset(path, options["require_tracks"])
        self._options = options
        self._resources = resources
        self._token = object()
        self._original = open(self._paths.image, axes=options["axes"], **resources)
        if "t" not in self._original.axes or not self._original.axes.endswith("yx"):
            raise BadValueError(
                f"{self._paths.image}: a dataset needs a time axis, y and x, but the image's "
                f"axes are {self._original.axes}. To name them otherwise, pass axes='tzyx'."
            )
        self._outline = self._with_steps((0, 1))
        self._measured = SharedPair() if self._lacks_limits() else None

    def _lacks_limits(self) -> bool:
        return bool(self._options["normalize"]) and self._options["limits"] is None

    def _with_steps(self, limits: Pair | None) -> Volume:
        options, image = self._options, self._original
        resamples = options["target_scale"] is not None
        if options["reversed"]:
            image = image._then("reverse_time")
        if options["downsample"] is not None and not resamples:
            image = image.stride(options["downsample"])  # first, so that later steps see less
        if options["normalize"]:
            image = image.normalize(
                limits=limits, gamma=options["gamma"], ceiling=options["ceiling"]
            )
        if resamples:
            image = image.resample(options["target_scale"], antialias=options["antialias"])
        if options["downsample"] is not None and resamples:
            image = image.stride(options["downsample"])
        return image if options["dtype"] is None else image.astype(options["dtype"])

    @property
    def name(self) -> str:
        """The dataset's name, without folder and ending."""
        return self._paths.name

    @property
    def path(self) -> Path:
        """The path of the image."""
        return self._paths.image

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `image`."""
        return self._outline.shape

    @property
    def scale(self) -> tuple[float, ...]:
        """The voxel size of `image`, in z, y and x."""
        return _spatial(self._outline, self._outline.scale)

    @property
    def original_scale(self) -> tuple[float, ...]:
        """The voxel size of the stored image, in z, y and x."""
        return _spatial(self._original, self._original.scale)

    @property
    def quantiles(self) -> dict[float, float]:
        """The values that are stored with the image, by their quantile."""
        return self._original._native.stored_quantiles()

    def _measure_limits(self) -> tuple[float, float]:
        low, high = self._original._native.limits(
            self._options["quantiles"], run_options(self._resources, warns=False)
        )
        if low == high:
            text = (
                f"{self._paths.image}: both quantiles are {low:g}, so every voxel becomes 0. "
                "Choose quantiles that lie farther apart, or normalize=False."
            )
            warn([Remark("equal_limits", text, "quantiles=")])
        return low, high

    def _settle_limits(self) -> None:
        if self._measured is not None and self._lacks_limits():
            self._options["limits"] = self._measured.get(self._measure_limits)

    @functools.cached_property
    def image(self) -> Volume:
        """The lazy image. Unless its quantiles are stored, the first use reads it once for them.

        Forked processes share what any of them has measured, and a pickle brings it along.
        """
        self._settle_limits()
        return self._with_steps(self._options["limits"])

    @functools.cached_property
    def _stored_tracks(self) -> Tracks | None:
        if self._paths.tracks is None:
            return None
        return read_tracks(self._paths.tracks, units=self._options.get("units"), **self._resources)

    @functools.cached_property
    def tracks(self) -> Tracks | None:
        """The graph in the voxels and frames of `image`, without the nodes outside it.

        It is None if the dataset has no graph. The first use reads the graph.
        """
        if self._stored_tracks is None:
            return None
        native = self._stored_tracks._native.moved_onto(
            self._outline._native, self._original._native
        )
        told = len(self._stored_tracks._native.notes())
        warn(
            note._replace(text=f"{self._paths.tracks}: {note.text}")
            for note in native.notes()[told:]
        )
        return Tracks._of(
            native.reverse_time(self.shape[0]) if self._options["reversed"] else native
        )

    def to_original(self, graph: Tracks) -> Tracks:
        """Takes a graph from the voxels of `image` to the coordinates of the stored graph.

        If no graph is stored, the result is in the stored image's voxels. Coordinates that were
        stored as integers become integers again if all are whole.
        """
        if not isinstance(graph, Tracks):
            raise BadTypeError(f"the graph must be a voxmill.Tracks, not {type(graph).__name__}.")
        if self._options["reversed"]:
            graph = graph.reverse_time(self.shape[0])
        model = None if self._stored_tracks is None else self._stored_tracks._native
        return Tracks._of(
            graph._native.moved_back(self._outline._native, self._original._native, model)
        )

    def reverse_time(self) -> Dataset:
        """Reverses image and graph in time. The result's `to_original` undoes that too."""
        options = self._options | {"reversed": not self._options["reversed"]}
        backwards = Dataset(os.fspath(self._paths.image), options, self._resources)
        backwards._measured = self._measured
        return backwards

    def _positions(self, tracks: Tracks) -> Array:
        """Returns positions on the image's axes. A flat graph may have one axis more or fewer."""
        given, count = to_array(tracks._native.positions()), len(self.scale)
        positions = np.zeros((len(given), 1 + count))
        shared = min(count, given.shape[1] - 1)
        positions[:, 0] = given[:, 0]
        positions[:, 1 + count - shared :] = given[:, given.shape[1] - shared :]
        return positions

    def napari_tracks(self) -> NapariTracks:
        """Returns what `Tracks.napari_tracks` does, in the voxels of `image`."""
        if self.tracks is None:
            raise NotFoundError(f"{self._paths.image}: the dataset has no graph.")
        return to_napari(self.tracks, self._positions(self.tracks))

    @functools.cached_property
    def _nodes(self) -> NodesByFrame:
        tracks = (self.tracks or Tracks(np.zeros(0, "int64"))).solution()
        return NodesByFrame(
            tracks.node_ids, self._positions(tracks), to_array(tracks._native.links())
        )

    def window(
        self,
        t: int,
        frames: int = 2,
        *,
        crop: Mapping[str, slice] | None = None,
        flip: str | None = None,
        turns: int = 0,
        out: Any = None,
        **resources: Unpack[Resources],
    ) -> Window:
        """Reads the frames from `t` on, with their nodes and the links among those.

        If the graph holds candidates, the window has only those of `Tracks.solution`.
        Frames that the previous window had are not decoded again.

        Args:
            t: The first frame.
            frames: The number of frames.
            crop: Slices by axis, as in `{"y": slice(0, 32)}`, in the voxels of `image`.
            flip: The axes to flip after cropping, such as "zx".
            turns: The number of quarter turns after flipping, as by `np.rot90` in y and x.
            out: An array for the image, as for `Volume.read`. If it is on a GPU, the frames are
                decoded anew, and all steps run there.
            resources: See `Volume`.
        """
        times = range(operator.index(t), operator.index(t) + operator.index(frames))
        if not 0 <= times.start < times.stop <= self.shape[0]:
            raise BadIndexError(
                f"{self.name} has {self.shape[0]} frames, and so no window of {frames} from {t}."
            )
        letters = self._outline.axes.lstrip("tc")
        shape, crop, flip = self.shape[-len(letters) :], crop or {}, flip or ""
        if not (
            isinstance(crop, Mapping) and all(isinstance(part, slice) for part in crop.values())
        ):
            raise BadTypeError(f"crop must be like {{'y': slice(0, 32)}}, not {crop!r}.")
        if unknown := {*crop, *flip} - set(letters):
            raise BadValueError(f"a window has the spatial axes {letters}, and no {unknown.pop()}.")
        spans = [_indexing.span(crop.get(axis, slice(None)), n) for axis, n in zip(letters, shape)]
        if not all(span and span.step == 1 for span in spans):
            raise BadValueError(
                f"the crop {crop} must hold some voxels of {shape}, without a step."
            )

        region: tuple[Any, ...] = (..., *(slice(span.start, span.stop) for span in spans))
        ids, positions, links = self._nodes.select(times, spans, shape)
        flips, turns = [letters.index(axis) - len(letters) for axis in flip], operator.index(turns)
        plain = (len(times), *self.shape[1 : -len(letters)], *map(len, spans))
        final, dtype = augment(positions, plain, flips, turns), self._outline.dtype
        image = new_beside(None, final, dtype) if out is None else out
        target = before_augmenting(output_array(image, final, dtype), flips, turns)
        if isinstance(target, np.ndarray):
            whole = self._outline.size <= _SMALL_FRAME * self.shape[0]
            planes = read_frames(self._token, self.image, times, () if whole else region, resources)
            for i, plane in enumerate(planes):
                target[i] = plane[region] if whole else plane
        else:
            self.image.read((slice(times.start, times.stop), *region), target, **resources)
        return Window(image, ids, positions, links)

    def __reduce__(self) -> tuple[Any, ...]:
        self._settle_limits()  # or else each spawned worker would measure them, in each epoch
        resources = without_progress(self._resources)
        return _unpickle, (_PICKLE_VERSION, os.fspath(self._paths.image), self._options, resources)

    def __repr__(self) -> str:
        shape = " ".join(f"{axis}={n}" for axis, n in zip(self._outline.axes, self.shape))
        tracks = "with tracks" if self._paths.tracks else "no tracks"
        return f"<voxmill.Dataset {self.name}: {shape} {self._outline.dtype}, {tracks}>"


def _unpickle(version: int, *parts: Any) -> Dataset:
    """Stored pickles name this function, so it keeps its name and its place."""
    check_version(version, _PICKLE_VERSION, "dataset")
    return Dataset(*parts)


def open_dataset(
    path: PathLike,
    target_scale: Reals | Literal["isotropic"] | None = None,
    normalize: bool = True,
    quantiles: Pair = (0.0, 1.0),
    gamma: float = 1.0,
    downsample: Integers | None = None,
    require_tracks: bool = False,
    *,
    dtype: DTypeLike | None = None,
    ceiling: float | None = 4.0,
    antialias: bool = True,
    axes: str | None = None,
    units: str | None = None,
    **resources: Unpack[Resources],
) -> Dataset:
    """Opens NAME.zarr with NAME.geff, if that is there. Only the image's metadata is read.

    Args:
        path: The path of the image or of the graph, or NAME.
        target_scale: The voxel size to resample to, in z, y and x; or "isotropic".
        normalize: Whether to map the values at `quantiles` to 0 and 1, before resampling.
        quantiles: The quantiles that become 0 and 1. Values stored with the image are used.
        gamma: The power to which the normalised values are raised.
        downsample: Keeps every nth voxel in z, y and x, after resampling.
        require_tracks: Whether a missing graph is an error.
        dtype: The dtype of `image`, such as "float16". By default float32 if it is normalised.
        ceiling: The greatest normalised value. Higher ones are clipped.
        antialias: Whether shrinking widens the kernel. Without it, resampling is always PyTorch's.
        axes: The axes, in place of those that the image states, as for `voxmill.open`.
        units: The graph's unit, in place of the one that it states, as for `voxmill.read_tracks`.
        resources: Defaults for all that the dataset computes; see `Volume`.
    """
    if quantiles is not None and len(listed(quantiles)) != 2:
        raise BadTypeError(f"quantiles must be two numbers, not {quantiles!r}.")
    if not 0 <= listed(quantiles)[0] <= listed(quantiles)[1] <= 1:
        raise BadValueError(f"the quantiles must be from 0 to 1, the lower first; not {quantiles}.")
    if gamma != 1 and not normalize:
        raise BadValueError("gamma applies to normalised values, but normalize is False.")
    options = {
        "target_scale": target_scale if isinstance(target_scale, str) else listed(target_scale),
        "normalize": normalize,
        "quantiles": listed(quantiles),
        "limits": None,
        "gamma": gamma,
        "ceiling": ceiling,
        "downsample": listed(downsample),
        "require_tracks": bool(require_tracks),
        "dtype": None if dtype is None else dtype_name(dtype),
        "antialias": antialias,
        "axes": axes,
        "units": units,
        "reversed": False,
    }
    return Dataset(
        os.path.join(os.getcwd(), path_name(path, writes=False)),
        options,
        check_resources(resources),
    )


def list_datasets(folder: PathLike, require_tracks: bool = False) -> list[Path]:
    """Lists the images of a folder's datasets, NAME.zarr, in natural order. None is opened.

    Args:
        folder: The folder to list. Its subfolders are not searched.
        require_tracks: Whether to leave out those without NAME.geff.
    """
    return [
        paths.image for paths in _voxmill.list_datasets(path_name(folder), bool(require_tracks))
    ]
