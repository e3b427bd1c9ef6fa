"""The centre of rotation of sinograms in memory."""

import h5py
import numpy as np
import pytest
import tifffile
import voxmill as vm
from back_projection import Blobs, Ellipses, shepp_logan
from support import warns

ANGLES = {
    "half turn": lambda count: np.arange(count) * 180 / count,
    "with its last angle": lambda count: np.linspace(0, 180, count),
    "backwards": lambda count: 90 - np.arange(count) * 180 / count,
    "golden steps": lambda count: np.arange(count) * 111.246 % 180,
    "three quarters": lambda count: np.linspace(-30, 240, count),
    "whole turn": lambda count: np.arange(count) * 360 / count,
    "whole turn with its last angle": lambda count: np.linspace(0, 360, count),
}
HALF_TURN, WHOLE_TURN = ANGLES["half turn"](180), ANGLES["whole turn"](361)


def grains(random, radius):
    """A body with some grains and holes in it."""
    body = random.uniform([0.2, 0.7, 0.7, -0.08, -0.08, 0], [0.8, 0.92, 0.92, 0.08, 0.08, 180])
    parts = [body]
    for _ in range(random.integers(6, 20)):
        away, turn = 0.7 * np.sqrt(random.random()), random.uniform(0, 2 * np.pi)
        density = random.choice([-0.5, 1, 1]) * random.uniform(0.3, 0.8)
        place = away * np.cos(turn), away * np.sin(turn), random.uniform(0, 180)
        parts.append([density, *random.uniform(0.02, 0.15, 2), *place])
    return Ellipses(np.array(parts) * [1 / radius, 1, 1, 1, 1, 1], radius)


def measured(random, sinogram, rows):
    """Adds counting noise, a weak stripe in each column, and some strong ones."""
    columns = sinogram.shape[1]
    gains = random.normal(0, random.uniform(0, 0.01), (rows, 1, columns))
    for first in random.integers(columns, size=random.integers(1, 8)):
        gains[..., first : first + random.integers(1, 4)] += random.normal(0, 0.08)
    photons = 10 ** random.uniform(3.3, 5)
    return -np.log(random.poisson(photons * np.exp(gains - sinogram)) / photons)


def test_a_hundred_scans_are_right_or_doubtful():
    doubtful = 0
    for seed in range(5000, 5100):
        random = np.random.default_rng(seed)
        columns = int(random.integers(128, 256))
        angles = list(ANGLES.values())[seed % len(ANGLES)](random.integers(150, 240))
        centre = columns * random.uniform(0.4, 0.6)
        sample = grains(random, columns / 2 * random.choice([0.8, 1, 1.4, 2]))
        sinogram = sample.sinogram(angles, columns, centre, fine=1)
        found = vm.find_centre(measured(random, sinogram, random.choice([1, 2, 4])), angles)
        assert found.doubtful or abs(found.centre - centre) < 0.5, seed
        doubtful += found.doubtful
    assert doubtful <= 10


@pytest.mark.parametrize("kind", ANGLES)
@pytest.mark.parametrize("sample", [Blobs(50), shepp_logan(55)], ids=["smooth", "sharp"])
def test_clean_scans_give_a_tenth_of_a_pixel(kind, sample):
    angles = ANGLES[kind](181)
    found = vm.find_centre(sample.sinogram(angles, 128, 66.37), angles)
    assert found.centre == pytest.approx(66.37, abs=0.1)
    assert (found.doubtful, found.doubt, found.half_acquisition) == (False, "", False)


@pytest.mark.parametrize("sample", [(1, 6, 6, 0, 45, 0), (1, 30, 30, 0, 0, 0)])
def test_a_ball_that_crosses_the_seam_fast_and_one_that_stands_still(sample):
    found = vm.find_centre(Ellipses([sample]).sinogram(HALF_TURN, 128, 60.2), HALF_TURN)
    assert found.centre == pytest.approx(60.2, abs=0.1)
    assert not found.doubtful


@pytest.mark.parametrize("centre", [14.3, 35.8, 112.6])
def test_half_acquisition_is_recognised_on_either_side(centre):
    random = np.random.default_rng(1)
    sinogram = grains(random, 100).sinogram(WHOLE_TURN, 128, centre, fine=1)
    found = vm.find_centre(sinogram + random.normal(0, 0.003, (2, *sinogram.shape)), WHOLE_TURN)
    assert found.centre == pytest.approx(centre, abs=0.2)
    assert found.half_acquisition
    assert not found.doubtful
    assert vm.reconstruct(sinogram, WHOLE_TURN).shape[0] > 180
    assert not vm.find_centre(sinogram[:181], WHOLE_TURN[:181]).half_acquisition


def test_real_scans_agree_with_nabu(data):
    with h5py.File(data / "scans/aps-tooth/tooth.h5") as file:
        frames, flat, dark, angles = (
            file["exchange"][name][()] for name in ("data", "data_white", "data_dark", "theta")
        )
    tooth = -np.log((frames - dark.mean(0)) / (flat.mean(0) - dark.mean(0))).swapaxes(0, 1)
    counts = tifffile.imread(data / "scans/neutron-360/sinogram_360_neutron_image.tif")
    with np.errstate(divide="ignore"):
        neutrons, turn = -np.log(counts.astype(float)), np.linspace(0, 360, 459)
    for sinograms, degrees, centre, is_half in [
        (tooth, angles, 295.56, False),
        (neutrons, turn, 244.94, False),
        (neutrons[:, :300], turn, 244.81, True),
        (neutrons[:, 299::-1], turn, 299 - 244.81, True),
    ]:
        found = vm.find_centre(sinograms, degrees)
        assert found.centre == pytest.approx(centre, abs=1)
        assert found.confidence > 0.9
        assert found.half_acquisition == is_half


@pytest.mark.parametrize("angles", [HALF_TURN, WHOLE_TURN], ids=["180", "360"])
def test_scans_that_show_no_axis_are_doubtful(angles):
    random = np.random.default_rng(2)
    shape = (2, len(angles), 128)
    outside = grains(random, 120)
    for sinograms in [
        np.zeros(shape),
        np.full(shape, np.nan),
        random.normal(size=shape),
        random.normal(size=shape)[..., :5],
        measured(random, np.zeros(shape[1:]), 2),
        *(measured(random, outside.sinogram(angles, 128, at, fine=1), 2) for at in (-12, 131)),
    ]:
        found = vm.find_centre(sinograms, angles)
        assert found.doubtful
        assert found.doubt
        assert np.isfinite(found.centre)
    with pytest.raises(vm.Error) as caught:
        vm.reconstruct(sinograms, angles)
    assert caught.value.code == "doubtful_centre"


def test_spoilt_pixels_and_a_fading_beam_do_not_matter():
    sinogram = shepp_logan(55).sinogram(HALF_TURN, 128, 61.7) / 30
    sinogram += np.linspace(0, 0.2, 180)[:, None]
    sinogram[:, 40], sinogram[:, 90:92], sinogram[0, 70], sinogram[-1, 20] = np.nan, 13.8, 1e20, -9
    found = vm.find_centre(sinogram, HALF_TURN)
    assert found.centre == pytest.approx(61.7, abs=0.15)
    assert not found.doubtful


def test_the_result_depends_on_neither_order_nor_resources():
    random = np.random.default_rng(3)
    sinograms = measured(random, grains(random, 60).sinogram(HALF_TURN, 128, 60.4, fine=1), 37)
    expected = vm.find_centre(sinograms, HALF_TURN)
    assert expected.centre == pytest.approx(60.4, abs=0.2)
    order = random.permutation(180)
    assert vm.find_centre(sinograms[:, order], HALF_TURN[order], threads=3) == expected
    assert vm.find_centre(sinograms.astype("f4"), HALF_TURN, threads=1, memory="8M") == expected


def test_a_tilted_axis_gives_the_middle_row_and_a_warning():
    sample = grains(np.random.default_rng(4), 60)
    rows = [sample.sinogram(HALF_TURN, 128, at, fine=1) for at in np.linspace(61.5, 64.5, 8)]
    with warns("axis_tilted"):
        found = vm.find_centre(np.array(rows), HALF_TURN)
    assert found.centre == pytest.approx(63, abs=0.3)


@pytest.mark.parametrize(
    ("angles", "code"),
    [
        (None, "no_angles"),
        (np.deg2rad(HALF_TURN), "angles_cover_too_little"),
        (HALF_TURN[1:], "wrong_number_of_angles"),
    ],
)
def test_bad_angles_are_refused(angles, code):
    with pytest.raises(vm.Error) as caught:
        vm.find_centre(np.zeros((180, 64)), angles)
    assert caught.value.code == code
