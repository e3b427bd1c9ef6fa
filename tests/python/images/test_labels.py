"""Labels, tables and unknown attributes, as they travel with their image."""

from itertools import pairwise
from pathlib import Path

import ngio
import numpy as np
import pandas as pd
import pytest
import tifffile
import voxmill as vm
from ngio.tables import FeatureTable
from support import (
    assert_same,
    codes,
    downsample,
    geometry,
    info,
    levels,
    noise,
    ome,
    refusal,
    run,
    save_zarr,
    snapshot,
)

import zarr

SHAPE = (6, 37, 42)
CELLS = "image.zarr/labels/cells"


def cells(shape=SHAPE, dtype="uint32"):
    blocks = noise([(n + 2) // 3 for n in shape], "uint8") % 3
    return np.kron(blocks, np.full([3] * len(shape), 1000, dtype))[tuple(map(slice, shape))]


def make_image(**layout):
    image = vm.asvolume(
        noise((2, *SHAPE)), axes="czyx", scale=(2, 0.5, 0.5), translation=(1, 2, 3), unit="um"
    )
    image.write("image.zarr", **{"levels": 3} | layout)


def assert_in_register(image, labels):
    for own, theirs in zip(geometry(labels), geometry(image), strict=True):
        np.testing.assert_allclose(np.array(own)[:, -3:], np.array(theirs)[:, -3:])
    assert [a.shape[-3:] for a in levels(labels)] == [a.shape[-3:] for a in levels(image)]


@pytest.mark.parametrize("version", ["0.4", "0.5"])
@pytest.mark.parametrize("layout", [{}, {"method": "stride"}, {"method": "cubic", "factors": 1.5}])
def test_labels_are_added_with_the_images_levels(version, layout):
    make_image(ome_version=version, **layout)
    before = snapshot("image.zarr")
    tifffile.imwrite("cells.tif", cells())
    run("convert", "cells.tif", CELLS)
    assert before.items() <= snapshot("image.zarr").items()
    assert_in_register("image.zarr", CELLS)
    for level in levels(CELLS):
        assert np.unique(level).tolist() == [0, 1000, 2000]
    assert_same(
        ngio.open_ome_zarr_container("image.zarr").get_label("cells").get_as_numpy(), cells()
    )
    assert info("image.zarr")["labels"] == ["cells"]
    found = vm.validate("image.zarr", deep=True)
    assert found.errors + found.warnings == []


def test_further_labels_are_listed_and_old_ones_replaced_only_on_request():
    make_image()
    for name in ("cells", "Kerne µ"):
        vm.asvolume(cells()).write(f"image.zarr/labels/{name}")
    save_zarr("new.zarr", cells() + 1)
    assert "--overwrite" in refusal("convert", "new.zarr", CELLS)
    run("convert", "new.zarr", CELLS, "--overwrite")
    assert ome("image.zarr/labels")["labels"] == ["cells", "Kerne µ"]
    assert_same(levels(CELLS)[0], cells() + 1)


def test_labels_made_on_a_coarser_level_lie_on_that_level():
    make_image()
    vm.asvolume(cells(levels("image.zarr")[1].shape[1:])).write(CELLS)
    np.testing.assert_allclose(geometry(CELLS)[0], np.array(geometry("image.zarr")[1])[:, 1:])
    assert len(levels(CELLS)) == 3


def test_ids_above_2_to_the_53_stay_apart():
    make_image(method="linear", factors=1.5)
    vm.asvolume(cells(dtype="uint64") // 1000 + np.uint64(2**63)).write(CELLS)
    assert np.unique(levels(CELLS)[2]).tolist() == [2**63, 2**63 + 1, 2**63 + 2]


def test_float_labels_and_methods_that_mix_are_refused():
    make_image()
    save_zarr("float.zarr", cells(dtype="float32"))
    assert "labels must be integers, not float32" in refusal("convert", "float.zarr", CELLS)
    save_zarr("cells.zarr", cells())
    for method in ("mean", "linear", "cubic"):
        assert "label" in refusal(
            "convert", "cells.zarr", "out.zarr", "--label", "--method", method
        )
    run("convert", "cells.zarr", CELLS)
    save_zarr(f"{CELLS}/0", cells(dtype="float32"))
    for command in (["convert", "image.zarr", "out.zarr"], ["pyramid", "image.zarr"]):
        line = refusal(*command)
        assert "labels/cells" in line
        assert "float32" in line
    assert "left_out" in codes("convert", "image.zarr", "out.zarr", "--skip-broken")


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--level", 1],
        ["--crop", "c=0:1,y=5:30,x=3:"],
        ["--bin", "1,2,3"],
        ["--resample", "isotropic"],
        ["--dtype", "uint8"],
    ],
)
def test_labels_follow_their_image_through_every_step(flags):
    vm.asvolume(cells(dtype="uint16")[None], axes="czyx", scale=(2, 0.5, 0.5), unit="um").write(
        "image.zarr", levels=2, method="mode"
    )
    vm.asvolume(cells()).write(CELLS)
    run("convert", "image.zarr", "out.zarr", "--levels", 4, *flags)
    assert_in_register("out.zarr", "out.zarr/labels/cells")
    found = levels("out.zarr/labels/cells")
    assert np.unique(found[0]).tolist() == [0, 1000, 2000]
    image = levels("out.zarr")[0][0]
    unmixed = np.isin(image, [0, 2000])
    assert_same(found[0][unmixed], image[unmixed].astype("uint32"))


def test_rebuilding_an_image_gives_its_labels_as_many_levels():
    make_image(levels=2)
    vm.asvolume(cells()).write(CELLS)
    run("pyramid", "image.zarr", "--levels", 4, "--factors", "1,2,2")
    assert_in_register("image.zarr", CELLS)
    for finer, level in pairwise(levels(CELLS)):
        assert_same(level, downsample(finer, (1, 2, 2), "mode"))


@pytest.mark.parametrize("backend", ["anndata", "csv", "json", "parquet"])
def test_ngio_reads_its_tables_after_an_upgrade(backend):
    image = ngio.create_ome_zarr_from_array(
        "image.zarr", noise(SHAPE), pixelsize=0.5, levels=2, ngff_version="0.4"
    )
    image.derive_label("cells").set_array(cells())
    frame = pd.DataFrame({"label": [1000, 2000], "area": [1.5, 2.5]}).set_index("label")
    image.add_table("areas", FeatureTable(frame, reference_label="cells"), backend=backend)
    zarr.open_group("image.zarr").attrs["lab"] = {"who": "µ", "big": 2**63 + 1}
    run("convert", "image.zarr", "out.zarr", "--ome-version", "0.5")

    copied = {
        name.replace("out.zarr", "image.zarr"): digest
        for name, digest in snapshot("out.zarr/tables").items()
    }
    assert snapshot("image.zarr/tables").items() <= copied.items()
    after = ngio.open_ome_zarr_container("out.zarr")
    assert after.get_table("areas").dataframe["area"].to_dict() == {1000: 1.5, 2000: 2.5}
    assert_same(after.get_label("cells").get_as_numpy(), cells())
    assert zarr.open_group("out.zarr").attrs["lab"] == {"who": "µ", "big": 2**63 + 1}

    run("convert", "image.zarr", "bare.zarr", "--image-only", "--levels", 1)
    assert sorted(path.name for path in Path("bare.zarr").iterdir()) == ["0", "zarr.json"]


@pytest.mark.parametrize("side", [40, 39])
def test_an_upgrade_can_keep_the_levels_and_all_that_is_written_on_them(side):
    ngio.create_ome_zarr_from_array(
        "image.zarr", noise((6, side, side)), pixelsize=1, levels=["a", "b", "c"]
    )
    zarr.open_array("image.zarr/b").attrs["mine"] = 1
    group = zarr.open_group("image.zarr")
    group.attrs["multiscales"] = [
        ome("image.zarr")["multiscales"][0] | {"own": 2, "metadata": {"k": 3}}
    ]
    assert codes("convert", "image.zarr", "small.zarr")["fewer_levels"] == "keep_levels"
    run("convert", "image.zarr", "out.zarr", "--keep-levels")
    assert ngio.open_ome_zarr_container("out.zarr").level_paths == ["a", "b", "c"]
    assert [a.shape for a in levels("out.zarr")] == [a.shape for a in levels("image.zarr")]
    assert ome("out.zarr")["multiscales"][0]["type"] == ("mean" if side == 40 else "linear")
    run("pyramid", "image.zarr")
    for name in ("image.zarr", "out.zarr"):
        (pyramid,) = ome(name)["multiscales"]
        assert (pyramid["own"], pyramid["metadata"]["earlier"]) == (2, {"k": 3})
        assert zarr.open_array(f"{name}/b").attrs["mine"] == 1


def test_labels_get_the_voxel_sizes_of_a_zoomed_image():
    ngio.create_ome_zarr_from_array("image.zarr", noise(SHAPE), pixelsize=0.5, levels=3)
    vm.asvolume(cells()).write(CELLS)
    for k in range(3):
        assert vm.open(CELLS, k).scale == pytest.approx(vm.open("image.zarr", k).scale)


def test_overwriting_spares_labels_that_the_input_lacks():
    make_image()
    run("convert", "image.zarr", "out.zarr")
    vm.asvolume(cells()).write("out.zarr/labels/cells")
    assert "labels" in refusal("convert", "image.zarr", "out.zarr", "--overwrite")
    vm.asvolume(cells()).write(CELLS)
    run("convert", "image.zarr", "out.zarr", "--overwrite")


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_every_valid_public_image_converts_with_its_labels(data, version):
    paths = [
        *data.glob("zarr/ngio/v0*/images/*.zarr"),
        *data.glob("zarr/ome-zarr-examples/valid/*.zarr"),
        *data.glob("zarr/idr-6001240/*.zarr"),
        data / "zarr/viv/bioformats-zarr/data.zarr/0",
    ]
    assert len(paths) == 25
    labels = 0
    for i, path in enumerate(paths):
        out = Path(f"{i}.zarr")
        vm.convert(path, out, ome_version=version, levels=3)
        for image in vm.list_images(path) or [path]:
            copy = out / image.relative_to(path)
            assert_same(levels(copy)[0], vm.open(image)[...])
            for own in image.glob("labels/*/"):
                found = levels(copy / "labels" / own.name)
                assert_same(found[0], levels(own)[0])
                assert len(found) == len(levels(copy))
                labels += 1
        found = vm.validate(out, deep=True)
        assert not found.errors, path
    assert labels == 19
