import logging

import numpy as np
import pytest
import tifffile
import voxmill as vm
from hypothesis import given
from hypothesis import strategies as st
from support import FLOATS, INTEGERS, assert_same, levels, noise, refusal, run, shapes


def reference(array, limits, gamma=1.0, ceiling=1.0, to=(0, 1)):
    u = (array.astype("float64") - limits[0]) / (limits[1] - limits[0])
    return to[0] + (to[1] - to[0]) * np.minimum(np.maximum(u, 0) ** gamma, ceiling or np.inf)


@given(
    shapes(4, 30, 100).filter(lambda shape: np.prod(shape) > 20),
    st.sampled_from(INTEGERS + FLOATS),
    st.sampled_from([(0, 1), (0.013, 0.77)]),
    st.sampled_from([1, 0.1, 0.7, 2.2]),
    st.sampled_from([1, 4, 0.5, None]),
    st.sampled_from([(0, 1), (0, 255), (-0.3, 0.1)]),
)
def test_normalize_follows_its_formula(shape, dtype, quantiles, gamma, ceiling, to):
    array = noise(shape, dtype)
    found = vm.asvolume(array).normalize(quantiles=quantiles, gamma=gamma, ceiling=ceiling, to=to)
    expected = reference(array, np.quantile(array.astype(float), quantiles), gamma, ceiling, to)
    assert found.dtype == "float32"
    np.testing.assert_allclose(
        found[...].astype(float) - to[0],
        expected - to[0],
        rtol=2e-6,
        atol=2e-7 * abs(to[0]) + 1e-12,
    )


@given(st.sampled_from(INTEGERS + FLOATS), st.integers(0, 1000), st.sampled_from([1, 0.7]))
def test_the_extremes_give_exactly_the_ends(dtype, seed, gamma):
    array = noise(50, dtype, seed)
    found = vm.normalize(array, (0.1, 0.7), gamma=gamma)
    assert (found[array.argmin()], found[array.argmax()]) == (np.float32(0.1), np.float32(0.7))
    assert (found.min(), found.max()) == (np.float32(0.1), np.float32(0.7))


@pytest.mark.parametrize(
    "array",
    [
        np.array([-3e38, 0, 3e38], "float32"),
        np.array([-1.7e308, 0, 1.7e308]),
        np.array([0, 2.0**-140, 2.0**-139], "float32"),
        np.array([1, 2, 3]) + 10**12,
    ],
)
def test_ranges_that_strain_a_float(array):
    assert vm.normalize(array).tolist() == [0, 0.5, 1]


@pytest.mark.parametrize("dtype", ["bool", "uint16", "float32", "float64"])
def test_a_constant_gives_the_lower_end(dtype):
    assert np.unique(vm.normalize(np.ones((9, 9), dtype), (2, 3))).tolist() == [2]


@pytest.mark.parametrize("gamma", [1, 2])
@pytest.mark.parametrize("dtype", FLOATS)
def test_values_that_are_not_finite_leave_the_others_alone(dtype, gamma):
    found = vm.normalize(np.array([1, np.inf, 3, np.nan, 5, -np.inf], dtype), gamma=gamma)
    np.testing.assert_array_equal(found, [0, 1, 0.5**gamma, np.nan, 1, 0])


def test_normalised_values_fill_an_unsigned_type():
    volume = vm.asvolume(np.array([[10, 20, 50]], "uint16"))
    assert volume.normalize().astype("uint8")[0].tolist() == [0, 64, 255]
    assert volume.normalize().stride(2).astype("uint64")[0].tolist() == [0, 2**64 - 1]
    assert volume.normalize(to=(0, 100)).astype("uint8")[0].tolist() == [0, 25, 100]


LAYOUTS = {
    "contiguous": lambda a: a,
    "fortran": np.asfortranarray,
    "strided": lambda a: a[::-1, 1::2, :2],
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "unaligned": lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
    "broadcast": lambda a: np.broadcast_to(a[:, :1], a.shape),
    "seven axes": lambda a: a.reshape(2, 2, 2, 3, 2, 5, 3).transpose(3, 0, 5, 2, 6, 1, 4)[
        ..., ::-1
    ],
    "no axis": lambda a: a[0, 0, 0, ...],
    "empty": lambda a: a[:0],
}


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, *FLOATS])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_array_functions_take_any_layout(layout, dtype):
    array = LAYOUTS[layout](noise((8, 30, 3), dtype))
    plain = np.array(array, dtype, order="C")
    assert_same(vm.to_float(array), array.astype("float32"))
    out = np.empty(array.shape, "float32")
    assert vm.normalize(array, out=out) is out
    assert_same(out, vm.normalize(plain))
    assert_same(vm.histogram(array)[0], vm.histogram(plain)[0])


@pytest.mark.parametrize("view", [lambda a: a, lambda a: a[::-1], lambda a: a.T])
def test_out_may_overlap_the_input(view):
    array = noise((700, 700), "float32")
    expected = vm.normalize(array)
    assert_same(vm.normalize(array, out=view(array)), expected)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (r"shape \(4,\) and dtype float32, but has \(5,\)", {"out": np.zeros(5, "f4")}),
        ("dtype float32, but has .* float64", {"out": np.zeros(4)}),
        ("but has .* >f4", {"out": np.zeros(4, ">f4")}),
        ("writable", {"out": np.frombuffer(bytes(16), "f4")}),
        ("must be an array", {"out": [0, 0, 0, 0]}),
        ("lower end first", {"to": (1, 0)}),
        ("lower one first", {"limits": (5, 2)}),
        ("lower quantile", {"quantiles": (0.9, 0.1)}),
        ("from 0 to 1, not 99", {"quantiles": (1, 99)}),
        ("two numbers", {"quantiles": 0.5}),
        ("not both", {"quantiles": (0, 1), "limits": (0, 1)}),
        ("gamma must be a positive", {"gamma": 0}),
        ("unexpected keyword", {"thread": 2}),
    ],
)
def test_refusals(words, options):
    with pytest.raises(vm.Error, match=words):
        vm.normalize(np.arange(4), **options)


def test_the_command_applies_its_steps_in_order(caplog):
    stack = noise((8, 40, 44)) // 16
    tifffile.imwrite("a.tif", stack)
    result = run(
        "convert", "a.tif", "b.zarr", "--dtype", "uint8", "--resample", "isotropic",
        "--bin", "1,2,2",
        "--gamma", 0.7, "--normalize", "0.01,0.99", "--crop", "x=4:", "--voxel-size", "4,1,1",
    )  # fmt: skip
    with caplog.at_level(logging.INFO, "voxmill"):
        volume = vm.open("a.tif", voxel_size=(4, 1, 1)).crop(x=slice(4, None))
        volume = volume.normalize(quantiles=(0.01, 0.99), gamma=0.7).bin((1, 2, 2))
    assert_same(levels("b.zarr")[0], volume.resample("isotropic").astype("uint8")[...])
    assert "read once more" in result.stderr
    assert "read once more" in caplog.text
    assert "exists" in refusal("convert", "a.tif", "b.zarr", "--normalize", "0,1")
    assert "not both" in refusal(
        "convert", "a.tif", "c.zarr", "--normalize", "0,1", "--limits", "0,9", status=2
    )
    assert "0 to 1" in refusal(
        "convert", "a.tif", "c.zarr", "--normalize", "1,99", "--dry-run", status=2
    )
