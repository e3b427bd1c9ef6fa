"""Casts that would spoil the data are errors or warnings, and labels are never mixed."""

import inspect
import warnings
from pathlib import Path

import distributed
import numpy as np
import pytest
import tifffile
import voxmill as vm
from support import assert_same, codes, downsample, levels, noise, refusal, run, save_zarr, warns


def with_one(value, dtype):
    """The array is so large that a sample of its rows would miss the value."""
    array = np.ones((5, 300, 300), dtype)
    array[3, 151, 7] = value
    return array


@pytest.mark.parametrize(
    ("value", "source", "target"),
    [
        (70000, "uint32", "uint16"),
        (256, "float32", "uint8"),
        (-1, "int16", "uint16"),
        (2**63 + 1, "uint64", "int64"),
    ],
)
def test_one_label_that_does_not_fit_is_an_error(value, source, target):
    save_zarr("in.zarr", with_one(value, source))
    line = refusal("convert", "in.zarr", "out.zarr", "--label", "--dtype", target)
    assert f"in.zarr: labels such as {value} do not fit {target}" in line
    save_zarr("old.zarr", np.zeros((5, 300, 300), target))
    assert str(value) in refusal(
        "convert", "in.zarr", "old.zarr", "--into", "--label", "--dtype", target
    )
    with pytest.raises(vm.Error, match=str(value)):
        vm.open("in.zarr").astype(target).write("out.zarr", label=True)
    assert not Path("out.zarr").exists()


def test_labels_are_checked_wherever_they_go():
    labels = with_one(2049, "uint32")
    vm.asvolume(labels.astype("uint8")).write("image.zarr")
    vm.asvolume(labels.astype("uint8")).write("image.zarr/labels/old")
    plain, known = vm.asvolume(labels).astype("uint8"), vm.asvolume(labels, label=True)
    for action in (
        lambda: plain.write("image.zarr/labels/new"),
        lambda: plain.write_into("image.zarr/labels/old/0"),
        lambda: known.astype("uint8").write("out.tif"),
        lambda: known.astype("float16")[...],
    ):
        with pytest.raises(vm.Error, match="labels such as 2049"):
            action()
    assert_same(known.astype("uint16")[...], labels.astype("uint16"))
    assert_same(known.astype(bool)[...], labels > 0)


@pytest.mark.parametrize(
    ("value", "source", "target"),
    [(65520, "uint16", "float16"), (-7e4, "float32", "float16"), (1e39, "float64", "float32")],
)
def test_one_float_that_overflows_is_an_error(value, source, target):
    save_zarr("in.zarr", with_one(value, source))
    assert f"overflow {target}" in refusal("convert", "in.zarr", "out.zarr", "--dtype", target)
    with pytest.raises(vm.Error, match="overflow"):
        vm.open("in.zarr").astype(target)[...]


def test_what_was_infinite_or_rounds_down_is_no_overflow():
    values = np.array([[65519, -65519, np.inf, -np.inf, np.nan]], "float32")
    assert_same(vm.asvolume(values).astype("float16")[...], values.astype("float16"))


def banded(rows):
    """Each row is 0.2% of the voxels."""
    array = np.full((500, 600), 100, "uint16")
    array[1 : 1 + rows] = 3000
    return array


WRITERS = {
    "zarr": lambda volume: volume.write("out.zarr"),
    "archive": lambda volume: volume.write("out.ozx"),
    "tiff": lambda volume: volume.write("out.tif"),
    "mrc": lambda volume: volume.write("out.mrc"),
    "jobs": lambda volume: volume.write("out.zarr", job_size="100K", chunks=64, shards=None),
    "into": lambda volume: volume.write_into(save_zarr("out.zarr", np.zeros(volume.shape, "u1"))),
    "steps": lambda volume: volume.astype("int8").astype("uint16").bin(2).write("out.zarr"),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_every_writer_warns_of_clipping(writer):
    volume = vm.open(save_zarr("in.zarr", banded(6), chunks=(64, 64))).astype("uint8")
    with pytest.warns(vm.VoxmillWarning) as caught:
        WRITERS[writer](volume)
    assert caught[0].message.code == "clipped"
    assert "1.2%" in str(caught[0].message)


def test_the_workers_of_a_cluster_hand_their_warning_to_the_client():
    volume = vm.open(save_zarr("in.zarr", banded(300), chunks=(64, 64))).astype("uint8")
    with (
        distributed.Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client,
        pytest.warns(vm.VoxmillWarning) as caught,
    ):
        volume.write("out.zarr", client=client, chunks=64, shards=None, levels=1)
    ours = [(w.message.code, w.filename) for w in caught if w.category is vm.VoxmillWarning]
    assert ours == [("clipped", __file__)]


def test_less_clipping_is_no_warning():
    with warnings.catch_warnings(action="error"):
        vm.asvolume(banded(4)).astype("uint8").write("out.zarr")
        vm.asvolume(np.full((9, 9), 7.0)).astype("uint8").write("constant.zarr")


@pytest.mark.parametrize(
    ("array", "dtype", "constant"),
    [
        (with_one(1.2, "float32"), "uint8", 1),
        (with_one(3, "float32") * 1e-9, "float16", 0),
        (with_one(9, "uint16"), "bool", 1),
    ],
)
def test_a_cast_that_leaves_a_constant_warns(array, dtype, constant):
    with warns("cast_to_constant", match=f" {constant}:"):
        vm.asvolume(array).astype(dtype).write("out.zarr")


def test_a_warning_has_our_class_and_points_at_the_callers_line():
    volume = vm.asvolume(banded(50)).astype("uint8")
    with warnings.catch_warnings(record=True, action="always") as caught:
        line = inspect.currentframe().f_lineno + 1
        volume.write("out.zarr")
    assert [(w.category, w.filename, w.lineno) for w in caught] == [
        (vm.VoxmillWarning, __file__, line)
    ]
    assert issubclass(vm.VoxmillWarning, UserWarning)
    with warnings.catch_warnings(action="error"), pytest.raises(vm.VoxmillWarning):
        volume.write("again.zarr")


def test_quiet_prints_warnings_and_no_notes():
    tifffile.imwrite("in.tif", banded(50))
    words = ("convert", "in.tif", "out.zarr", "--dtype", "uint8", "--overwrite")
    assert codes(*words).keys() == {"clipped", "no_voxel_size"}
    assert codes(*words, "--quiet") == {"clipped": "normalize=0,1"}


def test_equal_quantiles_are_a_warning():
    with pytest.warns(vm.VoxmillWarning, match="both 1, so every voxel becomes 0"):
        vm.asvolume(with_one(9, "uint16")).normalize(quantiles=(0.01, 0.99))


CELLS = noise((8, 16, 18)) % 3 * 100


def test_labels_that_were_binned_are_written_by_the_mode():
    expected = downsample(CELLS, (2, 2, 2), "mode")
    binned = vm.asvolume(CELLS).bin(2)
    binned.write("alone.zarr", label=True)
    assert_same(levels("alone.zarr")[0], expected)
    binned.write("image.zarr")
    assert_same(levels("image.zarr")[0], downsample(CELLS, (2, 2, 2)))
    binned.write("image.zarr/labels/cells")
    assert_same(levels("image.zarr/labels/cells")[0], expected)
    vm.asvolume(CELLS + 1).bin(2).write_into("image.zarr/labels/cells/0")
    assert_same(levels("image.zarr/labels/cells")[0], expected + 1)
    vm.asvolume(CELLS).bin(2, "max").write("max.zarr", label=True)
    assert_same(levels("max.zarr")[0], downsample(CELLS, (2, 2, 2), "max"))


def test_labels_that_were_resampled_are_written_as_the_command_writes_them():
    vm.asvolume(CELLS, scale=(2.5, 1, 1)).write("in.zarr")
    run("convert", "in.zarr", "command.zarr", "--label", "--resample", "isotropic")
    vm.open("in.zarr").resample("isotropic").write("python.zarr", label=True)
    assert_same(levels("python.zarr")[0], levels("command.zarr")[0])
    assert np.unique(levels("python.zarr")[0]).tolist() == [0, 100, 200]
    with pytest.raises(vm.Error, match="cannot be normalised"):
        vm.open("in.zarr").normalize().astype("uint8").write("out.zarr", label=True)
