import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import fabio
import h5py
import hdf5plugin
import mrcfile
import numpy as np
import pint
import pytest
import tifffile
import voxmill as vm
from nxtomo import NXtomo
from nxtomo.nxobject.nxdetector import ImageKey
from scans import (
    DARK,
    FLAT,
    INVALID,
    PROJECTION,
    USUAL,
    assert_close,
    frames_for,
    keys_of,
    nexus_group,
    reference,
    runs_of,
    save_in_parts,
    save_nxtomo,
)
from silx.io.url import DataUrl
from support import assert_same, codes, info, levels, peak_memory, refusal, run, snapshot

import zarr

FRAMES = frames_for(USUAL)
AT = np.flatnonzero(USUAL == PROJECTION)
CURRENTS = np.linspace(200, 180, len(USUAL))


def flatfield(scan, *flags):
    run("flatfield", scan, "out.zarr", "--overwrite", *flags)
    return levels("out.zarr")[0]


def angles(path="out.zarr"):
    return zarr.open_group(path, mode="r").attrs["projections"]["angles"]


@pytest.mark.parametrize(
    ("path", "flags", "shape", "figures", "ends"),
    [
        ("aps-tooth/tooth.h5", [], (181, 2, 640), (0.7341721, 0.1417204, 1.1036698), (0, 179)),
        (
            "dls-k11/k11-18014.nxs",
            ["--skip-frames", "3151:"],
            (3001, 22, 26),
            (0.8448900, 0.3616832, 1.3059843),
            (90, 270),
        ),
    ],
)
def test_real_scans(data, path, flags, shape, figures, ends):
    result = flatfield(data / "scans" / path, *flags)
    assert result.shape == shape
    np.testing.assert_allclose(
        [result.mean(dtype=float), result.min(), result.max()], figures, atol=3e-7
    )
    np.testing.assert_allclose(np.array(angles())[[0, -1]], ends, atol=0.1)


def test_info_shows_the_parts(data):
    path = data / "scans/dls-k11/k11-18014.nxs"
    scan = info(path)["scan"]
    assert (scan["flats"], scan["darks"]) == ([[0, 50], [3101, 3151]], [[50, 100], [3151, 3201]])
    assert len(scan["angles"]) == 3001
    assert scan["currents"] is None
    assert re.search(r"flats +100, in frames 0:50, 3101:3151", run("info", path).stdout)


def by_nabu(folder, radios, arguments):
    """By the version in `folder`, or else by the newest."""
    script = """
import pickle
from pathlib import Path
from nabu.preproc.flatfield import FlatField
radios, arguments = pickle.loads(Path("given").read_bytes())
FlatField(radios.shape, **arguments).normalize_radios(radios).tofile("corrected")
"""
    Path("given").write_bytes(pickle.dumps((radios, arguments)))
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": folder}, check=True
    )
    return np.fromfile("corrected", "float32").reshape(radios.shape)


def test_a_scan_of_the_nxtomo_package_equals_nabu():
    Path("raw").mkdir()
    save_in_parts(Path("raw"), FRAMES, [7, 16, 25], chunks=(1, 21, 37), **hdf5plugin.Bitshuffle())
    units = pint.get_application_registry()
    scan = NXtomo()
    detector = scan.instrument.detector
    detector.data = [
        DataUrl(file_path=os.path.abspath(f"raw/raw{i}.h5"), data_path="/data", scheme="silx")
        for i in range(4)
    ]
    detector.image_key_control = [ImageKey(key) for key in USUAL]
    detector.x_pixel_size = detector.y_pixel_size = 6.5 * units.micrometer
    detector.count_time = np.full(len(USUAL), 0.1) * units.second
    scan.sample.rotation_angle = np.arange(len(USUAL)) * 3.0 * units.degree
    scan.control.data = CURRENTS * units.milliampere
    scan.save("raw/scan.nx", "entry0000")
    with h5py.File("raw/scan.nx") as file:
        assert file["entry0000/instrument/detector/data"].is_virtual

    runs = runs_of(USUAL, FLAT)
    floats = FRAMES.astype("float32")
    arguments = {
        "flats": {int(run[0]): np.median(floats[run], axis=0) for run in runs},
        "darks": {0: floats[USUAL == DARK].mean(axis=0)},
        "radios_indices": AT,
        "radios_srcurrent": CURRENTS[AT],
        "flats_srcurrent": np.array([np.median(CURRENTS[run]) for run in runs]),
    }
    before = snapshot("raw"), os.stat("raw").st_mtime_ns
    for rule, folder in ("nearest", os.environ["VOXMILL_TEST_OLDER"]), ("interpolated", ""):
        result = flatfield("raw/scan.nx", "--current", rule)
        assert np.abs(result - by_nabu(folder, floats[AT], arguments)).max() < 1e-6
    np.testing.assert_allclose(angles(), 3.0 * AT)
    described = info("out.zarr")
    assert described["scale"][1] * units(described["units"][1]).m_as("um") == pytest.approx(6.5)
    assert_close(flatfield("raw/scan.nx"), reference(FRAMES, USUAL, CURRENTS))
    assert_close(flatfield("raw/scan.nx", "--current", "off"), reference(FRAMES, USUAL))
    assert (snapshot("raw"), os.stat("raw").st_mtime_ns) == before


def test_darks_at_both_ends_radians_and_alignment_frames():
    keys = keys_of((DARK, 2), (FLAT, 3), (PROJECTION, 4), (INVALID, 1), (PROJECTION, 5), (DARK, 2))
    frames = frames_for(keys)
    frames[-2:] += 60
    control = keys.copy()
    control[13:15] = -1
    radians = np.linspace(0, np.pi, len(keys))
    save_nxtomo(
        "scan.nx",
        frames,
        keys.astype(float),
        angles=radians,
        unit="rad",
        detector={"image_key_control": control},
        chunks=(4, 8, 16),
    )
    assert_close(flatfield("scan.nx"), reference(frames, control))
    np.testing.assert_allclose(angles(), np.degrees(radians[control == PROJECTION]))


def test_angles_of_projections_alone_that_are_radians_are_converted():
    save_nxtomo("scan.nx", FRAMES, USUAL, angles=np.linspace(0, np.pi, 17))
    with h5py.File("scan.nx", "a") as file:
        del file["entry/sample/rotation_angle"].attrs["units"]
    assert "angles_from_radians" in codes("flatfield", "scan.nx", "out.zarr")
    np.testing.assert_allclose(angles(), np.linspace(0, 180, 17))


def test_exposure_times():
    times = np.where(USUAL == FLAT, 0.05, np.linspace(0.1, 0.2, len(USUAL)))
    save_nxtomo("scan.nx", FRAMES, USUAL, detector={"count_time": times})
    assert_close(flatfield("scan.nx"), reference(FRAMES, USUAL, times))
    assert_close(flatfield("scan.nx", "--exposure", "off"), reference(FRAMES, USUAL))


def test_nexus_as_a_beamline_writes_it():
    with h5py.File("frames.h5", "w") as file:
        file["entry/frames"] = FRAMES
    with h5py.File("scan.nxs", "w") as file:
        outer = nexus_group(file, "entry1", "NXentry")
        nexus_group(outer, "instrument/pco", "NXdetector")["data"] = h5py.ExternalLink(
            "frames.h5", "/entry/frames"
        )
        nexus_group(outer, "instrument/diode", "NXdetector")["data"] = h5py.ExternalLink(
            "gone.h5", "/data"
        )
        entry = nexus_group(outer, "tomo_entry", "NXsubentry")
        detector = nexus_group(entry, "instrument/camera", "NXdetector")
        detector.update(
            data=h5py.SoftLink("/entry1/instrument/pco/data"), image_key=USUAL.astype(float)
        )
        for name in ("ss1_theta", "ss1_x"):
            nexus_group(entry, f"instrument/{name}", "NXpositioner")["value"] = np.arange(
                len(USUAL)
            ) * len(name)
        nexus_group(entry, "instrument/source", "NXsource")["current"] = CURRENTS
    assert_close(flatfield("scan.nxs"), reference(FRAMES, USUAL, CURRENTS))
    assert angles() == list(9 * AT)

    with h5py.File("scan.nxs", "a") as file:
        nexus_group(file, "entry1/tomo_entry/instrument/omega", "NXpositioner")["value"] = (
            np.arange(len(USUAL))
        )
    message = run("flatfield", "scan.nxs", "other.zarr").stderr
    assert "omega/value" in message
    assert "ss1_theta/value" in message
    assert angles("other.zarr") is None
    flatfield("scan.nxs", "--angles", "::/entry1/tomo_entry/instrument/omega/value")
    assert angles() == list(AT)
    os.remove("frames.h5")
    assert "frames.h5 is missing" in refusal("flatfield", "scan.nxs", "new.zarr")


def test_several_entries_are_listed():
    save_nxtomo("scan.nx", FRAMES, USUAL, entry="first")
    save_nxtomo("scan.nx", FRAMES[:, ::-1], USUAL, entry="second")
    assert re.search("/first/.*/second/", refusal("flatfield", "scan.nx", "out.zarr"))
    assert_close(flatfield("scan.nx::/second"), reference(FRAMES, USUAL)[:, ::-1])
    assert_close(flatfield("scan.nx::/first/instrument/detector/data"), reference(FRAMES, USUAL))


def test_loose_files():
    keys = keys_of((FLAT, 1), (PROJECTION, 6), (FLAT, 3), (DARK, 1))
    frames = frames_for(keys)
    Path("radios").mkdir()
    for i in range(6):
        fabio.edfimage.EdfImage(frames[1 + i]).write(f"radios/r{i}.edf")
    tifffile.imwrite("flat@home.tif", frames[0])
    fabio.edfimage.EdfImage(frames[-1]).write("dark.edf")
    with h5py.File("all.h5", "w") as file:
        file["frames"] = frames
    url = "silx:all.h5?path=/frames&slice=7:10"
    result = flatfield(
        "radios",
        "--flats",
        "flat@home.tif@-1",
        "--flats",
        f"{url}@6",
        "--darks",
        "fabio:dark.edf",
        "--angles",
        "0:180",
    )
    assert_close(result, reference(frames, keys))
    assert angles() == [0, 36, 72, 108, 144, 180]
    scan = vm.open_scan(
        "all.h5::/frames&slice=1:7", flats={-1: "flat@home.tif", 6: url}, darks="dark.edf"
    )
    assert_same(scan.corrected[...], result)
    assert scan.angles is None
    correction = vm.FlatField(
        {0: DataUrl("silx:all.h5?path=/frames&slice=0"), 7: url}, vm.open("dark.edf")
    )
    assert_same(correction(frames[1:7], range(1, 7)), result)


def test_the_flats_of_another_scan():
    save_nxtomo("sample.nx", FRAMES[AT], USUAL[AT], currents=CURRENTS[AT])
    keys = keys_of((DARK, 3), (FLAT, 4), (PROJECTION, 2))
    save_nxtomo("references.nx", FRAMES[:9], keys, currents=CURRENTS[:9])
    assert "no flats" in refusal("flatfield", "sample.nx", "out.zarr")
    result = flatfield("sample.nx", "--flats", "references.nx", "--darks", "references.nx")
    assert_close(result, reference(FRAMES, np.where(np.arange(31) > 6, 3 * USUAL, USUAL), CURRENTS))


def test_skipped_frames_keep_the_others_positions():
    save_nxtomo("scan.nx", FRAMES, USUAL)
    keys = USUAL.copy()
    keys[[3, 9, 10, 29, 30]] = INVALID
    result = flatfield(
        "scan.nx", "--skip-frames", "3", "--skip-frames", "9:11", "--skip-frames=-2:"
    )
    assert_close(result, reference(FRAMES, keys))
    assert_same(
        vm.open_scan("scan.nx", skip_frames=[3, range(9, 11), slice(-2, None)]).corrected[...],
        result,
    )


def test_refusals_name_the_frame_or_the_file():
    layout = save_in_parts(Path(), FRAMES, [9, 14])
    save_nxtomo(
        "scan.nx", layout, USUAL, currents=np.where(np.isin(np.arange(31), [0, 22]), 0, 200.0)
    )
    assert "scan.nx: frame 22 has a ring current of 0" in refusal(
        "flatfield", "scan.nx", "out.zarr"
    )
    tifffile.imwrite("flat.tif", FRAMES[3, :20])
    assert "flat.tif are 20 x 37" in refusal(
        "flatfield", "scan.nx", "out.zarr", "--flats", "flat.tif"
    )
    os.remove("raw1.h5")
    line = refusal("flatfield", "scan.nx", "out.zarr", "--current", "off")
    assert (
        "frames 9-13 cannot be read: raw1.h5 is missing. Restore that, or pass --skip-frames 9:14"
        in line
    )
    keys = np.where(np.isin(np.arange(31), [9, 10, 11, 12, 13, 22]), INVALID, USUAL)
    assert_close(
        flatfield("scan.nx", "--skip-frames", "9:14", "--skip-frames", "22"),
        reference(FRAMES, keys),
    )
    save_nxtomo("odd.nx", FRAMES, USUAL, **hdf5plugin.Blosc2())
    assert re.search("odd.nx.*filter 32026", refusal("flatfield", "odd.nx", "new.zarr"))
    save_nxtomo("short.nx", FRAMES, USUAL[:-1])
    assert "30 values for the 31 frames" in refusal("flatfield", "short.nx", "new.zarr")


def test_angles_are_not_taken_from_a_thermometer_or_a_motor_at_rest():
    save_nxtomo("scan.nx", FRAMES, USUAL, angles=np.arange(17.0))
    with h5py.File("scan.nx", "a") as file:
        nexus_group(file, "entry/instrument/mono_theta", "NXpositioner")["value"] = np.full(31, 7.5)
        file["entry/sample/temperature"] = np.linspace(20, 40, 31)
        file["entry/sample/temperature"].attrs["units"] = "degC"
    assert list(vm.open_scan("scan.nx").angles) == list(range(17))
    with h5py.File("scan.nx", "a") as file:
        del file["entry/sample/rotation_angle"]
    assert vm.open_scan("scan.nx").angles is None
    assert "first axis" in refusal("flatfield", "scan.nx", "out.zarr", "--axes", "yzx")


def test_frames_that_are_named_directly_keep_their_keys_and_exposures():
    keys = keys_of((DARK, 3), (FLAT, 4), (PROJECTION, 24))
    times = np.where(keys == FLAT, 0.2, 0.1)
    save_nxtomo("scan.nx", FRAMES, keys, detector={"count_time": times})
    data = "silx://scan.nx?path=/entry/instrument/detector/data"
    for flags in ([f"{data}&slice=3:7"], [data]):
        result = flatfield(f"{data}&slice=7:", "--darks", data, "--flats", *flags)
        assert_close(result, reference(FRAMES, keys, times))


def test_flats_in_the_folder_of_the_projections_are_refused():
    Path("scan").mkdir()
    for name in ("p0", "p1", "ref"):
        fabio.edfimage.EdfImage(FRAMES[3]).write(f"scan/{name}.edf")
    assert "among the projections" in refusal(
        "flatfield", "scan", "out.zarr", "--flats", "scan/ref.edf"
    )


def test_keys_that_were_never_written_are_not_projections():
    save_nxtomo("scan.nx", FRAMES, USUAL)
    with h5py.File("scan.nx", "a") as file:
        del file["entry/instrument/detector/image_key"]
        file.create_dataset("entry/instrument/detector/image_key", (31,), int, chunks=(5,))[:25] = (
            USUAL[:25]
        )
    assert_close(flatfield("scan.nx"), reference(FRAMES[:25], USUAL[:25]))


@pytest.mark.parametrize("filters", [{}, {"scaleoffset": 0}])
def test_frames_of_an_aborted_scan_are_not_zeros(filters):
    save_nxtomo("scan.nx", FRAMES[:25], USUAL, chunks=(1, 21, 37), maxshape=FRAMES.shape, **filters)
    with h5py.File("scan.nx", "a") as file:
        file["entry/instrument/detector/data"].resize(FRAMES.shape)
    assert "never written" in refusal("flatfield", "scan.nx", "out.zarr")
    assert_close(flatfield("scan.nx", "--skip-frames", "25:"), reference(FRAMES[:25], USUAL[:25]))


def test_steps_and_formats():
    save_nxtomo("scan.nx", FRAMES, USUAL)
    expected = reference(FRAMES, USUAL)
    cropped = flatfield("scan.nx", "--crop", "z=6:12,y=3:19,x=1:", "--bin", "2,2,2", "--minus-log")
    assert_close(
        cropped, -np.log(expected[6:12, 3:19, 1:]).reshape(3, 2, 8, 2, 18, 2).mean((1, 3, 5))
    )
    assert angles() == list((10 * AT[6:12]).reshape(3, 2).mean(1))
    assert info("out.zarr")["translation"] == [6.5, 3.5, 1.5]
    run("flatfield", "scan.nx", "out.mrc")
    assert_close(mrcfile.read("out.mrc"), expected)
    run("flatfield", "scan.nx", "out.tif", "--normalize", "0,1", "--dtype", "uint8")
    assert (
        np.abs(
            tifffile.imread("out.tif") - 255 * (expected - expected.min()) / np.ptp(expected)
        ).max()
        < 0.501
    )


def test_a_pyramid_never_mixes_projections():
    save_nxtomo("scan.nx", FRAMES, USUAL)
    flatfield("scan.nx", "--levels", "1")
    run("pyramid", "out.zarr", "--levels", "2")
    run("convert", "out.zarr", "copy.zarr", "--levels", "2", "--factors", "2", "--crop", "z=1:")
    run("flatfield", "scan.nx", "direct.zarr", "--levels", "2")
    assert [levels(name)[1].shape for name in ("out.zarr", "direct.zarr", "copy.zarr")] == [
        (17, 11, 19)
    ] * 2 + [(16, 11, 19)]
    assert angles("copy.zarr") == angles()[1:]
    assert "across projections" in refusal("flatfield", "scan.nx", "new.zarr", "--factors", "2,2,2")


@pytest.mark.parametrize(
    "flags", [[], ["--resample", "1,0.7,1.9", "--chunks", "4,32,32"], ["--hot-pixels", "0.5"]]
)
def test_the_summary_counts_each_pixel_once(flags):
    frames = frames_for(USUAL, (150, 700))
    frames[USUAL != PROJECTION, 64, ::7] = 100
    frames[AT, 31::32, 1::7] = 0
    frames[AT[2], 7::8, 3] = 9000
    save_nxtomo("scan.nx", frames, USUAL)
    summary = run("flatfield", "scan.nx", "out.zarr", *flags).stderr
    assert f"of {frames[AT].size} pixels, 1700 were not finite" in summary
    assert f"{17 * 4 * 100} were not positive" in summary
    if "--hot-pixels" in flags:
        assert "1718 were hot" in summary


@pytest.mark.parametrize(
    "flags", [["--hot-pixels", "0.02", "--double-flat"], ["--distortion-tile", "40"]]
)
def test_no_pixel_depends_on_crop_chunks_or_threads(flags):
    save_nxtomo(
        "scan.nx", frames_for(USUAL, (130, 150)), USUAL, chunks=(5, 50, 50), compression="lzf"
    )
    whole = flatfield("scan.nx", *flags)
    part = flatfield(
        "scan.nx", *flags, "--crop", "z=3:9,y=50:99,x=7:", "--chunks", "2,9,11", "--threads", "1"
    )
    assert_same(part, whole[3:9, 50:99, 7:])


def test_open_scan():
    save_nxtomo("scan.nx", FRAMES, USUAL, chunks=(4, 21, 37))
    scan = vm.open_scan(
        "scan.nx",
        crop={"z": slice(2, None), "y": slice(1, 21), "x": slice(36)},
        bin=(2, 3),
        flat_method="mean",
    )
    binned = FRAMES[:, 1:, :36].reshape(-1, 10, 2, 12, 3).mean((2, 4))
    assert_close(scan.corrected[...], reference(binned, USUAL, flat=np.mean)[2:])
    assert_same(scan.angles, 10.0 * AT[2:])
    assert scan.corrected.scale == (1, 2, 3)
    assert_same(
        pickle.loads(pickle.dumps(scan.corrected.stride(2)))[...], scan.corrected[::2, ::2, ::2]
    )
    assert_same(pickle.loads(pickle.dumps(scan)).corrected[3], scan.corrected[3])
    given = vm.open_scan("scan.nx", angles=np.arange(17), currents=CURRENTS)
    assert_close(given.corrected[...], reference(FRAMES, USUAL, CURRENTS))
    assert list(given.angles) == list(range(17))


@pytest.mark.parametrize(
    ("keywords", "kept"),
    [
        ({}, np.s_[:]),
        ({"crop": {"z": -1}}, np.s_[-1:]),
        ({"skip_frames": AT[0]}, np.s_[1:]),
        ({"skip_frames": [range(AT[0], AT[2]), AT[-1]], "crop": {"z": slice(3)}}, np.s_[2:5]),
    ],
)
def test_a_pickled_scan_keeps_its_ranges(keywords, kept):
    save_nxtomo("scan.nx", FRAMES, USUAL)
    scan = pickle.loads(pickle.dumps(vm.open_scan("scan.nx", **keywords)))
    assert_same(scan.angles, 10.0 * AT[kept])
    assert_close(scan.corrected[...], reference(FRAMES, USUAL)[kept])
    assert_same(pickle.loads(pickle.dumps(scan.corrected))[...], scan.corrected[...])


def test_long_runs_are_reduced_under_the_least_budget_that_is_named():
    keys = keys_of((DARK, 2), (FLAT, 81), (PROJECTION, 3))
    frames = np.random.default_rng(0).integers(1000, 1064, (len(keys), 1024, 1024), "uint16")
    frames[:2] //= 10
    save_nxtomo("scan.nx", frames, keys, chunks=(1, 1024, 1024), **hdf5plugin.Bitshuffle())
    too_little = ("flatfield", "scan.nx", "out.zarr", "--memory", "1M")
    # Every run must name the same budget, however much code it has paged in.
    (option,) = {codes(*too_little, status=1)["too_little_memory"] for _ in range(12)}
    least = int(option.removeprefix("memory=").removesuffix("M"))
    assert least < 100
    assert peak_memory("flatfield", "scan.nx", "out.zarr", "--memory", f"{least}M") < least * 2**20
    assert_close(levels("out.zarr")[0][:, ::50], reference(frames[:, ::50], keys))
