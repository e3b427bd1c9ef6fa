"""What the dialects of TIFF say about their images, beyond what tifffile's series carry."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any
from xml.etree import ElementTree

from . import describing
from .describing import number, positive
from .image import Channel, Dimension, Note, NotRead


@dataclass
class Description:
    """An image in the making. Its dimensions go by tifffile's letters, in the series' order."""

    dimensions: dict[str, Dimension]
    name: str = ""
    channels: list[Channel] = field(default_factory=list)
    acquired: str = ""
    notes: list[Note] = field(default_factory=list)
    is_wanted: bool = True

    def change(self, letter: str, **fields: Any) -> None:
        if letter in self.dimensions:
            self.dimensions[letter] = replace(self.dimensions[letter], **fields)

    def place_centre(self, letter: str, micrometers: float | None) -> None:
        old = self.dimensions.get(letter)
        if old and old.unit == "micrometer":
            self.dimensions[letter] = describing.centred(old.name, old.size, old.scale, micrometers)

    def set_step(self, letter: str, step: float | None, unit: str) -> None:
        self.change(letter, scale=step, unit=unit if step else "")


def _lsm(tif: Any, series: Any, image: Description) -> None:
    record = tif.lsm_metadata
    image.change("P", name="position")
    image.change("M", name="tile")
    if "T" in image.dimensions:
        image.set_step(
            "T", image.dimensions["T"].scale or positive(record.get("TimeIntervall")), "second"
        )
    for letter, key in (("P", "Positions"), ("M", "TilePositions")):
        places = record.get(key, ())
        if letter in image.dimensions and len(places) == image.dimensions[letter].size:
            offsets = [dict(zip("xyz", (1e6 * place).tolist())) for place in places]
            image.change(letter, offsets=offsets)
    shown = record.get("ChannelColors", {})
    colours = map(describing.hexadecimal, shown.get("Colors", ()))
    image.channels = list(map(Channel, shown.get("ColorNames", ()), colours))
    days = positive(record.get("ScanInformation", {}).get("Sample0time"))
    if days and days < 100_000:
        image.acquired = describing.iso_date(datetime(1899, 12, 30) + timedelta(days))


def _micro_manager(tif: Any, series: Any, image: Description) -> None:
    summary = tif.micromanager_metadata["Summary"]
    image.change("R", name="position")
    image.set_step("Z", positive(abs(number(summary.get("z-step_um")) or 0)), "micrometer")
    image.set_step("T", positive(summary.get("Interval_ms"), 1e-3), "second")
    image.acquired = describing.iso_date(
        re.sub(r" (?=[+-]\d{4}$)", "", str(summary.get("StartTime") or summary.get("Time")))
    )
    names, colours = summary.get("ChNames") or [], summary.get("ChColors") or []
    image.channels = [
        Channel(str(name), f"{int(colours[i]) & 0xFFFFFF:06X}" if i < len(colours) else "")
        for i, name in enumerate(names)
    ]
    positions = summary.get("StagePositions") or summary.get("InitialPositionList") or []
    if len(positions) != image.dimensions["R"].size:
        return
    offsets = []
    for position in positions:
        # Version 2 lists the stages, and version 1 has them in a dictionary.
        stages = {
            each["Device"]: each["Position_um"] for each in position.get("DevicePositions", ())
        }
        stages |= position.get("DeviceCoordinatesUm", {})
        xy = stages.get(position.get("DefaultXYStage")) or next(
            (s for s in stages.values() if len(s) > 1), ()
        )
        offsets.append(dict(zip("xy", map(float, xy))))
    image.change("R", labels=[str(position.get("Label", "")) for position in positions])
    if image.dimensions["X"].scale:
        image.change("R", offsets=offsets)
        image.place_centre("X", 0)
        image.place_centre("Y", 0)


def _scanimage(tif: Any, series: Any, image: Description) -> None:
    """Arranges the pages of versions 3 and 4. Those of later ones are the engine's own matter."""
    lines = re.findall(
        r"(?:state\.acq|scanimage\.SI[45])\.(\w+) *= *([^\r\n]+)", series.keyframe.description
    )
    settings = {key: number(value.replace("true", "1")) for key, value in lines}
    if "numberOfChannelsSave" in settings:
        channels = int(settings["numberOfChannelsSave"] or 0)
        slices, step = settings.get("numberOfZSlices"), settings.get("zStepSize")
        averaged = settings.get("numAvgFramesSave") or (
            settings.get("numberOfFrames") if settings.get("averaging") else 1
        )
        planned, rate = settings.get("numberOfFrames"), settings.get("frameRate")
    elif "channelsSave" in settings and not settings.get("fastZEnable"):
        channels = len(re.findall(r"\d+", dict(lines)["channelsSave"]))
        slices, step = settings.get("stackNumSlices"), settings.get("stackZStepSize")
        averaged, planned = settings.get("acqNumAveragedFrames"), settings.get("acqNumFrames")
        rate = settings.get("scanFrameRate")
    else:
        raise NotRead
    if slices is None:
        raise NotRead
    slices, averaged = int(positive(slices) or 1), positive(averaged) or 1
    frames, rest = divmod(len(series), max(channels, 1) * slices)
    if rest or channels < 1 or (slices > 1 and frames * averaged != planned):
        raise NotRead
    hertz = positive(rate)
    period = positive(averaged / hertz) if hertz else None
    image.dimensions = {
        "Z": describing.in_space("z", slices, abs(number(step) or 0)),
        "T": describing.in_time(frames, period),
        "C": Dimension("c", channels),
        "Y": Dimension("y", series.keyframe.imagelength),
        "X": Dimension("x", series.keyframe.imagewidth),
    }


def _flimage(tif: Any, series: Any, image: Description) -> None:
    if "X" not in series.axes or "H" not in series.axes:
        raise NotRead
    image.change(
        "I",
        name="z"
        if tif.flimage_metadata.get("State.Acq.ZStack") and "Z" not in series.axes
        else "t",
    )
    if "I" in image.dimensions and image.dimensions["I"].name == "z":
        image.set_step(
            "I",
            positive(abs(number(tif.flimage_metadata.get("State.Acq.sliceStep")) or 0)),
            "micrometer",
        )


def _ndpi(tif: Any, series: Any, image: Description) -> None:
    tags = series.keyframe.tags
    image.is_wanted = tags.valueof(65421, 1) > 0  # The macro image and the map have none.
    image.place_centre("X", number(tags.valueof(65422), 1e-3))
    image.place_centre("Y", number(tags.valueof(65423), 1e-3))
    if len(series) > 1:
        heights = [number(page.aspage().tags.valueof(65424), 1e-3) or 0.0 for page in series[:2]]
        image.dimensions["Z"] = describing.in_space(
            "z", len(series), abs(heights[1] - heights[0]), heights[0]
        )


def _svs(tif: Any, series: Any, image: Description) -> None:
    found = re.search(
        r"Date = (\d\d)/(\d\d)/(\d\d)\|Time = ([\d:]{8})", series.keyframe.description
    )
    if found:
        image.acquired = describing.iso_date(f"20{found[3]}-{found[1]}-{found[2]}T{found[4]}")


def _qptiff(tif: Any, series: Any, image: Description) -> None:
    if series.keyframe.samplesperpixel == 1:
        for page in series:
            xml = ElementTree.fromstring(page.aspage().description)
            rgb = [int(part) for part in re.findall(r"\d+", xml.findtext("Color", ""))]
            colour = describing.hexadecimal(rgb) if len(rgb) == 3 else ""
            image.channels.append(Channel(xml.findtext("Name", ""), colour))


def _bif(tif: Any, series: Any, image: Description) -> None:
    image.is_wanted = series.name == "Baseline"
    joints = series.keyframe.tags.valueof(700, b"") if image.is_wanted else b""
    if re.search(
        rb'Overlap[XY]="-?0*[1-9]', joints if isinstance(joints, bytes) else joints.encode()
    ):
        raise NotRead("The tiles of this one overlap, and tifffile does not stitch them.")


def _scn(tif: Any, series: Any, image: Description) -> None:
    collection = ElementTree.fromstring(tif.scn_metadata).find("{*}collection")
    scans = collection.findall("{*}image") if collection is not None else []
    for scan in scans:
        finest, view = scan.find("{*}pixels/{*}dimension[@r='0']"), scan.find("{*}view")
        if (
            finest is None
            or view is None
            or int(finest.attrib["ifd"]) not in [p.index for p in series if p]
        ):
            continue
        # The overview shows the whole slide.
        whole = (
            [collection.get(f"size{letter}") for letter in "XY"] if collection is not None else []
        )
        image.is_wanted = len(scans) == 1 or [view.get(f"size{letter}") for letter in "XY"] != whole
        for letter in "XY":
            size = image.dimensions[letter].size
            step = positive(view.get(f"size{letter}"), 1e-3 / size)
            first = (number(view.get(f"offset{letter}"), 1e-3) or 0) + (step or 0) / 2
            image.dimensions[letter] = describing.in_space(letter.lower(), size, step, first)
        image.set_step("Z", positive(view.get("spacingZ"), 1e-3), "micrometer")
        image.acquired = describing.iso_date(scan.findtext("{*}creationDate"))
        image.channels = [
            Channel(each.get("name", ""), each.get("rgb", "").lstrip("#").upper())
            for each in scan.iterfind(".//{*}channelSettings/{*}channel")
        ]


def _ome(tif: Any, series: Any, image: Description) -> None:
    described = ElementTree.fromstring(tif.ome_metadata).findall("{*}Image")
    all_series = list(tif.series(squeeze=False))
    if len(described) != len(all_series):
        raise ValueError(
            f"its OME-XML describes {len(described)} images, but {len(all_series)} are found."
        )
    own = described[[each is series for each in all_series].index(True)]
    image.name = own.get("Name", "")
    image.acquired = describing.iso_date(own.findtext("{*}AcquisitionDate"))
    image.channels = []
    for each in own.iterfind("{*}Pixels/{*}Channel"):
        rgba = number(each.get("Color"))
        excitation, emission = (
            positive(each.get(key)) if each.get(f"{key}Unit", "nm") == "nm" else None
            for key in ("ExcitationWavelength", "EmissionWavelength")
        )
        colour = "" if rgba is None else f"{int(rgba) >> 8 & 0xFFFFFF:06X}"
        image.channels.append(Channel(each.get("Name", ""), colour, excitation, emission))
    plane = own.find("{*}Pixels/{*}Plane")
    for letter in "ZYX" if plane is not None else "":
        stated = plane.attrib if plane is not None else {}
        # A position with no unit of length is in some stage's own coordinates.
        factor = MICROMETERS.get(stated.get(f"Position{letter}Unit", ""), math.nan)
        if letter in image.dimensions and image.dimensions[letter].unit == "micrometer":
            image.change(letter, translation=number(stated.get(f"Position{letter}"), factor) or 0.0)


MICROMETERS = {
    "nm": 1e-3,
    "µm": 1.0,
    "um": 1.0,
    "mm": 1e3,
    "millimeter": 1e3,
    "centimeter": 1e4,
    "m": 1e6,
}

# The keys are tifffile's names for the kinds of series.
DIALECTS: dict[str, Callable[[Any, Any, Description], None]] = {
    "bif": _bif,
    "flimage": _flimage,
    "lsm": _lsm,
    "mmstack": _micro_manager,
    "ndpi": _ndpi,
    "ome": _ome,
    "qpi": _qptiff,
    "scanimage": _scanimage,
    "scn": _scn,
    "svs": _svs,
}
