"""The centre of a scan in a file, and the picture of trial slices."""

import json
import shutil

import h5py
import numpy as np
import pytest
import scans
import spheres
import tifffile
import voxmill as vm
from PIL import Image
from support import codes, refusal, run

CENTRE = 33.2


def centre(*arguments):
    return json.loads(run("centre", *arguments, "--json").stdout)


def test_command_python_and_reconstruction_find_the_same_centre():
    spheres.save_scan("scan.nx")
    found = centre("scan.nx")
    assert found["centre"] == pytest.approx(CENTRE, abs=0.15)
    assert found["confidence"] > 0.9
    assert not found["doubtful"]
    assert not found["half_acquisition"]
    assert f"{found['centre']:.2f}" in run("center", "scan.nx").stdout
    assert centre("scan.nx", "--threads", 1, "--memory", "64M") == found
    scan = vm.open_scan("scan.nx")
    own = scan.find_centre()
    assert (own.centre, own.confidence) == (found["centre"], found["confidence"])
    np.testing.assert_array_equal(scan.reconstruct()[9], scan.reconstruct(own.centre)[9])


def test_the_centre_is_a_column_of_the_corrected_projections():
    spheres.save_scan("scan.nx", columns=128, centre=70.4)
    with h5py.File(shutil.copy("scan.nx", "flipped.nx"), "a") as file:
        file["entry/instrument/detector/x_flipped"] = True
    for arguments, expected in [
        (["scan.nx", "--crop-scan", "x=20:"], 50.4),
        (["scan.nx", "--crop-scan", "x=20:,y=5:15", "--bin-scan", 2], (50.4 - 0.5) / 2),
        (["flipped.nx"], 127 - 70.4),
    ]:
        assert centre(*arguments)["centre"] == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize("depth", [1, 20])
def test_only_frames_near_the_seam_are_read(depth):
    angles = np.arange(200) * 0.9
    frames, keys = spheres.frames(angles, 4, 64, CENTRE)
    storage = {"chunks": (depth, 4, 64), "compression": "gzip"}
    scans.save_nxtomo("scan.nx", frames, keys, angles=np.r_[np.zeros(4), angles], **storage)
    expected = centre("scan.nx")
    with h5py.File("scan.nx", "a") as file:
        # The checks of the flats read the middle projection.
        for first in [*range(20, 100, depth), *range(120, 180, depth)]:
            file["entry/instrument/detector/data"].id.write_direct_chunk((first, 0, 0), b"spoilt")
    assert centre("scan.nx") == expected
    refusal("centre", "scan.nx", "--trials", "trials.png")


def test_real_scans_need_no_flag(data):
    tooth = centre(data / "scans/aps-tooth/tooth.h5")
    assert tooth["centre"] == pytest.approx(295.56, abs=1)
    assert not tooth["doubtful"]

    counts = tifffile.imread(data / "scans/neutron-360/sinogram_360_neutron_image.tif")
    frames = np.concatenate([np.full_like(counts[:1], counts.max()), counts])[:, None]
    keys = scans.keys_of((scans.FLAT, 1), (scans.PROJECTION, 459))
    for columns, expected in [(503, 244.94), (300, 244.81)]:
        path, angles = f"{columns}.nx", np.r_[0, np.linspace(0, 360, 459)]
        found = centre(scans.save_nxtomo(path, frames[..., :columns], keys, angles=angles))
        assert found["centre"] == pytest.approx(expected, abs=1)
        assert not found["doubtful"]
        assert found["half_acquisition"] == (columns == 300)

    featureless = data / "scans/dls-k11/k11-18014.nxs"
    assert centre(featureless)["doubtful"]
    assert "doubtful_centre" in codes("centre", featureless)


def tiles_of(path):
    """The nine slices, and the nine strips that hold their labels."""
    pixels = np.asarray(Image.open(path).convert("RGB"), float)[:-6, 6:]
    tiles = [tile for band in np.split(pixels, 3) for tile in np.split(band, 3, axis=1)]
    return [tile[26:, :-6, 0] for tile in tiles], [tile[:26] for tile in tiles]


@pytest.mark.parametrize(("flags", "best"), [([], 4), (["--around", CENTRE + 4, "--step", 2], 2)])
def test_the_trial_with_the_true_centre_shows_the_sample(flags, best):
    spheres.save_scan("scan.nx")
    run("centre", "scan.nx", "--trials", "trials.png", "--row", 9, *flags)
    slices, labels = tiles_of("trials.png")
    truth = spheres.slices(20, 64)[9].ravel()
    likeness = [np.corrcoef(one[::7, ::7].ravel(), truth)[0, 1] for one in slices]
    assert np.argmax(likeness) == best
    assert max(likeness) > 0.95
    assert len({label.tobytes() for label in labels}) == 9


def test_bad_trials_are_refused():
    spheres.save_scan("scan.nx")
    call = ["centre", "scan.nx", "--trials", "trials.png"]
    assert "no_such_row" in codes(*call, "--row", 20, status=1)
    assert "centre_outside_detector" in codes(*call, "--around", 64, status=1)
    refusal(*call, "--step", 0, status=2)
    refusal("centre", "scan.nx", "--trials", "trials.tif", status=2)
    refusal("centre", "scan.nx", "--around", 30, status=2)
    run(*call, "--step", 20)
    refusal(*call)
    run(*call, "--overwrite")
