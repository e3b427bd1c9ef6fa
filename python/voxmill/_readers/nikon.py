"""Nikon ND2, through the nd2 package. Each stage position is an image."""

from __future__ import annotations

import math
import warnings
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import nd2
import numpy as np
from numpy.typing import NDArray

from . import describing
from .describing import positive
from .image import Box, Channel, Dimension, File, Image, Note, NotRead
from .stored import StoredFile, band

_LOOPS = {"TimeLoop": "t", "NETimeLoop": "t", "ZStackLoop": "z", "XYPosLoop": "position"}
_UNIX_EPOCH_AS_JULIAN_DAY = 2440587.5
_MOST_FRAMES = 1 << 26


class _Frames:
    """A frame holds all channels of a plane, and the experiment's loops number the frames."""

    def __init__(self, nd: Any, file: StoredFile) -> None:
        self._nd, self._file = nd, file
        try:
            # The package gives zeros for a frame that is absent, and only its private index tells.
            chunks = nd._rdr.chunkmap
        except ValueError as error:
            raise ValueError(
                "the index at the end of the file is missing or damaged, so the file is truncated "
                "or was never finished. Copy it again, or repair it in NIS-Elements."
            ) from error
        about = nd.attributes
        if about.compressionType == "lossy":
            raise NotRead("This one has lossy compression, which the nd2 package does not decode.")
        self.dtype = nd.dtype
        self.shape = [
            about.heightPx,
            about.widthPx,
            about.channelCount or 1,
            nd.components_per_channel,
        ]
        self.is_raw = not nd.is_legacy and about.compressionType != "lossless"
        self._is_bgr = not nd.is_legacy and self.shape[3] == 3
        item = self.dtype.itemsize
        self._strides = [about.widthBytes, about.componentCount * item, self.shape[3] * item, item]
        if nd.is_legacy:
            self.offsets = dict.fromkeys(range(len(chunks[b"LUNK"]) // self.shape[2]), 0)
        else:
            self.offsets = nd._rdr._frame_offsets
        frame_bytes = about.heightPx * about.widthBytes
        self.grain, self.memory = list(self.shape), 4 * frame_bytes
        self.details = "JPEG 2000" if nd.is_legacy else "uncompressed" if self.is_raw else "zlib"
        if self.is_raw:
            self.grain[0], self.grain[1], self.memory = band(
                about.heightPx, about.widthPx, self._strides[1]
            )
            for frame, offset in self.offsets.items():
                file.require(offset + frame_bytes)
                if 0 <= chunks[b"ImageDataSeq|%d!" % frame][1] < frame_bytes:
                    raise ValueError(f"frame {frame} lacks some of its pixels.")

    def read(self, numbers: NDArray[Any], dimensions: list[Dimension], box: Box) -> NDArray[Any]:
        place = tuple(part.start for part in box[:-4])
        frame = int(numbers[place])
        if frame not in self.offsets:
            raise describing.never_written(dimensions, place)
        stored = (*box[-4:-1], slice(0, self.shape[3]))
        if self.is_raw:
            voxels = self._file.read_box(self.offsets[frame], self._strides, self.dtype, stored)
        else:
            height, width, channels, samples = self.shape
            whole = self._nd.read_frame(frame).reshape(channels, height, width, samples)
            voxels = whole.transpose(1, 2, 0, 3)[stored]
        if self._is_bgr:
            voxels = voxels[..., ::-1]
        return voxels[..., box[-1]][(None,) * len(place)]


def open_file(path: str) -> File:
    file = StoredFile(path)
    nd = nd2.ND2File(file)  # Given a path, it would map the whole file.
    frames = _Frames(nd, file)
    loops = list(nd.experiment)
    counts = [loop.count for loop in loops]
    notes = []
    if not frames.offsets:
        raise ValueError("the file holds no frame.")
    held, planned = max(frames.offsets) + 1, math.prod(counts)
    if held > planned:
        if loops:
            raise ValueError(
                f"the file holds {held} frames, but its loops describe only {planned}."
            )
        counts = [held]
    elif (begun := -(-held // math.prod(counts[1:]))) < math.prod(counts[:1]):
        text = f"the acquisition was stopped after {held} of its {planned} frames."
        notes.append(Note("unfinished", text, is_warning=True))
        counts[0] = begun
    if math.prod(counts) > _MOST_FRAMES:
        raise ValueError(f"its loops describe more frames than the limit of {_MOST_FRAMES}.")
    numbers = np.arange(math.prod(counts)).reshape(counts)

    names: list[str] = []
    for loop in loops:
        name = _LOOPS.get(loop.type, "loop")
        names.append(f"loop {len(names)}" if name in names else name)
    named = dict(zip(names, loops)) if loops or not counts else {"t": None}
    positions = named.pop("position", None)
    if positions is None:
        parts = [(numbers, None)]
    else:
        parts = list(
            zip(np.moveaxis(numbers, names.index("position"), 0), positions.parameters.points)
        )
    images = [
        _describe(nd, frames, named, np.asarray(own), point, list(notes)) for own, point in parts
    ]
    return File("nd2", images, close=nd.close)


def _describe(
    nd: Any,
    frames: _Frames,
    loops: dict[str, Any],
    numbers: NDArray[Any],
    point: Any,
    notes: list[Note],
) -> Image:
    channels = nd.metadata.channels or []
    first = _frame_record(nd, int(numbers.flat[0]))
    stage = first.position.stagePositionUm if first else point.stagePositionUm if point else None
    x, y, z = stage or (None, None, None)
    present = np.isin(numbers, list(frames.offsets))

    dimensions = []
    for axis, ((name, loop), size) in enumerate(zip(loops.items(), numbers.shape)):
        if name == "t":
            along = np.moveaxis(numbers, axis, 0).reshape(size, -1)[:, 0]
            dimensions.append(describing.in_time(size, _time_step(nd, loop, along, notes)))
        elif name == "z":
            dimensions.append(describing.in_space("z", size, abs(loop.parameters.stepUm), z))
            if size > 1 and not loop.parameters.bottomToTop:
                notes.append(describing.descending("z"))
        else:
            dimensions.append(Dimension(name, size))
    volume = channels[0].volume if channels else None
    for name, size, axis, centre in (("y", frames.shape[0], 1, y), ("x", frames.shape[1], 0, x)):
        is_length = (
            volume and volume.axesCalibrated[axis] and volume.axesInterpretation[axis] == "distance"
        )
        step = positive(volume.axesCalibration[axis]) if volume and is_length else None
        dimensions.append(describing.centred(name, size, step, centre))
    dimensions += [Dimension("c", frames.shape[2]), Dimension("sample", frames.shape[3])]

    return Image(
        dimensions,
        frames.dtype,
        partial(frames.read, numbers, dimensions),
        [1] * numbers.ndim + frames.grain,
        frames.memory,
        is_thread_safe=True,
        name=(point.name or "") if point else "",
        details=frames.details,
        channels=[_channel(each.channel, frames.shape[3] > 1) for each in channels]
        if len(channels) == frames.shape[2]
        else (),
        acquired=_date(first.time) if first else "",
        notes=notes,
        gaps=describing.find_gaps(present, [dimension.size for dimension in dimensions]),
    )


def _frame_record(nd: Any, frame: int) -> Any:
    """Returns the time and the position of a frame, or None if the file does not record them."""
    if nd.is_legacy:
        return None
    with warnings.catch_warnings(action="ignore"):
        try:
            return nd.frame_metadata(frame).channels[0]
        except IndexError:
            return None


def _time_step(nd: Any, loop: Any, frames: NDArray[Any], notes: list[Note]) -> float | None:
    # Asking for a frame's record is slow, so some pairs of neighbours stand for all.
    steps = []
    for index in np.unique(np.linspace(0, len(frames) - 2, min(len(frames) - 1, 16), dtype=int)):
        before, after = (_frame_record(nd, frame) for frame in frames[index : index + 2].tolist())
        if before and after and after.time.relativeTimeMs > before.time.relativeTimeMs:
            steps.append((after.time.relativeTimeMs - before.time.relativeTimeMs) / 1000)
    measured = describing.time_step(steps, notes)
    periods = getattr(loop.parameters, "periods", [loop.parameters]) if loop else []
    stated = positive(periods[0].periodMs, 1e-3) if periods else None
    return describing.stated_if_kept(stated, measured)


def _channel(channel: Any, is_rgb: bool) -> Channel:
    if is_rgb:  # The package makes up wavelengths for these.
        return Channel(channel.name or "")
    return Channel(
        channel.name or "",
        describing.hexadecimal(channel.color),
        positive(channel.excitationLambdaNm),
        positive(channel.emissionLambdaNm),
    )


def _date(time: Any) -> str:
    # The package adds the frame's relative time to a date that already is that of the first frame.
    days = (
        time.absoluteJulianDayNumber - _UNIX_EPOCH_AS_JULIAN_DAY - time.relativeTimeMs / 86_400_000
    )
    if not 0 < days < 100_000:
        return ""
    return describing.iso_date(datetime.fromtimestamp(0, UTC) + timedelta(days))
