"""The budget is kept, and the plan tells the truth."""

import re

import numpy as np
import pytest
import tifffile
from support import assert_same, levels, noise, peak_memory, run, save_zarr

import zarr

MIB = 2**20


def decodes(*arguments):
    """Input chunks and decodes as planned, and decodes as counted."""
    text = run("convert", *arguments, "--profile", "--overwrite").stderr
    chunks = int(re.search(r"(\d+) input chunks", text)[1])
    planned = re.search(r"\((\d+) decodes\)", text)
    counted = int(re.search(r"^decodes +(\d+)$", text, re.MULTILINE)[1])
    return chunks, int(planned[1]) if planned else chunks, counted


def test_chunks_that_straddle_the_output_are_decoded_once():
    save_zarr("in.zarr", noise((100, 200, 200), "uint8"), chunks=(30, 50, 70))
    assert decodes("in.zarr", "out.zarr", "--levels", 3) == (48, 48, 48)


def test_planes_are_decoded_more_often_only_where_no_slab_fits():
    stack = noise((64, 1024, 1024), "uint8") // 64
    tifffile.imwrite("in.tif", stack, compression="zstd", rowsperstrip=1024)
    assert decodes("in.tif", "out.zarr") == (64, 64, 64)
    chunks, planned, counted = decodes("in.tif", "out.zarr", "--memory", "64M")
    assert chunks < planned == counted
    assert_same(levels("out.zarr")[0], stack)


@pytest.mark.parametrize("threads", [2, 32])
@pytest.mark.parametrize("compression", [None, "zstd"])
@pytest.mark.parametrize("out", ["out.zarr", "out.mrc"])
def test_the_peak_stays_below_the_cap(out, compression, threads):
    plane = noise((1024, 1024)) // 256
    tifffile.imwrite("in.tif", np.broadcast_to(plane, (80, 1024, 1024)), compression=compression)
    assert peak_memory("convert", "in.tif", out, "--memory", "64M", "--threads", threads) < 64 * MIB


def test_a_million_chunks_that_are_nearly_all_absent():
    array = zarr.create_array("in.zarr", shape=(400,) * 3, chunks=(4,) * 3, dtype="uint8")
    array[200, 200, 200] = 80
    assert peak_memory("convert", "in.zarr", "out.zarr") < 48 * MIB
    assert zarr.open_array("out.zarr/1")[100, 100, 100] == 10


@pytest.mark.parametrize("compression", ["lerc", "lzma", "zlib", "jpeg"])
def test_the_memory_of_tiff_decoders_is_counted(compression):
    plane = noise((64, 4000), "uint8") // 8
    tifffile.imwrite(
        "in.tif", np.tile(plane, (2, 48, 1)), compression=compression, rowsperstrip=3072
    )
    text = run("convert", "in.tif", "out.zarr", "--dry-run").stdout
    planned = float(re.search(r"at most ([\d.]+) MiB", text)[1])
    assert peak_memory("convert", "in.tif", "out.zarr") < planned * MIB


def test_many_threads_still_decode_large_chunks_side_by_side():
    frames = zarr.create_array(
        "in.zarr", shape=(2, 64, 256, 256), chunks=(1, 64, 256, 256), dtype="uint16"
    )
    frames[...] = 1
    flags = ("--axes", "tzyx", "--bin", "1,4,4", "--threads", 8, "--memory", "1G", "--dry-run")
    assert "2 at a time" in run("convert", "in.zarr", "out.tif", *flags).stdout
