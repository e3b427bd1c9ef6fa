"""Writers of small files in the dialects of microscopes, after their specifications."""

import json
import struct
import zlib
from pathlib import Path

import h5py
import numpy as np
import tifffile
from oversized import directory


def write_stk(path, stack, distance=(0, 1), milliseconds=0, wavelengths=None, pixel=None, stage=()):
    """`distance` and `pixel` are fractions, and `stage` is two of them."""
    planes, height, width = stack.shape
    content = bytearray(8) + stack.astype("<u2").tobytes()

    def add(form, *values):
        at = len(content)
        content.extend(struct.pack("<" + form, *values))
        return at

    records = [n for i in range(planes) for n in (*distance, 2460000, i * milliseconds, 0, 0)]
    settings = [3, 0]
    if pixel:
        size = add("2I", *pixel)
        settings = [3, 1, 4, size, 5, size, 6, add("I4s", 3, b"um")]
    tags = {256: width, 257: height, 258: 16, 262: 1, 273: 8, 279: 2 * width * height}
    tags[33628] = (4, len(settings) // 2, add(f"{len(settings)}I", *settings))
    tags[33629] = (5, planes, add(f"{len(records)}I", *records))
    if wavelengths:
        tags[33630] = (5, planes, add(f"{2 * planes}I", *(n for w in wavelengths for n in (w, 1))))
    if stage:
        lists = (40, *[1] * 2 * planes, 28, *stage * planes, 0)
        tags[33631] = (4, planes, add(f"H{2 * planes}IH{4 * planes}iH", *lists))
    content[:8] = b"II*\0" + struct.pack("<I", len(content))
    Path(path).write_bytes(content + directory(tags))


def write_lsm(path, stack, scan_type=6, names=()):
    """The axes are position, t, z, c, y and x. A voxel is 1.5 x 0.25 x 0.2 um, and takes 30 s."""
    positions, times, planes, channels, height, width = stack.shape
    record = bytearray(512)
    struct.pack_into("<I6i", record, 0, 0x0400494C, 512, width, height, planes, channels, times)
    struct.pack_into("<3d", record, 40, 2e-7, 2.5e-7, 1.5e-6)
    struct.pack_into("<H", record, 88, scan_type)
    struct.pack_into("<d", record, 112, 30)
    struct.pack_into("<i", record, 264, positions)
    options = {"metadata": None, "photometric": "rgb", "planarconfig": "separate"}
    with tifffile.TiffWriter(path) as writer:
        for i, page in enumerate(stack.reshape(-1, channels, height, width)):
            writer.write(page, extratags=[] if i else [(34412, "B", 512, bytes(record))], **options)
            writer.write(np.zeros((3, 2, 2), "u1"), subfiletype=1, **options)
    if names:
        content = bytearray(Path(path).read_bytes())
        struct.pack_into("<I", content, content.index(record) + 108, len(content))
        colours = b"".join(bytes([10, 20, 30 + c, 0]) for c in range(channels))
        texts = b"".join(struct.pack("<I", len(n) + 1) + n.encode() + b"\0" for n in names)
        start = 24 + len(colours)
        head = struct.pack("<6I", start + len(texts), channels, channels, 24, start, 0)
        Path(path).write_bytes(content + head + colours + texts)


def add_lsm_block(path, field, block):
    """Appends a block, and puts its offset into a field of the file's record."""
    content = bytearray(Path(path).read_bytes())
    record = content.index(struct.pack("<2I", 0x0400494C, 512))
    struct.pack_into("<I", content, record + field, len(content))
    Path(path).write_bytes(content + block)


def write_scanimage(path, pages, first_frame=1, **settings):
    """An underscore in a setting's name stands for a dot."""
    text = "".join(f"SI.{key.replace('_', '.')} = {value}\n" for key, value in settings.items())
    about = f"frameNumberAcquisition = {first_frame}\n"
    with tifffile.TiffWriter(path, bigtiff=True) as writer:
        for page in pages:
            writer.write(page, metadata=None, software=text, description=about)


def write_ndtiff(folder, planes, per_file=100, about=lambda place: {}):
    """`planes` are pairs of a place on the axes and a plane of uint16."""
    Path(folder).mkdir()
    summary = json.dumps({"PixelSize_um": 0.5, "z-step_um": 2}).encode().ljust(64)
    index = b""
    for start in range(0, len(planes), per_file):
        name = f"a_NDTiffStack{f'_{start // per_file}' if start else ''}.tif"
        content = bytearray(b"II*\0" + struct.pack("<6I", 92, 483729, 3, 0, 2355492, 64) + summary)
        own = planes[start : start + per_file]
        for i, (place, plane) in enumerate(own):
            at, (height, width) = len(content) + 90, plane.shape
            tags = {256: width, 257: height, 258: 16, 262: 1, 273: at, 279: plane.nbytes}
            metadata = json.dumps(about(place)).encode().ljust(200)
            link = at + plane.nbytes + 200 if i + 1 < len(own) else 0
            content += directory(tags | {51123: (2, 3, 0x7D7B)}, link) + plane.tobytes() + metadata
            for text in (json.dumps(place), name):
                index += struct.pack("<I", len(text)) + text.encode()
            index += struct.pack("<8I", at, width, height, 1, 0, at + plane.nbytes, 200, 0)
        Path(folder, name).write_bytes(content)
    Path(folder, "NDTiff.index").write_bytes(index)


def write_deltavision(path, stack, sequence, order="<", stage=None):
    """The axes are t, c, z, y and x, and the type is uint8. A voxel is 0.3 x 0.125 x 0.1 um.

    `stage` has an x and a y for each time. The times are then 5 s apart."""
    times, channels, planes, height, width = stack.shape
    header = bytearray(1024)
    sizes = (width, height, times * channels * planes, 0, 0, 0, 0, 1, 1, 1)
    struct.pack_into(order + "10i6f3i", header, 0, *sizes, 0.1, 0.125, 0.3, 90, 90, 90, 1, 2, 3)
    struct.pack_into(order + "h", header, 96, -16224)
    struct.pack_into(order + "2h", header, 180, times, sequence)
    struct.pack_into(order + "3h", header, 196, channels, 525, 632)
    axes = [(1, 0, 2), (0, 2, 1), (0, 1, 2)][sequence]
    if stage is not None:
        # Each section has 8 integers and 32 floats.
        records = np.zeros((times, channels, planes, 40), order + "f4")
        for t, c, z in np.ndindex(records.shape[:3]):
            records[t, c, z, 9:13] = 5 * t, *stage[t], 7 + 0.3 * z
            records[t, c, z, 18] = 475 + 100 * c
        struct.pack_into(order + "i", header, 92, records.nbytes)
        struct.pack_into(order + "2h", header, 128, 8, 32)
        header += records.transpose(*axes, 3).tobytes()
    Path(path).write_bytes(header + stack.transpose(*axes, 3, 4).tobytes())


def set_imaris_texts(file, name, **values):
    for key, value in values.items():
        file.require_group(name).attrs[key] = np.frombuffer(str(value).encode(), "S1")


def write_imaris(path, stack, suffix="", levels=2):
    """The axes are t, c, z, y and x. A voxel is 2 x 0.25 x 0.5 um, and the times are 90 s apart."""
    with h5py.File(path, "a") as file:
        for level, t, c in np.ndindex(levels, *stack.shape[:2]):
            own = stack[t, c, :, :: 2**level, :: 2**level]
            name = f"DataSet{suffix}/ResolutionLevel {level}/TimePoint {t}/Channel {c}"
            padded = np.pad(own, [(0, -n % 4) for n in own.shape], constant_values=99)
            file.create_dataset(f"{name}/Data", data=padded, chunks=(4, 4, 4), compression="gzip")
            set_imaris_texts(file, name, **{f"ImageSize{k}": n for k, n in zip("ZYX", own.shape)})
        planes, height, width = stack.shape[2:]
        about = {"ExtMin0": 10, "ExtMax0": 10 + width / 2, "ExtMin1": 0, "ExtMax1": height / 4}
        about |= {"ExtMin2": -4, "ExtMax2": 2 * planes - 4, "Name": "(name not specified)"}
        set_imaris_texts(file, f"DataSetInfo{suffix}/Image", **about, Unit="um")
        start = np.datetime64("2020-12-31T23:59:00.250")
        dates = {
            f"TimePoint{t + 1}": str(start + np.timedelta64(90 * t, "s")).replace("T", " ")
            for t in range(len(stack))
        }
        set_imaris_texts(file, f"DataSetInfo{suffix}/TimeInfo", **dates)


def write_png(path, pixels, bits, interlaced=False, chunks=()):
    """Writes what Pillow cannot: any depth with any samples, and interlacing."""
    pixels = np.atleast_3d(pixels)
    height, width, samples = pixels.shape
    adam7 = [
        (0, 0, 8, 8),
        (0, 4, 8, 8),
        (4, 0, 8, 4),
        (0, 2, 4, 4),
        (2, 0, 4, 2),
        (0, 1, 2, 2),
        (1, 0, 2, 1),
    ]
    rows = b""
    for y, x, down, across in adam7 if interlaced else [(0, 0, 1, 1)]:
        for row in pixels[y::down, x::across] if x < width else []:
            digits = np.unpackbits(row.astype(">u2").reshape(-1, 1).view("u1"), axis=1)
            rows += b"\0" + np.packbits(digits[:, 16 - bits :]).tobytes()
    header = struct.pack(">2I5B", width, height, bits, [0, 4, 2, 6][samples - 1], 0, 0, interlaced)
    content = b"\x89PNG\r\n\x1a\n"
    for name, data in [(b"IHDR", header), *chunks, (b"IDAT", zlib.compress(rows)), (b"IEND", b"")]:
        content += (
            struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        )
    Path(path).write_bytes(content)
