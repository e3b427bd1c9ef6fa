"""Small inputs that declare too much: Zarr, archives, graphs of tracks and tables."""

import bz2
import gzip
import json
import os
import struct
import subprocess
import sys
import zipfile
import zlib
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numcodecs
import numpy as np

BOMB_BYTES = 256 * 2**20


@dataclass
class Outcome:
    status: int
    output: str
    errors: str
    seconds: float
    processor_seconds: float
    peak: int


def measure(*arguments):
    """A child's peak memory starts from its parent's size, so a small Python stands between."""
    script = (
        "import os, sys, time; start = time.perf_counter();"
        "_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0);"
        "print('\\n', os.waitstatus_to_exitcode(status), time.perf_counter() - start,"
        "used.ru_utime + used.ru_stime, used.ru_maxrss, end='')"
    )
    command = [sys.executable, "-S", "-c", script, "voxmill", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    output, figures = result.stdout.rsplit("\n", 1)
    status, seconds, processor, peak = figures.split()
    return Outcome(
        int(status), output, result.stderr, float(seconds), float(processor), int(peak) * 1024
    )


def put(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(text.encode() if isinstance(text, str) else text)


def hollow(path, size, start=""):
    put(path, start)
    os.truncate(path, size)


def named(name, **configuration):
    return {"name": name, "configuration": configuration}


BYTES = named("bytes", endian="little")


def array(shape=(4, 4), chunks=None, dtype="uint8", codecs=(BYTES,), **more):
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": dtype,
        "chunk_grid": named("regular", chunk_shape=chunks or shape),
        "chunk_key_encoding": named("default"),
        "fill_value": 0,
        "codecs": codecs,
    } | more


def group(**attributes):
    return {"zarr_format": 3, "node_type": "group", "attributes": attributes}


def image_group(levels=1, scale=1):
    transforms = [{"type": "scale", "scale": [scale, scale]}]
    multiscale = {
        "axes": [{"name": name, "type": "space"} for name in "yx"],
        "datasets": [
            {"path": str(k), "coordinateTransformations": transforms} for k in range(levels)
        ],
        "coordinateTransformations": transforms,
    }
    return group(ome={"version": "0.5", "multiscales": [multiscale]})


def image(path, level=None, **options):
    put(path / "zarr.json", image_group(**options))
    put(path / "0/zarr.json", level or array(dimension_names=["y", "x"]))


def sharded(shape, codecs=(BYTES,), depth=1):
    for _ in range(depth):
        codecs = [named("sharding_indexed", chunk_shape=shape, codecs=codecs, index_codecs=[BYTES])]
    return codecs


def with_attribute(path, text):
    image(path)
    put(path / "zarr.json", json.dumps(image_group())[:-2] + f', "more": {text}}}}}')


def large_metadata(path):
    image(path)
    os.truncate(path / "zarr.json", 2**40)


def long_plate(path):
    put(path / "zarr.json", group(ome={"version": "0.5", "plate": {"wells": ["A/1"] * 100_001}}))


@cache
def bomb(codec):
    """Zeros. Where streams may follow one another, repeating one is quicker."""
    piece = bytes(2**20)
    count = BOMB_BYTES // len(piece)
    if codec == "zstd":
        return numcodecs.Zstd().encode(bytes(16 * len(piece))) * (count // 16)
    if codec == "gzip":
        return gzip.compress(piece) * count
    if codec == "bz2":
        return bz2.compress(piece * 4)
    if codec == "zlib":
        return zlib.compress(piece * 16)
    packer = numcodecs.Blosc("zstd", 1) if codec == "blosc" else numcodecs.LZ4()
    return packer.encode(np.zeros(BOMB_BYTES // (1 if codec == "blosc" else 2), "uint8"))


def bombed(path, codec):
    name = codec if codec in ("zstd", "gzip", "blosc") else f"numcodecs.{codec}"
    image(path, array(codecs=[BYTES, named(name)], dimension_names=["y", "x"]))
    put(path / "0/c/0/0", bomb(codec))


def zipped(path, edit, content=None):
    """`edit` gets the archive's bytes, and the place of its one entry in the directory."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zarr.json", content or json.dumps(image_group()))
    data = bytearray(path.read_bytes())
    put(path, bytes(edit(data, data.rindex(b"PK\1\2"))))


def declaring_more(data, at):
    struct.pack_into("<I", data, at + 24, 100 * 2**20)
    return data


def ending(data, at, entries, count):
    """With another directory, and the records of ZIP64."""
    record = struct.pack("<4sQHHII4Q", b"PK\6\6", 44, 45, 45, 0, 0, count, count, len(entries), at)
    locator = struct.pack("<4sIQI", b"PK\6\7", 0, at + len(entries), 1)
    return data[:at] + entries + record + locator + b"PK\5\6" + bytes(4) + b"\xff" * 12 + bytes(2)


def many_entries(data, at):
    return ending(data, at, data[at:-22], 10**9)


def overlapping(data, at):
    entries = b"".join(data[at:-26] + b"%04d" % i for i in range(100))
    return ending(data, at, entries, 100)


def geff(path, ids=None, metadata=None, **properties):
    put(path / "zarr.json", group(geff={"directed": True} | (metadata or {})))
    put(path / "nodes/ids/zarr.json", ids or array([1]))
    for name, values in properties.items():
        put(path / f"nodes/props/{name}/values/zarr.json", values)


def strings(shape, fill="", codecs=()):
    return array(shape, None, "string", [named("vlen-utf8"), *codecs], fill_value=fill)


def bombed_strings(path):
    geff(path, name=strings([1], codecs=[named("zstd")]))
    put(path / "nodes/props/name/values/c/0", bomb("zstd"))


def nested_graphs(path):
    for depth in range(17):
        geff(path.joinpath(*["in"] * depth))


def trackmate(spots="", more="", before=""):
    return (
        f'<?xml version="1.0"?>{before}<TrackMate><Model><AllSpots><SpotsInFrame frame="0">{spots}'
        f"</SpotsInFrame></AllSpots></Model>{more}</TrackMate>"
    )


def text(make):
    return lambda path: put(path, make())


def columns(count):
    return "".join(f",c{i}" for i in range(count))


# By file name: what makes it, and what its refusal says.

METADATA = {
    "large.zarr": (large_metadata, "more than 128 MiB"),
    "deep.zarr": (lambda p: with_attribute(p, "[" * 10**6), "more than 256 deep"),
    "values.zarr": (
        lambda p: with_attribute(p, "[" + "0," * 10**7 + "0]"),
        "more than 10000000 values",
    ),
    "rank.zarr": (lambda p: image(p, array([1] * 1000)), "1000 dimensions; at most 5"),
    "shape.zarr": (lambda p: image(p, array([2**32] * 2, [1, 1])), "more than 2^52 elements"),
    "chunk.zarr": (lambda p: image(p, array(chunks=[2**20] * 2)), "at most 64.0 GiB"),
    "index.zarr": (
        lambda p: image(p, array(chunks=[2**20] * 2, codecs=sharded([1, 1]))),
        "at most 16777216",
    ),
    "shards.zarr": (
        lambda p: image(p, array(codecs=sharded([4, 4], depth=70))),
        "more than 8 deep",
    ),
    "codecs.zarr": (
        lambda p: image(p, array(codecs=[BYTES] + [named("crc32c")] * 33)),
        "more than 32 codecs",
    ),
    "levels.zarr": (partial(image, levels=257), "257 levels; at most 256"),
    "scale.zarr": (partial(image, scale=1e200), "out of range"),
    "entries.ozx": (partial(zipped, edit=many_entries), "at most 10000000"),
    "declared.ozx": (partial(zipped, edit=declaring_more), "at most 1032 times"),
    "overlap.ozx": (
        partial(zipped, edit=overlapping, content=bytes(2**20)),
        "entries overlap, or need more than",
    ),
}

PLATES = {"plate.zarr": (long_plate, "100001 wells; at most 100000")}

CHUNKS = {
    f"{codec}.zarr": (partial(bombed, codec=codec), limit)
    for codecs, limit in (
        (("zstd", "gzip", "zlib", "bz2"), "more than the 16 bytes that fit"),
        (("blosc", "lz4"), "bytes where 16 fit"),
    )
    for codec in codecs
}

GROWTH = "may take 64.0 MiB, and 10000 times what it stores"
GRAPHS = {
    "ids.geff": (lambda p: geff(p, array([10**9], [10**6])), GROWTH),
    "chunks.geff": (lambda p: geff(p, array([10**6], [1])), GROWTH),
    "overhang.geff": (lambda p: geff(p, array([1], [2**34])), GROWTH),
    "wide.geff": (lambda p: geff(p, array([0], [1]), v=array([0, 2**50], [1, 1])), GROWTH),
    "strings.geff": (lambda p: geff(p, v=strings([10**9])), GROWTH),
    "fill.geff": (lambda p: geff(p, v=strings([10**6], "a" * 1000)), GROWTH),
    "width.geff": (
        lambda p: geff(p, v=array([1], None, named("fixed_length_utf32", length_bytes=2**62))),
        GROWTH,
    ),
    "bomb.geff": (bombed_strings, "bytes that fit"),
    "single.geff": (lambda p: geff(p, array([])), "nodes/ids is a single value"),
    "nested.geff": (nested_graphs, "more than 16 deep"),
    "axes.geff": (
        lambda p: geff(p, None, {"geff_version": "0.1", "position_attr": "p"}, p=array([1, 10**6])),
        "1000000 axes; at most 64",
    ),
    "properties.geff": (
        lambda p: geff(p, None, {"node_props_metadata": dict.fromkeys(range(20000))}),
        "20000 properties; at most 16384",
    ),
    "large.xml": (lambda p: hollow(p, 2**40, trackmate()), "at most 16.0 GiB"),
    "deep.xml": (
        text(lambda: trackmate(more="<a>" * 10**5 + "</a>" * 10**5)),
        "more than 256 deep",
    ),
    "features.xml": (
        text(lambda: trackmate("".join(f'<Spot ID="{i}" f{i}="1"/>' for i in range(20000)))),
        "20001 features; at most 16384",
    ),
    "gaps.xml": (
        text(lambda: trackmate("".join(f'<Spot ID="{i}" f{i}="1"/>' for i in range(16000)))),
        "nearly all empty, and from its size at most",
    ),
    "large.csv": (lambda p: hollow(p, 2**40, "t,y,x\n" + "0,0,0\n" * 99), "at most 16.0 GiB"),
    "volume.csv": (lambda p: hollow(p, 2**33, "II*\0"), "this is not a text file"),
    "blank.csv": (text(lambda: "a\n" + "\n" * 10**6 + "b\n"), "no row of it is a header"),
    "fields.csv": (text(lambda: "t,y,x" + "," * 10**7), "more than 16384 fields"),
    "gaps.csv": (
        text(lambda: f"t,y,x{columns(10**4)}\n" + "0,0,0\n" * 10**5),
        "nearly all empty, and from its size at most",
    ),
    "padded.csv": (
        text(lambda: f"t,y,x,note\n0,0,0,{'a' * 10**5}\n" + "0,0,0,a\n" * 10**5),
        "more than 1024 times their mean",
    ),
    "frame_track.txt": (text(lambda: "1 0 2000000000 0\n"), "up to 1048576"),
    "nodes_track.txt": (
        text(lambda: "".join(f"{i + 1} 0 1000000 0\n" for i in range(1000))),
        "at most 11048576",
    ),
}


def cases():
    """The name of each file, its maker, its refusal, and commands with `IN` in its place."""
    reading = [("stats", "IN"), ("preview", "IN", "out.png"), ("convert", "IN", "out.zarr")]
    for table, commands in (
        (METADATA, [("info", "IN"), ("validate", "IN"), *reading]),
        (PLATES, [("info", "IN"), reading[2]]),
        (CHUNKS, [("validate", "IN", "--deep"), *reading]),
        (GRAPHS, [("tracks", "info", "IN"), ("tracks", "convert", "IN", "out.geff")]),
    ):
        for name, (make, message) in table.items():
            own = [[name if word == "IN" else word for word in words] for words in commands]
            yield name, make, message, own
