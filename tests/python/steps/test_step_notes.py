"""What convert says when its steps or its names are probably a mistake, and only then."""

import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
import voxmill as vm
from support import assert_same, levels, noise, refusal, run

SHAPE = (12, 200, 260)


def notes(array, *flags, out="out.tif"):
    vm.asvolume(array, scale=(2, 1, 1), unit="um").write("in.zarr", overwrite=True)
    lines = run("convert", "in.zarr", out, *flags).stderr.splitlines()
    return "\n".join(line for line in lines if "note:" in line or "warning:" in line)


def gaussian(mean, deviation):
    return np.random.default_rng(0).normal(mean, deviation, SHAPE).astype("float32")


def spot(background, value, dtype="uint16"):
    array = np.full(SHAPE, background, dtype)
    array[1:4, 150:180, 10:30] = value
    return array


@pytest.mark.parametrize("out", ["out.tif", "out.zarr"])
@pytest.mark.parametrize(
    ("array", "dtype", "words"),
    [
        (gaussian(0, 0.001), "uint16", "little is left"),
        (gaussian(0.7, 0.1), "uint16", "little is left"),
        (spot(100, 3000), "uint8", "clipped: a sample has values from 100 to 3000"),
        (spot(100, -50, "int16"), "uint16", "clipped: a sample has values from -50 to 100"),
    ],
)
def test_a_cast_that_destroys_the_data_says_so(array, dtype, words, out):
    said = notes(array, "--dtype", dtype, out=out)
    assert words in said
    assert "--normalize" in said
    written = tifffile.imread(out) if out.endswith(".tif") else levels(out)[0]
    assert_same(written, np.rint(array).clip(0, np.iinfo(dtype).max).astype(dtype))


@pytest.mark.parametrize(
    ("array", "flags"),
    [
        (spot(0, 1, "float32"), ["--dtype", "uint8"]),
        (spot(3, 255), ["--dtype", "uint8"]),
        (gaussian(1000, 30), ["--dtype", "uint16"]),
        (gaussian(0, 0.001), ["--limits", "-0.003,0.003", "--dtype", "uint8"]),
        (spot(100, 3000), ["--crop", "z=6:", "--dtype", "uint8"]),
        (spot(100, 3000), ["--resample", "isotropic"]),
    ],
)
def test_sound_steps_have_no_note(array, flags):
    assert notes(array, *flags) == ""


def test_the_note_on_a_cast_does_not_depend_on_tiles():
    array = gaussian(200, 40)
    whole = notes(array, "--dtype", "uint8")
    assert whole == notes(array, "--dtype", "uint8", "--chunks", "5,33,70", out="out.zarr")
    share = float(re.search(r"about (\S+)%", whole)[1])
    assert share == pytest.approx(100 * np.mean(array > 255.5), rel=0.1)


def test_normalised_values_do_not_fill_a_signed_type():
    assert "rounded to 0 or 1" in notes(noise(SHAPE), "--normalize", "0,1", "--dtype", "int16")


def test_equal_quantiles():
    assert "both 100, so every voxel" in notes(spot(100, 3000), "--normalize", "0.01,0.99")


def test_the_printed_limits_repeat_the_result():
    array = gaussian(0, 0.001)
    limits = re.search(r"as with --limits (\S+)\.$", notes(array, "--normalize", "0.01,0.99"), re.M)
    expected = np.quantile(array.astype(float), (0.01, 0.99))
    assert [float(text) for text in limits[1].split(",")] == pytest.approx(expected)
    notes(array, "--limits", limits[1], out="again.tif")
    assert_same(tifffile.imread("again.tif"), tifffile.imread("out.tif"))


@pytest.mark.parametrize("size", ["2,0.002,0.002", "2,2000,2000"])
def test_a_voxel_size_in_the_wrong_unit(size):
    said = notes(spot(0, 1), "--resample", size, "--dry-run", out="out.zarr")
    assert "the input has z 2 micrometer, y 1 micrometer" in said


@pytest.mark.parametrize(("out", "noted"), [("p_%04d.tif", True), ("50%.tif", False)])
def test_an_output_is_no_pattern(out, noted):
    assert ("not a file for each plane" in notes(spot(0, 1), out=out)) == noted


def test_a_pattern_that_the_shell_expanded():
    Path("planes").mkdir()
    names = [f"planes/z{z}.tif" for z in range(4)]
    for name in names:
        tifffile.imwrite(name, noise((4, 5)))
    for words in (["convert", *names, "out.zarr"], ["stats", "--bins", 4, *names]):
        assert "in quotes, as in 'planes/*.tif'" in refusal(*words, status=2)
    assert "quotes" not in refusal("convert", names[0], "a.zarr", "b.zarr", status=2)


def test_a_pair_needs_its_comma():
    assert "with a comma" in refusal("convert", "a.tif", "b.tif", "--limits", 1, 2, status=2)
