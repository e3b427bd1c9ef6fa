"""Checks for vendors' files, and small files of the formats that no library writes."""

import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
import voxmill as vm
from support import assert_same


def opened(path, axes, voxels, scale=None, translation=None, **options):
    volume = vm.open(path, **options)
    assert volume.axes == axes
    assert_same(volume[...], voxels)
    assert scale is None or volume.scale == pytest.approx(scale, rel=1e-4)
    assert translation is None or volume.translation == pytest.approx(translation, abs=1e-3)
    return volume


def assert_cuts_are_errors(path, lengths):
    """Wherever the file is cut, it is one error that names it, and nothing is written."""
    content = Path(path).read_bytes()
    cut = Path("cut" + Path(path).suffix)
    for length in lengths:
        cut.write_bytes(content[:length])
        with pytest.raises(vm.Error, match=f"{cut}.*truncated"):
            vm.convert(cut, "cut.zarr")
        assert not list(Path().glob("cut.zarr*"))


def _variant(name, value):
    if isinstance(value, list):
        value = {f"_{i:02}": each for i, each in enumerate(value)}
    if isinstance(value, dict):
        return f"<{name}>{''.join(_variant(*item) for item in value.items())}</{name}>"
    kind = {bool: "bool", int: "lx_int32", float: "double", str: "CLxStringW"}[type(value)]
    return f'<{name} runtype="{kind}" value="{value}"/>'


def write_nd2(path, stack, frames=None, compressed=False, padding=0):
    """The axes are t, position, z, y, x, channel and sample. `frames` stops the run early."""
    times, positions, planes, height, width, channels, samples = stack.shape
    rows = stack.reshape(-1, height, width * channels * samples).view("u1")
    rows = np.pad(rows, [(0, 0), (0, 0), (0, padding)])[:frames]
    points = [
        {"dPosX": 1000.0 * p, "dPosY": -500.0 * p, "dPosZ": 20.0, "dPosName": f"B{p + 2}"}
        for p in range(positions)
    ]
    loops = [
        (1, {"uiCount": times, "dStart": 0.0, "dPeriod": 30000.0, "dDuration": 0.0}),
        (2, {"bUseZ": True, "Points": points}),
        (4, {"uiCount": planes, "dZStep": 1.5, "iType": 2}),
    ]
    experiment = {}
    for kind, parameters in reversed(loops):
        inner = {"ppNextLevelEx": [experiment]} if experiment else {}
        experiment = {"eType": kind, "uLoopPars": parameters, **inner}
    attributes = {"uiWidth": width, "uiHeight": height, "uiWidthBytes": rows.shape[2]}
    attributes |= {"uiBpcInMemory": 8 * stack.itemsize, "uiBpcSignificant": 8 * stack.itemsize}
    attributes |= {"uiComp": channels * samples, "uiSequenceCount": len(rows)}
    attributes |= {"eCompression": 0 if compressed else 2}
    probe = {"m_ExcitationSpectrum": {"uiCount": 0}}
    named = [
        {"sDescription": f"dye {c}", "uiCompCount": samples, "pFluorescentProbe": probe}
        for c in range(channels)
    ]
    picture = {"bCalibrated": True, "dCalibration": 0.5}
    picture |= {"sPicturePlanes": {"uiCount": channels, "sPlane": named}}
    chunks = {
        f"{name}!": _variant("variant", value).encode()
        for name, value in [
            ("ImageAttributes", attributes),
            ("ImageMetadata", experiment),
            ("ImageMetadataSeq|0", picture),
        ]
    }
    moments = np.arange(len(rows)) * 30001 / (positions * planes)
    chunks["CustomData|AcqTimesCache!"] = moments.tobytes()
    for i, frame in enumerate(rows):
        pixels = frame.tobytes()
        chunks[f"ImageDataSeq|{i}!"] = bytes(8) + (zlib.compress(pixels) if compressed else pixels)

    def chunk(name, data, room=4072):
        return struct.pack("<IIQ", 0x0ABECEDA, room, len(data)) + name.ljust(room, b"\0") + data

    body, index = chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver2.1".ljust(64, b"\0"), 32), b""
    for name, data in chunks.items():
        index += name.encode() + struct.pack("<QQ", len(body), len(data))
        body += chunk(name.encode(), data)
    index += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(body))
    Path(path).write_bytes(body + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", index))


def leica_element(name, array, order, lengths=None, extra="", memory="", size=None):
    """`order` names the array's axes. S is blue, green and red, M tiles, and W wavelengths."""
    strides = dict(zip(order, array.strides))
    sizes = dict(zip(order, array.shape))
    numbers = {"X": 1, "Y": 2, "Z": 3, "T": 4, "W": 5, "M": 10}
    dimensions = "".join(
        f'<DimensionDescription DimID="{numbers[a]}" NumberOfElements="{sizes[a]}" '
        f'Origin="{5e-7 if a == "W" else 0}" '
        f'Length="{(lengths or {}).get(a, 1e-6) * (sizes[a] - 1)}" '
        f'Unit="{"s" if a == "T" else "m"}" BytesInc="{strides[a]}" BitInc="0"/>'
        for a in order
        if a in numbers
    )
    along = "S" if "S" in order else "C"
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="{3 - c if along == "S" else 0}" '
        f'Resolution="{8 * array.itemsize}" NameOfMeasuredQuantity="" Min="0" Max="1" Unit="" '
        f'LUTName="Cyan" IsLUTInverted="0" BytesInc="{c * strides.get(along, 0)}" BitInc="0"/>'
        for c in range(sizes.get(along, 1))
    )
    return (
        f'<Element Name="{name}"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
        f"<Dimensions>{dimensions}</Dimensions></ImageDescription>{extra}</Image></Data>"
        f'<Memory Size="{array.nbytes if size is None else size}" MemoryBlockID="{name}">{memory}'
        "</Memory></Element>"
    )


def _leica_text(text):
    return struct.pack("<IIBI", 0x70, 2 * len(text) + 5, 0x2A, len(text)) + text.encode("utf-16-le")


def leica_xml(element):
    return f'<LMSDataContainerHeader Version="2">{element}</LMSDataContainerHeader>'


def write_lif(path, elements, blocks):
    body = _leica_text(
        leica_xml(f'<Element Name="all"><Children>{"".join(elements)}</Children></Element>')
    )
    for name, content in blocks.items():
        body += struct.pack("<IIBQBI", 0x70, 0, 0x2A, len(content), 0x2A, len(name))
        body += name.encode("utf-16-le") + content
    Path(path).write_bytes(body)


def write_lof(path, element, content):
    head = _leica_text("LMS_Object_File") + struct.pack("<BIBIBQ", 42, 2, 42, 0, 42, len(content))
    Path(path).write_bytes(head + content + _leica_text(leica_xml(element)))


def write_micro_manager(path, planes, summary):
    """`planes` maps a channel, a slice, a frame and a position to a plane of uint16."""
    text = json.dumps({"MicroManagerVersion": "2.0", **summary}).encode()
    body = bytearray(40) + text + bytes(len(text) % 2)
    index, link = b"", 4
    for place, plane in planes.items():
        start = len(body)
        struct.pack_into("<I", body, link, start)
        index += struct.pack("<5I", *place, start)
        tags = [(256, plane.shape[1]), (257, plane.shape[0]), (258, 16), (259, 1), (262, 1)]
        tags += [(273, start + 162), (274, 1), (277, 1), (278, plane.shape[0]), (279, plane.nbytes)]
        entries = [(tag, 4, 1, value) for tag, value in [*tags, (284, 1), (296, 1)]]
        entries.append((51123, 2, 8, start + 162 + plane.nbytes))
        body += struct.pack("<H", 13) + b"".join(struct.pack("<HHII", *e) for e in entries)
        link = len(body)
        body += bytes(4) + plane.tobytes() + b'{"a": 1}'
    display = len(body) + 8 + len(index)
    body[:4] = b"II*\0"
    header = (54773648, len(body), 483765892, display, 0, 0, 2355492, len(text))
    struct.pack_into("<8I", body, 8, *header)
    body += struct.pack("<II", 3453623, len(planes)) + index
    Path(path).write_bytes(body + struct.pack("<II", 347834724, 2) + b"{}")


def write_fluoview(path, planes, dimensions):
    """`dimensions` are names, sizes, steps and units, from the fastest."""
    header = np.zeros(1, np.dtype(tifffile.TIFF.MM_HEADER))
    for i, (name, size, step, unit) in enumerate(
        dimensions + [("", 1, 0, "")] * (10 - len(dimensions))
    ):
        header["Dimensions"][0, i] = (name, size, 0, step, unit)
    tags = [(34361, "B", header.nbytes, header.tobytes(), True), (34362, "d", 8, [0.0] * 8)]
    tifffile.imwrite(path, planes, extratags=tags, photometric="minisblack", metadata=None)
