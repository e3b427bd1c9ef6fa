"""Arrays in the device's memory, in and out."""

import numpy as np
import pytest
import voxmill as vm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation


def noise(shape, dtype="int16", seed=0):
    return np.random.default_rng(seed).uniform(0, 4000, shape).astype(dtype)


def bytes_copied(profile):
    units = {"B": 1, "KiB": 2**10, "MiB": 2**20}
    rows = [
        line[20:].split()
        for line in profile.splitlines()
        if line.startswith(("copy to", "copy from"))
    ]
    return sum(float(row[2]) * units[row[3]] for row in rows)


@pytest.mark.parametrize("index", [np.s_[:], np.s_[1:, 3:50:2, 5], np.s_[:, :, 1:-1], np.s_[:0]])
def test_results_are_of_the_inputs_kind(library, index):
    host = noise((4, 70, 91))
    there = library.put(host)[index]
    for function in (vm.to_float, vm.normalize):
        result = function(there)
        assert type(result) is type(there)
        assert_array_equal(library.get(result), function(host[index]), strict=True)
    assert_array_equal(vm.histogram(there)[0], vm.histogram(host[index])[0])
    by_channel = [vm.histogram(a, 9, channel_axis=1)[0] for a in (there, host[index])]
    assert_array_equal(*by_channel)


def test_no_voxel_goes_through_the_host(library, capsys):
    host = noise((16, 256, 256), "float32")
    there = library.put(host)
    assert vm.normalize(there, out=there, profile=True) is there
    profile = capsys.readouterr().err
    assert "normalize_voxels" in profile
    assert 0 < bytes_copied(profile) < host.nbytes / 20
    assert_array_equal(library.get(there), vm.normalize(host))


@pytest.mark.parametrize("named", [None, "cpu", "the device"])
def test_reading_between_host_and_device(library, device, named):
    host = noise((6, 40, 51))
    options = {"device": device if named == "the device" else named}
    for step in (lambda v: v, lambda v: v.bin(2).astype("float32")):
        expected = step(vm.asvolume(host, "xzy"))[::-1, None, 2, 1::2]
        for source in (host, library.put(host)):
            volume = step(vm.asvolume(source, "xzy"))
            whole = library.put(np.zeros((*expected.shape, 2), expected.dtype))
            volume.read(np.s_[::-1, None, 2, 1::2], whole[..., 1], **options)
            assert_array_equal(library.get(whole), np.stack([0 * expected, expected], -1))
            assert_array_equal(volume.read(np.s_[::-1, None, 2, 1::2], **options), expected)


def test_a_target_that_overlaps_its_source(library):
    host = noise((30, 40), "float32")
    there = library.put(host)
    vm.asvolume(there).read(np.s_[::-1], there)
    assert_array_equal(library.get(there), host[::-1])


def test_an_array_is_written_measured_and_matched(library):
    host = noise((12, 20, 24), "float32")
    there = library.put(host)
    vm.asvolume(there).write("a.zarr", levels=2)
    assert_array_equal(vm.open("a.zarr", 1), vm.asvolume(host).bin(2))
    assert repr(vm.asvolume(there).statistics(0.5)) == repr(vm.asvolume(host).statistics(0.5))
    found = vm.match(there, there[2:9, 3:10, 4:11], rotations=np.eye(3), device="cpu")
    assert np.unravel_index(found.scores.argmax(), host.shape) == (5, 6, 7)


def test_flat_field_in_place(library):
    radios, flat, dark = (
        noise(s, "float32", i) for i, s in enumerate([(3, 9, 40), (9, 40), (9, 40)])
    )
    expected = vm.FlatField(flat + 5000, dark)(radios)
    correct, there = vm.FlatField(library.put(flat + 5000), dark), library.put(radios)
    assert_array_equal(library.get(correct(there)), expected)
    correct(there, out=there)
    assert_array_equal(library.get(there), expected)


def test_rigid_transform(library):
    host, rotation = noise((9, 14, 15), "float32"), Rotation.random(None, 0).as_matrix()
    found = vm.rigid_transform(library.put(host), rotation, mask=host > 2000)
    for there, expected in zip(found, vm.rigid_transform(host, rotation, mask=host > 2000)):
        assert_allclose(library.get(there), expected, atol=1e-3)


@pytest.mark.parametrize(("flip", "turns"), [("", 0), ("zx", 1), ("y", 3)])
def test_a_training_window_lands_on_the_device(library, flip, turns):
    movie = vm.asvolume(noise((4, 5, 20, 30), "uint16"), "tzyx", (2, 1, 1), unit="micrometer")
    movie.write("movie.zarr", levels=1)
    dataset = vm.open_dataset("movie", "isotropic", gamma=0.7, dtype="float16")
    options = {"crop": {"x": slice(3, 17)}, "flip": flip, "turns": turns}
    expected = dataset.window(1, **options).image
    out = library.put(np.zeros_like(expected))
    assert dataset.window(1, **options, out=out).image is out
    assert_array_equal(library.get(out), expected)


def test_refusals(library):
    with pytest.raises(ValueError, match="out must have shape"):
        vm.normalize(noise((4, 5)), out=library.put(np.zeros((5, 4), "float32")))
    with pytest.raises(ValueError, match="complex"):
        vm.normalize(library.put(np.zeros(4, "complex64")))
