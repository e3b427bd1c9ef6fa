import numpy as np
import pytest
import voxmill as vm
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import METHODS, assert_same, downsample, noise, save_zarr, shapes

INTERPOLATIONS = ["nearest", "linear", "cubic"]


@pytest.mark.full("PyTorch, a download of gigabytes")
@given(shapes(12, 30, 50), shapes(25, 40, 70), st.sampled_from(["float32", "float64"]))
def test_linear_without_antialias_is_pytorch(shape, target, dtype):
    import torch

    array = noise(shape, dtype)
    found = vm.asvolume(array).resample(shape=target, antialias=False)[...]
    tensor = torch.from_numpy(array).double()[None, None]
    expected = torch.nn.functional.interpolate(
        tensor, target, mode="trilinear", align_corners=False
    )
    np.testing.assert_allclose(found, expected[0, 0], atol=1e-4 if dtype == "float32" else 1e-11)


@given(shapes(90, 90), shapes(120, 120), st.sampled_from(["linear", "cubic"]))
def test_antialiased_is_pillow(shape, target, method):
    image = noise(shape, "float32")
    kernel = {"linear": Image.Resampling.BILINEAR, "cubic": Image.Resampling.BICUBIC}[method]
    expected = np.asarray(Image.fromarray(image).resize(target[::-1], kernel))
    found = vm.asvolume(image).resample(shape=target, method=method)[...]
    np.testing.assert_allclose(found, expected, atol=2e-4)


@given(shapes(9, 20, 40), shapes(9, 30, 60))
def test_nearest_copies_values(shape, target):
    labels = noise(shape, "uint64")
    picks = [(2 * np.arange(m) + 1) * n // (2 * m) for n, m in zip(shape, target)]
    assert_same(vm.asvolume(labels, label=True).resample(shape=target)[...], labels[np.ix_(*picks)])


@pytest.mark.parametrize("dtype", ["uint16", "int32", "float32"])
@pytest.mark.parametrize("target", [(3, 7, 11), (23, 50, 71)])
@pytest.mark.parametrize("method", INTERPOLATIONS)
def test_a_constant_stays_exactly(method, target, dtype):
    save_zarr("a.zarr", np.full((10, 21, 32), 1000, dtype), chunks=(4, 8, 8))
    found = vm.open("a.zarr").resample(shape=target, method=method)[...]
    assert_same(found, np.full(target, 1000, dtype))


def test_integers_round_and_saturate():
    volume = vm.asvolume(np.array([[0, 0, 255, 255]], "uint8"))
    exact = volume.astype("float64").resample(shape=(1, 11), method="cubic")[...]
    assert exact.min() < 0
    assert_same(
        volume.resample(shape=(1, 11), method="cubic")[...],
        exact.clip(0, 255).round().astype("uint8"),
    )


def test_values_that_are_not_finite_reach_only_their_neighbours():
    row = np.array([1, 1, 1, np.nan, 1, 1, 1, np.inf, 1], "float32")
    found = vm.asvolume(row).resample(shape=27)[...]
    assert np.flatnonzero(np.isnan(found)).tolist() == list(range(8, 13))
    assert np.flatnonzero(found == np.inf).tolist() == list(range(20, 25))


def test_the_size_is_rounded_and_the_scale_is_the_true_one():
    volume = vm.asvolume(np.zeros((10, 7, 7)), scale=(0.3, 0.1, 0.1))
    assert volume.resample("isotropic").shape == (30, 7, 7)
    other = volume.resample((0.3, 0.3, 5))
    assert other.shape == (10, 2, 1)
    assert other.scale == pytest.approx((0.3, 0.35, 0.7))


@pytest.mark.parametrize(
    "step",
    [lambda v: v.resample(shape=(96, 13, 61)), lambda v: v.bin((2, 4, 1)), lambda v: v.stride(2)],
)
def test_a_spot_keeps_its_world_position(step):
    scale, start, centre = np.array([2, 0.5, 1]), np.array([5, -3, 0]), np.array([28.1, 6.4, 21.7])
    world = np.moveaxis(np.indices((24, 40, 44)), 0, -1) * scale + start
    spot = np.exp(-(((world - centre) / scale) ** 2).sum(-1) / 18)
    volume = step(vm.asvolume(spot, scale=scale, translation=start))
    index = (np.indices(volume.shape) * volume[...]).sum((1, 2, 3)) / volume[...].sum()
    np.testing.assert_allclose(volume.translation + index * volume.scale, centre, atol=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_bin_is_tensorstore(method):
    array = noise((2, 9, 20, 31), "int16") // 9000
    assert_same(
        vm.asvolume(array).bin((2, 3, 4), method)[...], downsample(array, (1, 2, 3, 4), method)
    )


steps = st.one_of(
    st.builds(lambda s, m, a: lambda v: v.resample(shape=s, method=m, antialias=a),
              shapes(30, 50, 70), st.sampled_from(INTERPOLATIONS), st.booleans()),
    st.builds(lambda f: lambda v: v.bin(f), shapes(3, 3, 3)),
    st.builds(lambda f: lambda v: v.stride(f), shapes(3, 3, 3)),
    st.just(lambda v: v.normalize(quantiles=(0.1, 0.9), gamma=0.7)),
    st.just(lambda v: v.astype("float16")),
    st.just(lambda v: v.crop(y=slice(v.shape[2] // 3, None))),
)  # fmt: skip


@given(st.lists(steps, min_size=1, max_size=4), st.data())
def test_a_window_equals_the_same_window_of_the_whole(chain, data):
    array = noise((2, 14, 33, 47)) // 2
    save_zarr("a.zarr", array, chunks=(1, 5, 16, 16))
    stored, in_memory = vm.open("a.zarr"), vm.asvolume(array)
    for step in chain:
        stored, in_memory = step(stored), step(in_memory)
    whole = in_memory[...]
    for _ in range(5):
        window = tuple(data.draw(st.slices(n)) for n in whole.shape)
        assert stored[window].tobytes() == whole[window].tobytes()


@pytest.mark.parametrize(
    ("words", "action"),
    [
        ("either", lambda v: v.resample()),
        ("positive", lambda v: v.resample((1, 0, 1))),
        ("each of z, y, x", lambda v: v.resample((1, 1))),
        ("cannot be resampled", lambda v: v.resample(1e-12)),
        ("nearest, linear, cubic", lambda v: v.resample(2, method="sinc")),
        ("nearest", lambda v: v.astype(bool).resample(2, method="linear")),
        ("whole numbers", lambda v: v.bin(1.5)),
        ("positive", lambda v: v.stride(0)),
    ],
)
def test_refusals(words, action):
    with pytest.raises(vm.Error, match=words):
        action(vm.asvolume(np.zeros((4, 4, 4))))
