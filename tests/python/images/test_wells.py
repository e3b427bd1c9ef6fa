"""Wells and fields are written into a plate."""

import subprocess
import sys
from pathlib import Path

import ngio
import pytest
import tifffile
import voxmill as vm
from support import assert_same, codes, command, levels, noise, ome, refusal, run, snapshot, warns

import zarr

VOXELS = noise((6, 8))


def image(shift=0):
    return vm.asvolume(VOXELS + shift, scale=0.5, unit="micrometer")


def wells(path="plate.zarr"):
    """Each well's path, which its indices must spell too."""
    plate = ome(path)["plate"]
    for well in plate["wells"]:
        row, column = plate["rows"][well["rowIndex"]], plate["columns"][well["columnIndex"]]
        assert well["path"] == f"{row['name']}/{column['name']}"
    return [well["path"] for well in plate["wells"]]


def make_ngio_plate(version):
    place = ngio.ImageInWellPath(row="C", column="05", path="0", acquisition_id=4)
    ngio.create_empty_plate("plate.zarr", "screen", [place], ngff_version=version)
    image().write("plate.zarr/C/05/0")
    zarr.open_group("plate.zarr").attrs["mine"] = 1.5


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_a_plate_of_ngio_grows(version):
    make_ngio_plate(version)
    zarr.consolidate_metadata("plate.zarr")
    image(1).write("plate.zarr/A/07")
    image(2).write("plate.zarr/C/05/1", levels=2)
    image(3).write("plate.zarr/AA/02/0")
    image(4).write("plate.zarr/C/05/1", levels=1, overwrite=True)
    assert wells() == ["A/07", "C/05", "AA/02"]
    assert vm.validate("plate.zarr", deep=True).errors == []
    plate = ngio.open_ome_zarr_plate("plate.zarr", mode="r")
    assert plate.images_paths(acquisition=4) == ["A/07/0", "C/05/0", "C/05/1", "AA/02/0"]
    assert_same(plate.get_image("A", 7, "0").get_image().get_array(), VOXELS + 1)

    def nodes(consolidated):
        root = zarr.open_group("plate.zarr", mode="r", use_consolidated=consolidated)
        return {key: node.attrs.asdict() for key, node in [("", root), *root.members(None)]}

    assert nodes(True) == nodes(False)
    assert nodes(True)[""]["mine"] == 1.5
    assert_same(levels("plate.zarr/C/05/1")[0], VOXELS + 4)
    assert list(Path().rglob("*.partial")) == []


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_processes_make_a_plate_together(version):
    tifffile.imwrite("a.tif", VOXELS)
    places = ["B/3/0", "B/3/1", "B/3/2", "A/10", "D/1", "B/1", "A/2", "D/10"]
    runs = [
        subprocess.Popen(command("convert", "a.tif", f"plate.zarr/{key}", "--ome-version", version))
        for key in places
    ]
    assert [each.wait() for each in runs] == [0] * len(places)
    assert wells() == ["A/2", "A/10", "B/1", "B/3", "D/1", "D/10"]
    plate = ome("plate.zarr")["plate"]
    assert (len(plate["rows"]), len(plate["columns"]), plate["field_count"]) == (4, 10, 3)
    assert len(vm.list_images("plate.zarr")) == len(places)
    assert vm.validate("plate.zarr").errors == []
    assert list(Path().rglob("*.partial")) == []
    # Beside ngio, ome-zarr-models mixes up Zarr's versions, so it has a process of its own.
    script = (
        f"import zarr; from ome_zarr_models.v{version.replace('.', '')}.hcs import HCS;"
        "assert len(list(HCS.from_zarr(zarr.open_group('plate.zarr', mode='r')).well_groups)) == 6"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_several_images_become_the_fields_of_a_well():
    Path("in").mkdir()
    for well, field in (("A1", 1), ("A1", 2), ("B2", 1)):
        tifffile.imwrite(f"in/{well}_{field}.tif", VOXELS + field)
    pattern = ["--pattern", "{well}_{field}.tif"]
    run("convert", "in", "plate.zarr", *pattern, "--ome-version", "0.4")
    assert "in::A/1" in refusal("convert", "in", "plate.zarr/C/1", *pattern)
    assert "in::A/1/0" in refusal("convert", "in::A/1", "plate.zarr/C/1/0", *pattern)
    run("convert", "in::A/1", "plate.zarr/C/1", *pattern)
    run("convert", "in", "plate.zarr/C/2", "--pattern", "A1_{field}.tif", "--ignore", "B*")
    run("convert", "plate.zarr/A/1", "plate.zarr/C/3")
    for column in (1, 2, 3):
        assert_same(levels(f"plate.zarr/C/{column}/1")[0], VOXELS + 2)
    run("convert", "in/B2_1.tif", "plate.zarr/A/1", "--overwrite")
    assert vm.list_images("plate.zarr/A/1") == [Path("plate.zarr/A/1/0")]
    assert not Path("plate.zarr/A/1/1").exists()
    assert wells() == ["A/1", "B/2", "C/1", "C/2", "C/3"]
    assert vm.validate("plate.zarr").errors == []


@pytest.mark.parametrize(
    ("first", "wrong", "right", "hint"),
    [
        ("B/03", "B/5", "B/05", "Write 05,"),
        ("B/03", "B/3", "C/03", "column 03,"),
        ("B/3", "B/05", "B/5", "Write 5,"),
        ("B/12", "d/12", "D/12", "Write D,"),
    ],
)
def test_a_new_row_or_column_is_spelt_as_the_others_are(first, wrong, right, hint):
    tifffile.imwrite("a.tif", VOXELS)
    run("convert", "a.tif", f"plate.zarr/{first}")
    before = snapshot()
    assert hint in refusal("convert", "a.tif", f"plate.zarr/{wrong}")
    assert snapshot() == before
    run("convert", "a.tif", f"plate.zarr/{right}")
    assert wells() == [first, right]


def test_a_refusal_or_a_failure_leaves_the_plate_as_it_was():
    make_ngio_plate("0.5")
    tifffile.imwrite("a.tif", VOXELS, compression="zlib")
    vm.asvolume(VOXELS).write("plate.zarr/C/05/0/labels/cells")
    before = snapshot()
    for place, flags, code in (
        ("C/05", [], "exists"),
        ("C/05/0", [], "exists"),
        ("C/05", ["--overwrite"], "foreign_files"),
        ("C/5", [], "other_spelling"),
        ("c/05/1", [], "other_spelling"),
        ("A/01", ["--ome-version", "0.4"], "other_version"),
    ):
        assert list(codes("convert", "a.tif", f"plate.zarr/{place}", *flags, status=1)) == [code]
    for place in ("tables/1", "C/05/labels", "C"):
        refusal("convert", "a.tif", f"plate.zarr/{place}", status=2)
    run("convert", "a.tif", "plate.zarr/A/01", "--dry-run")
    assert snapshot() == before

    with tifffile.TiffFile("a.tif") as file, Path("a.tif").open("r+b") as damaged:
        damaged.seek(file.pages[0].dataoffsets[0])
        damaged.write(bytes(9))
    for output in ("plate.zarr/A/01", "plate.zarr/A/01/0", "plate.zarr/C/05/1", "new.zarr/A/1"):
        assert "a.tif" in refusal("convert", "a.tif", output)


def test_a_new_field_goes_to_the_last_acquisition():
    places = [
        ngio.ImageInWellPath(row="A", column=1, path=f"{i}", acquisition_id=i) for i in (0, 1)
    ]
    ngio.create_empty_plate("plate.zarr", "screen", places)
    image().write("plate.zarr/A/01/0")
    with warns("last_acquisition"):
        image().write("plate.zarr/A/01/2")
    assert [each["acquisition"] for each in ome("plate.zarr/A/01")["well"]["images"]] == [0, 1, 1]


def test_a_well_is_written_in_parts():
    tifffile.imwrite("a.tif", noise((8, 32, 32)))
    image().write("plate.zarr/A/1")
    layout = ["--chunks", "1,32,32", "--shards", "none", "--job-size", "4K"]
    for part in ("0/2", "1/2"):
        run("convert", "a.tif", "plate.zarr/B/2", *layout, "--part", part)
    assert wells() == ["A/1"]
    run("finish", "plate.zarr/B/2")
    assert wells() == ["A/1", "B/2"]
    assert_same(levels("plate.zarr/B/2/0")[0], noise((8, 32, 32)))
