"""voxmill preview, as Pillow reads it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import starfile
import voxmill as vm
from PIL import Image
from scipy import ndimage
from support import codes, noise, ome, refusal, run

import zarr

GAP = 4


def picture():
    with Image.open("out.png") as image:
        return np.asarray(image.convert("RGB")).astype(int)


def views(depth, height, width):
    """xy, xz below it, and yz beside it."""
    pixels = picture()
    below, beside = (
        slice(height + GAP, height + GAP + depth),
        slice(width + GAP, width + GAP + depth),
    )
    return pixels[:height, :width], pixels[below, :width], pixels[:height, beside]


def centre(mask):
    return pytest.approx(ndimage.center_of_mass(mask), abs=1.01)


def is_coloured(view):
    return np.ptp(view, axis=2) > 60


def is_bright(view):
    return view.min(axis=2) > 200


def write_image(volume, **layout):
    vm.asvolume(volume, scale=(2, 0.5, 0.5), unit="um").write("image.zarr", **layout)


def with_box():
    """32 x 40 x 64 micrometers, so 64 x 80 x 128 pixels, with a box round 28, 50, 90."""
    volume = np.zeros((16, 80, 128), "uint16")
    volume[5:9, 44:56, 80:100] = 1000
    return volume


PLACES = [(49.5, 89.5), (27.5, 89.5), (49.5, 27.5)]


@pytest.mark.parametrize("flags", [["--max"], ["--at", "6,50,90"]])
def test_three_views_at_true_aspect(flags):
    write_image(with_box())
    run("preview", "image.zarr", "out.png", "--size", 128, *flags)
    assert picture().shape[1] == 128 + GAP + 64
    assert [centre(is_bright(view)) for view in views(64, 80, 128)] == PLACES


def test_slices_show_only_their_plane():
    write_image(with_box())
    run("preview", "image.zarr", "out.png", "--size", 128, "--at", "6,10,90")
    assert [is_bright(view).any() for view in views(64, 80, 128)] == [True, False, True]


def test_the_scale_bar_has_a_round_length():
    write_image(with_box())
    vm.preview("image.zarr", "out.png", size=256)
    strip = picture()[160 + GAP + 128 :].min(axis=2) == 255
    parts = ndimage.find_objects(ndimage.label(strip)[0])
    assert max(x.stop - x.start for _, x in parts) == 10 * 256 / 64


def test_channels_have_their_colours():
    volume = np.zeros((3, 2, 32, 32), "uint8")
    volume[2, 0, :, :8] = volume[2, 1, :, 24:] = 200
    vm.asvolume(volume, axes="tcyx").write("image.zarr")
    attributes = ome("image.zarr")
    for channel, colour in zip(attributes["omero"]["channels"], ["FF8000", "0000FF"]):
        channel["color"] = colour
    zarr.open_group("image.zarr").attrs["ome"] = attributes
    run("preview", "image.zarr", "out.png", "--size", 32, "--time", 2)
    assert picture()[16, [2, 16, 30]].tolist() == [[255, 128, 0], [0, 0, 0], [0, 0, 255]]


def test_only_the_coarsest_level_that_will_do_is_read():
    vm.asvolume(noise((256, 256))).write("image.zarr", levels=4)
    for level in "013":
        Path(f"image.zarr/{level}/c/0/0").write_bytes(b"rubbish")
    run("preview", "image.zarr", "out.png", "--size", 64)
    assert "image.zarr/1" in refusal("preview", "image.zarr", "more.png", "--size", 100)


def test_labels_are_outlined():
    write_image(np.zeros_like(with_box()), levels=2)
    vm.asvolume(with_box()).write("image.zarr/labels/cells")
    vm.preview("image.zarr", "out.png", size=128, at=(6, 50, 90))
    assert [centre(is_coloured(view)) for view in views(64, 80, 128)] == PLACES
    vm.preview("image.zarr", "out.png", size=128, at=(6, 50, 90), labels="none", overwrite=True)
    assert not is_coloured(picture()).any()
    assert "cells" in refusal("preview", "image.zarr", "more.png", "--labels", "nuclei")


def test_enlarged_labels_keep_one_colour():
    vm.asvolume(with_box(), label=True).write("image.zarr")
    vm.preview("image.zarr", "out.png", size=512, at=(6, 50, 90))
    pixels = picture()
    assert len(np.unique(pixels[is_coloured(pixels)], axis=0)) == 2  # the outline, and within


@pytest.mark.parametrize("name", ["picks.star", "picks.tsv"])
def test_picks_are_marked(name):
    write_image(np.zeros_like(with_box()))
    if name.endswith(".star"):
        starfile.write(
            pd.DataFrame(
                {"rlnCoordinateX": [89.5], "rlnCoordinateY": [49.5], "rlnCoordinateZ": [6.5]}
            ),
            name,
        )
    else:
        Path(name).write_text("z\ty\tx\n6.5\t49.5\t89.5\n")
    run("preview", "image.zarr", "out.png", "--size", 128, "--max", "--picks", name)
    assert [centre(is_coloured(view)) for view in views(64, 80, 128)] == PLACES


@pytest.mark.parametrize(
    ("image", "own", "other"),
    [
        ("tomo.1.zarr", "tomo.1", "tomo.2"),
        ("tomo.a.zarr", "tomo.a", "tomo.b"),
        ("tomo.zarr", "tomo.tomostar", "tomo.1.tomostar"),
        ("TS_01.mrc_10Apx.zarr", "TS_01", "TS_02"),
    ],
)
def test_only_the_picks_of_this_tomogram_are_marked(image, own, other):
    write_image(np.zeros_like(with_box()))
    Path("image.zarr").rename(image)
    Path("picks.tsv").write_text(f"tomogram\tz\ty\tx\n{own}\t6.5\t49.5\t89.5\n{other}\t2\t9\t9\n")
    run("preview", image, "out.png", "--size", 128, "--max", "--picks", "picks.tsv")
    assert [centre(is_coloured(view)) for view in views(64, 80, 128)] == PLACES


def test_tracks_are_drawn_at_their_time():
    vm.asvolume(
        np.zeros((2, 16, 80, 128), "uint8"), axes="tzyx", scale=(2, 0.5, 0.5), unit="um"
    ).write("image.zarr")
    Path("tracks.csv").write_text("id,t,z,y,x,parent_id\n1,0,2,10,10,-1\n2,1,6.5,49.5,89.5,-1\n")
    run(
        "preview",
        "image.zarr",
        "out.png",
        "--size",
        128,
        "--max",
        "--time",
        1,
        "--tracks",
        "tracks.csv",
    )
    assert [centre(is_coloured(view)) for view in views(64, 80, 128)] == PLACES


def test_refusals():
    write_image(with_box())
    Path("notes.png").write_text("no picture")
    assert ".png" in refusal("preview", "image.zarr", "out.jpg", status=2)
    assert "no PNG" in refusal("preview", "image.zarr", "notes.png", "--overwrite")
    assert "z = 16" in refusal("preview", "image.zarr", "out.png", "--at", "16,0,0")
    assert "t = 1" in refusal("preview", "image.zarr", "out.png", "--time", 1)


def test_a_constant_channel_adds_nothing():
    both = np.stack([with_box(), np.full_like(with_box(), 100)])
    vm.asvolume(both, axes="czyx", scale=(2, 0.5, 0.5), unit="um").write("image.tif")
    run("preview", "image.tif", "out.png", "--size", 128, "--max")
    xy = views(64, 80, 128)[0]
    assert xy[50, 90].tolist() == [255, 0, 0]
    assert xy[70, 20].tolist() == [0, 0, 0]


def test_a_note_counts_the_picks_that_slices_show():
    write_image(with_box())
    Path("picks.tsv").write_text("z\ty\tx\n8\t9\t9\n1\t9\t9\n")
    flags = ["image.zarr", "out.png", "--picks", "picks.tsv", "--overwrite"]
    assert "show 1 of 2 picks" in run("preview", *flags).stderr
    assert codes("preview", *flags) == {"picks_not_shown": "projection"}
    assert codes("preview", *flags, "--max") == {}
