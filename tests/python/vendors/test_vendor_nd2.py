"""Nikon ND2."""

import nd2
import numpy as np
import pytest
import voxmill as vm
from support import assert_same, noise, ome, run, warns
from vendors import assert_cuts_are_errors, opened, write_nd2


def test_a_real_file(data):
    path = data / "microscopes/nd2/cluster.nd2"
    run("convert", path, "out.zarr")
    wanted = nd2.imread(path).swapaxes(1, 2)
    volume = opened("out.zarr", "tczyx", wanted, (10.648, 1, 0.5, 0.16781, 0.16781))
    assert (volume.shape, volume[...].sum()) == ((3, 2, 10, 31, 38), 4832891)
    assert volume.channel_names == ("5-FAM/pH 9.0", "FM 4-64/2% CHAPS")
    assert [c["color"] for c in ome("out.zarr")["omero"]["channels"]] == ["78E90F", "FE0100"]
    assert volume.translation[-1] + 18.5 * volume.scale[-1] == pytest.approx(-26056.9512)
    about = vm.info("out.zarr")
    assert about["acquired"].startswith("2014-06-18T13:55:23")
    wavelengths = [(c["excitation_nm"], c["emission_nm"]) for c in about["channels"]]
    assert wavelengths == [(488, 525), (561, 700)]


@pytest.mark.parametrize("options", [{}, {"compressed": True}, {"padding": 4}])
def test_positions_become_images(options):
    stack = noise((2, 3, 4, 5, 7, 2, 1))
    write_nd2("a.nd2", stack, **options)
    assert_same(nd2.imread("a.nd2"), np.moveaxis(stack[..., 0], 5, 3))
    vm.convert("a.nd2", "out.zarr")
    images = vm.list_images("out.zarr")
    assert len(images) == 3
    for p, image in enumerate(images):
        wanted = np.moveaxis(stack[:, p, ..., 0], 4, 1)
        place = (0, 0, 20, -500 * p - 1, 1000 * p - 1.5)
        opened(image, "tczyx", wanted, (30, 1, 1.5, 0.5, 0.5), place)
        assert ome(image)["multiscales"][0]["name"] == f"B{p + 2}"
        assert_same(vm.open(f"a.nd2::{p}")[1, 1, :, 2:4, 1:], wanted[1, 1, :, 2:4, 1:])


@pytest.mark.parametrize("options", [{"padding": 3}, {"compressed": True}])
def test_a_colour_camera_stores_blue_first(options):
    stack = noise((1, 1, 1, 5, 7, 1, 3), "uint8")
    write_nd2("a.nd2", stack, **options)
    opened("a.nd2", "cyx", np.moveaxis(stack.squeeze()[..., ::-1], 2, 0))


def test_a_run_that_was_stopped():
    stack = noise((9, 1, 4, 5, 7, 1, 1))
    write_nd2("a.nd2", stack, frames=10)
    with warns("unfinished"):
        volume = vm.open("a.nd2")
    assert volume.shape == (3, 4, 5, 7)
    assert_same(volume[:, :2], stack.squeeze()[:3, :2])
    with pytest.raises(vm.Error, match="a.nd2.*never written"):
        volume[2]


def test_truncated_files(data):
    path = data / "microscopes/nd2/cluster.nd2"
    size = path.stat().st_size
    assert_cuts_are_errors(path, [8, 50, *range(200, size, 40001), size - 1])
