"""Tables of regions point at the same voxels after their image has been moved."""

import warnings
from pathlib import Path

import ngio
import numpy as np
import pandas as pd
import pytest
import voxmill as vm
from ngio.tables import FeatureTable, RoiTable
from support import assert_same, noise, run, snapshot, warns

VOXELS = noise((3, 4, 40, 60))
# Starts and lengths in t, z, y and x, with voxels of 0.5 micrometers in y and x.
REGIONS = {
    "before": [(0, 3), (0, 4), (0, 20), (0, 5)],
    "across": [(0, 1), (0, 4), (1, 10), (3, 7)],
    "within": [(1, 2), (2, 1), (6, 4), (12, 2.5)],
    "after": [(0, 3), (0, 4), (0, 20), (25, 5)],
}


def make_image(backend, version="0.5"):
    image = ngio.create_ome_zarr_from_array(
        "image.zarr", VOXELS, pixelsize=0.5, axes_names="tzyx", levels=1, ngff_version=version
    )
    rois = [
        ngio.Roi.from_values(name=name, slices=dict(zip("tzyx", ranges)), row=name[0], column=i)
        for i, (name, ranges) in enumerate(REGIONS.items())
    ]
    image.add_table("regions", RoiTable(rois), backend=backend)
    return image


def regions_of(path):
    """The voxels of each region, as ngio reads them."""
    container = ngio.open_ome_zarr_container(path)
    image = container.get_image()
    return {r.name: image.get_roi_as_numpy(r) for r in container.get_table("regions").rois()}


@pytest.mark.filterwarnings("ignore:Object at .z")
@pytest.mark.parametrize(
    ("backend", "versions"),
    [
        ("anndata", ("0.5", "0.5")),
        ("anndata", ("0.4", "0.4")),
        ("anndata", ("0.4", "0.5")),
        ("csv", ("0.5", "0.4")),
        ("json", ("0.4", "0.5")),
    ],
)
def test_regions_follow_a_crop(backend, versions):
    make_image(backend, versions[0])
    flags = ["--crop", "z=1:,y=4:,x=10:50", "--ome-version", versions[1], "--quiet"]
    assert run("convert", "image.zarr", "out.zarr", *flags).stderr == ""
    found = regions_of("out.zarr")
    assert list(found) == ["across", "within"]
    assert_same(found["across"], VOXELS[0:1, 1:4, 4:22, 10:20])
    assert_same(found["within"], VOXELS[1:3, 2:3, 12:20, 24:29])
    table = ngio.open_ome_zarr_container("out.zarr").get_table("regions").dataframe
    assert (list(table["row"]), list(table["column"])) == (["a", "w"], [1, 2])


def test_regions_follow_a_voxel_size_a_stride_and_a_crop_in_time():
    make_image("csv")
    volume = vm.open("image.zarr", voxel_size=(3, 2, 2))
    volume.crop(t=slice(1, None), y=slice(2, None)).stride((1, 2, 2)).write("out.zarr")
    found = regions_of("out.zarr")
    assert list(found) == ["before", "within", "after"]
    assert_same(found["within"], VOXELS[1:3, 2:3, 12:20:2, 24:29:2])


def test_steps_that_move_no_position_copy_the_tables():
    make_image("parquet")
    with warnings.catch_warnings(action="error"):
        vm.open("image.zarr").bin((1, 2, 2)).write("out.zarr")
    assert set(snapshot("out.zarr/tables").values()) == set(snapshot("image.zarr/tables").values())
    assert regions_of("out.zarr")["across"].shape == (1, 4, 10, 7)


def test_what_cannot_be_moved_is_named():
    image = make_image("parquet")
    image.derive_label("cells")
    frame = pd.DataFrame({"label": [1], "area": [1.5]}).set_index("label")
    image.add_table("areas", FeatureTable(frame, reference_label="cells"), backend="csv")
    with warns("table_left_out", "table_not_moved", match="tables/areas"):
        vm.convert("image.zarr", "out.zarr", crop={"x": slice(10, None)})
    assert ngio.open_ome_zarr_container("out.zarr").list_tables() == ["areas"]
    assert not Path("out.zarr/tables/regions").exists()


@pytest.mark.parametrize("text", ["x_micrometer,len_x_micrometer\n1", "x_micrometer\n1", "", '"'])
def test_a_damaged_table_is_left_out(text):
    make_image("csv")
    Path("image.zarr/tables/regions/table.csv").write_text(text)
    with warns("table_left_out", match="tables/regions"):
        vm.open("image.zarr").crop(x=slice(10, None)).write("out.zarr")
    assert np.array_equal(vm.open("out.zarr")[...], VOXELS[..., 10:])
