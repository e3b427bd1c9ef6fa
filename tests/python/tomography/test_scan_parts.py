"""What is read of a scan beside its frames, and what a user is told of its parts."""

import warnings
from pathlib import Path

import fabio
import h5py
import numpy as np
import pint
import pytest
import voxmill as vm
from nabu.resources.dataset_analyzer import analyze_dataset
from nabu.resources.nxflatfield import update_dataset_info_flats_darks
from nxtomo import NXtomo
from scans import (
    DARK,
    FLAT,
    PROJECTION,
    USUAL,
    assert_close,
    frames_for,
    reference,
    save_nxtomo,
    warns,
)
from support import assert_same, codes, info, levels, refusal, run

import zarr

FRAMES = frames_for(USUAL)
RADIOS, FLATS, DARKS = (FRAMES[kind == USUAL] for kind in (PROJECTION, FLAT, DARK))
CURRENTS = np.linspace(200, 180, len(USUAL))
UNITS = pint.get_application_registry()


def nxtomo_scan():
    scan = NXtomo()
    detector = scan.instrument.detector
    detector.data, detector.image_key_control = FRAMES, list(USUAL)
    detector.x_pixel_size = detector.y_pixel_size = 6.5 * UNITS.micrometer
    scan.sample.rotation_angle = np.arange(len(USUAL)) * UNITS.degree
    scan.energy = 19 * UNITS.keV
    return scan


def said(*arguments):
    return run("flatfield", arguments[0], "out.zarr", "--overwrite", *arguments[1:]).stderr


def remarks(scan, *flags):
    return codes("flatfield", scan, "out.zarr", "--overwrite", *flags)


def save_edf(frames):
    for name, frame in frames.items():
        fabio.edfimage.EdfImage(frame).write(f"{name}.edf")


@pytest.fixture
def loose():
    for name, frames in {"radios": RADIOS, "flats": FLATS, "darks": DARKS}.items():
        vm.asvolume(frames).write(f"{name}.tif")


def test_the_pixel_size_is_that_at_the_sample():
    scan = nxtomo_scan()
    scan.sample.x_pixel_size = scan.sample.y_pixel_size = 0.65 * UNITS.micrometer
    scan.save("scan.nx", "entry")
    said("scan.nx")
    for path in "scan.nx", "out.zarr":
        assert vm.open(path).scale[1:] == pytest.approx([analyze_dataset("scan.nx").pixel_size] * 2)
        assert vm.open(path).scale[1:] == (0.65, 0.65)


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"x_magnified_pixel_size": 0.5, "y_magnified_pixel_size": 0.25}, (0.25, 0.5)),
        ({"x_magnified_pixel_size": 0.5}, (1, 0.5)),
        ({"x_magnified_pixel_size": 0, "y_magnified_pixel_size": "unknown"}, (10, 5)),
    ],
)
def test_magnified_pixel_sizes(more, expected):
    save_nxtomo("scan.nx", FRAMES, USUAL, detector={"x_pixel_size": 5, "y_pixel_size": 10} | more)
    assert vm.open("scan.nx").scale[1:] == expected


@pytest.mark.parametrize("left_right", [False, True])
@pytest.mark.parametrize("up_down", [False, True])
@pytest.mark.parametrize("form", ["nxtomo", "esrf", "flags"])
def test_a_flip_is_stated_and_applied(form, left_right, up_down):
    if form == "nxtomo":
        scan = nxtomo_scan()
        scan.instrument.detector.set_transformation_from_lr_flipped(left_right)
        scan.instrument.detector.set_transformation_from_ud_flipped(up_down)
        scan.save("scan.nx", "entry")
    else:
        turns = {"transformations/rz": 180 * left_right, "transformations/ry": 180 * up_down}
        flags = {"x_flipped": left_right, "y_flipped": up_down}
        save_nxtomo("scan.nx", FRAMES, USUAL, detector=turns if form == "esrf" else flags)
    found = info("scan.nx")["scan"]
    assert (found["flipped_left_right"], found["flipped_up_down"]) == (left_right, up_down)
    for text in run("info", "scan.nx").stdout, said("scan.nx"):
        assert ("left-right" in text, "up-down" in text) == (left_right, up_down)
    expected = reference(FRAMES, USUAL)[:, :: -1 if up_down else 1, :: -1 if left_right else 1]
    assert_close(levels("out.zarr")[0], expected)


def test_binning_projections_by_a_single_factor_is_pointed_out():
    save_nxtomo("scan.nx", FRAMES, USUAL)
    results = {}
    for factors in "2", "2,2,2", "1,2,2", "2,2", "1":
        assert ("projections_binned" in remarks("scan.nx", "--bin", factors)) == (factors == "2")
        results[factors] = levels("out.zarr")[0]
    assert_same(results["2"], results["2,2,2"])
    assert_same(results["2,2"], results["1,2,2"])


@pytest.mark.parametrize(
    ("flats", "darks"), [("darks", "flats"), ("flats", "flats"), ("darks", "darks")]
)
def test_flats_that_are_no_brighter_than_the_darks(loose, flats, darks):
    flats, darks = f"{flats}.tif", f"{darks}.tif"
    parts = ("--flats", flats, "--darks", darks)
    assert "no brighter" in refusal("flatfield", "radios.tif", "out.zarr", *parts)
    assert "unlit_flats" in remarks("radios.tif", *parts, "--trust-scan", "--quiet")
    with pytest.raises(vm.Error, match="no brighter"):
        vm.open_scan("radios.tif", flats=flats, darks=darks).corrected[...]
    with warns("unlit_flats"):
        vm.FlatField(flats, darks, trust_scan=True)(RADIOS)


def test_a_narrow_beam_and_the_gaps_of_a_detector_are_sound():
    narrow = DARKS.copy()
    narrow[:, 10] = FLATS[:3, 10]
    gapped = [frames.astype("uint32") for frames in (FLATS, DARKS)]
    for frames in gapped:
        frames[:, 10] = 2**32 - 1
    with warnings.catch_warnings(action="error"):
        vm.FlatField(narrow, DARKS)(RADIOS)
        vm.FlatField(*gapped)(RADIOS)


@pytest.mark.parametrize(
    ("names", "advice"),
    [
        (["refHST0000", "refHST0017"], "@0 and @17, as in 'refHST0017.edf@17'"),
        (["ref0_0000", "ref1_0000", "ref0_0017", "ref1_0017"], "as in 'ref*_0017.edf@17'"),
        (["ref00", "ref01", "ref19", "ref20"], "@0 and @19."),
        (["ref0", "ref1", "ref3"], None),
        (["ref0_0017", "ref1_0017"], None),
        (["ref120000", "ref120100"], None),
    ],
)
def test_a_pattern_that_merges_runs(loose, names, advice):
    save_edf(dict(zip(names, FLATS)))
    arguments = "radios.tif", "--flats", "ref*.edf", "--darks", "darks.tif", "--quiet"
    assert ("runs_merged" in remarks(*arguments)) == bool(advice)
    if advice:
        (line,) = said(*arguments).splitlines()
        assert advice in line


def test_a_position_outside_the_scan(loose):
    assert "after it @17" in said("radios.tif", "--flats", "flats.tif@2000")
    assert "run_outside_scan" in remarks("radios.tif", "--flats", "flats.tif@2000")
    assert "run_outside_scan" not in remarks("radios.tif", "--flats", "flats.tif@18")


@pytest.mark.parametrize("unit", ["mA", None])
def test_the_reduced_frames_that_nabu_saves(unit):
    times = np.where(USUAL == FLAT, 0.2, 0.1)
    scan = nxtomo_scan()
    scan.instrument.detector.count_time = times * UNITS.second
    scan.control.data = CURRENTS * UNITS.milliampere
    scan.save("scan.nx", "entry")
    update_dataset_info_flats_darks(analyze_dataset("scan.nx"), True)
    if unit is None:
        with h5py.File("scan.nx", "a") as file:
            file["entry/control/data"].attrs.clear()
    assert not said(
        "scan.nx", "--flats", "scan_flats.hdf5", "--darks", "scan_darks.hdf5", "--quiet"
    )
    assert_close(levels("out.zarr")[0], reference(FRAMES, USUAL, CURRENTS * times), 1e-5)
    assert "Leave out @5" in refusal(
        "flatfield", "scan.nx", "o.zarr", "--flats", "scan_flats.hdf5@5"
    )


def test_reduced_darks_and_several_entries(loose):
    with h5py.File("reduced.h5", "w") as file:
        for entry in "ab":
            file.update({f"{entry}/darks/0": DARKS[0], f"{entry}/darks/16": DARKS[1]})
            file[f"{entry}/flats/0"] = FLATS[0]
    assert "::/a/flats" in refusal("flatfield", "radios.tif", "o.zarr", "--flats", "reduced.h5")
    scan = vm.open_scan("radios.tif", flats="reduced.h5::/b", darks="reduced.h5::/b")
    weights = np.linspace(0, 1, 17)[:, None, None]
    dark = (1 - weights) * DARKS[0] + weights * DARKS[1]
    assert_close(scan.corrected[...], (RADIOS - dark) / (FLATS[0] - dark[0]))


@pytest.mark.parametrize(
    ("head", "end", "encoding"),
    [("", "\n", "ascii"), ("# 17 angles\r\nangle (°)\r\n", " \r\n\r\n", "utf-16")],
)
def test_angles_from_a_text_file(head, end, encoding):
    save_nxtomo("scan.nx", FRAMES, USUAL)
    angles = np.arange(17) * 10.5 - 21
    Path("angles.txt").write_bytes((head + "".join(f"{a:+}{end}" for a in angles)).encode(encoding))
    assert "in steps of 10.5, from angles.txt" in said("scan.nx", "--angles", "angles.txt")
    assert zarr.open_group("out.zarr", mode="r").attrs["projections"]["angles"] == list(angles)
    assert_same(vm.open_scan("scan.nx", angles=Path("angles.txt")).angles, angles)


def test_text_that_is_no_list_of_degrees():
    save_nxtomo("scan.nx", FRAMES, USUAL)
    for text, cause in {"0\n9°\n": "line 2 has '9°'", "0 0\n": "line 1", "": "no numbers"}.items():
        Path("angles.txt").write_text(text)
        assert cause in refusal("flatfield", "scan.nx", "o.zarr", "--angles", "angles.txt")
    np.savetxt("angles.txt", np.linspace(0, np.pi, 17))
    assert "angles_from_radians" in remarks("scan.nx", "--angles", "angles.txt")


def test_a_run_and_a_dry_run_say_what_they_use():
    save_nxtomo("scan.nx", FRAMES, USUAL, currents=CURRENTS)
    plan = run("flatfield", "scan.nx", "out.zarr", "--angles", "0:180", "--dry-run").stdout
    for text in plan, said("scan.nx", "--angles", "0:180"):
        assert "4 at position 3; 5 at position 16; 2 at position 29, from scan.nx" in text
        assert "3 at position 0, from scan.nx" in text
        assert "for flats, from /entry/control/data" in text
        assert "0 to 180 degrees in steps of 11.25" in text
    assert "bad_pixels" not in remarks("scan.nx")
    assert said("scan.nx", "--quiet") == ""
