"""Opens what is to be shown, and remembers how, so that labels and marks can be placed on it."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from .._dataset.sources import axes_with_time, bad_value
from .._errors import BadTypeError, Error, Remark, kept_warnings, warn
from .._open import asvolume, open
from .._options import Resources, check_resources, input_name
from .._pyramid import list_images
from .._volume import Volume
from .._zarr_nodes import is_zarr_node, stored_at


@contextmanager
def without_warnings() -> Iterator[None]:
    """For opening a file again, whose remarks the user has seen."""
    token = kept_warnings.set([])
    try:
        yield
    finally:
        kept_warnings.reset(token)


def is_path(given: Any) -> bool:
    if is_zarr_node(given):
        return not hasattr(given, "shape") or stored_at(given) is not None
    return isinstance(given, str | os.PathLike)


def with_resources(volume: Volume, resources: Resources) -> Volume:
    return Volume(volume._native, volume._array, volume._resources | resources, volume._functions)


def _first_image(path: str, opening: Mapping[str, Any], refusal: Error) -> str:
    """Returns the first image of a plate or a series, and says how to choose another."""
    try:
        images = list_images(path, pattern=opening.get("pattern"), ignore=opening.get("ignore"))
    except Error:
        raise refusal from None
    if not images:
        raise refusal
    first, last = (
        path + os.fspath(image)[len(os.fspath(type(image)(path))) :]
        for image in (images[0], images[-1])
    )
    text = f"{path} holds {len(images)} images, and this is the first, {first}."
    warn([Remark("first_image", f"{text} To see another, name it, such as {last}.")])
    return first


class Source:
    """A volume, and the file that it comes from."""

    def __init__(
        self, given: Any, opening: Mapping[str, Any], resources: Resources, needs_time: bool
    ) -> None:
        self.resources = check_resources(resources)
        self.opening = {key: value for key, value in opening.items() if value is not None}
        self.path: str | None = None
        if is_path(given):
            self.volume = self._open(input_name(given), needs_time)
        elif self.opening:
            raise BadTypeError(
                f"{next(iter(self.opening))}= applies to a file. Pass such options to voxmill.open "
                "or voxmill.asvolume, and show the volume that they return."
            )
        else:
            axes = axes_with_time(given) if needs_time else None
            volume = given if isinstance(given, Volume) else asvolume(given, axes)
            self.volume = with_resources(volume, resources)
        recipe = self.volume._native.recipe()
        self.has_steps = bool(recipe["steps"])
        # No other step moves what lies at a world position.
        self.is_reversed = any(step["call"] == "reverse_time" for step in recipe["steps"])
        self._recipe: dict[str, Any] = recipe | {"steps": []}
        if recipe["source"]["call"] == "open":
            self.path = recipe["source"]["circumstances"]["path"]
            self.opening = recipe["source"]["arguments"]
        if needs_time and "t" not in self.volume.axes:
            raise bad_value(
                "no_time_axis",
                f"{self.path or 'the volume'}: its axes are {self.volume.axes}, but the tracks "
                "need a time axis. Name its axes, such as tzyx or tyx.",
            )

    def _open(self, path: str, needs_time: bool) -> Volume:
        try:
            volume = open(path, **self.opening, **self.resources)
        except Error as refusal:
            if any(os.path.isfile(f"{path}/{name}.json") for name in ("match", "matches")):
                error = bad_value(
                    "search_as_image",
                    f"{path}: this is the folder of a search, and no image. Name its tomogram, "
                    "and give this folder with --picks, or with picks= in Python.",
                )
                error.option = "picks="
                raise error from None
            path = _first_image(path, self.opening, refusal)
            volume = open(path, **self.opening, **self.resources)
        if needs_time and "t" not in volume.axes and not self.opening.get("axes"):
            # As in a dataset, the first of a time-lapse's unnamed axes is time.
            with without_warnings():
                timed: dict[str, Any] = self.opening | {"axes": axes_with_time(path)}
                return open(path, **timed, **self.resources)
        return volume

    def before_steps(self) -> Volume:
        """The volume whose voxels a file of picks or tracks counts."""
        if not self.has_steps:
            return self.volume
        make, (version, array, recipe, resources, *_) = self.volume._reduced(self._recipe)
        volume: Volume = make(version, array, recipe, resources)
        return volume

    def grids(self) -> Iterator[Volume]:
        """The volumes that labels may have been drawn on: this one, and its file's levels."""
        yield self.volume
        if not self.is_reversed:
            yield (stored := self.before_steps())
            with suppress(Error):  # The image's layer warns of levels that are broken.
                yield from stored.levels

    def as_stated(self, level: int | None = None) -> Volume:
        """Like `before_steps`, but with the voxel size that the file states, as its graph has."""
        if self.path is None:
            return self.before_steps()
        stated = self.opening | {"voxel_size": None, "unit": None}
        with without_warnings():
            return open(self.path, **(stated if level is None else stated | {"level": level}))
