"""The values that `vm.reconstruct` gives."""

import h5py
import numpy as np
import pytest
import voxmill as vm
from back_projection import (
    Blobs,
    Ellipses,
    disc,
    filter_taps,
    reference,
    relative_error,
    shepp_logan,
)
from support import warns

HALF_TURN = np.arange(240) * 0.75
ANGLES = {
    "half turn": HALF_TURN,
    "both ends": np.linspace(0, 180, 241),
    "whole turn": np.linspace(0, 360, 481),
    "interlaced whole turn": np.arange(301) * 360 / 301,
    "backwards from an offset": 37.3 - HALF_TURN,
    "shuffled and repeated": np.random.default_rng(0).permutation(
        [*HALF_TURN, *HALF_TURN[:50]] * 2
    ),
    "uneven": HALF_TURN + 8 * np.sin(np.deg2rad(2 * HALF_TURN)),
    "three turns in float32": np.linspace(-360, 720, 1441, dtype="float32"),
}


@pytest.mark.parametrize("angles", ANGLES.values(), ids=ANGLES)
@pytest.mark.parametrize(("columns", "centre"), [(128, 63.5), (127, 63), (128, 70.3), (141, 61.8)])
def test_smooth_phantoms(angles, columns, centre):
    phantom = Blobs(min(centre, columns - 1 - centre), seed=columns)
    result = vm.reconstruct(phantom.sinogram(angles, columns, centre), angles, centre)
    assert result.dtype == np.float32
    assert relative_error(result, phantom.image(columns), disc(columns, columns / 2)) < 2e-4


def test_a_slice_whose_transforms_exceed_the_first_cache():
    angles, phantom = np.arange(700) * 180 / 700, Blobs(330, count=5)
    result = vm.reconstruct(phantom.sinogram(angles, 700, 340.25), angles, 340.25)
    assert relative_error(result, phantom.image(700), disc(700, 350)) < 2e-4


@pytest.mark.parametrize("filter", ["ramp", "shepp-logan", "hann"])
@pytest.mark.parametrize(("columns", "centre"), [(48, 23.5), (45, 20.7)])
def test_any_sinogram_gives_the_plain_sum(filter, columns, centre):
    random = np.random.default_rng(columns)
    angles = random.uniform(-400, 400, 60)
    # The sum and the transforms interpolate alike only below the very highest frequency.
    noise = random.standard_normal((60, columns - 12))
    sinogram = np.pad([np.convolve(row, [1, 3, 3, 1]) for row in noise], [(0, 0), (4, 5)])
    result = vm.reconstruct(sinogram, angles, centre, filter, half_acquisition="off")
    expected = reference(sinogram, angles, centre, filter)
    assert relative_error(result, expected, disc(columns, columns / 2 - 2)) < 2e-4


@pytest.mark.parametrize("columns", range(1, 20))
def test_the_narrowest_detectors(columns):
    sinogram = np.zeros((60, columns))
    sinogram[:, columns // 2] = 1
    result = vm.reconstruct(sinogram, np.arange(60) * 3, columns // 2)
    assert result.shape == (columns, columns)
    expected = reference(sinogram, np.arange(60) * 3, columns // 2)
    assert np.isfinite(result).all()
    # With fewer than three columns the bright one is an end, which the reference does not extend.
    assert columns < 3 or np.abs(result - expected).max() < 0.03 * expected.max()


def test_shepp_logan_is_no_worse_than_algotoms_back_projection():
    from algotom.rec.reconstruction import fbp_reconstruction

    size, angles = 192, np.linspace(0, 180, 303)
    phantom, inside = shepp_logan(size / 2), disc(size, size / 2 - 2)
    sinogram, truth = phantom.sinogram(angles, size, 95.5), phantom.image(size)
    ours = vm.reconstruct(sinogram, angles, 95.5)
    theirs = fbp_reconstruction(
        sinogram, 95.5, np.deg2rad(angles), filter_name=None, apply_log=False, gpu=False
    )
    assert relative_error(ours, truth, inside) <= relative_error(theirs, truth, inside) < 0.2
    assert ours[inside].sum() / truth[inside].sum() == pytest.approx(1, abs=0.005)


def test_a_sample_wider_than_the_field_has_no_bright_rim():
    sinogram = Ellipses([(1, 80, 80, 0, 0, 0)]).sinogram(HALF_TURN, 128, 63.5)
    result = vm.reconstruct(sinogram, HALF_TURN, 63.5)
    assert result[disc(128, 64)].max() < 1
    # All projections of this disc are alike, so one row of the slice needs only one of them.
    taps = filter_taps(np.arange(-127, 128), "ramp")
    filtered = np.convolve(np.pad(sinogram[0], 127, "edge"), taps, "valid")
    lands = np.outer(np.arange(8, 120) - 63.5, np.cos(np.deg2rad(HALF_TURN))) + 63.5
    expected = np.pi * np.interp(lands, np.arange(128), filtered).mean(1)
    assert np.abs(result[64, 8:120] - expected).max() < 0.01


@pytest.mark.parametrize("count", [600, 601])
@pytest.mark.parametrize(("centre", "size"), [(14.3, 170), (84.5, 170), (20, 159), (49.5, 100)])
def test_half_acquisition(centre, size, count):
    angles, phantom = np.arange(count) * 360 / count, Blobs(size / 2 - 1, count=30)
    result = vm.reconstruct(
        phantom.sinogram(angles, 100, centre), angles, centre, half_acquisition="on"
    )
    assert result.shape == (size, size)
    assert relative_error(result, phantom.image(size), disc(size, size / 2)) < 2e-4


def test_half_acquisition_of_a_wider_sample_is_like_the_whole_detector():
    angles, phantom = np.arange(480) * 0.75, Ellipses([(1, 100, 90, 3, 5, 20)])
    whole = vm.reconstruct(phantom.sinogram(angles, 160, 79.5), angles, 79.5)
    for centre in (19.5, 79.5):
        sinogram = phantom.sinogram(angles, 100, centre)
        half = vm.reconstruct(sinogram, angles, centre, half_acquisition=True)
        assert relative_error(half, whole, disc(160, 79)) < 1e-3


@pytest.mark.parametrize("centre", [66.3, 72, 43.5, 84.6])
def test_a_whole_turn_shows_what_only_one_side_of_the_detector_sees(centre):
    angles, reach = np.arange(480) * 0.75, max(centre, 127 - centre)
    phantom = Ellipses([(1, 0.98, 0.9, 0, 0, 0), (1, 0.1, 0.1, 0.6, 0, 0)], reach)
    result = vm.reconstruct(phantom.sinogram(angles, 128, centre), angles, centre)
    assert relative_error(result, phantom.image(128), disc(128, 56)) < 0.02


def test_the_tooth_has_the_mean_that_nabu_finds(data):
    with h5py.File(data / "scans/aps-tooth/tooth.h5") as file:
        frames, flat, dark = (
            file["exchange"][name][:].astype(float) for name in ("data", "data_white", "data_dark")
        )
        angles = file["exchange/theta"][:]
    integrals = -np.log((frames - dark.mean(0)) / (flat.mean(0) - dark.mean(0)))
    slices = vm.reconstruct(integrals.swapaxes(0, 1), angles, 295.5)
    assert slices[0][disc(640, 280)].mean() == pytest.approx(0.001169, rel=0.01)


def test_a_missing_wedge_gives_a_warning_and_the_right_mass():
    angles, phantom = HALF_TURN[:210], Blobs(30)
    with warns("missing_angles"):
        result = vm.reconstruct(phantom.sinogram(angles, 64, 31.5), angles, 31.5)
    inside = disc(64, 31)
    assert result[inside].sum() == pytest.approx(phantom.image(64).sum(), rel=0.01)
