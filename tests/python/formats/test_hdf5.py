import multiprocessing
import os
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import fabio
import h5py
import hdf5plugin
import numpy as np
import pytest
import voxmill as vm
from hypothesis import given
from hypothesis import strategies as st
from scans import save_in_parts
from support import FLOATS, INTEGERS, assert_same, info, levels, noise, refusal, run, shapes

FILTERS = {
    "none": {},
    "gzip": {"compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"compression": "lzf"},
    "shuffled lzf": {"compression": "lzf", "shuffle": True},
    "bitshuffle": hdf5plugin.Bitshuffle(cname="none"),
    "bitshuffle lz4": hdf5plugin.Bitshuffle(),
    "bitshuffle zstd": hdf5plugin.Bitshuffle(nelems=136, cname="zstd"),
    "lz4": hdf5plugin.LZ4(),
    "lz4 blocks": hdf5plugin.LZ4(nbytes=500),
    "blosc": hdf5plugin.Blosc(cname="zstd"),
    "zstd": hdf5plugin.Zstd(),
    "bzip2": hdf5plugin.BZip2(),
}
STACK = noise((12, 20, 30)) // 50


def save(path, array, name="data", file=(), **options):
    with h5py.File(path, "w", **dict(file)) as opened:
        opened.create_dataset(name, data=array, **options)
    return f"{path}::/{name}"


def save_virtual(path, layout, **options):
    with h5py.File(path, "a") as file:
        file.create_virtual_dataset("virtual", layout, **options)
    return f"{path}::/virtual"


def by_h5py(name):
    path, dataset = name.split("::")
    with h5py.File(path) as file:
        return file[dataset][...]


@pytest.mark.parametrize("name", FILTERS)
@given(
    shapes(9, 40, 70),
    shapes(9, 40, 70),
    st.sampled_from(INTEGERS + FLOATS),
    st.sampled_from("<>"),
    st.booleans(),
)
def test_filters(name, shape, chunks, dtype, order, shrinks):
    array = noise(shape, dtype)
    array = np.abs(array) % 5 if shrinks else array  # Some filters skip what does not shrink.
    stored = array.astype(array.dtype.newbyteorder(order))
    volume = vm.open(save("a.h5", stored, chunks=tuple(map(min, chunks, shape)), **FILTERS[name]))
    assert_same(volume[...], array)
    assert_same(volume[-1, 1::2, 3:], array[-1, 1::2, 3:])


def test_the_bitshuffle_vectors(data):
    count = 0
    for path in (data / "scans/bitshuffle").glob("*.h5"):
        with h5py.File(path) as file:
            for group in set(file) - {"original"}:
                for name, original in file["original"].items():
                    assert (
                        vm.open(f"{path}::/{group}/{name}")[...].tobytes()
                        == original[...].tobytes()
                    )
                    count += 1
    assert count == 63


def test_the_command_needs_no_plugin(monkeypatch):
    monkeypatch.setenv("HDF5_PLUGIN_PRELOAD", "::")
    name = save("a.h5", STACK, chunks=(1, 20, 30), **hdf5plugin.Bitshuffle())
    assert (
        "12 input chunks, each decoded once" in run("convert", name, "a.zarr", "--dry-run").stdout
    )
    run("convert", name, "a.zarr")
    assert_same(levels("a.zarr")[0], STACK)
    assert info("a.h5")["format"] == "hdf5"


@pytest.mark.parametrize("dtype", ["bool", "complex64", "complex128", ">f2", ">i8"])
@pytest.mark.parametrize("file", [{}, {"userblock_size": 1024}, {"libver": ("v110", "v110")}])
@pytest.mark.parametrize("chunks", [None, True])
def test_types_and_layouts(dtype, file, chunks):
    array = noise((2, 3, 4, 5, 6), np.dtype(dtype).newbyteorder("="))
    assert_same(vm.open(save("a.h5", array.astype(dtype), file=file, chunks=chunks))[...], array)


def test_the_newest_layout_is_read_or_asks_for_a_later_library():
    name = save("a.h5", STACK, file={"libver": "latest"}, compression="gzip")
    if "libhdf5_serial" in Path("/proc/self/maps").read_text():  # Debian's HDF5 is older.
        assert "later HDF5" in refusal("info", name)
    else:
        assert_same(vm.open(name)[...], STACK)


def test_what_only_the_library_decodes():
    assert_same(vm.open(save("a.h5", STACK, scaleoffset=0, chunks=(5, 7, 9)))[...], STACK)
    assert_same(
        vm.open(save("b.h5", STACK, external=[("voxels.raw", 0, STACK.nbytes)]))[...], STACK
    )
    twelve_bits = h5py.h5t.STD_U16BE.copy()
    twelve_bits.set_precision(12)
    twelve_bits.set_offset(3)
    with h5py.File("c.h5", "w") as file:
        h5py.h5d.create(file.id, b"data", twelve_bits, h5py.h5s.create_simple(STACK.shape))
        file["data"][...] = STACK
    assert_same(vm.open("c.h5")[...], STACK)


@pytest.mark.parametrize("chunks", [None, (2, 8, 8)])
@pytest.mark.parametrize("written", [False, True])
def test_unwritten_voxels_are_the_fill_value(chunks, written):
    with h5py.File("a.h5", "w") as file:
        dataset = file.create_dataset("data", STACK.shape, ">u2", chunks=chunks, fillvalue=258)
        if written:
            dataset[3] = STACK[3]
    assert_same(vm.open("a.h5")[...], by_h5py("a.h5::/data").astype("uint16"))


def test_refusals():
    name = save("a.h5", STACK, chunks=(1, 20, 30), **hdf5plugin.Blosc2())
    assert "a.h5" in (line := refusal("convert", name, "out.zarr"))
    assert "filter 32026" in line
    with h5py.File("b.h5", "w") as file:
        file.update({"one": STACK, "two": STACK, "text": "words", "loop": h5py.SoftLink("/loop")})
        file["far"] = h5py.ExternalLink("gone.h5", "/data")
    assert "/one, /two" in refusal("info", "b.h5")
    assert "holds far, loop, one, text, two" in refusal("info", "b.h5::/three")
    assert "gone.h5 is missing" in refusal("info", "b.h5::/far")
    assert "circle" in refusal("info", "b.h5::/loop")
    assert "not numbers" in refusal("info", "b.h5::/text")
    Path("cut.h5").write_bytes(Path("b.h5").read_bytes()[:-100])
    assert "truncated" in refusal("info", "cut.h5::/one")


@pytest.mark.parametrize("name", sorted(set(FILTERS) - {"none"}))
def test_a_truncated_chunk_is_named(name):
    save("a.h5", STACK, chunks=(1, 20, 30), **FILTERS[name])
    with h5py.File("a.h5", "a") as file:
        _, stored = file["data"].id.read_direct_chunk((7, 0, 0))
        file["data"].id.write_direct_chunk((7, 0, 0), stored[:-9])
    assert "/data at [7, 0, 0]" in refusal("convert", "a.h5", "out.zarr")


@pytest.mark.parametrize(
    ("url", "index"),
    [
        ("a.h5::g/data", ...),
        ("silx:a.h5?path=/g/data&slice=2", 2),
        ("silx://{cwd}/a.h5?/g/data", ...),
        ("a.h5?path=/g/data&slice=1:9:3,...,5:", np.s_[1:9:3, ..., 5:]),
        ("a.h5::/g/data&slice=-1,:,4", np.s_[-1, :, 4]),
    ],
)
def test_data_urls(url, index):
    save("a.h5", STACK, "g/data")
    url = url.format(cwd=os.getcwd())
    assert_same(vm.open(url)[...], STACK[index])
    assert info(url)["shape"] == list(STACK[index].shape)


def test_virtual_datasets_of_every_arrangement():
    source = h5py.VirtualSource("a.h5", "data", STACK.shape)
    save("a.h5", STACK, chunks=(5, 8, 30), compression="gzip")
    save("b.h5", STACK[0].astype("uint8"))
    plane = h5py.VirtualSource("b.h5", "data", STACK.shape[1:])
    arrangements = [
        ((24, 20, 30), [(np.s_[::2], source), (np.s_[1::2], source)]),
        ((12, 45, 30), [(np.s_[:, :20], source), (np.s_[:, 25:], source)]),
        ((3, 4, 20, 30), [(..., source)]),
        ((5, 20, 30), [(np.s_[:4], source[2:10:2]), (4, plane), (1, source[11])]),
        ((12, 7, 15), [(..., source[:, 3:10, ::2])]),
        ((12, 30), [(..., source[:, 6])]),
    ]
    for i, (shape, mappings) in enumerate(arrangements):
        layout = h5py.VirtualLayout(shape, "uint16")
        for index, part in mappings:
            layout[index] = part
        name = save_virtual(f"v{i}.h5", layout, fillvalue=7)
        assert_same(vm.open(name)[...], by_h5py(name))
        assert_same(vm.open(name)[1:, 2:, ...], by_h5py(name)[1:, 2:])


def test_a_virtual_dataset_without_limit():
    for i in range(3):
        save(f"part_{i}.h5", STACK[4 * i : 4 * i + 4])
    space = h5py.h5s.create_simple((0, 20, 30), (h5py.h5s.UNLIMITED, 20, 30))
    space.select_hyperslab((0, 0, 0), (h5py.h5s.UNLIMITED, 1, 1), (4, 1, 1), (4, 20, 30))
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_virtual(space, b"part_%b.h5", b"/data", h5py.h5s.create_simple((4, 20, 30)))
    with h5py.File("all.h5", "w") as file:
        h5py.h5d.create(file.id, b"data", h5py.h5t.STD_U16LE, space, dcpl=creation)
    assert_same(vm.open("all.h5")[...], STACK)


def test_a_missing_or_short_source_is_never_zeros():
    save_virtual("inner.h5", save_in_parts(Path(), STACK, [4, 8]))
    layout = h5py.VirtualLayout((10, 20, 30), "uint16")
    layout[...] = h5py.VirtualSource("inner.h5", "virtual", STACK.shape)[2:]
    name = save_virtual("outer.h5", layout)
    assert_same(vm.open(name)[...], STACK[2:])
    os.remove("raw1.h5")
    save("raw2.h5", STACK[8:11])
    assert "frames 2-5 cannot be read: raw1.h5 is missing" in refusal("convert", name, "out.zarr")
    assert "frame 9 cannot be read: data in raw2.h5 is smaller" in run("info", name).stderr
    assert_same(vm.open(name)[6:9], STACK[8:11])
    with pytest.raises(FileNotFoundError, match="raw1.h5"):
        vm.open(name)[5]


@pytest.mark.parametrize("absolute", [False, True])
def test_a_moved_folder(absolute):
    Path("before").mkdir()
    save_virtual("before/all.h5", save_in_parts(Path("before"), STACK, [5], absolute))
    shutil.move("before", "after")
    save("raw0.h5", 0 * STACK[:5])  # A namesake in the working directory is ignored.
    assert_same(vm.open("after/all.h5")[...], STACK)


@pytest.mark.parametrize("own_name", [".", "a.h5"])
def test_a_renamed_file_that_refers_to_itself(own_name):
    save("a.h5", STACK)
    layout = h5py.VirtualLayout(STACK.shape, "uint16")
    layout[...] = h5py.VirtualSource(own_name, "data", STACK.shape)
    save_virtual("other.h5", layout)
    with h5py.File("other.h5", "a") as file:
        file["data"] = STACK
    os.replace("other.h5", "b.h5")
    os.remove("a.h5")
    if own_name == ".":
        assert_same(vm.open("b.h5::/virtual")[...], STACK)
    else:
        assert "a.h5 is missing" in refusal("convert", "b.h5::/virtual", "out.zarr")


@pytest.mark.parametrize("mode", ["earliest", "v110", "swmr"])
def test_a_file_that_another_process_writes(mode):
    versions = (mode.replace("swmr", "v110"), "v110")
    save("a.h5", STACK, file={"libver": versions}, chunks=(1, 20, 30))
    script = f"""
import h5py, sys
file = h5py.File("a.h5", "a", libver={versions})
if {mode == "swmr"}:
    file.swmr_mode = True
file.flush()
print(flush=True)
sys.stdin.read()
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        assert writer.stdout.readline()
        assert_same(vm.open("a.h5")[...], STACK)


def test_a_file_that_is_written_anew_is_not_misread():
    old = vm.open(save("a.h5", STACK, chunks=(1, 20, 30)))
    assert_same(vm.open(save("a.h5", STACK + 1, chunks=(2, 20, 30)))[...], STACK + 1)
    with pytest.raises(vm.Error, match="has changed"):
        old[...]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_reads():
    volume = vm.open(save("a.h5", STACK, compression="gzip"))
    volume[...]
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_same(volume[...], STACK)
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("dtype", [*INTEGERS, "float32", "float64"])
def test_edf_as_fabio_writes_it(dtype):
    stack = noise((3, 5, 7), dtype)
    image = fabio.edfimage.EdfImage(stack[0], {"PSize_1": "2e-6", "PSize_2": "3e-6"})
    image.write("one.edf")
    for frame in stack[1:]:
        image.append_frame(data=frame)
    image.write("three.edf")
    assert_same(vm.open("one.edf")[...], stack[0])
    assert vm.open("one.edf").scale == (3e-6, 2e-6)
    assert_same(vm.open("three.edf")[...], stack)
    assert_same(vm.open("fabio:three.edf?slice=1")[...], stack[1])
    assert_same(vm.open("fabio:one.edf?slice=0")[...], stack[0])


def test_edf_folders():
    Path("scan").mkdir()
    Path("scan/scan.info").write_text("TOMO_N=12")
    for i, frame in enumerate(STACK):
        fabio.edfimage.EdfImage(frame).write(f"scan/p{i}.edf")
    header = "{\r\nByteOrder = HighByteFirst ;\r\nDATATYPE=UnsignedShort;Dim_1=30;Dim_2=20;"
    Path("scan/p3.edf").write_bytes(
        f"{header:509}}}\r\n".encode() + STACK[3].astype(">u2").tobytes()
    )
    assert_same(fabio.open("scan/p3.edf").data.astype("uint16"), STACK[3])
    assert_same(vm.open("scan")[...], STACK)
    assert_same(vm.open("scan/p?.edf")[2:, 3:5], STACK[2:10, 3:5])
    fabio.edfimage.EdfImage(STACK[0, :5]).write("scan/p12.edf")
    assert "p12.edf: it has a frame of 5 x 30" in refusal("info", "scan")
    Path("scan/p12.edf").write_bytes(Path("scan/p1.edf").read_bytes()[:-1])
    assert "p12.edf: frame 0 is empty or truncated" in refusal("info", "scan")


def test_raw_files_are_sought_beside_their_file_and_never_filled_up():
    Path("scan").mkdir()
    parts = [("0.raw", 7, 1001), ("1.raw", 0, h5py.h5f.UNLIMITED)]
    save("scan/a.h5", STACK, external=parts)
    assert_same(vm.open("scan/a.h5")[...], STACK)  # They are where h5py left them.
    for name, *_ in parts:
        shutil.move(name, "scan")
        Path(name).write_bytes(bytes(STACK.nbytes))
    assert_same(vm.open("scan/a.h5")[...], STACK)
    assert_same(vm.open("scan/a.h5")[:3, 15:, 9:], STACK[:3, 15:, 9:])
    os.truncate("scan/1.raw", 100)
    assert "scan/1.raw is truncated" in refusal("stats", "scan/a.h5")


def test_a_long_block_of_the_user_comes_first():
    assert_same(vm.open(save("a.h5", STACK, file={"userblock_size": 2**21}))[...], STACK)


def test_a_complex_number_with_its_parts_the_other_way_round_is_refused():
    turned = np.dtype({"names": ["r", "i"], "formats": ["f4", "f4"], "offsets": [4, 0]})
    assert "not numbers" in refusal("info", save("a.h5", np.zeros((2, 2), turned)))


def test_a_chunk_that_has_skipped_a_filter():
    save("a.h5", STACK, chunks=(1, 20, 30), shuffle=True, compression="gzip")
    with h5py.File("a.h5", "a") as file:
        file["data"].id.write_direct_chunk((3, 0, 0), zlib.compress(STACK[3]), filter_mask=1)
        shuffled = STACK[4].view("uint8").reshape(-1, 2).T.tobytes()
        file["data"].id.write_direct_chunk((4, 0, 0), shuffled, filter_mask=2)
    assert_same(by_h5py("a.h5::/data"), STACK)
    assert_same(vm.open("a.h5")[...], STACK)
