"""An image's metadata records how it was made, and tells nothing of where."""

import json
from pathlib import Path

import ngio
import numpy as np
import scans
import tifffile
import voxmill as vm
from support import assert_same, noise, ome, run

VOXELS = noise((6, 20, 24))


def history(path):
    return ome(path)["multiscales"][0]["metadata"]


def refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


def test_the_command_and_python_record_the_same_recipe():
    tifffile.imwrite("in.tif", VOXELS)
    flags = "--crop z=1:5 --normalize 0,1 --bin 1,2,2 --dtype uint8"
    run("convert", Path("in.tif").resolve(), "command.zarr", *flags.split())
    steps = {"crop": {"z": slice(1, 5)}, "normalize": (0, 1), "bin": (1, 2, 2), "dtype": "uint8"}
    vm.convert("in.tif", "python.zarr", **steps)
    assert history("command.zarr") == history("python.zarr")
    recipe = history("python.zarr")["recipe"]
    assert (history("python.zarr")["input"], recipe["source"]["call"]) == ("in.tif", "open")
    assert [step["call"] for step in recipe["steps"]] == ["crop", "normalize", "bin", "astype"]
    assert recipe["steps"][1]["arguments"]["limits"] == [VOXELS[1:5].min(), VOXELS[1:5].max()]
    assert ngio.open_ome_zarr_container("python.zarr").get_image().shape == (4, 10, 12)


def test_no_path_is_recorded():
    folder = Path("patient-17").resolve()
    folder.mkdir()
    keys = scans.keys_of((scans.DARK, 1), (scans.FLAT, 1), (scans.PROJECTION, 3))
    frames = scans.frames_for(keys, (6, 10))
    scans.save_nxtomo(folder / "scan.nx", frames, keys)
    tifffile.imwrite(folder / "flat.tif", frames[1])
    (folder / "angles.txt").write_text("0\n60\n120\n")
    more = ("--flats", folder / "flat.tif", "--angles", folder / "angles.txt", "--minus-log")
    run("flatfield", folder / "scan.nx", folder / "out.zarr", *more)
    assert history(folder / "out.zarr")["recipe"]["source"]["arguments"]["minus_log"]
    text = (folder / "out.zarr/zarr.json").read_text()
    assert not [name for name in ("patient-17", "flat.tif", "angles.txt") if name in text]


def test_an_infinite_argument_leaves_the_metadata_valid_json():
    volume = vm.asvolume(VOXELS).normalize(limits=(0, 100), ceiling=np.inf)
    volume.write("out.zarr")
    json.loads(Path("out.zarr/zarr.json").read_text(), parse_constant=refuse_constant)
    assert history("out.zarr")["recipe"]["steps"][0]["arguments"]["ceiling"] == "Infinity"
    assert_same(ngio.open_ome_zarr_container("out.zarr").get_image().get_array(), volume[...])
    assert vm.validate("out.zarr", deep=True)
