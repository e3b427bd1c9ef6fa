"""Paganin's phase retrieval, and normalising to a region of air."""

import pickle

import h5py
import numpy as np
import pint
import pytest
import scans
import spheres
import tifffile
import voxmill as vm
from nabu.preproc.phase import PaganinPhaseRetrieval
from nxtomo import NXtomo
from support import assert_same, codes, peak_memory, refusal, run

KEYS = scans.keys_of((scans.DARK, 2), (scans.FLAT, 3), (scans.PROJECTION, 7))
BEAM = {"energy": 19.0, "distance": 120.0}
BEAM_FLAGS = ["--paganin=200", "--energy=19", "--distance=120", "--voxel-size=2", "--unit=um"]


def add_quantities(path, quantities):
    with h5py.File(path, "a") as file:
        for name, (value, unit) in quantities.items():
            file[name] = value
            if unit:
                file[name].attrs["units"] = unit


def save_scan(shape=(90, 150), pixel=(2.0, "um"), path="scan.nx"):
    """Noise behind a block, in a beam that flickers."""
    frames = scans.frames_for(KEYS, shape)
    frames[5:, shape[0] // 3 :, 40:110] //= 2
    frames[5:] += np.arange(7, dtype="uint16")[:, None, None] * 50
    scans.save_nxtomo(path, frames, KEYS, chunks=(1, *shape), compression="gzip")
    if pixel:
        add_quantities(path, {f"entry/instrument/detector/{a}_pixel_size": pixel for a in "xy"})
    return np.asarray(vm.open_scan(path).corrected)


@pytest.mark.parametrize("shape", [(90, 150), (2, 640), (211, 333)])
@pytest.mark.parametrize("ratio", [5, 300])
def test_paganin_equals_nabus(shape, ratio):
    plain = save_scan(shape)
    theirs = PaganinPhaseRetrieval(shape, 0.12, 19.0, ratio, 2e-6, fft_num_threads=1)
    expected = np.array([theirs.apply_filter(frame) for frame in plain])
    assert np.abs(expected - plain).max() > 0.05
    run("flatfield", "scan.nx", "out.tif", "--paganin", ratio, "--energy", 19, "--distance", 120)
    np.testing.assert_allclose(tifffile.imread("out.tif"), expected, rtol=1e-4)
    logarithm = vm.open_scan("scan.nx", paganin=ratio, minus_log=True, **BEAM).corrected
    np.testing.assert_allclose(logarithm, -np.log(expected), atol=1e-4)


def test_no_voxel_depends_on_the_window_or_the_resources():
    save_scan()
    options = {"paganin": 200, "air": {"x": slice(0, 30)}, **BEAM}
    scan = vm.open_scan("scan.nx", **options)
    whole = np.asarray(scan.corrected)
    assert_same(scan.corrected[2:6, 40:41, 7:], whole[2:6, 40:41, 7:])
    crop = {"z": slice(1, 4), "y": slice(50, 53), "x": slice(60, 99)}
    assert_same(vm.open_scan("scan.nx", crop, **options).corrected[...], whole[1:4, 50:53, 60:99])
    for resources in [{"threads": 1, "memory": "16M"}, {"threads": 5}]:
        assert_same(vm.open_scan("scan.nx", **options, **resources).corrected[...], whole)
    assert_same(pickle.loads(pickle.dumps(scan)).corrected[...], whole)
    assert_same(pickle.loads(pickle.dumps(scan.corrected))[...], whole)


def test_some_slices_equal_those_of_the_whole_volume():
    spheres.save_scan("scan.nx")
    flags = [*BEAM_FLAGS, "--air", "x=0:4"]
    run("reconstruct", "scan.nx", "all.tif", *flags)
    run("reconstruct", "scan.nx", "some.tif", *flags, "--slices", "7:9", "--memory", "80M")
    assert_same(tifffile.imread("some.tif"), tifffile.imread("all.tif")[7:9])


def test_binning_enlarges_the_pixels_of_the_filter():
    save_scan()
    binned = vm.open_scan("scan.nx", bin=(1, 2)).corrected[...]
    correct = vm.FlatField(np.ones(binned.shape[1:]), paganin=200, trust_scan=True, **BEAM)
    expected = correct(vm.asvolume(binned, "zyx", scale=(1, 2, 4), unit="um"))
    assert np.abs(expected - binned).max() > 0.05
    actual = vm.open_scan("scan.nx", bin=(1, 2), paganin=200, **BEAM).corrected
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_a_pixel_that_is_not_finite_stays_alone():
    radios = np.full((1, 40, 50), 0.9, np.float32)
    radios[0, 20, 20] = np.nan
    correct = vm.FlatField(np.ones((40, 50)), nan_value=None, paganin=50, trust_scan=True, **BEAM)
    result = correct(vm.asvolume(radios, "zyx", scale=2, unit="um"))
    np.testing.assert_allclose(result, radios, atol=0.01)


def test_paganin_keeps_to_the_budget():
    keys = scans.keys_of((scans.FLAT, 1), (scans.PROJECTION, 48))
    frames = np.broadcast_to(scans.frames_for(keys[:1], (512, 768)), (49, 512, 768))
    scans.save_nxtomo("scan.nx", np.array(frames), keys)
    flags = [*BEAM_FLAGS, "--threads", 8]
    assert peak_memory("flatfield", "scan.nx", "o.mrc", *flags, "--memory", "90M") < 90 << 20


DETECTOR, EXCHANGE = "entry/instrument/detector", "measurement/instrument"


@pytest.mark.parametrize(
    "quantities",
    [
        {"entry/beam/incident_energy": (19, "keV"), f"{DETECTOR}/distance": (0.12, "m")},
        {"entry/instrument/beam/incident_energy": (19, ""), f"{DETECTOR}/distance": (-12, "cm")},
        {
            "entry/instrument/monochromator/energy": ([19000] * 12, "eV"),
            "entry/sample/propagation_distance": (120, "mm"),
            f"{DETECTOR}/distance": (900, "mm"),
        },
    ],
)
def test_the_beam_is_read_from_nexus(quantities):
    save_scan()
    expected = vm.open_scan("scan.nx", paganin=200, **BEAM).corrected[0]
    other = vm.open_scan("scan.nx", paganin=200, energy=30, distance=50).corrected[0]
    add_quantities("scan.nx", quantities)
    np.testing.assert_allclose(vm.open_scan("scan.nx", paganin=200).corrected[0], expected, 1e-6)
    assert_same(vm.open_scan("scan.nx", paganin=200, energy=30, distance=50).corrected[0], other)


def test_the_beam_is_read_as_the_nxtomo_package_writes_it():
    units = pint.get_application_registry()
    scan = NXtomo()
    scan.energy = 19000 * units.eV
    detector = scan.instrument.detector
    detector.data, detector.image_key_control = scans.frames_for(KEYS), KEYS.tolist()
    detector.distance = 12 * units.cm
    detector.x_pixel_size = detector.y_pixel_size = 2 * units.um
    scan.sample.rotation_angle = np.arange(12) * 10.0 * units.degree
    scan.save("scan.nx", "entry")
    expected = vm.open_scan("scan.nx", paganin=200, **BEAM).corrected[0]
    np.testing.assert_allclose(vm.open_scan("scan.nx", paganin=200).corrected[0], expected, 1e-6)


@pytest.mark.parametrize(
    "distance", ["sample/detector_distance", "camera_motor_stack/setup/camera_distance"]
)
def test_the_beam_is_read_from_data_exchange(distance):
    frames = scans.frames_for(KEYS)
    quantities = {
        "exchange/data_dark": (frames[:2], ""),
        "exchange/data_white": (frames[2:5], ""),
        "exchange/data": (frames[5:], ""),
        f"{EXCHANGE}/detector/pixel_size": (2, "microns"),
        f"{EXCHANGE}/monochromator/energy": ([0, 19000, 19000], "eV"),
        f"{EXCHANGE}/{distance}": ([120], "mm"),
    }
    add_quantities("scan.h5", quantities)
    expected = vm.open_scan("scan.h5", paganin=200, **BEAM).corrected[0]
    np.testing.assert_allclose(vm.open_scan("scan.h5", paganin=200).corrected[0], expected, 1e-6)


def test_what_paganin_lacks_is_refused_at_once():
    save_scan(pixel=None)
    unclear = {"entry/instrument/source/energy": (6, "GeV"), f"{DETECTOR}/distance": (0.12, "")}
    add_quantities("scan.nx", unclear)
    call = ["flatfield", "scan.nx", "out.tif", "--paganin", 200]
    for code, flags in [
        ("no_energy", ["--energy", 19]),
        ("no_distance", ["--distance", 120]),
        ("no_pixel_size", ["--voxel-size", 2, "--unit", "um"]),
    ]:
        assert list(codes(*call, "--dry-run", status=1)) == [code]
        refusal(*call)
        call += flags
    run(*call)
    for flag in ("--paganin", "--energy", "--distance"):
        refusal("flatfield", "scan.nx", "other.tif", flag, 0, status=2)


def test_each_projection_is_divided_by_its_air():
    plain = save_scan().astype(float)
    air = plain[:, :20, 120:].mean((1, 2), keepdims=True)
    assert np.ptp(air) > 0.05
    run("flatfield", "scan.nx", "out.tif", "--air", "y=0:20,x=-30:", "--crop", "y=40:60,z=2:")
    scans.assert_close(tifffile.imread("out.tif"), (plain / air)[2:, 40:60])


def test_the_air_is_counted_before_cropping_and_binning():
    save_scan()
    part = {"crop": {"x": slice(10, 140)}, "bin": 2}
    plain = vm.open_scan("scan.nx", **part).corrected[...].astype(float)
    actual = vm.open_scan("scan.nx", **part, air={"x": slice(0, 31)}).corrected
    scans.assert_close(actual, plain / plain[..., :10].mean((1, 2), keepdims=True))
    with pytest.raises(vm.Error) as caught:
        vm.open_scan("scan.nx", **part, air={"x": slice(0, 11)})
    assert caught.value.code == "air_outside_crop"


def test_air_that_cannot_serve_is_refused():
    radios = np.ones((3, 9, 9), np.float32)
    radios[1, :, :2] = 0
    for air, code in [({"x": slice(2)}, "air_not_positive"), ({"z": slice(2)}, "invalid_argument")]:
        with pytest.raises(vm.Error) as caught:
            vm.FlatField(np.ones((9, 9)), air=air, trust_scan=True)(radios)
        assert caught.value.code == code
