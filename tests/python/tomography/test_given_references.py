"""Flats and darks that are absent, constant or of another exposure, and dead pixels."""

import pickle

import numpy as np
import pytest
import tifffile
import voxmill as vm
from scans import DARK, FLAT, PROJECTION, frames_for, keys_of, save_nxtomo
from support import codes, refusal, run

KEYS = keys_of((DARK, 3), (FLAT, 5), (PROJECTION, 12))


def test_corrected_projections_pass_unchanged():
    fractions = np.random.default_rng(0).uniform(0.1, 1.1, (12, 9, 20)).astype("f4")
    tifffile.imwrite("p.tif", fractions)
    assert "--flats none" in refusal("flatfield", "p.tif", "out.zarr")
    run("flatfield", "p.tif", "out.zarr", "--flats", "none")
    np.testing.assert_array_equal(vm.open("out.zarr")[...], fractions)
    scan = pickle.loads(pickle.dumps(vm.open_scan("p.tif", flats="none", minus_log=True)))
    np.testing.assert_allclose(scan.corrected[...], -np.log(fractions), atol=1e-6)
    flags = ["--flats", "none", "--darks", "3"]
    assert "--darks" in refusal("flatfield", "p.tif", "b.zarr", *flags, status=2)


def test_the_logarithm_of_counts_is_taken_against_the_open_beam():
    counts = np.full((12, 9, 20), 50_000, "u2")
    counts[:, :, 5:15] = 10_000
    tifffile.imwrite("p.tif", counts)
    flags = ["--flats", "none", "--minus-log", "--crop", "x=6:9"]
    assert "beam_level_measured" in codes("flatfield", "p.tif", "out.zarr", *flags)
    np.testing.assert_allclose(vm.open("out.zarr")[...], np.log(5), rtol=1e-6)


def test_a_number_serves_as_the_dark():
    frames = frames_for(KEYS)[3:]
    save_nxtomo("scan.nx", frames, KEYS[3:])
    expected = (frames[5:] - 99.5) / (np.median(frames[:5], axis=0) - 99.5)
    assert "no_darks" not in codes("flatfield", "scan.nx", "out.zarr", "--darks", "99.5")
    scan = pickle.loads(pickle.dumps(vm.open_scan("scan.nx", darks=99.5)))
    in_memory = vm.FlatField(frames[:5], 99.5)(frames[5:])
    for result in (vm.open("out.zarr")[...], scan.corrected[...], in_memory):
        np.testing.assert_allclose(result, expected, rtol=1e-6)


def test_a_factor_makes_up_for_flats_of_a_shorter_exposure():
    frames = frames_for(KEYS).astype("f4")
    dark = frames[:3].mean(0)
    expected = (frames[8:] - dark) / (np.median(frames[3:8], axis=0) - dark)
    frames[3:8] = dark + (frames[3:8] - dark) / 8
    save_nxtomo("scan.nx", frames, KEYS)
    assert "darker than the projection" in refusal("flatfield", "scan.nx", "out.zarr")
    run("flatfield", "scan.nx", "out.zarr", "--flat-factor", "8")
    np.testing.assert_allclose(vm.open("out.zarr")[...], expected, rtol=1e-5)
    in_memory = vm.FlatField(frames[3:8], frames[:3], flat_factor=8)(frames[8:])
    np.testing.assert_allclose(in_memory, expected, rtol=1e-5)
    for factor in ("0", "-1"):
        assert "positive" in refusal(
            "flatfield", "scan.nx", "b.zarr", f"--flat-factor={factor}", status=2
        )


def test_a_factor_on_top_of_stated_exposure_times_is_warned_of():
    times = np.where(KEYS == FLAT, 0.2, 0.1)
    save_nxtomo("scan.nx", frames_for(KEYS), KEYS, detector={"count_time": times})
    found = codes("flatfield", "scan.nx", "out.zarr", "--flat-factor", "2")
    assert "exposure_counted_twice" in found


@pytest.mark.parametrize("crop", [None, {"x": slice(11, 31)}])
def test_dead_pixels_are_filled_from_their_row(crop):
    frames = frames_for(KEYS, (6, 90))
    frames[:, 2, 10:13] = frames[:, 3, 0] = frames[:, 4, 20:80] = 100
    frames[10, 1, 30] = 50
    save_nxtomo("scan.nx", frames, KEYS)
    plain = vm.open_scan("scan.nx", nan_value=None).corrected[...]
    expected = plain.copy()
    for line in expected.reshape(-1, 90):
        good = np.flatnonzero(line > 0)
        line[:] = np.interp(np.arange(90), good, line[good])
    expected[:, 4, 20:36], expected[:, 4, 64:80] = plain[:, 4, 19:20], plain[:, 4, 80:81]
    expected[:, 4, 36:64] = 1
    filled = vm.open_scan("scan.nx", crop, fill_dead=True).corrected[...]
    np.testing.assert_allclose(filled, expected[..., crop["x"] if crop else slice(None)], rtol=1e-6)
    radios = frames[8:].astype("f4")
    vm.FlatField(frames[3:8], frames[:3], fill_dead=True)(radios, out=radios)
    np.testing.assert_allclose(radios, expected, rtol=1e-6)
