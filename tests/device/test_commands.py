"""Whole commands on a device give what they give on the CPU, whose results are tested elsewhere."""

import json
import multiprocessing
import os
import subprocess

import matching_reference as reference
import numpy as np
import pytest
import voxmill as vm
from numpy.testing import assert_allclose, assert_array_equal
from scans import USUAL, frames_for, save_nxtomo
from scipy.spatial.transform import Rotation


def run(*arguments):
    command, variables = ["voxmill", *map(str, arguments)], os.environ | {"VOXMILL_CODES": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=variables)
    assert result.returncode == 0, result.stderr
    return result


def remarks_with(code, text):
    return [line for line in text.splitlines() if line.endswith(f"[{code}]")]


def noise(shape, dtype="uint16", seed=0):
    return np.random.default_rng(seed).uniform(0, 4000, shape).astype(dtype)


def kernels_in(profile):
    table = profile.split("\non the device")[1:]
    return {line[:20].strip() for part in table for line in part.split("\n\n")[0].splitlines()[1:]}


@pytest.mark.parametrize(
    ("flags", "kernels"),
    [
        ("", {"block_mean", "copy to the device", "copy from the device"}),
        ("--method mode --chunks 8,32,32", {"block_rank"}),
        ("--method cubic --factors 1.5", {"resample", "convert"}),
        (
            "--normalize 0.01,0.99 --gamma 0.7 --dtype uint8 --bin 1,2,3",
            {"count_values", "normalize_voxels"},
        ),
    ],
)
def test_convert(device, flags, kernels):
    vm.asvolume(noise((37, 130, 301))).write("in.tif")
    common = ("--levels", 3, *flags.split())
    run("convert", "in.tif", "cpu.zarr", *common)
    profile = run("convert", "in.tif", "gpu.zarr", *common, "--device", device, "--profile").stderr
    assert kernels <= kernels_in(profile)
    assert "steps on the CPU" not in kernels_in(profile)
    for level in range(3):
        found, expected = (vm.open(name, level)[...] for name in ("gpu.zarr", "cpu.zarr"))
        assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("dtype", ["uint16", "float32", "int64"])
def test_stats(device, dtype):
    voxels = noise((9, 200, 301), dtype)
    vm.asvolume(voxels).write("in.zarr", levels=1)
    common = ("stats", "in.zarr", "--json", "--bins", 1000, "--quantiles", "0.01,0.5")
    found = run(*common, "--device", device, "--profile")
    assert found.stdout == run(*common).stdout
    assert kernels_in(found.stderr) & {"count_values", "count_bins"}
    assert json.loads(found.stdout)["mean"] == pytest.approx(voxels.mean(dtype="float64"), 1e-12)


@pytest.mark.parametrize(
    "flags", ["", "--hot-pixels 0.01 --minus-log --double-flat", "--distortion", "--bin 2"]
)
def test_flatfield(device, flags):
    save_nxtomo(
        "scan.nx", frames_for(USUAL, (55, 75)), USUAL, currents=np.linspace(2, 1, len(USUAL))
    )
    common = ("--levels", 2, *flags.split())
    expected = run("flatfield", "scan.nx", "cpu.zarr", *common).stderr
    found = run("flatfield", "scan.nx", "gpu.zarr", *common, "--device", device, "--profile").stderr
    assert {"flat_field", "median_of_frames"} <= kernels_in(found)
    assert "steps on the CPU" not in kernels_in(found)
    assert remarks_with("bad_pixels", found) == remarks_with("bad_pixels", expected)
    assert remarks_with("bad_pixels", found) or "--hot-pixels" not in flags
    for level in range(2):
        assert_allclose(vm.open("gpu.zarr", level), vm.open("cpu.zarr", level), rtol=1e-6)


def test_match_finds_what_was_planted(device):
    tomogram = noise((24, 36, 40), "float32") / 8000
    particle, turned = reference.chiral_particle(11), vm.rotation_set(90)[7]
    reference.plant(tomogram, particle, turned, (11, 20, 27))
    vm.asvolume(tomogram, scale=10, unit="angstrom").write("tomogram.mrc")
    vm.asvolume(particle, scale=10, unit="angstrom").write("particle.mrc")
    common = ("tomogram.mrc", "particle.mrc", "--angular-step", 90)
    run("match", *common, "cpu", "--device", "cpu")
    profile = run("match", *common, "gpu", "--device", device, "--profile").stderr
    assert {"fft", "transform", "keep_best"} <= kernels_in(profile)
    found, expected = vm.open_match("gpu"), vm.open_match("cpu")
    assert_allclose(found.scores, expected.scores, atol=1e-5)
    assert np.unravel_index(found.scores.argmax(), tomogram.shape) == (11, 20, 27)
    assert found.rotation_index[11, 20, 27] == 7
    assert "about" in run("match", *common, "x", "--device", device, "--dry-run").stdout


@pytest.mark.parametrize(
    ("score", "stretch", "float64"),
    [("flc", 1, False), ("flc", 1.5, True), ("lcc", 1, False), ("mcc", 1.5, False)],
)
def test_scores_are_the_direct_sums(device, score, stretch, float64):
    tomogram, template = noise((12, 17, 21), "float32"), noise((7, 7, 8), "float32", 1)
    mask = reference.ball(template.shape, 3.3, stretch)
    kept = noise(tomogram.shape, seed=2) > 1000 if score == "mcc" else None
    rotations = Rotation.random(3, 0).as_matrix()
    options = {"score": score, "target_mask": kept, "float64": float64, "device": device}
    found = vm.match(tomogram, template, mask, rotations, **options)
    expected = np.max(
        [
            reference.scores(tomogram, template, mask, r, score, kept, stretch == 1)
            for r in rotations
        ],
        0,
    )
    tolerance = (1e-6 if float64 else 1e-4) * (abs(expected).max() if score == "lcc" else 1)
    assert_allclose(found.scores, expected, atol=tolerance, rtol=0)


def test_filters_give_the_scores_of_the_cpu(device):
    tomogram = vm.asvolume(noise((20, 24, 30), "float32"), scale=8, unit="angstrom")
    filters = {"tilts": [-40, -10, 20, 50], "dose": [9, 0, 3, 6], "defocus": 3, "whiten": True}
    arguments = tomogram, reference.chiral_particle(11), None, Rotation.random(5, 0).as_matrix()
    found, expected = (
        vm.match(*arguments, **filters, background=True, device=name).scores
        for name in (device, "cpu")
    )
    assert_allclose(found, expected, atol=1e-4, rtol=0)


def test_many_cells_on_several_threads(device):
    volume = vm.asvolume(noise((40, 300, 700))).normalize(limits=(0, 4000)).stride((1, 1, 2))
    volume = volume.resample(shape=(50, 300, 301)).astype("float16")
    assert_array_equal(volume.read(device=device, threads=3), volume.read())


def test_a_volume_that_gives_every_team_long_pieces(device, library):
    real = "DOUBLE_SOURCES" not in os.environ
    voxels = noise((161, 513, 1031) if real else (9, 129, 1031))
    for dtype in ("uint16", "float32"):
        here = voxels.astype(dtype)
        there = library.put(here)
        for steps in (
            lambda v: v.bin((2, 2, 2)),
            lambda v: v.bin((1, 2, 2)),
            lambda v: v.normalize(limits=(0, 4000), gamma=0.7).astype("float16"),
            lambda v: v.resample(shape=(v.shape[0] - 2, v.shape[1], 1000)),
        ):
            assert_array_equal(steps(vm.asvolume(there)).read(), steps(vm.asvolume(here)).read())


def _normalize_on(device):
    try:
        return vm.normalize(np.arange(3), device=device).tolist()
    except vm.Error as error:
        return str(error)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_is_told_to_use_spawn(device):
    assert _normalize_on(device) == [0, 0.5, 1]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert "spawn" in pool.apply(_normalize_on, (device,))
        assert pool.apply(_normalize_on, ("auto",)) == [0, 0.5, 1]
