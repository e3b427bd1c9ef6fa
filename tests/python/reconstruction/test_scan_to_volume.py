"""The values, geometry and metadata that `voxmill reconstruct` and `Scan.reconstruct` give."""

import pickle
from pathlib import Path

import h5py
import mrcfile
import numpy as np
import pytest
import scans
import spheres
import tifffile
import voxmill as vm
from support import assert_same, codes, geometry, levels, ome, refusal, run

import zarr

GIVEN = ("--centre", 33.2)


def settings(path):
    return ome(path)["multiscales"][0]["metadata"]["recipe"]["source"]["arguments"]


def within(radius, size):
    return np.hypot(*np.mgrid[:size, :size] - (size - 1) / 2) < radius


def with_pixel_size(path, x, y, unit):
    with h5py.File(path, "a") as file:
        for name, size in (("x_pixel_size", x), ("y_pixel_size", y)):
            file[f"entry/instrument/detector/{name}"] = size
            file[f"entry/instrument/detector/{name}"].attrs["units"] = unit
    return path


def refused_with(code, *words):
    refusal("reconstruct", *words)
    return code in codes("reconstruct", *words, status=1)


@pytest.fixture
def scan():
    return spheres.save_scan("scan.nx")


def test_the_tooth_needs_no_flag(data):
    run("reconstruct", data / "scans/aps-tooth/tooth.h5", "tooth.zarr")
    volume = levels("tooth.zarr")[0]
    assert volume.shape == (2, 640, 640)
    # These are nabu's figures.
    assert settings("tooth.zarr")["centre"] == pytest.approx(295.56, abs=1)
    assert volume[0][within(280, 640)].mean() == pytest.approx(0.001169, rel=0.01)
    assert settings("tooth.zarr")["value_unit"] == "1/pixel"


def test_the_neutron_scan_whole_and_as_a_half_acquisition(data):
    counts = tifffile.imread(data / "scans/neutron-360/sinogram_360_neutron_image.tif")
    tifffile.imwrite("scan.tif", counts)
    tifffile.imwrite("frames.tif", counts[:, None])
    words = ("--flats", "none", "--angles", "0:360")
    run("reconstruct", "scan.tif", "whole.zarr", *words)
    run("reconstruct", "frames.tif", "frames.zarr", *words, "--axes", "zyx")
    assert_same(levels("whole.zarr")[0], levels("frames.zarr")[0])
    run("reconstruct", "scan.tif", "half.zarr", *words, "--crop-scan", "x=0:300")
    assert settings("whole.zarr")["centre"] == pytest.approx(244.94, abs=1)
    assert settings("half.zarr")["centre"] == pytest.approx(244.81, abs=1)
    assert [settings(name)["half_acquisition"] for name in ("whole.zarr", "half.zarr")] == [
        "off",
        "on",
    ]
    whole, half = (levels(name)[0][0] for name in ("whole.zarr", "half.zarr"))
    assert len(half) >= 488
    assert half[within(200, len(half))].mean() == pytest.approx(
        whole[within(200, len(whole))].mean(), rel=0.02
    )


def test_slices_lie_as_algotom_has_them_and_are_in_inverse_centimeters():
    from algotom.rec.reconstruction import dfi_reconstruction

    path = with_pixel_size(spheres.save_scan("scan.nx", 150, 4, 96, 45.0), 5.0, 8.0, "um")
    run("reconstruct", path, "out.zarr")
    volume = levels("out.zarr")[0] * 5e-4
    assert settings("out.zarr")["value_unit"] == "1/cm"
    assert settings("out.zarr")["centre"] == pytest.approx(45, abs=0.5)
    inside, true = within(42, 96), spheres.slices(4, 96)
    assert volume[:, inside].mean() == pytest.approx(true[:, inside].mean(), rel=0.005)
    plain = vm.open_scan(path).reconstruct(rings="off")[...] * 5e-4
    assert plain[:, inside].mean() == pytest.approx(true[:, inside].mean(), rel=0.005)
    assert np.corrcoef(volume[:, inside].ravel(), true[:, inside].ravel())[0, 1] > 0.97
    angles = np.arange(150) * 1.2
    sinogram = spheres.line_integrals(angles, 4, 96, 45.0)[:, 2]
    theirs = dfi_reconstruction(sinogram, 45.0, np.deg2rad(angles), apply_log=False)
    assert np.corrcoef(volume[2, inside], theirs[inside])[0, 1] > 0.95

    scale, translation = geometry("out.zarr")[0]
    np.testing.assert_allclose(scale, [8, 5, 5])
    np.testing.assert_allclose(translation, [0, -47.5 * 5, -47.5 * 5])
    assert "projections" not in zarr.open_group("out.zarr", mode="r").attrs


def test_it_is_the_array_functions_in_turn(scan):
    opened = vm.open_scan(scan, minus_log=True)
    sinograms = np.swapaxes(opened.corrected[...], 0, 1)
    plain = opened.reconstruct(33.2, "off", filter="hann")
    assert_same(plain[...], vm.reconstruct(sinograms, opened.angles, 33.2, "hann"))
    expected = vm.reconstruct(vm.remove_stripes(sinograms), opened.angles, 33.2)
    assert_same(vm.open_scan(scan).reconstruct(33.2)[...], expected)


def test_the_command_and_python_agree(scan):
    run("reconstruct", scan, "command.zarr", "--filter", "shepp-logan")
    vm.open_scan(scan).reconstruct(filter="shepp-logan").write("python.zarr")
    assert_same(levels("command.zarr")[0], levels("python.zarr")[0])
    assert settings("command.zarr") == settings("python.zarr")
    assert settings("command.zarr")["confidence"] >= 0.5
    assert settings("command.zarr")["filter"] == "shepp-logan"


def test_slices_steps_and_formats_give_the_voxels_of_the_whole(scan):
    volume = vm.open_scan(scan).reconstruct()
    whole = volume[...]
    run("reconstruct", scan, "some.zarr", "--slices", "3:14", "--center", "auto")
    assert_same(levels("some.zarr")[0], whole[3:14])
    assert geometry("some.zarr")[0][1][0] == 3
    assert_same(vm.open_scan(scan).reconstruct(slices=slice(3, 14))[...], whole[3:14])
    assert_same(volume[17, 5:30, ::3], whole[17, 5:30, ::3])
    run("reconstruct", scan, "out.mrc", "--crop", "x=10:50", "--bin", 2)
    expected = vm.asvolume(whole).crop(x=slice(10, 50)).bin(2)[...]
    assert_same(mrcfile.read("out.mrc"), expected)
    run("reconstruct", scan, "out.tif", "--normalize", "0.01,0.99", "--dtype", "uint8")
    expected = vm.asvolume(whole).normalize(quantiles=(0.01, 0.99)).astype("uint8")[...]
    assert_same(tifffile.imread("out.tif"), expected)
    assert volume.statistics().max == whole.max()
    volume.write("whole.tif")
    for projection in (False, True):
        for source, name in ((volume, "lazy.png"), ("whole.tif", "stored.png")):
            vm.preview(source, name, projection=projection, size=64, overwrite=True)
        assert Path("lazy.png").read_bytes() == Path("stored.png").read_bytes()


def test_a_pickle_holds_the_centre(scan):
    volume = vm.open_scan(scan).reconstruct()
    expected, pickled = volume[2], pickle.dumps(volume)
    # In these frames no centre can be found, and row 2 alone is as before.
    with h5py.File(scan, "a") as file:
        frames = file["entry/instrument/detector/data"]
        spoilt = np.random.default_rng(0).integers(200, 40000, frames[4:].shape)
        spoilt[:, 2] = frames[4:, 2]
        frames[4:] = spoilt
    assert_same(pickle.loads(pickled)[2], expected)


def test_a_dead_pixel_leaves_no_ring(scan):
    sound = vm.open_scan(scan).reconstruct(33.2, "off")[10]
    with h5py.File(scan, "a") as file:
        file["entry/instrument/detector/data"][:, 10, 40] = 100
    opened = vm.open_scan(scan, minus_log=True)
    ring = abs(vm.reconstruct(opened.corrected[:, 10], opened.angles, 33.2) - sound).max()
    assert abs(opened.reconstruct(33.2, "off")[10] - sound).max() < ring / 10


def test_phase_retrieval_goes_before_the_slices(scan):
    with_pixel_size(scan, 2.0, 2.0, "um")
    phase = {"paganin": 100, "energy": 20, "distance": 30}
    opened = vm.open_scan(scan, minus_log=True, **phase)
    expected = vm.reconstruct(np.swapaxes(opened.corrected[...], 0, 1), opened.angles, 33.2) / 2e-4
    volume = vm.open_scan(scan).reconstruct(33.2, "off", **phase)
    np.testing.assert_allclose(volume[...], expected, atol=1e-5 * expected.max())
    assert_same(volume[7:9], volume[...][7:9])
    assert refused_with("no_energy", scan, "out.zarr", "--paganin", 100, "--distance", 3)

    with h5py.File(scan, "a") as file:
        file["entry/instrument/beam/incident_energy"] = 20.0
        file["entry/instrument/beam/incident_energy"].attrs["units"] = "keV"
    run(
        "reconstruct",
        scan,
        "out.zarr",
        *GIVEN,
        "--rings",
        "off",
        "--paganin",
        100,
        "--distance",
        30,
    )
    assert_same(levels("out.zarr")[0], volume[...])
    assert settings("out.zarr").items() >= phase.items()


@pytest.mark.parametrize("flags", [(), ("--minus-log",)])
def test_corrected_projections_get_one_logarithm(scan, flags):
    run("flatfield", scan, "corrected.zarr", "--chunks", "7,5,64", *flags)
    run("flatfield", scan, "corrected.nx", *flags)
    expected = vm.open_scan(scan).reconstruct(33.2)[...]
    for name in ("corrected.zarr", "corrected.nx", "corrected.nx::/entry0000"):
        found = codes("reconstruct", name, "out.zarr", "--flats", "none", "--overwrite", *GIVEN)
        assert ("logarithm_recorded" if flags else "logarithm_taken") in found
        assert_same(levels("out.zarr")[0], expected)

    run("flatfield", scan, "corrected.mrc", *flags)
    words = ("reconstruct", "corrected.mrc", "again.zarr", "--flats", "none", "--angles", "0:178")
    if flags:
        assert "not_transmissions" in codes(*words, status=1)
    run(*words, *GIVEN, *(("--logarithm", "off") if flags else ()))
    np.testing.assert_allclose(levels("again.zarr")[0], expected, atol=1e-6)


def test_refusals(scan):
    stack, keys = spheres.frames(np.arange(90) * 2, 4, 64, 30)
    tifffile.imwrite("radios.tif", stack[4:], photometric="minisblack")
    tifffile.imwrite("flat.tif", stack[2])
    tifffile.imwrite("dark.tif", stack[0])
    loose = ("radios.tif", "out.zarr", "--flats", "flat.tif", "--darks", "dark.tif")
    assert refused_with("no_angles", *loose)
    assert refused_with("angles_cover_too_little", *loose, "--angles", "0:60")
    assert refused_with("centre_outside_detector", scan, "out.zarr", "--centre", 64.5)
    assert refused_with("mismatch", scan, "out.zarr", "--slices", "20:30")
    assert "rings" in refusal("reconstruct", scan, "out.zarr", "--rings", "yes", status=2)

    stack[4:] = np.random.default_rng(0).poisson(30000, stack[4:].shape)
    scans.save_nxtomo("empty.nx", stack, keys, angles=np.arange(94) * 2.0)
    assert refused_with("doubtful_centre", "empty.nx", "out.zarr")
    assert "voxmill centre" in refusal("reconstruct", "empty.nx", "out.zarr")
    with pytest.raises(vm.Error) as caught:
        vm.open_scan("empty.nx").reconstruct()
    assert caught.value.code == "doubtful_centre"
