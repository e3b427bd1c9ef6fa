"""Angles that cannot be true, and what a Data Exchange file says beside its frames."""

import warnings
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
import voxmill as vm
from scans import PROJECTION, USUAL, frames_for, save_nxtomo, warns
from support import info, refusal, run

FRAMES = frames_for(USUAL)
DEGREES = np.arange(17) * 180 / 17
BEAM = np.random.default_rng(0).uniform(3000, 5000, (9, 14))
SAMPLE = np.random.default_rng(1).uniform(0.3, 0.8, (12, 9, 14))


def save(angles, unit="degree"):
    save_nxtomo("scan.nx", FRAMES, USUAL, angles=angles, unit=unit)


@pytest.mark.parametrize("degrees", [DEGREES, np.linspace(-180, 180, 17), DEGREES[::-1]])
def test_radians_without_a_unit_are_converted(degrees):
    save(np.radians(degrees), "")
    np.savetxt("angles.txt", np.radians(degrees))
    for given in None, "angles.txt", "::/entry/sample/rotation_angle":
        with warns("angles_from_radians"):
            np.testing.assert_allclose(vm.open_scan("scan.nx", angles=given).angles, degrees)


@pytest.mark.parametrize(
    ("angles", "unit", "cause"),
    [
        (np.linspace(0, 2, 17), "", "may be radians"),
        (np.radians(DEGREES), "degree", "as radians do"),
        (np.zeros(17), "degree", "are all 0"),
    ],
)
def test_angles_in_doubt_are_refused(angles, unit, cause):
    save(angles, unit)
    assert cause in refusal("flatfield", "scan.nx", "out.zarr")
    assert cause in run("info", "scan.nx").stdout
    assert info("scan.nx")["scan"]["angles"] is None
    np.testing.assert_allclose(vm.open_scan("scan.nx", angles=DEGREES).angles, DEGREES)
    np.testing.assert_allclose(vm.open_scan("scan.nx", trust_scan=True).angles, angles)


def test_a_few_degrees_that_are_called_so_are_sound():
    save(np.linspace(0, 2, 17))
    assert vm.open_scan("scan.nx").angles[-1] == 2
    with pytest.raises(vm.Error, match="as radians do"):
        vm.open_scan("scan.nx", angles=np.radians(DEGREES))


@pytest.mark.parametrize("source", ["file", "text", "array"])
def test_a_projection_without_an_angle_is_refused(source):
    angles = np.where(USUAL == PROJECTION, np.arange(31.0), np.nan)
    angles[9] = np.nan
    save(angles if source == "file" else DEGREES)
    np.savetxt("angles.txt", angles)
    given = {"file": None, "text": "angles.txt", "array": angles}[source]
    with pytest.raises(vm.Error, match="frame 9") as refused:
        vm.open_scan("scan.nx", angles=given)
    assert (refused.value.code, refused.value.option) == ("missing_angles", "skip_frames=9:10")
    assert list(vm.open_scan("scan.nx", angles=given, skip_frames=9).angles[:3]) == [7, 8, 10]


@pytest.mark.parametrize(
    ("minus", "encoding"), [("\u2212", "utf-8"), ("\u2013", "cp1252"), ("\u2011", "utf-16")]
)
def test_typographic_minus_signs(minus, encoding):
    save(DEGREES)
    angles = np.arange(17) * 7.5 - 60
    text = "angle 1\n" + "".join(f"\u00a0{angle}\n" for angle in angles).replace("-", minus)
    Path("angles.txt").write_text(text, encoding)
    assert list(vm.open_scan("scan.nx", angles="angles.txt").angles) == list(angles)
    Path("angles.txt").write_text("~60\n" + text, encoding)
    with pytest.raises(vm.Error, match="line 1"):
        vm.open_scan("scan.nx", angles="angles.txt")


def open_files(names, angles):
    Path("radios").mkdir(exist_ok=True)
    for name in names:
        tifffile.imwrite(f"radios/{name}.tif", FRAMES[7])
    tifffile.imwrite("flat.tif", FRAMES[3])
    with warnings.catch_warnings(action="ignore"):
        return vm.open_scan("radios", flats="flat.tif", angles=angles)


GOLDEN = np.arange(7) * 111.246 % 180
TILTS = [0, 3, -3, -6, 6, 9, -9]


@pytest.mark.parametrize(
    ("names", "angles"),
    [
        ([f"ct_{a:07.3f}_{i:04}".replace(".", "_") for i, a in enumerate(GOLDEN)], GOLDEN),
        ([f"p{a:06.2f}deg" for a in GOLDEN], GOLDEN),
        ([f"tilt_{a}" for a in TILTS], TILTS),
        ([f"tilt_{a}" for a in TILTS], sorted(TILTS)),
        ([f"step{round(50 * a):05}_{i}" for i, a in enumerate(GOLDEN)], GOLDEN),
    ],
)
def test_files_named_by_angle_are_not_paired_wrongly(names, angles):
    with pytest.raises(vm.Error) as refused:
        open_files(names, angles)
    assert refused.value.code == "angles_in_other_order"


@pytest.mark.parametrize(
    ("names", "angles"),
    [
        ([f"ct_{a:07.3f}_{i:04}" for i, a in enumerate(GOLDEN)], sorted(GOLDEN)),
        ([f"ct_{i:04}_{a:.3f}" for i, a in enumerate(GOLDEN)], GOLDEN),
        ([f"p{i}" for i in range(7)], [0, 2, 4, 6, 1, 3, 5]),
    ],
)
def test_files_in_the_order_of_their_angles_are_sound(names, angles):
    assert list(open_files(names, angles).angles) == list(angles)


def save_exchange(fields, sample=SAMPLE):
    usual = {
        "exchange/data": 100 + BEAM * sample,
        "exchange/data_white": np.array([100 + BEAM] * 2),
        "exchange/data_dark": np.full((2, *BEAM.shape), 100),
    }
    with h5py.File("scan.h5", "w") as file:
        file.update({path: a for path, a in (usual | fields).items() if a is not None})


def assert_gives_the_sample(path="scan.h5", **options):
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(vm.open_scan(path, **options).corrected, SAMPLE, 1e-5)


@pytest.mark.parametrize("name", ["dark_field_value", "value"])
@pytest.mark.parametrize("dark", ["zeros", "unwritten", "absent", "taken"])
def test_the_stated_dark_stands_in_for_a_placeholder(dark, name):
    frames = {"zeros": np.zeros((1, 9, 14)), "taken": np.full((1, 9, 14), 100)}.get(dark)
    value = 7 if dark == "taken" else 100
    save_exchange(
        {"exchange/data_dark": frames, f"process/acquisition/dark_fields/{name}": [value]}
    )
    if dark == "unwritten":
        with h5py.File("scan.h5", "a") as file:
            file.create_dataset("exchange/data_dark", (1, 9, 14), "uint16", chunks=(1, 9, 14))
    assert_gives_the_sample()


def test_the_stated_flat_stands_in_for_a_placeholder():
    stated = {"process/acquisition/flat_fields/flat_field_value": [2100]}
    save_exchange(
        {"exchange/data": 100 + 2000 * SAMPLE, "exchange/data_white": np.zeros((1, 9, 14))} | stated
    )
    assert_gives_the_sample()


@pytest.mark.parametrize(
    "fields",
    [
        {"exchange/theta": np.arange(12) * 15, "exchange/theta_white": [0, 0, 180, 180]},
        {"exchange/theta": 90 - np.arange(12) * 30, "exchange/theta_white": [90, 90, -270, -270]},
        {"exchange/theta_white": [0, 0, 180, 180]},
        {"process/acquisition/flat_fields/num_flat_fields": [2]},
    ],
)
def test_flats_before_and_after(fields):
    flats = 100 + BEAM * np.reshape([1, 1, 0.7, 0.7], (4, 1, 1))
    decay = 1 - 0.3 * np.arange(12)[:, None, None] / 12
    save_exchange(fields | {"exchange/data_white": flats}, SAMPLE * decay)
    assert_gives_the_sample()


@pytest.mark.parametrize("prefix", ["rotation_", ""])
def test_angles_from_a_start_and_a_step(prefix):
    rotation = "process/acquisition/rotation"
    fields = {f"{rotation}/{prefix}start": [-90.0], f"{rotation}/{prefix}step": [15.0]}
    save_exchange(fields)
    assert list(vm.open_scan("scan.h5").angles) == list(range(-90, 90, 15))
    save_exchange(fields | {"exchange/theta": np.arange(12)})
    assert list(vm.open_scan("scan.h5").angles) == list(range(12))
    save_exchange(fields | {f"{rotation}/num_angles": [13]})
    with warns("angles_unknown", "dropped"):
        assert vm.open_scan("scan.h5").angles is None


@pytest.mark.parametrize(("choice", "light"), [(b"Different", 0.5), (b"Same", 1)])
def test_the_exposure_time_of_the_flats(choice, light):
    save_exchange(
        {
            "exchange/data_white": np.array([100 + light * BEAM]),
            "measurement/instrument/detector/exposure_time": [0.2],
            "process/acquisition/flat_fields/flat_exposure_time": [0.1],
            "process/acquisition/flat_fields/different_flat_exposure": np.array([choice], "S256"),
        }
    )
    assert_gives_the_sample()


@pytest.mark.parametrize(
    ("fields", "size", "unit"),
    [
        ({"detection_system/objective/resolution": [0.69]}, (0.69, 0.69), "micrometer"),
        (
            {"detector/actual_pixel_size_x": 1e-6, "detector/actual_pixel_size_y": 2e-6},
            (2e-6, 1e-6),
            "meter",
        ),
        ({}, (3.45, 3.45), "micrometer"),
    ],
)
def test_the_pixel_size_of_data_exchange(fields, size, unit):
    fields = fields | {"detector/pixel_size": [3.45]}
    save_exchange({f"measurement/instrument/{path}": value for path, value in fields.items()})
    with h5py.File("scan.h5", "a") as file:
        file["measurement/instrument/detector/pixel_size"].attrs["units"] = "microns"
    corrected = vm.open_scan("scan.h5").corrected
    assert (corrected.scale[1:], corrected.units[1:]) == (size, (unit, unit))
