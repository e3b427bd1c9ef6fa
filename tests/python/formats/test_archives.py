"""OME-Zarr in one file: .ozx and other zip archives."""

import json
import shutil
import zipfile
from pathlib import Path

import ngff_zarr
import numpy as np
import pytest
import voxmill as vm
from support import assert_same, downsample, levels, noise, refusal, run

import zarr

VOLUME = noise((12, 50, 60))


def pack(folder, name, compression, inside=""):
    with zipfile.ZipFile(name, "w", compression) as archive:
        for path in Path(folder).rglob("*"):
            archive.write(path, inside / path.relative_to(folder))


def test_ngff_zarr_reads_our_ozx():
    vm.asvolume(VOLUME, scale=(2, 2, 2), unit="um").write("image.ozx", levels=2, chunks=16)
    fine, coarse = ngff_zarr.from_ngff_zarr("image.ozx").images
    assert_same(np.asarray(fine.data), VOLUME)
    assert_same(np.asarray(coarse.data), downsample(VOLUME, (2, 2, 2)))
    assert (coarse.scale["x"], coarse.translation["x"]) == (4, 1)


@pytest.mark.parametrize("sharding", [{}, {"chunks_per_shard": 2}])
def test_we_read_an_ozx_of_ngff_zarr(sharding):
    image = ngff_zarr.to_ngff_image(VOLUME, dims=list("zyx"), scale={"z": 2, "y": 1, "x": 1})
    method = ngff_zarr.Methods.ITKWASM_BIN_SHRINK
    pyramid = ngff_zarr.to_multiscales(image, [], method=method, chunks=16, cache=False)
    ngff_zarr.to_ngff_zarr("image.ozx", pyramid, version="0.5", **sharding)
    volume = vm.open("image.ozx")
    assert_same(volume[...], VOLUME)
    assert volume.scale == (2, 1, 1)
    assert vm.validate("image.ozx", deep=True)


def test_an_ozx_is_laid_out_as_its_specification_recommends():
    vm.asvolume(VOLUME).write("image.zarr", levels=2)
    vm.asvolume(VOLUME % 3).write("image.zarr/labels/µ")
    run("convert", "image.zarr", "image.ozx", "--levels", 2)
    with zipfile.ZipFile("image.ozx") as archive:
        assert archive.testzip() is None
        assert json.loads(archive.comment)["ome"]["version"] == "0.5"
        assert {entry.compress_type for entry in archive.infolist()} == {zipfile.ZIP_STORED}
        names = archive.namelist()
    metadata = [name for name in names if name.endswith("zarr.json")]
    assert names[: len(metadata)] == sorted(metadata, key=lambda name: name.count("/"))
    assert_same(vm.open("image.ozx/labels/µ")[...], VOLUME % 3)
    run("convert", "image.ozx", "back.zarr")
    assert_same(levels("back.zarr/labels/µ")[0], VOLUME % 3)


def test_zarr_reads_a_zip_of_version_0_4():
    vm.asvolume(VOLUME).write("image.zarr.zip", ome_version="0.4")
    assert_same(
        zarr.open_group(zarr.storage.ZipStore("image.zarr.zip"), mode="r")["0"][...], VOLUME
    )
    assert ".zip" in refusal(
        "convert", "image.zarr.zip", "out.ozx", "--ome-version", "0.4", status=2
    )


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("inside", ["", "image.zarr"])
@pytest.mark.parametrize("shards", [None, (8, 32, 32)])
def test_a_folder_as_people_zip_it(compression, inside, shards):
    vm.asvolume(VOLUME).write("image.zarr", chunks=(4, 16, 16), shards=shards)
    pack("image.zarr", "image.zip", compression, inside)
    with zipfile.ZipFile("image.zip", "a") as archive:
        archive.writestr("__MACOSX/._image.zarr", "")
    assert_same(vm.open("image.zip")[...], VOLUME)
    assert_same(vm.open("image.zip")[5, 20:40], VOLUME[5, 20:40])


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_of_entries_written_twice_the_last_counts():
    with zarr.storage.ZipStore("array.zip", mode="w") as store:
        array = zarr.create_array(store, data=VOLUME)
        array[...] = ~VOLUME
    assert_same(vm.open("array.zip")[...], ~VOLUME)


def test_public_archives_equal_their_folders(data):
    archives = list(data.glob("zarr/zarrita/v*/*.zip"))
    assert len(archives) == 5
    for archive in archives:
        for name in ("1d.chunked.i2", "2d.chunked.i2", "3d.chunked.i2"):
            expected = zarr.open_array(archive.parent / "data.zarr" / name, mode="r")[...]
            assert_same(vm.open(archive / name)[...], expected)


def test_damage_is_named():
    vm.asvolume(VOLUME).write("image.ozx", codec="none", shards=None)
    whole = Path("image.ozx").read_bytes()
    Path("short.ozx").write_bytes(whole[: len(whole) // 2])
    assert "short.ozx" in refusal("convert", "short.ozx", "out.zarr")
    middle = len(whole) // 2
    Path("flipped.ozx").write_bytes(
        whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    )
    assert "flipped.ozx/0/c/0/0/0" in refusal("convert", "flipped.ozx", "out.zarr")


def test_an_entry_cannot_be_unpacked_outside_the_output():
    vm.asvolume(VOLUME).write("image.zarr")
    pack("image.zarr", "image.zip", zipfile.ZIP_STORED)
    shutil.rmtree("image.zarr")
    with zipfile.ZipFile("image.zip", "a") as archive:
        archive.writestr("tables/../../../escaped", "")
    assert "escaped" in refusal("convert", "image.zip", "out.zarr")


def test_an_archive_is_not_changed_in_place():
    vm.asvolume(VOLUME).write("image.ozx")
    assert "image.ozx" in refusal("pyramid", "image.ozx", "--levels", 3)
    assert "image.ozx" in refusal("convert", "image.ozx", "image.ozx/labels/cells")
    assert "image.ozx" in refusal("convert", "image.ozx", "image.ozx", "--overwrite")
