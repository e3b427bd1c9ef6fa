"""Zeiss CZI, through czifile. Each scene is an image, with a mosaic's tiles in their places."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

import czifile
import numpy as np

from . import describing
from .czi_subblocks import Subblocks, field_of, zoom_of
from .describing import number, positive
from .image import Channel, Dimension, File, Image, Note, NotRead
from .stored import StoredFile

_FURTHER = {"B": "block", "H": "phase", "I": "illumination", "R": "rotation", "V": "view"}
_DIMENSIONS = "Metadata/Information/Image/Dimensions"


def open_file(path: str) -> File:
    file = StoredFile(path)
    file.require(112)  # That is the header, whose errors czifile hides.
    with describing.complaints("czifile"):
        czi = czifile.CziFile(file, squeeze=False)
        czi.maxcache = 0
        _load_directory(czi, file)
        xml = czi.xml_element
        xml = Element("ImageDocument") if xml is None else xml
        notes = []
        if czi.header.update_pending:
            text = "the file is marked as still being written, so it may lack planes."
            notes.append(Note("unfinished", text, is_warning=True))

        # Each view may have its own depth. And channels with pixels of another size, or in colour
        # beside grey ones, fit into no one array.
        groups = defaultdict(list)
        for scene, image in czi.scenes.items():
            for entry in image.directory_entries:
                zoom = tuple(round(z, 2) for z in zoom_of(entry))
                groups[scene, _further(entry), entry.shape[-1] > 1, zoom].append(entry)
        images = []
        varied = sorted({dim for key in groups for dim, _ in key[1]})
        for (scene, further, *_), entries in sorted(groups.items()):
            blocks = Subblocks(czi, file, entries)
            image = _describe(czi, xml, scene, blocks, list(notes))
            words = [f"{_name_of(dim)} {dict(further).get(dim, 0)}" for dim in varied]
            coarser = [
                [entry for entry in level.directory_entries if _further(entry) == further]
                for level in czi.scenes[scene].levels[1:]
            ]
            name = ", ".join(filter(None, [image.name, *words]))
            images.append(
                replace(image, name=name, levels=_levels(czi, file, coarser, blocks, image))
            )
    return File("czi", images, close=file.close)


def _further(entry: Any) -> tuple[tuple[str, int], ...]:
    """Returns the subblock's indices, other than 0, along the axes that OME-Zarr lacks."""
    return tuple(sorted((d, i) for d, i in zip(entry.dims, entry.start) if i and d not in "TCZYX"))


def _name_of(dim: str) -> str:
    return _FURTHER.get(dim, f"axis {dim}")


def _load_directory(czi: Any, file: StoredFile) -> None:
    """Refuses the files of which czifile would read what is left, and only log that."""
    header = czi.header

    def segment(position: int) -> Any:
        found = czifile.CziSegment(czi, position)
        file.require(found.data_offset + found.used_size)
        return found

    directory = segment(header.directory_position)
    if directory.sid != czifile.CziSubBlockDirectorySegmentData.SID:
        raise ValueError("the file has no directory, so it is damaged or was never finished.")
    entries = czi.subblock_directory = directory.data().entries
    if not entries:
        raise ValueError("the file holds no image.")
    if any(entry.file_part != header.file_part for entry in entries) or header.file_part:
        raise NotRead("This one is split over several files. Save it from ZEN as one file.")
    if any(entry.pixel_type.name == "UNKNOWN" for entry in entries):
        raise NotRead("This one has a type of pixels that czifile does not know.")
    segment(max(entry.file_position for entry in entries))
    segment(header.metadata_position)
    segment(header.attachment_directory_position)
    if not header.attachment_directory_position:
        czi.attachment_directory = ()  # Otherwise czifile searches the whole file.
    for attachment in czi.attachment_directory:
        segment(attachment.file_position)


def _describe(czi: Any, xml: Element, scene: int, blocks: Subblocks, notes: list[Note]) -> Image:
    sizes = dict(zip(blocks.dims, blocks.shape))
    about = xml.find(f"{_DIMENSIONS}/S/Scenes/Scene[@Index='{scene}']")
    about = Element("Scene") if about is None else about
    steps = {
        dim: positive(
            xml.findtext(f"Metadata/Scaling/Items/Distance[@Id='{dim}']/Value"), 1e6 * zoom
        )
        for dim, zoom in zip("ZYX", (1, *blocks.zoom))
    }
    first = _first_voxel(czi, about, blocks, steps)
    dimensions = [
        *(Dimension(_name_of(dim), sizes[dim]) for dim in blocks.dims[:-6]),
        describing.in_time(sizes["T"], _time_step(czi, xml, blocks, notes)),
        Dimension("c", sizes["C"]),
        *(describing.in_space(dim.lower(), sizes[dim], steps[dim], first[dim]) for dim in "ZYX"),
        Dimension("sample", sizes["S"]),
    ]
    dates = (
        "Metadata/Information/Image/AcquisitionDateAndTime",
        f"{_DIMENSIONS}/T/StartTime",
        "Metadata/Information/Document/CreationDate",
    )
    channels = [_channel(xml, index) for index in blocks.channels]
    # The fields of a plate have the same names in each well, which ZEN calls a shape.
    names = dict.fromkeys(each.get("Name") for each in (*about.findall("Shape"), about))
    return Image(
        dimensions,
        blocks.dtype,
        blocks.read,
        blocks.grain,
        blocks.memory,
        is_thread_safe=True,
        name=", ".join(filter(None, names)),
        details=blocks.details,
        channels=[replace(each, colour="") for each in channels] if sizes["S"] > 1 else channels,
        acquired=next(
            filter(None, (describing.iso_date(xml.findtext(path)) for path in dates)), ""
        ),
        notes=notes,
        gaps=blocks.gaps(),
    )


def _first_voxel(
    czi: Any, scene: Element, blocks: Subblocks, steps: dict[str, float | None]
) -> dict[str, float | None]:
    """Returns the position of the first voxel on the stage, or else among the file's own pixels."""
    z = blocks.dims.index("Z")
    lowest = int(np.argmin(blocks.starts[:, z]))
    subblock = blocks.entries[lowest].read_segment_data(czi)
    tags = subblock.metadata() if isinstance(subblock, czifile.CziSubBlockSegmentData) else ""
    position = scene.find("Positions/Position")
    centre = dict(zip("XY", scene.findtext("CenterPosition", "").split(",")))

    first: dict[str, float | None] = {}
    for dim, tag, zoom in zip(
        "ZYX", ("FocusPosition", "StageYPosition", "StageXPosition"), (1, *blocks.zoom)
    ):
        axis, step = blocks.dims.index(dim), steps[dim] or 0.0
        # ZEN blue notes the centre of each subblock, and ZEN black that of a scene's first one.
        found = re.search(f"<{tag}>([^<]*)<", tags)
        stage = number(found[1] if found else position.get(dim) if position is not None else None)
        middle = number(centre.get(dim))
        if stage is not None:
            pixel = (blocks.starts[lowest, axis] + blocks.stops[lowest, axis] - 1) / 2
            first[dim] = float(stage - pixel * step)
        elif middle is not None:
            first[dim] = middle - (blocks.shape[axis] - 1) / 2 * step
        else:
            first[dim] = float(blocks.origin[axis] / zoom * step)
    return first


def _time_step(czi: Any, xml: Element, blocks: Subblocks, notes: list[Note]) -> float | None:
    axis = blocks.dims.index("T")
    frames = slice(blocks.origin[axis], blocks.origin[axis] + blocks.shape[axis])
    if blocks.shape[axis] == 1:
        return None
    positions = f"{_DIMENSIONS}/T/Positions"
    stated = positive(xml.findtext(f"{positions}/Interval/Increment"))
    times = czi.timestamps
    if times is None:
        times = [number(word) for word in xml.findtext(f"{positions}/List/Offsets", "").split()]
    measured = describing.time_step(np.diff(np.array(times, float)[frames]), notes)
    return describing.stated_if_kept(stated, measured)


def _channel(xml: Element, index: int) -> Channel:
    lists = (f"{_DIMENSIONS}/Channels/Channel", "Metadata/DisplaySetting/Channels/Channel")
    taken, shown = (xml.findall(path) for path in lists)
    own = taken[index] if 0 <= index < len(taken) else Element("Channel")
    same = [each for each in shown if each.get("Id") == own.get("Id")] or shown[index : index + 1]
    display = same[0] if same else Element("Channel")
    colour = display.findtext("Color") or own.findtext("Color") or ""
    return Channel(
        own.get("Name") or display.get("Name") or "",
        colour[-6:].upper() if re.fullmatch("#([0-9a-fA-F]{2}){3,4}", colour) else "",
        positive(own.findtext("ExcitationWavelength")),
        positive(own.findtext("EmissionWavelength")),
    )


def _levels(
    czi: Any, file: StoredFile, coarser: Sequence[Sequence[Any]], finest: Subblocks, image: Image
) -> list[Image]:
    levels = []
    for all_entries in coarser:
        entries = [e for e in all_entries if field_of(e, "start", "C", 0)[0] in finest.channels]
        if not entries or image.gaps:
            break
        blocks = Subblocks(czi, file, entries, finest)
        if blocks.gaps():
            break
        dimensions = list(image.dimensions)
        for axis, fine, coarse in zip((-3, -2), finest.zoom, blocks.zoom):
            dimensions[axis] = describing.coarser(
                dimensions[axis], blocks.shape[axis], coarse / fine
            )
        levels.append(
            Image(
                dimensions,
                blocks.dtype,
                blocks.read,
                blocks.grain,
                blocks.memory,
                is_thread_safe=True,
            )
        )
    return levels
