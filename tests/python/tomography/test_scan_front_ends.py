"""The command and Python correct a scan alike, and complete each other's parts."""

import logging
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
import voxmill as vm
from scans import DARK, PROJECTION, USUAL, frames_for, save_nxtomo, warns
from support import assert_same, codes, levels, run

import zarr

REQUESTS = [
    ("", {}),
    ("--distortion-tile 40 --hot-pixels 0.05", {"distortion_tile": 40, "hot_pixels": 0.05}),
    (
        "--crop z=2:,y=3:40 --skip-frames 9:11 --double-flat",
        {
            "crop": {"z": slice(2, None), "y": slice(3, 40)},
            "skip_frames": range(9, 11),
            "double_flat": True,
        },
    ),
    (
        "--flats scan.nx@900 --angles 0:180 --nan-value none --current off",
        {"flats": {900: "scan.nx"}, "angles": "0:180", "nan_value": None, "current": "off"},
    ),
]
LAYOUT = {"chunks": (4, 16, 16), "shards": (4, 32, 32), "job_size": "32K"}
LAYOUT_FLAGS = ["--chunks", "4,16,16", "--shards", "4,32,32", "--job-size", "32K"]


@pytest.fixture(autouse=True)
def scan():
    """It has a dark that is lit, a dead pixel, and a pixel below the dark."""
    frames = frames_for(USUAL, (56, 60))
    frames[np.flatnonzero(USUAL == DARK)[1]] += 900
    frames[:, 5, 5] = 100
    frames[USUAL == PROJECTION, 7, 7] = 0
    currents = np.linspace(200, 190, len(USUAL))
    sizes = {"x_pixel_size": 6.5, "y_pixel_size": 6.5}
    save_nxtomo("scan.nx", frames, USUAL, currents=currents, detector=sizes)


def assert_same_image(one, other):
    assert dict(zarr.open_group(one, mode="r").attrs) == dict(
        zarr.open_group(other, mode="r").attrs
    )
    for own, expected in zip(levels(one), levels(other), strict=True):
        assert_same(own, expected)


@pytest.fixture
def names():
    """Two outputs with the same name, which an image's metadata holds."""
    for folder in "ab":
        Path(folder).mkdir()
    return "a/out.zarr", "b/out.zarr"


@pytest.mark.parametrize(("flags", "keywords"), REQUESTS)
def test_the_same_voxels_metadata_and_remarks(flags, keywords, names, caplog):
    told = codes("flatfield", "scan.nx", names[0], *flags.split())
    with (
        warnings.catch_warnings(record=True, action="always") as caught,
        caplog.at_level(logging.INFO, "voxmill"),
    ):
        vm.open_scan("scan.nx", **keywords).corrected.write(names[1])
    remarks = [warning.message for warning in caught] + caplog.records
    assert {remark.code: remark.option for remark in remarks} == told
    assert {"outlying_frames", "bad_pixels"} <= set(told)
    assert {warning.filename for warning in caught} == {__file__}
    assert_same_image(*names)


@pytest.mark.filterwarnings("ignore::voxmill.VoxmillWarning")
@pytest.mark.parametrize(("flags", "keywords"), REQUESTS)
@pytest.mark.parametrize("first", ["command", "python"])
def test_finish_completes_the_parts_of_both(flags, keywords, first, names):
    flags = [*flags.split(), *LAYOUT_FLAGS]
    run("flatfield", "scan.nx", names[0], *flags)
    corrected = vm.open_scan("scan.nx", **keywords).corrected
    for index, writer in enumerate(sorted(["command", "python"], key=first.__ne__)):
        if writer == "command":
            run("flatfield", "scan.nx", names[1], *flags, "--part", f"{index}/2")
        else:
            corrected.write(names[1], part=(index, 2), **LAYOUT)
    run("finish", names[1])
    assert_same_image(*names)


def test_unpickling_a_corrected_volume_does_not_warn_again():
    with warns("outlying_frames"):
        corrected = vm.open_scan("scan.nx").corrected
    with warnings.catch_warnings(action="error"):
        assert_same(pickle.loads(pickle.dumps(corrected))[...], corrected[...])
