"""What `vm.reconstruct` takes and refuses, and what no voxel may depend on."""

import numpy as np
import pytest
import voxmill as vm
from support import assert_same, warns

ANGLES = np.arange(90) * 2.0
SINOGRAMS = np.random.default_rng(1).integers(0, 200, (11, 90, 75)).astype("float32")


def slices(sinograms=SINOGRAMS, angles=ANGLES, centre=36.2, **keywords):
    return vm.reconstruct(sinograms, angles, centre, **keywords)


def refusal(*arguments, **keywords):
    with pytest.raises(vm.Error) as caught:
        slices(*arguments, **keywords)
    return caught.value


@pytest.mark.parametrize("dtype", ["float32", "uint16"])
def test_no_voxel_depends_on_the_budget_or_the_threads(dtype):
    sinograms = np.random.default_rng(2).integers(0, 200, (9, 90, 301)).astype(dtype)
    error = refusal(sinograms, memory="1M")
    assert error.code == "too_little_memory"
    least = int(error.option.removeprefix("memory=").removesuffix("M"))
    expected = slices(sinograms, threads=1)
    for threads, more in [(1, 0), (4, 0), (2, 2), (3, 4), (16, 100)]:
        assert_same(slices(sinograms, threads=threads, memory=f"{least + more}M"), expected)


def test_no_slice_depends_on_the_other_rows():
    expected = slices()
    assert_same(slices(SINOGRAMS[5]), expected[5])
    for rows in (np.s_[3:], np.s_[1:4], np.s_[::-2], np.s_[:0]):
        assert_same(slices(SINOGRAMS[rows]), expected[rows])
    spoilt = SINOGRAMS.copy()
    spoilt[2, 40, 7], spoilt[4, 0, 0], spoilt[9, 3, 3] = np.nan, np.inf, 1e30
    with warns("sinograms_not_finite", match="2 of the slices"):
        result = slices(spoilt)
    others = [0, 1, 3, 5, 6, 7, 8, 10]
    assert_same(result[others], expected[others])


@pytest.mark.parametrize(
    "saved",
    [
        lambda array: array.astype("float64"),
        lambda array: array.astype("uint8"),
        lambda array: array.astype(">f4"),
        np.asfortranarray,
        lambda array: array.swapaxes(0, 1).copy().swapaxes(0, 1),
        lambda array: array[..., ::-1].copy()[..., ::-1],
        lambda array: vm.asvolume(array[:, :, [0, *range(75)]]).crop(x=slice(1, None)),
        np.ndarray.tolist,
    ],
)
def test_any_form_of_sinograms(saved):
    assert_same(slices(saved(SINOGRAMS)), slices())


@pytest.mark.parametrize("order", ["C", "F"])
def test_out_is_filled_and_nothing_around_it(order):
    around = np.full((13, 77, 77), -7, "float32", order)
    out = around[1:-1, 1:-1, 1:-1]
    assert slices(out=out) is out
    assert_same(around, np.pad(slices(), 1, constant_values=-7))


def test_progress_reaches_its_total_and_can_stop_the_work():
    calls = []
    result = slices(progress=lambda *now: calls.append(now))
    assert calls[-1] == (result.nbytes, result.nbytes)

    def stop(done, total):
        raise KeyboardInterrupt

    out = np.zeros_like(result)
    with pytest.raises(KeyboardInterrupt):
        slices(out=out, progress=stop, threads=1)
    assert not out.any()


@pytest.mark.parametrize(
    ("keywords", "code"),
    [
        ({"angles": None}, "no_angles"),
        ({"angles": []}, "no_angles"),
        ({"angles": ANGLES[1:]}, "wrong_number_of_angles"),
        ({"sinograms": SINOGRAMS.swapaxes(0, 1)}, "wrong_number_of_angles"),
        ({"angles": np.where(ANGLES == 8, np.nan, ANGLES)}, "angles_not_finite"),
        ({"angles": np.deg2rad(ANGLES)}, "angles_cover_too_little"),
        ({"angles": ANGLES / 2}, "angles_cover_too_little"),
        ({"angles": ANGLES * 0}, "angles_cover_too_little"),
        ({"half_acquisition": "on"}, "angles_cover_too_little"),
        ({"centre": -1}, "centre_outside_detector"),
        ({"centre": 74.1}, "centre_outside_detector"),
        ({"centre": np.nan}, "centre_outside_detector"),
        ({"centre": "middle"}, "invalid_argument"),
        ({"filter": "parzen"}, "invalid_argument"),
        ({"half_acquisition": "left"}, "invalid_argument"),
        ({"sinograms": SINOGRAMS[0, 0]}, "invalid_argument"),
        ({"sinograms": SINOGRAMS.astype("complex64")}, "mismatch"),
        ({"sinograms": SINOGRAMS[..., :0]}, "mismatch"),
        ({"out": np.empty((11, 75, 75))}, "invalid_argument"),
        ({"out": SINOGRAMS[:, :75]}, "invalid_argument"),
    ],
)
def test_refusals(keywords, code):
    assert refusal(**keywords).code == code
