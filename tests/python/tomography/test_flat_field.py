import logging

import numpy as np
import pytest
import voxmill as vm
from hypothesis import given
from hypothesis import strategies as st
from nabu.preproc.ccd import CCDFilter
from nabu.preproc.flatfield import FlatField as NabuFlatField
from scans import DARK, FLAT, PROJECTION, USUAL, assert_close, frames_for, reference, runs_of
from scipy import ndimage
from support import assert_same, shapes


def flat_field(frames, keys, **options):
    flats, darks = ({run[0]: frames[run] for run in runs_of(keys, kind)} for kind in (FLAT, DARK))
    return vm.FlatField(flats, darks, **options)


def correct(frames, keys, **options):
    return flat_field(frames, keys, **options)(
        frames[keys == PROJECTION], np.flatnonzero(keys == PROJECTION)
    )


def full(value, dtype="uint16"):
    return np.full((3, 11), value, dtype)


@given(
    st.lists(st.sampled_from([PROJECTION, FLAT, DARK]), max_size=20),
    shapes(9, 70),
    st.sampled_from(["uint16", "int16", ">u2", "uint32", "int64", "float32", "float64"]),
    st.booleans(),
    st.sampled_from(["mean", "median"]),
)
def test_the_formula(kinds, shape, dtype, nearest, method):
    keys = np.array([PROJECTION, *kinds, FLAT])
    frames = frames_for(keys, shape, dtype=dtype)
    currents = np.linspace(200, 150, len(keys))
    correction = flat_field(
        frames,
        keys,
        interpolation="nearest" if nearest else "linear",
        flat_method=method,
        dark_method=method,
        flat_currents=[np.median(currents[run]) for run in runs_of(keys, FLAT)],
    )
    at = np.flatnonzero(keys == PROJECTION)
    expected = reference(frames, keys, currents, nearest, getattr(np, method), getattr(np, method))
    assert_close(correction(frames[at], at, currents[at]), expected)


@pytest.mark.parametrize("count", [*range(1, 20), 31, 50, 64, 101])
def test_the_median_of_a_run_is_numpys(count):
    run = np.random.default_rng(count).uniform(1, 2, (count, 5, 43)).astype("float32")
    run[count // 2, 0, 0] = np.nan
    assert_close(vm.FlatField(run, nan_value=None)(np.ones((5, 43))), 1 / np.median(run, axis=0))


@pytest.mark.parametrize(
    ("interpolation", "flats"),
    [
        ("linear", [100, 100, 120, 150, 190, 200, 200]),
        ("nearest", [100, 100, 100, 200, 200, 200, 200]),
    ],
)
def test_interpolation(interpolation, flats):
    correction = vm.FlatField({20: full(200), 10: full(100)}, interpolation=interpolation)
    result = correction(np.ones((7, 3, 11)), [0, 10, 12, 15, 19, 20, 25])
    assert_close(result[:, 0, 0], 1 / np.array(flats), 1e-8)


def test_a_radio_below_the_dark_is_negative():
    assert_close(vm.FlatField(full(200), full(100))(full(95)), full(-0.05, float))


@pytest.mark.parametrize(("nan_value", "expected"), [(1, 1), (-7.5, -7.5), (None, np.inf)])
@pytest.mark.parametrize("darks", [[0], [0, 333, 1001]])
def test_a_dead_pixel_is_replaced_in_every_frame(nan_value, expected, darks, caplog):
    correction = vm.FlatField(
        {0: full(101), 1000: full(101)}, dict.fromkeys(darks, full(101)), nan_value=nan_value
    )
    with caplog.at_level(logging.INFO, "voxmill"):
        result = correction(np.array([full(103)] * 999), range(1, 1000))
    assert (result == expected).all()
    (note,) = caplog.records
    assert note.code == "bad_pixels"
    assert note.message.endswith(f"pixels, {result.size} were not finite.")


def test_an_empty_beam_is_one_while_the_current_falls():
    currents = np.linspace(200, 180, 101)
    frames = currents[:, None, None] * np.random.default_rng(0).uniform(10, 20, (3, 11)) + 100
    correction = vm.FlatField(
        {0: frames[0], 100: frames[100]}, full(100), flat_currents={0: 200, 100: 180}
    )
    assert_close(correction(frames, currents=currents), np.ones(frames.shape))


@pytest.mark.parametrize("interpolation", ["linear", "nearest"])
def test_equals_nabu(interpolation):
    frames = frames_for(USUAL).astype("float32")
    at = np.flatnonzero(USUAL == PROJECTION)
    flats, darks = {3: frames[3], 16: frames[16], 29: frames[29]}, {0: frames[0]}
    expected = NabuFlatField(frames[at].shape, flats, darks, at, interpolation).normalize_radios(
        frames[at]
    )
    assert_close(vm.FlatField(flats, darks, interpolation)(frames[at], at), expected)


@pytest.mark.parametrize(
    "options", [{}, {"hot_pixels": 0.01}, {"double_flat": True, "minus_log": True}]
)
def test_in_place(options):
    frames = frames_for(USUAL, (300, 400))
    correction = flat_field(frames, USUAL, **options)
    radios = frames[USUAL == PROJECTION].astype("float32")
    expected = correction(radios)
    assert_same(radios, frames[USUAL == PROJECTION].astype("float32"))
    assert correction(radios, out=radios) is radios
    assert_same(radios, expected)


def test_minus_log():
    radios = np.concatenate([np.geomspace(1e-8, 100, 5000), [0, -1, 1, np.nan, np.inf]]).astype(
        "float32"
    )[None]
    result = vm.FlatField(np.ones_like(radios), nan_value=None, minus_log=True)(radios)
    assert_close(result, -np.log(np.clip(radios.astype(float), 1e-6, 10)), 3e-7)


@given(shapes(3, 40, 70))
def test_hot_pixels_equal_nabus(shape):
    radios = np.random.default_rng(1).normal(1, 0.08, shape).astype("float32")
    peer = CCDFilter(shape, median_clip_thresh=0.1)
    expected = np.array([peer.median_clip_correction(radio.copy()) for radio in radios])
    assert_same(vm.FlatField(np.ones(shape[1:]), hot_pixels=0.1)(radios), expected)


def test_double_flat_field_removes_a_ring_and_does_not_depend_on_threads():
    frames = frames_for(USUAL, (200, 300)).astype("float32")
    frames[USUAL == PROJECTION, :, 40] *= 1.2
    frames[USUAL == PROJECTION, 5, 5] = 0
    plain = reference(frames, USUAL)
    mean = plain.mean(axis=0)
    result = correct(frames, USUAL, double_flat=True)
    assert_close(result, plain / np.where(mean > 0, mean, 1))
    assert_same(correct(frames, USUAL, double_flat=True, threads=1, memory="8M"), result)


def speckle(shape, seed=0):
    pattern = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 2.5)
    return 8000 * (1 + 0.1 * pattern / pattern.std())


def recovered_shift(quotient, flat, grid):
    """How far from `grid` the flat was sampled: a least-squares fit for each block."""

    def at(offset):
        return ndimage.map_coordinates(
            flat, grid + np.reshape(offset, (2, 1, 1)), order=3, mode="nearest"
        )

    slopes = np.stack([(at(step) - at(-step)) / 0.2 for step in 0.1 * np.eye(2)], axis=-1)
    change = quotient - at([0, 0])
    height, width = flat.shape
    blocks = [
        np.s_[y : y + 40, x : x + 40]
        for y in range(10, height - 49, 40)
        for x in range(10, width - 49, 40)
    ]
    return np.array(
        [np.linalg.lstsq(slopes[b].reshape(-1, 2), change[b].ravel())[0] for b in blocks]
    )


@pytest.mark.parametrize("shape", [(300, 400), (517, 333)])
@pytest.mark.parametrize(("base", "bend"), [((0.6, -1.3), 0), ((-4.4, 7.5), 0), ((0.3, 0.2), 1)])
def test_a_known_shift_of_the_flat_is_recovered(shape, base, bend):
    flat = speckle(shape)
    y, x = np.indices(shape)
    grid = np.array(
        [y + base[0] + bend * np.sin(x / 400), x + base[1] + bend * (y / 400 - x / 900)]
    )
    sample = np.exp(-0.003 * np.sqrt(np.maximum(120**2 - (x - 190) ** 2, 0))) * np.where(
        y > 140, 0.8, 1
    )
    beam = ndimage.map_coordinates(flat, grid, order=3, mode="nearest")
    radio = np.random.default_rng(1).poisson(beam * sample)
    result = vm.FlatField(flat + 100, np.full(shape, 100), distortion=True)(radio + 100)
    errors = recovered_shift(radio / result, flat, grid)
    assert np.abs(errors).max() < 0.1
    inner = np.s_[10:-10, 10:-10]
    assert (result / sample)[inner].std() < 0.016 < (radio / flat / sample)[inner].std()


def test_a_tile_without_beam_takes_its_neighbours_shift():
    flat = speckle((320, 320))
    radio = ndimage.shift(flat, (-2, 3), mode="nearest")
    radio[110:210, 110:210] = speckle((100, 100), seed=5)
    moved = radio / vm.FlatField(flat, distortion=True)(radio)
    assert np.abs(moved / ndimage.shift(flat, (-2, 3), mode="nearest") - 1).max() < 0.01


def test_a_size_for_the_tiles_turns_the_distortion_on_unless_that_is_declined():
    flat = speckle((160, 160))
    radio = ndimage.shift(flat, (-2, 3), mode="nearest")
    assert np.abs(vm.FlatField(flat, distortion_tile=50)(radio) - 1).max() < 0.01
    assert_close(vm.FlatField(flat, distortion=False, distortion_tile=50)(radio), radio / flat)


def test_a_flat_without_pattern_is_not_moved(caplog):
    radio = speckle((80, 80))
    with caplog.at_level(logging.INFO, "voxmill"):
        assert_close(vm.FlatField(np.full((80, 80), 8000), distortion=True)(radio), radio / 8000)
    assert [record.code for record in caplog.records] == ["unmoved_flat"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vm.FlatField({}), "no flats"),
        (lambda: vm.FlatField(full(1), np.ones((3, 12))), "darks of position 0 are 3 x 12"),
        (lambda: vm.FlatField(full(1))(np.ones((2, 4, 11))), "radios are 4 x 11"),
        (lambda: vm.FlatField(full(1))(full(1), [1, 2]), "2 indices for 1 radio"),
        (lambda: vm.FlatField(full(1))(full(1), currents=200), "current of the flats is not known"),
        (
            lambda: vm.FlatField(full(1), flat_currents=[200])(full(1), 7, 0),
            "frame 7 has a ring current of 0",
        ),
        (lambda: vm.FlatField(full(1), interpolation="cubic"), "linear, nearest"),
        (lambda: vm.FlatField(full(1), distortion=True)(full(1)), "too small"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
