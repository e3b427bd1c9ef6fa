"""Plates, wells and bioformats2raw series."""

import json
import shutil
from itertools import product
from pathlib import Path

import ngio
import numpy as np
import pytest
import voxmill as vm
from support import (
    assert_same,
    downsample,
    info,
    levels,
    noise,
    ome,
    peak_memory,
    refusal,
    run,
    snapshot,
)

import zarr

KEYS = ["A/01/0", "A/01/1", "A/02/0", "B/01/0"]


def voxels(key):
    return noise((2, 3, 40, 50), seed=KEYS.index(key))


def make_plate(version="0.4", name="plate.zarr"):
    places = [
        ngio.ImageInWellPath(row=r, column=c, path=p) for r, c, p in (k.split("/") for k in KEYS)
    ]
    plate = ngio.create_empty_plate(name, "screen µ", places, ngff_version=version)
    for key in KEYS:
        image = ngio.create_ome_zarr_from_array(
            f"{name}/{key}",
            voxels(key),
            pixelsize=0.5,
            levels=2,
            ngff_version=version,
            axes_names=list("czyx"),
        )
    image.derive_label("cells").set_array(noise((3, 40, 50), "uint32") % 4)
    plate.add_table("rois", image.build_image_roi_table(), backend="csv")
    for key in ("", "A", "A/02"):
        zarr.open_group(f"{name}/{key}").attrs["mine"] = [key, 1.5]


@pytest.mark.parametrize(("old", "new"), list(product(["0.4", "0.5"], repeat=2)))
def test_a_plate_converts_whole_and_ngio_opens_it(old, new):
    make_plate(old)
    shards = ["--shards", "2,32,32"] if new == "0.5" else []
    run(
        "convert",
        "plate.zarr",
        "out.zarr",
        "--ome-version",
        new,
        "--levels",
        3,
        "--factors",
        "1,2,2",
        "--chunks",
        "1,16,16",
        *shards,
    )
    plate = ngio.open_ome_zarr_plate("out.zarr")
    assert sorted(plate.images_paths()) == KEYS
    for key, image in plate.get_images().items():
        assert_same(image.get_image().get_as_numpy(), voxels(key))
        assert_same(image.get_image(path="1").get_as_numpy(), downsample(voxels(key), (1, 1, 2, 2)))
    assert plate.get_image("B", "01", "0").get_label("cells", path="2").shape == (3, 10, 13)
    assert len(plate.get_table("rois").rois()) == 1
    assert ome("out.zarr")["plate"]["name"] == "screen µ"
    for key in ("", "A", "A/02"):
        group = zarr.open_group(f"out.zarr/{key}", mode="r")
        assert (group.attrs["mine"], group.metadata.zarr_format) == (
            [key, 1.5],
            2 if new == "0.4" else 3,
        )
    assert zarr.open_array("out.zarr/A/01/1/0").shards == ((1, 2, 32, 32) if shards else None)
    found = vm.validate("out.zarr", deep=True)
    assert found.errors + found.warnings == []


def test_info_lists_every_image():
    make_plate()
    found = info("plate.zarr")
    assert found["collection"] == "plate"
    assert [(image["path"], image["shape"]) for image in found["images"]] == [
        (key, [2, 3, 40, 50]) for key in KEYS
    ]
    assert all(key in run("info", "plate.zarr").stdout for key in KEYS)
    assert vm.list_images("plate.zarr/A/01") == [Path("plate.zarr", key) for key in KEYS[:2]]
    with pytest.raises(vm.Error, match="A/01/0"):
        vm.open("plate.zarr")


def test_steps_apply_to_each_image_of_a_well():
    make_plate()
    run("convert", "plate.zarr/A/01", "well.zarr", "--crop", "c=1:2", "--bin", "1,2,2")
    for key in KEYS[:2]:
        assert_same(levels(f"well.zarr/{key[-1]}")[0], downsample(voxels(key)[1:], (1, 1, 2, 2)))


@pytest.mark.parametrize("threads", [1, 4])
def test_pyramid_works_through_a_plate(threads):
    make_plate()
    vm.build_pyramid("plate.zarr", 3, "max", factors=(1, 2, 2), threads=threads)
    for key in KEYS:
        assert_same(levels(f"plate.zarr/{key}")[2], downsample(voxels(key), (1, 1, 4, 4), "max"))
    assert len(levels("plate.zarr/B/01/0/labels/cells")) == 3


DAMAGE = {
    "no well": lambda: shutil.rmtree("plate.zarr/A/02"),
    "no image": lambda: shutil.rmtree("plate.zarr/A/02/0"),
    "well's metadata": lambda: Path("plate.zarr/A/02/.zattrs").write_text("{"),
    "image's metadata": lambda: Path("plate.zarr/A/02/0/0/.zarray").write_text("{}"),
    "chunk": lambda: next(Path("plate.zarr/A/02/0/0").glob("0/0/0/0")).write_text("rubbish"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_broken_well_is_named_and_the_others_stay_whole(damage):
    make_plate()
    DAMAGE[damage]()
    line = refusal("convert", "plate.zarr", "out.zarr")
    assert "plate.zarr/A/02" in line
    assert "--skip-broken" in line
    assert any(path.startswith("A/02") for path, _ in vm.validate("plate.zarr", deep=True).errors)

    others = [key for key in KEYS if key != "A/02/0"]
    assert "A/02" in run("convert", "plate.zarr", "out.zarr", "--skip-broken").stderr
    assert sorted(ngio.open_ome_zarr_plate("out.zarr").images_paths()) == others
    assert vm.validate("out.zarr", deep=True)

    broken = snapshot("plate.zarr/A/02")
    with pytest.raises(vm.Error, match="A/02"):
        vm.build_pyramid("plate.zarr", levels=3)
    assert snapshot("plate.zarr/A/02") == broken
    for key in others:
        assert_same(levels(f"plate.zarr/{key}")[0], voxels(key))
        assert len(levels(f"plate.zarr/{key}")) == 3


@pytest.mark.parametrize("path", ["../outside", "A/../../outside"])
def test_a_well_cannot_lie_outside_its_plate(path):
    make_plate()
    shutil.copytree("plate.zarr/A/02", "outside")
    attributes = json.loads(Path("plate.zarr/.zattrs").read_text())
    attributes["plate"]["wells"][0]["path"] = path
    Path("plate.zarr/.zattrs").write_text(json.dumps(attributes))
    for command in (["convert", "plate.zarr", "out.zarr"], ["pyramid", "plate.zarr"]):
        assert path in refusal(*command)


def test_a_series_keeps_its_ome_xml():
    top = zarr.create_group("series.zarr", zarr_format=2, attributes={"bioformats2raw.layout": 3})
    top.create_group("OME", attributes={"series": ["0", "1"]})
    Path("series.zarr/OME/METADATA.ome.xml").write_text("<OME>µ</OME>")
    for i in range(2):
        vm.asvolume(noise((8 + i, 9), seed=i)).write("image.zarr", ome_version="0.4")
        Path("image.zarr").rename(f"series.zarr/{i}")
    vm.convert("series.zarr", "out.zarr")
    assert ome("out.zarr") == {"version": "0.5", "bioformats2raw.layout": 3}
    assert ome("out.zarr/OME")["series"] == ["0", "1"]
    assert Path("out.zarr/OME/METADATA.ome.xml").read_text() == "<OME>µ</OME>"
    assert_same(levels("out.zarr/1")[0], noise((9, 9), seed=1))


def test_many_images_stay_under_the_cap():
    well = {"version": "0.5", "well": {"images": [{"path": str(i)} for i in range(48)]}}
    zarr.create_group("well.zarr", attributes={"ome": well})
    vm.asvolume(np.tile(noise((64, 64)), (16, 16))).write("image.zarr", levels=1)
    for i in range(48):
        shutil.copytree("image.zarr", f"well.zarr/{i}")
    peak = peak_memory("convert", "well.zarr", "out.zarr", "--memory", "64M", "--threads", 8)
    assert peak < 64 * 2**20
    assert len(levels("out.zarr/47")) == 3
