import json
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import tensorstore as ts
import voxmill as vm
from hypothesis import given
from hypothesis import strategies as st
from support import (
    FLOATS,
    INTEGERS,
    assert_same,
    codes,
    downsample,
    info,
    noise,
    refusal,
    run,
    save_zarr,
    shapes,
)

import zarr
from zarr.codecs import BytesCodec, Crc32cCodec, ShardingCodec, TransposeCodec, ZstdCodec


def edit(path, change):
    document = json.loads(Path(path).read_text())
    change(document)
    Path(path).write_text(json.dumps(document))


def assert_reads_as_zarr_python(path="a.zarr"):
    expected = zarr.open_array(path, mode="r")[...]
    assert_same(vm.open(path)[...], expected.astype(expected.dtype.newbyteorder("=")))


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, *FLOATS, "complex64", "complex128"])
def test_every_dtype_reads_and_writes(dtype, zarr_format):
    volume = noise((5, 9, 11), dtype)
    save_zarr("a.zarr", volume, chunks=(2, 4, 5), zarr_format=zarr_format)
    vm.open("a.zarr").write("b.zarr", ome_version="0.4" if zarr_format == 2 else "0.5")
    assert_same(zarr.open_array("b.zarr/0")[...], volume)


@pytest.mark.parametrize(
    "options",
    [
        {"order": "F"},
        {"chunk_key_encoding": {"name": "v2", "separator": "."}},
        {"chunk_key_encoding": {"name": "v2", "separator": "/"}},
        {"filters": [numcodecs.Delta(">u2"), numcodecs.Shuffle(2)]},
        {"filters": [numcodecs.CRC32()], "compressors": numcodecs.LZ4()},
        {"compressors": numcodecs.Blosc("lz4hc", shuffle=2)},
    ],
)
def test_big_endian_v2(options):
    volume = noise((5, 9, 11)).astype(">u2")
    volume[0, 0, 0] = 258
    save_zarr("a.zarr", volume, chunks=(2, 4, 5), zarr_format=2, **options)
    assert vm.open("a.zarr")[0, 0, 0] == 258
    assert_reads_as_zarr_python()


@pytest.mark.parametrize("location", ["start", "end"])
def test_transposed_big_endian_shards(location):
    inner = [TransposeCodec(order=(2, 0, 1)), BytesCodec(endian="big"), ZstdCodec(), Crc32cCodec()]
    sharding = ShardingCodec(chunk_shape=(2, 4, 5), codecs=inner, index_location=location)
    volume = noise((5, 9, 11), "int32")
    volume[:2, :4] = 0
    save_zarr("a.zarr", volume, chunks=(4, 8, 10), serializer=sharding, compressors=None)
    assert_same(vm.open("a.zarr")[...], volume)


def test_shards_within_shards():
    def sharded(shape, codecs):
        return {
            "name": "sharding_indexed",
            "configuration": {"chunk_shape": shape, "codecs": codecs},
        }

    volume = noise((20, 20))
    metadata = {
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [16, 16]}},
        "codecs": [sharded([8, 8], [sharded([4, 2], [{"name": "zstd"}])])],
    }
    spec = {"driver": "zarr3", "kvstore": f"file://{Path.cwd()}/a.zarr", "metadata": metadata}
    ts.open(spec, create=True, dtype="uint16", shape=volume.shape).result()[...] = volume
    assert_same(vm.open("a.zarr")[...], volume)


@pytest.mark.parametrize(
    ("zarr_format", "fill"),
    [(2, "NaN"), (2, None), (3, "NaN"), (3, "0x40490fdb"), (3, "-Infinity")],
)
def test_an_absent_chunk_is_the_fill_value(zarr_format, fill):
    array = zarr.create_array(
        "a.zarr", shape=(4, 4), chunks=(2, 2), dtype="f4", zarr_format=zarr_format
    )
    array[:2] = 7
    name = "a.zarr/.zarray" if zarr_format == 2 else "a.zarr/zarr.json"
    edit(name, lambda document: document.update(fill_value=fill))
    assert_reads_as_zarr_python()


def test_bare_nan_in_attributes():
    save_zarr("a.zarr", noise((4, 4)), attributes={"limit": float("nan")})
    assert "NaN" in Path("a.zarr/zarr.json").read_text()
    assert_reads_as_zarr_python()


def make_group(attributes, shape=(4, 6, 8), zarr_format=2):
    group = zarr.create_group("a.zarr", zarr_format=zarr_format, attributes=attributes)
    group.create_array("0", data=noise(shape))


def test_a_transform_beside_the_datasets_multiplies_in():
    def transforms(scale, shift):
        return [{"type": "scale", "scale": scale}, {"type": "translation", "translation": shift}]

    multiscale = {
        "axes": [{"name": name, "type": "space"} for name in "ZYX"],
        "datasets": [{"path": "0", "coordinateTransformations": transforms([1, 2, 3], [1, 1, 1])}],
        "coordinateTransformations": transforms([10, 10, 10], [5, 0, 0]),
    }
    make_group({"multiscales": [multiscale]}, zarr_format=3)  # It lacks the key "ome".
    volume = vm.open("a.zarr")
    assert (volume.axes, volume.scale, volume.translation) == ("zyx", (10, 20, 30), (15, 10, 10))


@pytest.mark.parametrize(
    ("version", "more", "shape", "axes"),
    [("0.1", {}, (1, 2, 3, 4, 5), "tczyx"), ("0.3", {"axes": ["c", "y", "x"]}, (2, 4, 5), "cyx")],
)
def test_old_versions_get_no_guessed_voxel_size(version, more, shape, axes):
    make_group({"multiscales": [{"version": version, "datasets": [{"path": "0"}], **more}]}, shape)
    found = info("a.zarr")
    assert found["axes"] == list(axes)
    assert (set(found["scale"]), set(found["units"])) == ({1}, {None})
    assert "no_voxel_size" in codes("convert", "a.zarr", "b.zarr")


def test_axes_in_another_order_are_brought_into_order():
    volume = noise((4, 6, 8, 3))
    save_zarr("a.zarr", volume, chunks=(3, 3, 3, 2))
    assert_same(vm.open("a.zarr", axes="xyzc")[...], volume.transpose())


@given(
    shapes(40, 300),
    st.sampled_from(["uint8", "uint16", "float32", "int64", "complex128"]),
    st.sampled_from([0, 256, 1000]),
    st.booleans(),
)
def test_blosc_with_zstd_over_shuffled_bits(shape, dtype, block, shrinks):
    array = noise(shape, dtype)
    array = (np.abs(array) % 3).astype(dtype) if shrinks else array
    array[: len(array) // 2] = 1
    codec = zarr.codecs.BloscCodec(cname="zstd", clevel=1, shuffle="bitshuffle", blocksize=block)
    for chunks in (shape, (8, 128)):
        assert_same(
            vm.open(save_zarr("a.zarr", array, chunks=chunks, compressors=codec))[...], array
        )


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("u1", 256), ("u2", -1), ("i4", 0.5), ("i2", "NaN"), ("i8", 2**63), ("f2", "0x7fc00000")],
)
def test_a_fill_value_that_the_type_cannot_hold_is_refused(dtype, fill):
    zarr.create_array("a.zarr", shape=(4, 4), dtype=dtype)
    edit("a.zarr/zarr.json", lambda document: document.update(fill_value=fill))
    assert f"the fill value {json.dumps(fill)} is no" in refusal("info", "a.zarr")


@pytest.mark.parametrize(("dtype", "fill"), [("u8", 2**64 - 1), ("i8", -(2**63)), ("u1", 255.0)])
def test_fill_values_at_the_ends_of_a_type(dtype, fill):
    zarr.create_array("a.zarr", shape=(4, 4), dtype=dtype)
    edit("a.zarr/zarr.json", lambda document: document.update(fill_value=fill))
    assert_same(vm.open("a.zarr")[...], np.full((4, 4), fill, dtype))


def test_an_unknown_byte_order_or_format_is_refused():
    save_zarr("a.zarr", noise((4, 4)))
    edit("a.zarr/zarr.json", lambda d: d["codecs"][0]["configuration"].update(endian="BIG"))
    assert "'BIG' is not little or big" in refusal("info", "a.zarr")
    save_zarr("b.zarr", noise((4, 4)), zarr_format=2)
    edit("b.zarr/.zarray", lambda document: document.update(zarr_format=4))
    assert "zarr_format of 2, not 4" in refusal("info", "b.zarr")


def test_a_group_with_a_field_that_must_be_understood_is_refused():
    make_group({"multiscales": [{"datasets": [{"path": "0"}]}]}, zarr_format=3)
    edit("a.zarr/zarr.json", lambda document: document.update(extra={"must_understand": False}))
    assert info("a.zarr")["shape"] == [4, 6, 8]
    edit("a.zarr/zarr.json", lambda document: document.update(extra={"name": "redirect"}))
    assert "unknown extension 'extra'" in refusal("info", "a.zarr")


def test_names_for_another_number_of_dimensions_are_not_believed():
    save_zarr("a.zarr", noise((2, 3, 4)))
    edit("a.zarr/zarr.json", lambda document: document.update(dimension_names=list("tzyx")))
    assert vm.open("a.zarr").axes == "zyx"


def test_levels_are_written_with_blosc_options_out_of_range():
    volume = noise((8, 64, 64))
    vm.asvolume(volume).write("a.zarr", levels=1, shards=None)
    options = {"clevel": -(2**40), "blocksize": -1}
    edit("a.zarr/0/zarr.json", lambda d: d["codecs"][1]["configuration"].update(options))
    run("pyramid", "a.zarr", "--levels", 2)
    assert_same(vm.open("a.zarr", level=1)[...], downsample(volume, (2, 2, 2)))


def test_a_blosc_frame_of_an_unknown_version_is_refused():
    codec = zarr.codecs.BloscCodec(cname="zstd", shuffle="bitshuffle")
    save_zarr("a.zarr", np.ones((64, 64), "uint16"), compressors=codec)
    chunk = Path("a.zarr/c/0/0")
    chunk.write_bytes(b"\2\7" + chunk.read_bytes()[2:])
    assert "Blosc data is truncated or corrupt" in refusal("stats", "a.zarr")
