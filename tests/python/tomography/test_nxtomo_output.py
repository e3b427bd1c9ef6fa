"""Corrected projections as NXtomo, for nabu."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
import voxmill as vm
from nabu.resources.dataset_analyzer import analyze_dataset
from nxtomo import NXtomo
from scans import PROJECTION, USUAL, frames_for, save_nxtomo
from support import codes, refusal, run

ANGLES = np.arange(len(USUAL)) * 10.0


@pytest.fixture(autouse=True)
def _scan():
    save_nxtomo("scan.nx", frames_for(USUAL), USUAL, angles=ANGLES)


def test_nabu_reads_the_projections_and_their_geometry():
    geometry = ["--voxel-size", "1,2.5,2.5", "--unit", "um", "--energy", "19", "--distance", "120"]
    assert "angles_left_behind" not in codes("flatfield", "scan.nx", "out.nx", *geometry)
    dataset = analyze_dataset("out.nx")
    np.testing.assert_allclose(np.degrees(dataset.rotation_angles), ANGLES[USUAL == PROJECTION])
    assert (dataset.energy, dataset.distance, dataset.pixel_size) == pytest.approx((19, 0.12, 2.5))
    np.testing.assert_array_equal(
        dataset.get_reader().load_data(), vm.open_scan("scan.nx").corrected[...]
    )
    assert NXtomo().load("out.nx", "entry0000").sample.name == "out"


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
def test_angles_and_pixels_follow_the_steps_and_are_read_back(dtype):
    scan = vm.open_scan("scan.nx", voxel_size=(1, 3, 3), unit="um", energy=19, distance=120)
    volume = scan.corrected.crop(z=slice(1, None, 2)).bin((1, 2, 2)).astype(dtype)
    volume.write("out.nx")
    again = vm.open_scan("out.nx", flats="none")
    np.testing.assert_array_equal(again.corrected[...], volume[...])
    np.testing.assert_array_equal(again.angles, ANGLES[USUAL == PROJECTION][1::2])
    assert again.corrected.scale[1:] == pytest.approx([6, 6])
    again.corrected.write("again.nx")
    with h5py.File("again.nx") as file:
        assert file["entry0000/beam/incident_energy"][()] == 19
        assert file["entry0000/instrument/detector/distance"][()] == 120


def test_only_our_own_nxtomo_is_replaced():
    raw = Path(save_nxtomo("other.nx", frames_for(USUAL), USUAL)).read_bytes()
    assert "not replaced" in refusal("flatfield", "scan.nx", "other.nx", "--overwrite")
    assert Path("other.nx").read_bytes() == raw
    run("flatfield", "scan.nx", "out.nx")
    run("flatfield", "scan.nx", "out.nx", "--overwrite", "--crop", "y=:4")
    assert vm.open("out.nx").shape == (17, 4, 37)


def test_what_is_not_projections_with_angles_is_refused():
    tifffile.imwrite("stack.tif", frames_for(USUAL))
    assert list(codes("convert", "stack.tif", "out.nx", status=1)) == ["no_angles"]
    assert list(codes("convert", "scan.nx", "out.nx", status=1)) == ["uncorrected_scan"]
    assert not list(Path().glob("out.nx*"))
