"""Frames that are not what the file calls them, and sound ones that come close."""

import warnings

import h5py
import numpy as np
import pytest
import tifffile
import voxmill as vm
from scans import DARK, FLAT, PROJECTION, save_nxtomo, warns
from support import codes, levels, refusal, run

Y, X = np.mgrid[-1:1:16j, -1:1:40j]
BEAM = 9000 * np.exp(-(Y**2) / 3) * np.random.default_rng(1).uniform(0.85, 1.15, X.shape)
# A rod that circles, and a slab that fills the view.
ROD = np.array([np.where(abs(X - 0.6 * np.cos(a)) < 0.3, 0.4, 1) for a in np.linspace(0, 3.1, 20)])
SLAB = np.full(ROD.shape, 0.7)


def taken(key, light, count=4, time=1.0, rate=0, beam=BEAM):
    """Frames with a dark that is 200 and grows by `rate` in each second."""
    light = light if np.ndim(light) == 3 else np.array([light * np.ones(X.shape)] * count)
    frames = np.rint(200 + time * (rate + beam * light)).clip(0, 65535).astype("uint16")
    return key, frames, time


def darks(**more):
    return taken(DARK, 0, **more)


def flats(light=1, **more):
    return taken(FLAT, light, **more)


def radios(light=ROD, **more):
    return taken(PROJECTION, light, **more)


def save(*runs, path="scan.nx", detector=(), **more):
    keys, times = np.array([(key, time) for key, frames, time in runs for _ in frames]).T
    frames = np.concatenate([frames for _, frames, _ in runs])
    detector = {"count_time": times, **dict(detector)}
    return save_nxtomo(path, frames, keys.astype(int), detector=detector, **more)


def assert_gives(expected, path="scan.nx", **options):
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(vm.open_scan(path, **options).corrected, expected, atol=1e-3)


def refused(*flags):
    return refusal("flatfield", "scan.nx", "out.zarr", *flags)


LONG, SHORT = {"time": 1.0, "rate": 1500}, {"time": 0.25, "rate": 1500}


@pytest.mark.parametrize("order", ["Ddfp", "dDpf", "dfpD", "fdpDf", "pfDd"])
def test_each_frame_takes_the_darks_of_its_exposure(order):
    runs = {"D": darks(**LONG), "d": darks(**SHORT), "f": flats(**SHORT), "p": radios(**LONG)}
    save(*(runs[letter] for letter in order))
    assert_gives(ROD)


def test_a_dark_between_two_exposures_is_interpolated():
    save(darks(**LONG), darks(**SHORT), flats(time=0.5, rate=1500), radios(**LONG))
    assert_gives(ROD)


def test_darks_of_another_exposure_alone_are_refused_if_it_may_matter():
    save(darks(**LONG), flats(**SHORT), radios(**LONG))
    assert "no darks have the 0.25 of the flats" in refused()


@pytest.mark.parametrize("named", [None, "other.nx", "scan.nx", ["scan.nx", "other.nx"]])
def test_flats_of_another_scan_take_its_darks(named):
    save(darks(**LONG), radios(**LONG))
    save(darks(**SHORT), flats(**SHORT), path="other.nx")
    assert_gives(ROD, flats="other.nx", darks=named)


def test_another_scans_darks_serve_its_flats_alone_unless_there_are_no_others():
    save(darks(rate=900), flats(rate=900), path="other.nx")
    save(darks(), radios())
    assert_gives(ROD, flats="other.nx")
    save(radios(rate=900), path="bare.nx")
    assert_gives(ROD, "bare.nx", flats="other.nx")


@pytest.mark.parametrize(
    ("key", "count", "odd", "light", "named"),
    [
        (DARK, 8, [0], 1, "darks in frame 0 "),
        (DARK, 8, [2, 3, 7], 0.1, "darks in frames 2-3, 7 "),
        (DARK, 2, [1], 1, "darks in frame 1 "),
        (FLAT, 2, [0], 0, "flats in frame 2 "),
        (FLAT, 4, [2, 3], ROD[0], "flats in frames 6-7 "),
        (FLAT, 5, [0], 2, "flats in frame 5 "),
    ],
)
@pytest.mark.parametrize("crop", [{}, {"y": slice(3, 9)}])
def test_a_frame_far_from_its_run_is_left_out(key, count, odd, light, named, crop):
    runs = {DARK: darks(count=count), FLAT: flats(count=count)}
    runs[key][1][odd] = taken(key, light)[1][0]
    save(*runs.values(), radios())
    with warns("outlying_frames", named):
        result = vm.open_scan("scan.nx", crop, flat_method="mean").corrected[...]
    np.testing.assert_allclose(result, ROD[:, crop.get("y", slice(None))], atol=1e-3)


def test_arrays_are_judged_too_and_one_keyword_overrules():
    dark, flat, radio = darks()[1], flats()[1], radios()[1]
    dark[3] = flat[0]
    with warns("outlying_frames", "frame 3"):
        np.testing.assert_allclose(vm.FlatField(flat, dark)(radio), ROD, atol=1e-3)
    as_given = (radio - dark.mean(0)) / (flat[0] - dark.mean(0))
    np.testing.assert_allclose(vm.FlatField(flat, dark, trust_scan=True)(radio), as_given, 1e-5)
    with pytest.raises(vm.Error, match=r"no brighter.*trust_scan="):
        vm.FlatField(dark[:3], flat)


def lit(light):
    return taken(DARK, light)


def clipped(top):
    return FLAT, np.minimum(flats()[1], top), 1.0


@pytest.mark.parametrize(
    ("runs", "cause"),
    [
        ((darks(), flats(), radios(), flats(ROD[-1])), "flats in frames 28-31 have in places"),
        ((darks(), flats(ROD[0]), radios(), flats()), "flats in frames 4-7 have in places"),
        ((darks(), flats(), radios(SLAB), flats(0.7)), "flats in frames 28-31 have 70%"),
        ((darks(), flats(ROD[0]), radios()), "flats in frames 4-7 are darker than the projection"),
        ((darks(), flats(), radios(), flats(0)), "flats in frames 28-31 are no brighter"),
        ((darks(), flats(), radios(), flats(0.05)), "flats in frames 28-31 have 5%"),
        ((flats(0), radios()), "flats in frames 0-3 are darker than the projection"),
        ((lit(1), flats(0), radios()), "frames 4-7 are no brighter than the darks in frames 0-3"),
        ((lit(1), flats(), radios()), "frames 4-7 are no brighter than the darks in frames 0-3"),
        ((lit(0.3), flats(), radios()), "darks in frames 0-3 seem lit"),
        ((lit(ROD[0]), flats(), radios()), "darks in frames 0-3 seem lit"),
        ((darks(), flats(), radios(), lit(0.1)), "darks in frames 28-31 seem lit"),
        ((taken(DARK, 0.1, 3), darks(count=2), flats(), radios()), "frames 0-4 disagree"),
        ((darks(), flats(8), radios(8 * ROD)), "flats in frames 4-7 are saturated"),
        ((darks(), clipped(4095), radios(0.3 * ROD)), "flats in frames 4-7 are saturated"),
        ((darks(), clipped(8500), radios()), "flats in frames 4-7 are saturated"),
    ],
)
def test_runs_that_are_no_flats_or_darks_are_refused(runs, cause):
    save(*runs)
    with warnings.catch_warnings(action="ignore"):
        with pytest.raises(vm.Error, match=cause):
            vm.open_scan("scan.nx").corrected[...]
        assert vm.open_scan("scan.nx", trust_scan=True).corrected[...].shape == ROD.shape


def test_the_way_on_that_a_refusal_names_gives_the_right_result():
    save(darks(), flats(), radios(), flats(ROD[-1]))
    assert codes("flatfield", "scan.nx", "out.zarr", status=1) == {"bad_flats": "skip_frames=28:32"}
    run("flatfield", "scan.nx", "trusted.zarr", "--trust-scan")
    run("flatfield", "scan.nx", "out.zarr", "--skip-frames", "28:32")
    np.testing.assert_allclose(levels("out.zarr")[0], ROD, atol=1e-3)
    assert abs(levels("trusted.zarr")[0] - ROD).max() > 0.5


@pytest.mark.parametrize("sample", [ROD, SLAB, np.ones(ROD.shape)])
@pytest.mark.parametrize("last", [0.55, 1.6, np.exp(0.3 * Y)])
def test_a_beam_that_decays_is_refilled_or_drifts_is_sound(sample, last):
    light = 1 + (last - 1) * (np.arange(8, 28)[:, None, None] - 4) / 24
    save(darks(), flats(), radios(sample * light), flats(last))
    assert_gives(sample)


def test_few_counts_are_sound():
    random = np.random.default_rng(0)
    runs = darks(), flats(), radios(), flats()
    save(*((key, random.poisson(frames / 400).astype("uint16"), 1) for key, frames, _ in runs))
    with warnings.catch_warnings(action="error"):
        assert np.median(vm.open_scan("scan.nx").corrected) == pytest.approx(0.85, abs=0.1)


def test_a_crop_beside_the_beam_is_not_refused():
    slit = {"beam": BEAM * (Y > 0)}
    save(darks(), flats(**slit), radios(**slit))
    assert_gives(np.ones((20, 4, 40)), crop={"y": slice(4)})


@pytest.mark.parametrize("storage", [{}, {"chunks": (5, 7, 16)}])
@pytest.mark.parametrize(
    ("start", "stop", "named"),
    [(22, 28, "projections in frames 22-27"), (11, 12, "projections in frame 11"), (2, 4, "darks")],
)
def test_frames_that_were_never_written(start, stop, named, storage):
    save(darks(), flats(), radios(), **storage)
    with h5py.File("scan.nx", "a") as file:
        file["entry/instrument/detector/data"][start:stop] = 0
    line = refused("--crop", "y=2:5")
    assert named in line
    assert f"--skip-frames {start}:{stop}" in line
    kept = [i - 8 for i in range(8, 28) if not start <= i < stop]
    assert_gives(ROD[kept], skip_frames=range(start, stop))


def test_zeros_that_are_data():
    gaps = np.abs(Y) < 0.5
    runs = [(key, frames - 200, 1) for key, frames, _ in (flats(), radios(ROD * ~gaps))]
    save((DARK, np.zeros_like(darks()[1]), 1), *runs, chunks=(1, 2, 40))
    assert "darks in frames 0-3 are all zeros" in refused()
    assert_gives(ROD * ~gaps, trust_scan=True)
    tifffile.imwrite("zeros.tif", np.zeros(X.shape, "uint16"))
    assert_gives(ROD * ~gaps, darks="zeros.tif")


def test_blank_radios_of_a_file_are_refused_by_flat_field():
    frames = radios()[1]
    frames[18:] = 0
    tifffile.imwrite("radios.tif", frames)
    with pytest.raises(vm.Error, match="frames 18-19 are all zeros"):
        vm.FlatField(flats()[1], darks()[1])("radios.tif")


@pytest.mark.parametrize("storage", [{}, {"chunks": (3, 7, 16), "compression": "gzip"}])
@pytest.mark.parametrize("axes", ["x", "y", "xy"])
def test_a_flipped_detector_is_turned_back(axes, storage):
    sample = ROD * (0.8 + 0.1 * Y)
    turned = tuple({"y": 1, "x": 2}[axis] for axis in axes)
    runs = [(key, np.flip(a, turned), 1) for key, a, _ in (darks(), flats(), radios(sample))]
    save(*runs, detector={f"{axis}_flipped": True for axis in axes}, **storage)
    assert_gives(sample)
    assert vm.open_scan("scan.nx").corrected.translation == (0, 0, 0)
    assert_gives(sample[:, 1:6, 3::2], crop={"y": slice(1, 6), "x": slice(3, None, 2)})
    tifffile.imwrite("flat.tif", runs[1][1][0])
    assert_gives(sample, flats="flat.tif", exposure=False)
    plan = run("flatfield", "scan.nx", "out.zarr", "--dry-run", "--chunks", "3,7,16").stdout
    assert ("each decoded once" if storage else "each byte is read once") in plan


def test_flats_of_a_scan_that_is_flipped_otherwise_are_refused():
    save(darks(), radios())
    save(flats(), path="other.nx", detector={"x_flipped": True})
    assert "other.nx is flipped left-right" in refused("--flats", "other.nx")


@pytest.mark.parametrize(("width", "light"), [(0.4, 0.7), (0.08, 0.2)])
def test_a_faint_or_thin_sample_in_the_only_flats_is_refused(width, light):
    angles = np.linspace(0, 3.1, 20)
    sample = np.array([np.where(abs(X - 0.55 * np.cos(a)) < width, light, 1) for a in angles])
    save(darks(), flats(sample[0]), radios(sample))
    assert "the sample is in the beam" in refused()
    save(darks(), flats(), radios(sample), path="sound.nx")
    assert_gives(sample, "sound.nx")


def test_flats_that_a_small_sample_shadows_are_left_out():
    shadow = np.where(abs(X - 0.6) < 0.1, 0.3, 1)
    save(darks(), flats(count=5), flats(shadow, count=5), radios())
    with warns("outlying_frames"):
        np.testing.assert_allclose(vm.open_scan("scan.nx").corrected, ROD, atol=1e-3)
