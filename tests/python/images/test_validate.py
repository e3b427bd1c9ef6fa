"""voxmill validate, and reading version 0.6."""

import json
import subprocess
from pathlib import Path

import ngff_zarr
import ngio
import numpy as np
import pytest
import voxmill as vm
from scipy import ndimage
from support import METHODS, assert_same, command, datasets, downsample, levels, noise, run

import zarr

# Flagged valid, as no schema can count; but its scale has two numbers for three axes.
WRONGLY_VALID = {"valid/mismatch_axes_units.json"}


@pytest.mark.parametrize(("version", "count"), [("0.4", 92), ("0.5", 85)])
def test_the_specifications_cases(data, version, count):
    disagreements = set()
    for suite in (data / "ngff" / version / "tests").glob("*.json"):
        for case in json.loads(suite.read_text())["tests"]:
            Path("case.json").write_text(json.dumps(case["data"]))
            found = vm.validate("case.json")
            passes = bool(found) and not (suite.name.startswith("strict") and found.advice)
            if passes != case["valid"]:
                disagreements.add(case["formerly"])
            count -= 1
    assert count == 0
    assert disagreements == WRONGLY_VALID


def test_the_examples_by_their_folder(data):
    paths = list(data.glob("zarr/ome-zarr-examples/*/*.zarr"))
    assert len(paths) == 10
    for path in paths:
        found = vm.validate(path)
        assert bool(found) == (path.parent.name != "invalid"), (path, found)
        if found:
            swaps_indices = path.name == "plate-01.zarr"
            assert bool(found.warnings) == (path.parent.name == "warning" or swaps_indices), path


def test_public_images_have_no_errors(data):
    for path in [*data.glob("zarr/ngio/v0*/images/*.zarr"), *data.glob("zarr/idr*/*.zarr")]:
        assert vm.validate(path, deep=True).errors == [], path


def kinds(findings):
    return [(finding[0], finding.code) for finding in findings]


def blobs(shape=(16, 96, 96)):
    smooth = ndimage.gaussian_filter(noise(shape, "float64"), 2)
    return (3000 + 100 * smooth + noise(shape, "float64", 1) / 2).astype("uint16")


def foreign_image(coarse, name="image.zarr"):
    """Halved by some other tool, which says nothing of its method."""
    vm.asvolume(blobs()).write(name, levels=2, factors=2, chunks=(8, 16, 16), shards=None)
    group = zarr.open_group(name)
    attributes = group.attrs["ome"]
    del attributes["multiscales"][0]["metadata"], attributes["multiscales"][0]["type"]
    group.attrs["ome"] = attributes
    group["1"][...] = coarse


def halved():
    return downsample(blobs(), (2, 2, 2))


def with_hole():
    level = halved()
    level[:, 16:32, 16:32] = 0
    return level


def with_stale_part():
    level = halved()
    level[:, 16:32, 16:32] = level[:, :16, :16]
    return level


WRONG = {
    "never filled": lambda: 0,
    "a chunk is missing": with_hole,
    "not rebuilt after an edit": with_stale_part,
    "transposed": lambda: halved().swapaxes(1, 2),
    "mirrored": lambda: halved()[:, :, ::-1],
    "cropped": lambda: blobs()[:8, :48, :48],
    "summed": lambda: halved() * 8,
    "shifted": lambda: np.roll(halved(), 3, 2),
}
RIGHT = {
    "truncated mean": lambda: downsample(blobs().astype(float), (2, 2, 2)).astype("uint16"),
    "maximum": lambda: downsample(blobs(), (2, 2, 2), "max"),
    "gaussian": lambda: downsample(ndimage.gaussian_filter(blobs(), 1), (2, 2, 2)),
    "spline": lambda: ndimage.zoom(blobs(), 0.5, order=3),
}


@pytest.mark.parametrize("case", WRONG)
def test_deep_finds_levels_that_were_built_wrongly(case):
    foreign_image(WRONG[case]())
    assert vm.validate("image.zarr")
    assert [path for path, _ in vm.validate("image.zarr", deep=True).errors] == ["1"]


@pytest.mark.parametrize("case", RIGHT)
def test_deep_accepts_the_methods_of_others(case):
    foreign_image(RIGHT[case]())
    found = vm.validate("image.zarr", deep=True)
    assert found.errors + found.warnings == []


def test_deep_notices_a_translation_that_does_not_fit_the_method():
    foreign_image(blobs()[::2, ::2, ::2])
    assert kinds(vm.validate("image.zarr", deep=True).warnings) == [("1", "shifted_level")]


@pytest.mark.parametrize(("level", "value"), [("0", 9000), ("1", 0)])
def test_deep_finds_a_local_fault_in_a_pyramid_of_ngio(level, value):
    ngio.create_ome_zarr_from_array(
        "image.zarr", blobs((9, 91, 77)), pixelsize=1, levels=2, chunks=(3, 16, 16)
    )
    zarr.open_array(f"image.zarr/{level}")[3:6, 16:32, :32] = value
    assert [path for path, _ in vm.validate("image.zarr", deep=True).errors] == ["1"]


def test_deep_accepts_the_pyramids_of_peers():
    ngio.create_ome_zarr_from_array("ngio.zarr", blobs((9, 91, 77)), pixelsize=1, levels=4)
    image = ngff_zarr.to_ngff_image(blobs((17, 91, 77)), dims=list("zyx"))
    ngff_zarr.to_ngff_zarr("ngff.zarr", ngff_zarr.to_multiscales(image, [2, 4], cache=False))
    for name in ("ngio.zarr", "ngff.zarr"):
        assert vm.validate(name, deep=True).errors == []


@pytest.mark.parametrize("method", [*METHODS, "nearest", "linear", "cubic"])
@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_our_own_levels_must_be_exact(method, dtype):
    vm.asvolume(noise((9, 33, 40), dtype)).write("image.zarr", levels=3, method=method, chunks=8)
    assert vm.validate("image.zarr", deep=True) == vm.Validation([], [], [])
    zarr.open_array("image.zarr/2")[1, 3, 3] = levels("image.zarr")[2][1, 3, 3] + 1
    errors = vm.validate("image.zarr", deep=True).errors
    assert kinds(errors) == [("2", "level_differs")]
    assert "in 1 voxel" in errors[0][1]


def test_deep_finds_labels_that_were_averaged():
    foreign_image(halved())
    cells = (blobs() > 3000).astype("uint16") * 1000
    vm.asvolume(cells).write("image.zarr/labels/cells")
    zarr.open_array("image.zarr/labels/cells/1")[...] = downsample(cells, (2, 2, 2))
    errors = vm.validate("image.zarr", deep=True).errors
    assert {path for path, _ in errors} == {"labels/cells/1"}
    (invented,) = (finding for finding in errors if finding.code == "invented_label")
    assert "125" in invented[1]


@pytest.mark.parametrize("count", [1, 2])
def test_deep_decodes_every_chunk(count):
    vm.asvolume(blobs()).write("image.zarr", levels=count, chunks=16, shards=None)
    Path("image.zarr/0/c/0/5/5").write_bytes(b"rubbish")
    assert run("validate", "image.zarr").stdout == "valid\n"
    result = subprocess.run(
        command("validate", "image.zarr", "--deep", "--json"), capture_output=True
    )
    found = json.loads(result.stdout)
    assert (result.returncode, found["valid"]) == (1, False)
    assert "0/c/0/5/5" in found["errors"][0]["message"]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"shape": (8, 48)}, "corrupt"),
        ({"shape": (8, 48, 100)}, "growing_shape"),
        ({"shape": (8, 48, 48), "dimension_names": list("xyz")}, "wrong_dimension_names"),
    ],
)
def test_arrays_are_checked_against_the_metadata(options, code):
    foreign_image(halved())
    zarr.create_array("image.zarr/1", dtype="uint16", overwrite=True, **options)
    assert kinds(vm.validate("image.zarr").errors) == [("1", code)]


def image_of_case(data, name):
    """The case's metadata, with small arrays."""
    case = json.loads((data / "ngff/0.6rc0/tests/attributes" / name).read_text())
    group = zarr.create_group("image.zarr", attributes={"ome": case["ome"]}, overwrite=True)
    for pyramid in case["ome"].get("multiscales", [])[:1]:
        for dataset in pyramid["datasets"]:
            output = dataset["coordinateTransformations"][0]["output"]["name"]
            (axes,) = (s["axes"] for s in pyramid["coordinateSystems"] if s["name"] == output)
            group.create_array(dataset["path"], data=noise([3] * len(axes)))


def test_version_0_6_is_read_where_it_scales_and_translates(data):
    image_of_case(data, "spec/valid/image/multiscales_transform_sequence.json")
    scale, translation = datasets("image.zarr")[0]["coordinateTransformations"][0][
        "transformations"
    ]
    volume = vm.open("image.zarr")
    assert (list(volume.scale), list(volume.translation)) == (
        scale["scale"],
        translation["translation"],
    )
    run("convert", "image.zarr", "out.zarr")
    assert_same(levels("out.zarr")[0], levels("image.zarr")[0])
    assert vm.open("out.zarr").translation == volume.translation
    cases = list(data.glob("ngff/0.6rc0/tests/attributes/strict/valid/image/*.json"))
    assert len(cases) == 5
    for case in cases:
        image_of_case(data, case)
        assert_same(vm.open("image.zarr")[...], levels("image.zarr")[0])


def test_a_scene_of_version_0_6_is_refused_by_name(data):
    image_of_case(data, "spec/valid/scene/scene.json")
    with pytest.raises(vm.Error, match="scene"):
        vm.open("image.zarr")


@pytest.mark.parametrize(
    "further",
    [
        {"type": "scale", "scale": [1000, 1000]},
        {"type": "translation", "translation": [5, 6]},
        {"type": "affine", "affine": [[1, 2, 3], [4, 5, 6]]},
        {"type": "rotation", "rotation": [[0, 1], [-1, 0]]},
        {"type": "mapAxis", "mapAxis": [1, 0]},
    ],
)
def test_version_0_6_is_read_in_its_intrinsic_system(further):
    def system(name, unit):
        return {"name": name, "axes": [{"name": a, "type": "space", "unit": unit} for a in "yx"]}

    own = {"type": "scale", "scale": [0.5, 0.25], "input": {"path": "0"}, "output": {"name": "own"}}
    pyramid = {
        "coordinateSystems": [system("atlas", "nanometer"), system("own", "micrometer")],
        "datasets": [{"path": "0", "coordinateTransformations": [own]}],
        "coordinateTransformations": [
            further | {"input": {"name": "own"}, "output": {"name": "atlas"}}
        ],
    }
    attributes = {"ome": {"version": "0.6", "multiscales": [pyramid]}}
    group = zarr.create_group("image.zarr", attributes=attributes)
    group.create_array("0", data=noise((4, 6)), dimension_names=["y", "x"])
    assert vm.validate("image.zarr").errors == []
    with pytest.warns(vm.VoxmillWarning, match="other systems are left behind"):
        vm.open("image.zarr").write("out.zarr")
    for volume in vm.open("image.zarr"), vm.open("out.zarr"):
        assert (volume.scale, volume.translation) == ((0.5, 0.25), (0, 0))
        assert volume.units == ("micrometer", "micrometer")
        assert_same(volume[...], noise((4, 6)))
