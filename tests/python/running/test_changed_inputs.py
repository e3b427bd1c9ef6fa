"""Inputs that change between two runs, or go away under one."""

import os
import re
import shutil
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import scans
import voxmill as vm
from support import assert_same, codes, downsample, levels, noise, refusal, run, save_zarr
from wells import save_wells

import zarr

VOXELS = noise((16, 32, 32)) // 2 + 1
LAYOUT = {"levels": 3, "factors": (2, 2, 2), "chunks": (2, 8, 8), "job_size": "4K", "threads": 1}


class Stop(Exception):
    pass


def markers():
    return {path.name for path in Path().glob("**/*.partial/done/*")}


def once_marked(marker, action):
    """A progress callback. Reports are 50 ms apart at least, so its pause lets none be skipped."""

    def progress(*_):
        time.sleep(0.05)
        if marker in markers():
            action()

    return progress


def interrupt(call, marker):
    def stop():
        raise Stop

    with pytest.raises(Stop):
        call(progress=once_marked(marker, stop))


def edit(array, index, value):
    """Returns the new voxels. The times of files may be coarse, so the changed ones get older."""
    before = {path: path.read_bytes() for path in Path(array).rglob("*") if path.is_file()}
    opened = zarr.open_array(array)
    opened[index] = value
    for path, content in before.items():
        if path.exists() and path.read_bytes() != content:
            os.utime(path, (1000, 1000))
    return opened[...]


def assert_pyramid(path, voxels, count=3, factors=(2, 2, 2)):
    found = levels(path)
    assert len(found) == count
    for level in found:
        assert_same(level, voxels)
        voxels = downsample(voxels, factors)


@contextmanager
def served():
    """Gives the address of the working directory, and the list of paths that are asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


@pytest.mark.parametrize("shards", [None, (2, 16, 16)])
@pytest.mark.parametrize("value", [0, 7])
def test_only_the_jobs_that_read_a_changed_chunk_are_done_again(shards, value):
    """With the value 0 the chunk goes, and so must what was made of it."""
    save_zarr("in.zarr", VOXELS, chunks=(4, 16, 16))
    layout = LAYOUT | {"shards": shards}
    interrupt(partial(vm.open("in.zarr").write, "out.zarr", **layout), "pass0-2")
    untouched = next(Path("out.zarr.partial").glob("*/0/c/0/0/0")).stat().st_mtime_ns
    voxels = edit("in.zarr", np.s_[4:12, 16:, :], value)
    vm.open("in.zarr").write("out.zarr", **layout)
    assert_pyramid("out.zarr", voxels)
    assert Path("out.zarr/0/c/0/0/0").stat().st_mtime_ns == untouched
    stored = zarr.open_group("out.zarr").attrs["image_statistics"]["quantiles"]
    assert list(stored.values()) == pytest.approx(np.quantile(voxels, [*map(float, stored)]))


def test_levels_of_a_later_pass_follow_a_change():
    save_zarr("in.zarr", VOXELS, chunks=(4, 16, 16))
    layout = LAYOUT | {"shards": None, "job_size": "1K", "levels": 4}
    interrupt(partial(vm.open("in.zarr").write, "out.zarr", **layout), "pass1-0")
    voxels = edit("in.zarr", np.s_[:4, :16, :16], 9)
    vm.open("in.zarr").write("out.zarr", **layout)
    assert_pyramid("out.zarr", voxels, 4)


def test_finish_follows_a_change_through_a_crop_and_other_axes():
    save_zarr("in.zarr", VOXELS, chunks=(4, 16, 8), dimension_names=list("xyz"))
    flags = ("--crop", "z=8:32", "--levels", 1, "--chunks", "4,8,8", "--shards", "none")
    for i in range(2):
        run("convert", "in.zarr", "out.zarr", *flags, "--part", f"{i}/2")
    voxels = edit("in.zarr", np.s_[:4, :16, 24:], 5)
    assert "stale_jobs" in codes("finish", "out.zarr")
    assert_same(levels("out.zarr")[0], voxels.T[8:])


def test_labels_and_pyramids_follow_a_change():
    vm.asvolume(VOXELS).write("a.zarr", levels=1, chunks=(2, 8, 8), shards=None)
    vm.asvolume(VOXELS % 5).write("a.zarr/labels/cells", chunks=(2, 8, 8), shards=None)
    run("convert", "a.zarr", "b.zarr", "--levels", 1, "--part", "0/1")
    run("pyramid", "a.zarr", "--levels", 3, "--part", "0/1")
    voxels, cells = (edit(f"a.zarr/{key}", np.s_[-8:], 0) for key in ("0", "labels/cells/0"))
    run("finish", "b.zarr")
    run("finish", "a.zarr")
    assert_pyramid("a.zarr", voxels)
    assert_same(levels("a.zarr/labels/cells")[1], downsample(cells, (2, 2, 2), "mode"))
    assert_same(levels("b.zarr/labels/cells")[0], cells)


@pytest.mark.parametrize("value", [0, 7])
@pytest.mark.parametrize("command", ["convert", "pyramid"])
def test_a_changed_image_of_a_plate_is_done_again(command, value):
    keys = save_wells("plate.zarr", VOXELS, 6)
    output = "out.zarr" if command == "convert" else "plate.zarr"
    call = partial(vm.convert, "plate.zarr") if command == "convert" else vm.build_pyramid
    call = partial(call, output, levels=3, job_size="64K", threads=1)
    interrupt(call, "images-0")
    made = Path("out.zarr.partial/new" if command == "convert" else output)
    untouched = (made / keys[0] / "1/zarr.json").stat().st_mtime_ns
    voxels = edit(f"plate.zarr/{keys[1]}/0", ..., value)
    if (command, value) == ("pyramid", 0):
        voxels = edit(f"plate.zarr/{keys[1]}/0", (0, 0, 0), 8)  # an empty base is refused
    call()
    for key in keys:
        assert_pyramid(f"{output}/{key}", voxels if key == keys[1] else VOXELS)
    assert Path(output, keys[0], "1/zarr.json").stat().st_mtime_ns == untouched


@pytest.mark.parametrize("is_plate", [False, True])
def test_a_remote_chunk_is_stamped_by_the_request_that_reads_it(is_plate):
    key = save_wells("in.zarr", VOXELS, 3)[0]
    layout = LAYOUT | {"shards": None}
    with served() as (url, asked):
        source = f"{url}/in.zarr" if is_plate else f"{url}/in.zarr/{key}"
        vm.convert(source, "out.zarr", **layout, part=(0, 1))
        chunks = [path for path in asked if "/0/c/" in path]
        assert len(chunks) == len(set(chunks)) == 16 * (3 if is_plate else 1)
        voxels = edit(f"in.zarr/{key}/0", np.s_[:4, :16, :16], 3)
        vm.convert(source, "out.zarr", **layout, part=(1, 1))
    assert_pyramid(f"out.zarr/{key}" if is_plate else "out.zarr", voxels)


def test_a_search_notices_its_tomograms_last_chunk():
    save_zarr("t.zarr", noise((17, 16, 16), "float32"), chunks=(1, 1, 1), compressors=None)
    vm.asvolume(noise((5, 5, 5), "float32"), scale=10, unit="angstrom").write("p.mrc")
    np.save("r.npy", np.eye(3)[None])
    words = ("match", "t.zarr", "p.mrc", "out", "--rotations", "r.npy", "--voxel-size", 10)
    run(*words, "--part", "0/1")
    os.utime("t.zarr/c/16/9/9", (1000, 1000))
    assert "another input" in refusal("finish", "out")


def test_a_scan_notices_its_flats_in_zarr():
    keys = scans.keys_of((scans.DARK, 1), (scans.FLAT, 2), (scans.PROJECTION, 4))
    frames = scans.frames_for(keys, (8, 8))
    for name, part in (("darks", frames[:1]), ("flats", frames[1:3]), ("scan", frames[3:])):
        save_zarr(f"{name}.zarr", part)
    sides = ("--flats", "flats.zarr", "--darks", "darks.zarr")
    run("flatfield", "scan.zarr", "out.zarr", *sides, "--part", "0/1")
    edit("flats.zarr", 0, frames[1] + 1)
    assert "another input" in refusal("finish", "out.zarr")


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_an_array_that_has_moved_is_not_read_as_zeros(version):
    sparse = np.where(np.arange(32) < 16, VOXELS, 0)
    vm.asvolume(sparse).write("raw/in.zarr", ome_version=version, chunks=(8, 16, 16), shards=None)
    volume = vm.open("raw/in.zarr")
    assert_same(volume[...], sparse)
    os.rename("raw", "tidied")
    with pytest.raises(vm.Error, match="raw/in.zarr.*no longer there"):
        volume[...]
    os.mkdir("raw")  # as a mount point is left
    with pytest.raises(vm.Error, match="no longer there"):
        volume.write("out.tif")
    os.rename("tidied", "raw")
    zarr.open_array("raw/in.zarr/0").attrs["seen"] = True
    assert_same(volume[...], sparse)


def test_an_array_that_was_replaced_is_not_read_as_zeros():
    volume = vm.open(save_zarr("in.zarr", VOXELS, chunks=(4, 8, 8)))
    save_zarr("in.zarr", VOXELS, chunks=(16, 32, 32))
    with pytest.raises(vm.Error, match="replaced"):
        volume[8:]


def test_a_run_goes_on_once_its_input_is_back():
    save_zarr("in.zarr", VOXELS, chunks=(4, 16, 16))
    write = partial(vm.open("in.zarr").write, "out.zarr", **LAYOUT, shards=None)

    def move():
        if Path("in.zarr").exists():
            os.rename("in.zarr", "away.zarr")

    with pytest.raises(vm.Error, match="no longer there"):
        write(progress=once_marked("pass0-0", move))
    assert not Path("out.zarr").exists()
    os.rename("away.zarr", "in.zarr")
    write()
    assert_pyramid("out.zarr", VOXELS)


def test_a_remote_array_that_has_moved_is_not_read_as_zeros():
    save_zarr("in.zarr", VOXELS, chunks=(8, 32, 32))
    with served() as (url, _):
        volume = vm.open(f"{url}/in.zarr")
        os.rename("in.zarr", "away.zarr")
        with pytest.raises(vm.Error, match="no longer there"):
            volume[...]


@pytest.mark.parametrize("folder", ["0/c", "0/c/1", "0/c/1/0", "labels"])
def test_a_folder_that_is_a_dangling_link_is_an_error(folder):
    vm.asvolume(VOXELS).write("in.zarr", chunks=(8, 16, 16), shards=None)
    vm.asvolume(VOXELS % 3).write("in.zarr/labels/cells")
    os.rename(f"in.zarr/{folder}", "disk")
    os.symlink(Path("disk").resolve(), f"in.zarr/{folder}")
    run("convert", "in.zarr", "linked.zarr")
    assert_same(levels("linked.zarr")[0], VOXELS)
    shutil.rmtree("disk")
    assert re.search(f"in.zarr/{folder}: .*link", refusal("convert", "in.zarr", "out.zarr"))
