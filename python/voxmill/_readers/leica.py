"""Leica's LIF, LOF and XLEF files, through liffile. Each tile of a mosaic is an image."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import liffile
import numpy as np
from numpy.typing import NDArray

from . import describing
from .describing import number, positive
from .image import Box, Channel, Dimension, File, Image, Note, NotRead
from .stored import StoredFile, band

# These are Leica's numbers for dimensions, with liffile's letters and our names.
_DIMENSIONS = {
    1: ("X", "x"),
    2: ("Y", "y"),
    3: ("Z", "z"),
    4: ("T", "t"),
    5: ("λ", "emission"),
    6: ("A", "rotation"),
    7: ("N", "xt slice"),
    8: ("Q", "t slice"),
    9: ("Λ", "excitation"),
    10: ("M", "tile"),
    11: ("L", "loop"),
}
_COLOURS = {
    "red": "FF0000",
    "green": "00FF00",
    "blue": "0000FF",
    "cyan": "00FFFF",
    "magenta": "FF00FF",
    "yellow": "FFFF00",
    "gray": "FFFFFF",
}
_DESCRIPTION = "Data/Image/ImageDescription"


@dataclass(frozen=True)
class _Axis:
    """A dimension as the XML describes it, in meters or seconds."""

    letter: str
    name: str
    size: int
    stride: int = 0
    origin: float = 0.0
    step: float = 0.0
    unit: str = ""


def open_file(path: str) -> File:
    try:
        return _open(path)
    except (ParseError, UnicodeDecodeError, liffile.LifFileError) as error:
        raise ValueError(f"a description of its images is truncated or damaged: {error}") from error


def _open(path: str) -> File:
    with describing.complaints("liffile"):
        lif = liffile.LifFile(path)
        file = StoredFile(path)
        _check_blocks(lif, file)
        images, left_out = [], []
        for image in lif.images:
            if image.is_flim or not _holds_voxels(image):
                left_out.append(image.path)
            else:
                images.append(_describe(image, file))
        others = sorted(set(_files_of(lif)) - {lif.filepath})
    if not images:
        raise NotRead(
            "This one holds no image, or only raw lifetime data, which liffile does not decode."
        )
    if left_out:
        names = ", ".join(left_out)
        text = f"these entries are empty or hold raw lifetime data, and are left out: {names}."
        note = Note("images_left_out", text, is_warning=True)
        images[0] = replace(images[0], notes=[*images[0].notes, note])

    def close() -> None:
        lif.close()
        file.close()

    return File("lif", images, others, close)


def _check_blocks(lif: Any, file: StoredFile) -> None:
    """liffile stops at the end of a truncated file without a word."""
    for block in lif.memory_blocks.values():
        if block.offset >= 0:
            file.require(block.offset + block.size)
    if lif.type == liffile.LifFileType.LIF:
        for memory in lif.xml_element.iter("Memory"):
            if int(memory.get("Size", 0)) and memory.get("MemoryBlockID") not in lif.memory_blocks:
                raise ValueError("the file is truncated or damaged: it ends before its last image.")


def _holds_voxels(image: Any) -> bool:
    memory = image.xml_element.find("Memory")
    is_empty = memory is not None and memory.get("Size") == "0"
    return not is_empty and image.xml_element.find(f"{_DESCRIPTION}/Channels/*") is not None


def _files_of(lif: Any) -> Iterator[str]:
    yield lif.filepath
    for block in lif.memory_blocks.values():
        for frame in block.frames:
            yield os.path.normpath(os.path.join(lif.dirname, frame.file))
    for child in lif.children:
        yield from _files_of(child)


def _axes_of(xml: Element) -> list[_Axis]:
    axes: list[_Axis] = []
    for each in xml.iterfind(f"{_DESCRIPTION}/Dimensions/DimensionDescription"):
        letter, name = _DIMENSIONS.get(int(each.attrib["DimID"]), ("?", "other"))
        size, stride = int(each.attrib["NumberOfElements"]), int(each.attrib["BytesInc"])
        if size < 1 or stride < 0:
            raise ValueError(
                f"its description gives {name} a length of {size} and a stride of {stride}."
            )
        if int(each.get("BitInc", 0)):
            raise NotRead("This one packs its voxels into parts of bytes.")
        if any(axis.name == name for axis in axes):
            letter, name = f"{letter}{len(axes)}", f"{name} {len(axes)}"
        # The length runs from the first voxel's centre to the last one's.
        step = (number(each.get("Length")) or 0.0) / (size - 1) if size > 1 else 0.0
        origin = number(each.get("Origin")) or 0.0
        axes.append(_Axis(letter, name, size, stride, origin, step, each.get("Unit", "")))
    return sorted(axes, key=lambda axis: -axis.stride)


def _describe(image: Any, file: StoredFile) -> Image:
    xml = image.xml_element
    axes = _axes_of(xml)
    stored = xml.findall(f"{_DESCRIPTION}/Channels/ChannelDescription")
    stored.sort(key=lambda channel: int(channel.attrib["BytesInc"]))
    # The colours of a camera have the tags 1, 2 and 3, and lie in either order.
    tags = [channel.get("ChannelTag") for channel in stored]
    is_bgr = tags == ["3", "2", "1"] * (len(tags) // 3)
    samples = 3 if is_bgr or tags == ["1", "2", "3"] * (len(tags) // 3) else 1
    offsets = np.array([int(channel.attrib["BytesInc"]) for channel in stored]).reshape(-1, samples)
    offsets = offsets[:, ::-1] if is_bgr else offsets

    notes: list[Note] = []
    channels = _channels(image, stored) if samples == 1 else []
    dimensions = [Dimension("c", len(offsets)), *(_dimension(image, axis, notes) for axis in axes)]
    dimensions.append(Dimension("sample", samples))
    spectra = [i for i, each in enumerate(dimensions) if each.name in ("emission", "excitation")]
    if spectra and offsets.size == 1:
        # A sweep of one detector becomes the channels, each with its wavelength.
        axis = axes[spectra[-1] - 1]
        dimensions[0], dimensions[spectra[-1]] = Dimension("detector", 1), Dimension("c", axis.size)
        channels = [
            Channel(f"{nm:g} nm", "", *((None, nm) if axis.name == "emission" else (nm, None)))
            for nm in _nanometers(axis)
        ]
    elif spectra:
        dimensions[spectra[-1]] = replace(dimensions[spectra[-1]], name="wavelength")

    times = image.timestamps
    start = times[0].item() if times is not None and len(times) else None
    described = Image(
        dimensions,
        image.dtype,
        partial(_read_frame, image, ["C", *(axis.letter for axis in axes), "S"]),
        name=image.path,
        channels=channels,
        acquired=describing.iso_date(
            start.replace(tzinfo=UTC) if hasattr(start, "tzinfo") and start else None
        ),
        notes=notes,
    )
    if image.memory_block.offset < 0 or image.parent.parent is not None:
        return _in_other_files(described, image, axes)
    return _in_one_block(described, image.memory_block, file, axes, offsets)


def _in_one_block(
    image: Image, block: Any, file: StoredFile, axes: list[_Axis], offsets: NDArray[Any]
) -> Image:
    dtype = np.dtype(image.dtype)
    sample_stride = int(offsets[0, 1] - offsets[0, 0]) if offsets.shape[1] > 1 else 0
    strides = [0, *(axis.stride for axis in axes), sample_stride]
    shape = [dimension.size for dimension in image.dimensions]
    long = [i for i in range(1, len(shape) - 1) if shape[i] > 1]
    grain = [1] * (len(shape) - 1) + shape[-1:]
    *_, row, column = [0, 0, *long]
    pixel_bytes = max(strides[column], dtype.itemsize * shape[-1])
    rows, columns, memory = band(
        shape[row] if row else 1, shape[column] if column else 1, pixel_bytes
    )
    grain[row], grain[column] = rows, columns
    memory += rows * min(strides[row], 1 << 16)

    # An acquisition that was stopped leaves a block that is shorter than its description.
    lacking = int(offsets.max()) + dtype.itemsize - block.size
    lacking += sum((axis.size - 1) * axis.stride for axis in axes)
    gaps = []
    if lacking > 0:
        outer = long[0] if long else 0
        whole = max(shape[outer] - math.ceil(lacking / max(strides[outer], 1)), 0)
        gaps.append(tuple(slice(whole if i == outer else 0, n) for i, n in enumerate(shape)))

    def read(box: Box) -> NDArray[Any]:
        if gaps and box[outer].stop > whole:
            raise describing.never_written(image.dimensions, [part.stop - 1 for part in box])
        return file.read_box(block.offset + int(offsets[box[0].start, 0]), strides, dtype, box)

    return replace(
        image,
        read=read,
        grain=grain,
        memory=memory,
        is_thread_safe=True,
        details="uncompressed",
        gaps=gaps,
    )


def _in_other_files(image: Image, stored: Any, axes: list[_Axis]) -> Image:
    """An XLEF project keeps its planes in LOF or TIFF files, which liffile reads by frames."""
    sizes = stored.frames.frame_sizes
    letters = ["C", *(axis.letter for axis in axes), "S"]
    if stored.sizes != {a: d.size for a, d in zip(letters, image.dimensions) if d.size > 1}:
        raise NotRead(f"The channels of {stored.path} lie in an order that liffile does not read.")
    return replace(image, grain=[sizes.get(letter, 1) for letter in letters])


def _read_frame(image: Any, letters: list[str], box: Box) -> NDArray[Any]:
    sizes = image.frames.frame_sizes
    place = {a: part.start for a, part in zip(letters, box) if a in image.sizes and a not in sizes}
    try:
        frame: NDArray[Any] = image.frame(**place)
    except (RuntimeError, ValueError) as error:
        raise ValueError(f"a file of {image.path} is truncated or damaged: {error}") from error
    frame = frame.reshape([sizes.get(letter, 1) for letter in letters])
    return frame[tuple(part if a in sizes else slice(None) for a, part in zip(letters, box))]


def _nanometers(axis: _Axis) -> list[float]:
    return [round((axis.origin + i * axis.step) * 1e9, 2) for i in range(axis.size)]


def _dimension(image: Any, axis: _Axis, notes: list[Note]) -> Dimension:
    if axis.name in ("emission", "excitation"):
        return Dimension(axis.name, axis.size, labels=[f"{nm:g} nm" for nm in _nanometers(axis)])
    if axis.name == "t":
        return describing.in_time(
            axis.size, positive(axis.step, {"s": 1, "ms": 1e-3}.get(axis.unit, 0))
        )
    stages = _stage_positions(image)
    if axis.name == "tile" and len(stages) >= axis.size:
        moves = [{name: stage[name] - stages[0][name] for name in "zyx"} for stage in stages]
        return Dimension("tile", axis.size, offsets=moves[: axis.size])
    if axis.name not in ("z", "y", "x") or axis.unit != "m":
        return Dimension(axis.name, axis.size)
    if axis.step < 0:
        notes.append(describing.descending(axis.name))
    step = positive(abs(axis.step), 1e6)
    # The origin is an offset within the field, but for a merged mosaic it is a place on the stage.
    if axis.name == "z" or not stages or abs(axis.origin) > 1e-3:
        return describing.in_space(axis.name, axis.size, step, axis.origin * 1e6)
    return describing.centred(axis.name, axis.size, step, stages[0][axis.name])


def _stage_positions(image: Any) -> list[dict[str, float]]:
    """Returns the centre of each tile in micrometers, along the image's axes."""
    scan = image.tilescan
    if scan is None:
        settings = image.xml_element.find("Data/Image/Attachment/*[@StagePosX][@StagePosY]")
        if settings is None:
            return []
        return [
            {name: number(settings.get(f"StagePos{name.upper()}"), 1e6) or 0.0 for name in "zyx"}
        ]
    positions = []
    for tile in scan.tiles:
        x, y, z = (1e6 * float(tile[f"pos_{name}"]) for name in "xyz")
        x, y = -x if scan.flip_x else x, -y if scan.flip_y else y
        positions.append({"z": z, "y": x, "x": y} if scan.swap_xy else {"z": z, "y": y, "x": x})
    return positions


def _channels(image: Any, stored: list[Element]) -> list[Channel]:
    names = [str(name) for name in image.coords.get("C", [])] or [""] * len(stored)
    bands = {
        each.get("DyeName", "").removeprefix("Leica/"): each
        for each in image.xml_element.iterfind("Data/Image/Attachment//MultiBand")
    }
    channels = []
    for name, channel in zip(names, stored):
        name = name or channel.findtext("ChannelProperty[Key='DyeName']/Value", "").removeprefix(
            "Leica/"
        )
        edges = (
            [positive(bands[name].get(f"{side}World")) for side in ("Left", "Right")]
            if name and name in bands
            else []
        )
        known = [edge for edge in edges if edge]
        emission = round(sum(known) / 2, 1) if len(known) == 2 else None
        colour = _COLOURS.get(channel.get("LUTName", "").lower(), "")
        channels.append(Channel(name, colour, emission=emission))
    return channels
