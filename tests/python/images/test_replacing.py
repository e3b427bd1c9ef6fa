"""What `pyramid` and `--overwrite` keep of the output that they replace."""

import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
import voxmill as vm
from graphs import small
from support import assert_same, codes, downsample, levels, noise, refusal, run, save_zarr, warns

import zarr

VOXELS = noise((4, 16, 16)) // 2 + 1


@pytest.fixture(params=["0.4", "0.5"])
def image(request):
    vm.asvolume(VOXELS).write("in.tif")
    layout = {"chunks": (2, 4, 4), "shards": None}
    vm.asvolume(VOXELS).write("a.zarr", levels=3, ome_version=request.param, **layout)
    vm.asvolume(VOXELS % 3).write("a.zarr/labels/cells", **layout)
    return "a.zarr"


def chunk_folder(array):
    return max(
        (path for path in Path(array).rglob("*") if path.is_dir()), key=lambda p: len(p.parts)
    )


def remove_chunks(array):
    for path in Path(array).iterdir():
        if path.is_dir():
            shutil.rmtree(path)


def put(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("the only copy\n")
    return Path(path)


@pytest.mark.parametrize("flags", [(), ("--levels", 4), ("--levels", 1), ("--region", "x=0:4")])
def test_pyramid_refuses_a_base_without_chunks(image, flags):
    remove_chunks("a.zarr/0")
    line = refusal("pyramid", image, *flags)
    assert "level 0 has no chunks but level 1 has" in line
    assert "--from-level 1" in line


def test_reading_a_level_without_chunks_is_a_warning(image):
    remove_chunks("a.zarr/0")
    assert "level_without_chunks" in codes("convert", image, "b.zarr", "--quiet")
    assert "level_without_chunks" not in codes("convert", image, "c.zarr", "--level", 1)


def test_pyramid_goes_on_from_the_first_level_that_has_chunks(image):
    expected = levels(image)[2]
    for key in ("0", "1"):
        remove_chunks(f"a.zarr/{key}")
    assert "--from-level 2" in refusal("pyramid", image, "--from-level", 1)
    run("pyramid", image, "--from-level", 2, "--levels", 4)
    assert_same(levels(image)[2], expected)
    assert_same(levels(image)[3], downsample(expected, (1, 2, 2)))


def test_pyramid_refuses_labels_without_a_base_but_takes_an_empty_image(image):
    remove_chunks("a.zarr/labels/cells/0")
    assert "labels/cells: level 0 has no chunks" in refusal("pyramid", image)
    vm.create_pyramid("empty.zarr", (4, 16, 16), levels=2)
    run("pyramid", "empty.zarr", "--levels", 3)
    assert [level.any() for level in levels("empty.zarr")] == [False] * 3


@pytest.mark.parametrize("name", ["notes.txt", ".notes", "2024", "7/notes.txt", "thesis.partial"])
@pytest.mark.parametrize("is_deep", [False, True])
def test_a_file_among_chunks_is_never_deleted(image, name, is_deep):
    shutil.copytree(image, "in.zarr")
    name = "1.5" if is_deep and name == "2024" else name  # A whole number would be a chunk.
    for level, lines in (
        ("2", ["pyramid a.zarr", "pyramid a.zarr --levels 2", "convert in.zarr a.zarr"]),
        ("labels/cells/1", ["pyramid a.zarr", "convert in.zarr a.zarr"]),
        ("0", ["convert in.tif a.zarr/0 --into", "convert in.zarr a.zarr"]),
    ):
        array = Path(image, level)
        file = put((chunk_folder(array) if is_deep else array) / name)
        for line in lines:
            more = ("--overwrite",) if line.startswith("convert in.zarr") else ()
            assert name in refusal(*line.split(), *more)
        file.unlink()


def test_litter_and_files_in_kept_levels_stop_nothing(image):
    notes = put(chunk_folder("a.zarr/0") / "notes.txt")
    for name in (".DS_Store", "._0", "0.tmp", f"0.{'a' * 32}.partial"):
        put(chunk_folder("a.zarr/1") / name)
    run("pyramid", image, "--method", "max")
    assert notes.exists()
    assert_same(levels(image)[1], downsample(VOXELS, (2, 2, 2), "max"))


def test_a_file_in_a_copied_array_or_in_a_graph_is_not_deleted():
    vm.asvolume(VOXELS).write("in.zarr")
    save_zarr("in.zarr/extra", VOXELS, chunks=(2, 8, 8))
    put("in.zarr/extra/c/0/copied.txt")
    for _ in range(2):
        run("convert", "in.zarr", "a.zarr", "--overwrite")
    put("a.zarr/extra/c/0/notes.txt")
    assert "notes.txt" in refusal("convert", "in.zarr", "a.zarr", "--overwrite")
    for name in ("a.geff", "b.geff"):
        small().write(name)
    put("a.geff/nodes/props/t/notes.txt")
    assert "notes.txt" in refusal("tracks", "convert", "b.geff", "a.geff", "--overwrite")


def test_a_file_that_comes_during_the_run_is_not_deleted(image):
    with pytest.raises(FileExistsError, match="notes.txt"):
        vm.build_pyramid(image, progress=lambda *_: put("a.zarr/1/notes.txt"))
    assert Path("a.zarr/1/notes.txt").exists()


def modes(path):
    everything = [Path(path), *Path(path).rglob("*")]
    return {(each.is_dir(), stat.S_IMODE(each.stat().st_mode)) for each in everything}


@pytest.mark.parametrize(
    "line",
    [
        "convert in.tif a.zarr --levels 2",
        "convert in.tif a.ozx",
        "convert in.tif a.tif",
        "convert in.tif a.mrc",
        "preview in.tif a.png",
        "stats in.tif --plot a.svg",
    ],
)
def test_overwrite_keeps_the_permissions(line):
    vm.asvolume(VOXELS).write("in.tif")
    run(*line.split())
    (output,) = Path().glob("a.*")
    for path in (output, *output.rglob("*")):
        path.chmod(0o770 if path.is_dir() else 0o660)
    before = modes(output)
    other = ("--ome-version", "0.4", "--chunks", "1,2,2") if output.is_dir() else ()
    run(*line.split(), *other, "--overwrite")
    assert modes(output) == before
    if output.is_dir():
        run("pyramid", output)
        assert modes(output) == before


def test_overwrite_keeps_the_group_and_a_mode_of_the_top_alone():
    vm.asvolume(VOXELS).write("a.zarr")
    groups = [12345] if os.geteuid() == 0 else os.getgroups()
    group = next((each for each in groups if each != os.getegid()), os.getegid())
    os.chown("a.zarr", -1, group)
    os.chmod("a.zarr", 0o710)
    inner = modes("a.zarr/0")
    vm.asvolume(np.flip(VOXELS)).write("a.zarr", overwrite=True)
    status = os.stat("a.zarr")
    assert (status.st_gid, stat.S_IMODE(status.st_mode)) == (group, 0o710)
    assert modes("a.zarr/0") == inner


def test_another_method_than_the_one_that_fits_is_a_warning(image):
    with warns("mixed_methods"):
        vm.build_pyramid(image, method="max", region={"x": slice(0, 4)})
    shutil.rmtree(image)
    vm.asvolume(VOXELS).write(image, shapes=[(4, 16, 16), (4, 11, 11)])
    with warns("no_whole_factors"):
        vm.build_pyramid(image, method="max")
    assert zarr.open_array("a.zarr/1").shape == (4, 11, 11)
