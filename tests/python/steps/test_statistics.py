import json
import xml.etree.ElementTree as ET
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import tifffile
import voxmill as vm
from hypothesis import given
from hypothesis import strategies as st
from support import (
    FLOATS,
    INTEGERS,
    assert_same,
    codes,
    noise,
    ome,
    peak_memory,
    refusal,
    run,
    save_zarr,
    shapes,
)

import zarr

USUAL = [0.0, 0.001, 0.01, 0.1, 0.9, 0.99, 0.999, 1.0]
dtypes = st.sampled_from(INTEGERS + FLOATS)
seeds = st.integers(0, 1000)


def varied(shape, dtype, seed):
    """All over the type's range, or with many equal values, or far from zero and close together."""
    values = noise(shape, dtype, seed)
    if seed % 3 == 1:
        return values % 7 - (3 if values.dtype.kind != "u" else 0)
    return values % 100 + 10**6 if seed % 3 == 2 and values.itemsize > 2 else values


@given(shapes(12, 90, 200), dtypes, seeds, st.lists(st.floats(0, 1), max_size=30))
def test_statistics_equal_numpy(shape, dtype, seed, quantiles):
    array = varied(shape, dtype, seed)
    exact = array.astype("float64")
    found = vm.asvolume(array).statistics(quantiles, memory="16M")
    assert (found.count, found.nan, found.min, found.max) == (
        array.size,
        0,
        exact.min(),
        exact.max(),
    )
    assert found.mean == pytest.approx(exact.mean(), rel=1e-13, abs=1e-13 * exact.std())
    assert found.std == pytest.approx(exact.std(), rel=1e-9)
    assert [found.quantiles[q] for q in quantiles] == np.quantile(exact, quantiles).tolist()


@pytest.mark.parametrize("base", [2**62, -(2**62), 0])
def test_the_deviation_of_large_integers_is_exact(base):
    array = np.array([-3, -1, -1, 4, 9] * 1000, "int64") + base
    variance = Fraction(108, 5) - Fraction(8, 5) ** 2
    assert vm.asvolume(array).statistics().std == pytest.approx(float(variance) ** 0.5, rel=1e-14)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_no_digit_depends_on_chunks_or_threads(dtype):
    array = noise((20, 200, 300), dtype)
    save_zarr("a.zarr", array, chunks=(7, 33, 50))
    a = vm.asvolume(array).statistics(threads=1)
    b = vm.open("a.zarr").statistics(threads=5)
    assert (a.mean, a.std) == (b.mean, b.std)


@given(shapes(5, 60, 300), dtypes, seeds, st.integers(1, 700), st.none() | st.tuples(seeds, seeds))
def test_histograms_equal_numpy(shape, dtype, seed, bins, limits):
    array = varied(shape, dtype, seed)
    limits = limits and (-limits[0] / 10, limits[1] / 7)
    try:
        expected = np.histogram(array.astype("float64"), bins, limits)
    except ValueError:  # a constant so large that NumPy finds no room for bins
        return
    for found, wanted in zip(vm.histogram(array, bins, limits), expected):
        assert_same(found, wanted)


@pytest.mark.parametrize("limits", [(0.1, 0.9), (-1e-3, 7e3), (1000, 1001), (1e-40, 3e-39)])
def test_floats_on_and_beside_every_edge(limits):
    edges = np.linspace(*limits, 301).astype("float32")
    array = np.concatenate([np.nextafter(edges, -np.inf), edges, np.nextafter(edges, np.inf)])
    assert_same(
        vm.histogram(array, 300, limits)[0], np.histogram(array.astype(float), 300, limits)[0]
    )


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
@pytest.mark.parametrize(("spacing", "warp"), [("log", np.log), ("asinh", np.arcsinh)])
def test_other_spacings(spacing, warp, dtype):
    array = (abs(noise((100, 100), "float64")) + 1).astype(dtype)
    counts, edges = vm.histogram(array, 40, spacing=spacing)
    assert (edges[0], edges[-1]) == (array.min(), array.max())
    np.testing.assert_allclose(warp(edges), np.linspace(warp(edges[0]), warp(edges[-1]), 41), 1e-12)
    assert_same(counts, np.histogram(array.astype(float), edges)[0])


@pytest.mark.parametrize("dtype", FLOATS)
def test_values_that_are_not_finite_are_counted_apart(dtype):
    array = np.tile(np.array([1, 2, np.nan, -np.nan, np.inf, -np.inf, 6], dtype), 10)
    found = vm.asvolume(array).statistics([0.5, 1], bins=5)
    assert (found.count, found.nan, found.infinite) == (50, 20, 20)
    assert (found.min, found.max, found.mean, found.quantiles) == (1, 6, 3, {0.5: 2, 1: 6})
    assert found.histogram.counts.tolist() == [10, 10, 0, 0, 10]
    assert (found.histogram.below, found.histogram.above) == (10, 10)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("size", [0, 50])
def test_no_finite_value(size, dtype):
    array = np.full((size, 3), np.nan, dtype)
    found = vm.asvolume(array).statistics([0.5])
    assert (found.count, found.nan) == (0, array.size)
    assert np.isnan([found.min, found.max, found.mean, found.std, found.quantiles[0.5]]).all()
    counts, edges = vm.histogram(array, 2)
    assert (counts.tolist(), edges.tolist()) == ([0, 0], [0, 0.5, 1])
    assert_same(vm.normalize(array), array.astype("float32"))


@pytest.mark.parametrize(
    ("array", "bins", "limits"),
    [
        (np.ones(40, "float32"), 10, (0.9, 1.1)),
        (np.arange(100), 100, (0, 100)),
        (np.full(9, 7), 3, None),
    ],
)
def test_values_on_edges_go_to_numpy_bins(array, bins, limits):
    for found, wanted in zip(
        vm.histogram(array, bins, limits), np.histogram(array.astype(float), bins, limits)
    ):
        assert_same(found, wanted)


def test_one_bright_column():
    image = np.zeros((300, 100), "uint16")
    image[:, 37] = 60000
    assert vm.asvolume(image).statistics([0.98, 0.995]).quantiles == {0.98: 0, 0.995: 60000}


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("count", [3, 10])
def test_channels(count, dtype):
    image = noise((40, 50, count), dtype)
    found = vm.asvolume(image, "yxc").statistics(0.3, bins=9, per_channel=True)
    counts, edges = vm.histogram(image, 9, channel_axis=-1)
    assert_same(found.histogram.counts, np.histogram(image.astype(float), 9)[0])
    assert len(found.channels) == count
    for c, channel in enumerate(found.channels):
        values = image[..., c].astype(float)
        assert channel.quantiles[0.3] == np.quantile(values, 0.3)
        assert_same(channel.histogram.counts, np.histogram(values, edges)[0])
        assert_same(counts[c], channel.histogram.counts)


@pytest.mark.parametrize(
    ("words", "action"),
    [
        ("from 0 to 1, not 1.5", lambda a: vm.asvolume(a).statistics([1.5])),
        ("from 0 to 1, not nan", lambda a: vm.asvolume(a).statistics([np.nan])),
        ("lower end first", lambda a: vm.histogram(a, range=(2, 1))),
        ("two numbers", lambda a: vm.histogram(a, range=(1, 2, 3))),
        ("bins must be", lambda a: vm.histogram(a, 0)),
        ("positive range", lambda a: vm.histogram(a, spacing="log")),
        ("linear, log or asinh", lambda a: vm.histogram(a, spacing="sqrt")),
        (r"shape \(256,\) and dtype int64", lambda a: vm.histogram(a, out=np.zeros(256))),
        ("complex", lambda a: vm.histogram(a + 1j)),
    ],
)
def test_refusals(words, action):
    with pytest.raises(vm.Error, match=words):
        action(np.arange(10.0))


def test_the_command_on_a_real_nucleus(data):
    path = data / "tiff/cells3d/nucleus.tif"
    values = tifffile.imread(path).astype(float)
    found = json.loads(
        run("stats", path, "--json", "--quantiles", "1e-5,0.5,1", "--bins", 7).stdout
    )
    assert (found["count"], found["nan"], found["min"], found["max"]) == (180000, 0, 711, 65535)
    assert found["mean"] == 1592195944 / 180000
    assert found["quantiles"] == {str(q): np.quantile(values, q) for q in (1e-5, 0.5, 1.0)}
    counts, edges = np.histogram(values, 7)
    assert found["histogram"] == {
        "counts": list(counts),
        "edges": list(edges),
        "below": 0,
        "above": 0,
    }
    text = run("stats", path).stdout
    assert "65535" in text
    assert "####" in text


@pytest.mark.parametrize("spacing", ["linear", "log", "asinh"])
def test_the_plot_has_labelled_axes_and_keeps_names_as_text(spacing):
    names = ["<b>&", "GFP"]
    tifffile.imwrite(
        "a&b.ome.tif",
        noise((2, 30, 30)) // 2 + 1,
        metadata={"axes": "CYX", "Channel": {"Name": names}},
    )
    run("stats", "a&b.ome.tif", "--plot", "h.svg", "--spacing", spacing)
    texts = {element.text for element in ET.parse("h.svg").iter("{http://www.w3.org/2000/svg}text")}
    assert {
        *names,
        "a&b.ome.tif",
        "voxels per bin",
        f"value (uint16, {spacing} spacing)",
        "10000",
    } <= texts
    assert "exists" in refusal("stats", "a&b.ome.tif", "--plot", "h.svg")


def stored(path):
    return zarr.open(path, mode="r").attrs["image_statistics"]["quantiles"]


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_the_writer_stores_quantiles_and_windows(version):
    image = noise((2, 9, 60, 70)) // np.array([1, 100], "uint16")[:, None, None, None]
    vm.asvolume(image).write("a.zarr", ome_version=version)
    assert stored("a.zarr") == {str(q): np.quantile(image.astype(float), q) for q in USUAL}
    for values, channel in zip(image, ome("a.zarr")["omero"]["channels"], strict=True):
        window = [channel["window"][key] for key in ("min", "start", "end", "max")]
        assert window == np.quantile(values.astype(float), [0, 0.001, 0.999, 1]).tolist()


def test_a_step_drops_the_stored_statistics_and_windows():
    vm.asvolume(noise((40, 100, 100))).write("a.zarr")
    vm.open("a.zarr").normalize(to=(-5, 5)).write("b.zarr")
    window = ome("b.zarr")["omero"]["channels"][0]["window"]
    assert "image_statistics" not in zarr.open("b.zarr").attrs
    assert (window["min"], window["max"]) == (-5, 5)
    assert -5 < window["start"] < -4.9 < 4.9 < window["end"] < 5


def test_stored_quantiles_come_first_unless_a_step_came_before():
    attributes = {"image_statistics": {"quantiles": {"0.10000001": 10, "1": 110}}}
    save_zarr("a.zarr", np.array([[0, 60, 120, 180]], "uint8"), attributes=attributes)
    volume = vm.open("a.zarr")
    assert volume.normalize(quantiles=(0.1, 1))[0].tolist() == [0, 0.5, 1, 1]
    assert volume.crop(x=slice(1, 4)).normalize(quantiles=(0, 1))[0].tolist() == [0, 0.5, 1]


def test_store():
    array = noise((5, 20, 20), "float32")
    vm.asvolume(array).write("a.zarr", levels=2)
    before = ome("a.zarr")
    run("stats", "a.zarr", "--store", "--quantiles", 0.25)
    assert stored("a.zarr") == {str(q): np.quantile(array.astype(float), q) for q in [*USUAL, 0.25]}
    assert ome("a.zarr") == before
    assert "level 0" in refusal("stats", "a.zarr", "--store", "--level", 1)
    assert "no steps" in refusal("stats", "a.zarr", "--store", "--crop", "z=0:2")


def test_memory_is_bounded():
    plane = noise((1024, 1024), "float32")
    tifffile.imwrite("a.tif", np.broadcast_to(plane, (40, 1024, 1024)))
    assert peak_memory("stats", "a.tif", "--memory", "48M", "--threads", 8) < 48 * 2**20
    assert "too_little_memory" in codes("stats", "a.tif", "--memory", "1M", status=1)
    assert list(Path().iterdir()) == [Path("a.tif")]


@pytest.mark.parametrize(("shape", "bins"), [((300, 1, 8, 8), 4096), ((1, 1, 8, 8), 10**6)])
def test_the_results_count_against_the_cap(shape, bins):
    save_zarr("a.zarr", noise(shape, "float64"))
    arguments = ("stats", "a.zarr", "--bins", bins, "--json", "--memory")
    cap = codes(*arguments, "40M", status=1)["too_little_memory"].removeprefix("memory=")
    assert peak_memory(*arguments, cap) < int(cap.removesuffix("M")) * 2**20


def test_a_crop_gets_a_window_of_its_own():
    vm.asvolume(np.arange(64, dtype="uint8").reshape(4, 4, 4)).write("a.zarr")
    vm.open("a.zarr").crop(z=0).write("b.zarr")
    assert ome("b.zarr")["omero"]["channels"][0]["window"]["max"] == 15


def test_rows_outside_the_histogram_are_labelled():
    vm.asvolume(np.array([[-np.inf, 1, 2, np.inf]], "float32")).write("a.zarr")
    rows = [line.split() for line in run("stats", "a.zarr").stdout.splitlines()]
    assert ["-inf", "1", "1", "below", "the", "range"] in rows
    assert rows[-1] == ["2", "inf", "1", "above", "the", "range"]
