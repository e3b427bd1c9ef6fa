"""A reconstruction's memory, decodes and scratch file; resuming it, and sharing it out."""

import collections
import functools
import http.server
import os
import re
import resource
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
import spheres
import tifffile
import voxmill as vm
from distributed import Client, LocalCluster
from faulty import Run
from support import (
    assert_same,
    codes,
    command,
    levels,
    peak_memory,
    refusal,
    run,
    save_zarr,
)

import zarr

COUNT, ROWS, COLUMNS = 120, 256, 96
JOBS = ("--chunks", "16,96,96", "--shards", "none", "--levels", 1, "--job-size", "1M")


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    """As float64 its rows take more memory than the least budget leaves."""
    path = tmp_path_factory.mktemp("scan") / "scan.nx"
    return spheres.save_scan(path, COUNT, ROWS, COLUMNS, 49, dtype="float64")


@pytest.fixture(scope="module")
def expected(scan):
    return vm.open_scan(scan).reconstruct()[...]


def least_budget(*words):
    option = codes(*words, "--memory", "1M", status=1)["too_little_memory"]
    return int(option.removeprefix("memory=").removesuffix("M"))


def decodes(stderr):
    return sum(map(int, re.findall(r"^decodes +(\d+)$", stderr, re.MULTILINE)))


def scratch_files():
    return list(Path().glob("*.partial/scratch/*"))


def test_the_least_budget_and_any_threads_give_the_same_voxels(scan, expected):
    words = ("reconstruct", scan, "out.zarr", "--overwrite")
    least = least_budget(*words)
    for threads, budget in ((1, least), (3, least + 6)):
        flags = ("--memory", f"{budget}M", "--threads", threads)
        assert peak_memory(*words, *flags) < budget * 2**20
        assert_same(levels("out.zarr")[0], expected)
    assert os.listdir() == ["out.zarr"]


def test_frames_that_are_not_compressed_need_no_scratch():
    packed, raw = (spheres.save_scan(f"{raw}.nx", raw=raw) for raw in (False, True))
    assert "scratch" in run("reconstruct", packed, "out.zarr", "--dry-run").stdout
    assert "scratch" not in run("reconstruct", raw, "out.zarr", "--dry-run").stdout
    assert_same(vm.open_scan(raw).reconstruct()[...], vm.open_scan(packed).reconstruct()[...])


@pytest.mark.parametrize("flags", [(), JOBS], ids=["one job", "jobs"])
def test_the_profile_counts_each_frame_once_with_a_scratch_file(scan, expected, flags):
    words = ("reconstruct", scan, "out.zarr", *flags)
    tight = ("--memory", f"{least_budget(*words) + 3}M")
    plan = run(*words, *tight, "--dry-run").stdout
    assert re.search(r"^scratch +22.5 MiB in out.zarr.partial", plan, re.MULTILINE)
    profile = run(*words, *tight, "--profile").stderr
    assert decodes(profile) == COUNT
    assert {"scratch", "rings", "slices"} <= set(re.findall(r"^(\w+) +\d+\.\d+ ", profile, re.M))
    assert_same(levels("out.zarr")[0], expected)


def test_a_server_is_asked_for_no_frame_more_than_twice():
    stack, _ = spheres.frames(np.arange(90) * 2, 20, 64, 30)
    save_zarr("radios.zarr", stack[4:], chunks=(1, 20, 64))
    tifffile.imwrite("flat.tif", stack[2])
    tifffile.imwrite("dark.tif", stack[0])
    asked = collections.Counter()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            asked[self.path] += "/c/" in self.path
            super().do_GET()

        def log_message(self, *_):
            pass

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), functools.partial(Handler, directory=".")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            address = f"http://127.0.0.1:{server.server_port}/radios.zarr"
            parts = ("--flats", "flat.tif", "--darks", "dark.tif", "--angles", "0:178")
            run("reconstruct", address, "out.zarr", *parts, "--chunks", "2,64,64")
        finally:
            server.shutdown()
    assert len(+asked) == 90
    assert max(asked.values()) <= 2


def test_a_lazy_read_leaves_no_file(scan, expected, monkeypatch):
    volume = vm.open_scan(scan).reconstruct()
    monkeypatch.setenv("TMPDIR", str(Path("absent").resolve()))
    with pytest.raises(FileNotFoundError):
        volume.read(memory="12M")
    Path("absent").mkdir()
    assert_same(volume.read(memory="12M"), expected)
    assert not os.listdir("absent")


def test_large_slices_fit_a_gibibyte_and_are_computed_once():
    zarr.create_array("scan.zarr", shape=(1801, 1400, 2048), chunks=(1, 1400, 2048), dtype="uint16")
    words = ("reconstruct", "scan.zarr", "out.zarr", "--flats", "none", "--angles", "0:180")
    words = (*words, "--slices", "0:100", "--memory", "1G", "--dry-run")
    assert "repeated_slices" not in codes(*words)
    assert "repeated_slices" not in codes(*words, "--limits", "0,1", "--dtype", "uint8", "--bin", 2)
    assert "repeated_slices" in codes(*words, "--chunks", 64)


def test_no_room_for_the_scratch_file_is_refused_at_once(scan):
    # Its chunks are absent, so nothing could be found in them: the refusal comes before that.
    frame = (20000, 1024)
    count = 100 + 2 * shutil.disk_usage(".").free // (8 * frame[0] * frame[1])
    zarr.create_array("huge.zarr", shape=(count, *frame), chunks=(1, 5000, 1024), dtype="float64")
    words = ("reconstruct", "huge.zarr", "out.zarr", "--flats", "none", "--angles", "0:180")
    assert "no_room_for_scratch" in codes(*words, "--memory", "4G", status=1)

    limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2**20, 2**20))
    words = command("reconstruct", scan, "out.zarr", *JOBS, "--part", "0/2")
    variables = os.environ | {"VOXMILL_CODES": "1"}
    result = subprocess.run(words, preexec_fn=limit, env=variables, capture_output=True, text=True)
    assert "[no_room_for_scratch" in result.stderr
    assert os.listdir() == ["huge.zarr"]


def killed(words, target, count):
    held = Run(words, "stop", count, folder=".", log=os.devnull, target=target)
    assert held.halt()
    held.process.send_signal(signal.SIGKILL)
    held.end()


def found_the_centre(profile):
    return bool(re.search(r"^centre +found in", profile, re.MULTILINE))


def test_a_resumed_run_keeps_the_centre_and_only_a_complete_scratch_file(scan, expected):
    words = ("reconstruct", scan, "out.zarr", *JOBS)
    words = (*words, "--memory", f"{least_budget(*words) + 3}M", "--profile")
    killed(words, "/done/", 2)
    assert "unfinished_output" in codes(*words, "--centre", 40, status=1)
    (scratch,) = scratch_files()
    # This is what a run leaves that is killed as it sorts the rows.
    scratch.rename(scratch.with_name("draft-0")).write_bytes(bytes(8 * COUNT * ROWS * COLUMNS))
    killed(words, "/done/", 2)
    assert scratch_files() == [scratch]
    profile = run(*words).stderr
    assert decodes(profile) == 0
    assert not found_the_centre(profile)
    assert_same(levels("out.zarr")[0], expected)
    assert os.listdir() == ["out.zarr"]


def test_a_centre_that_was_given_is_not_taken_for_a_found_one(scan, expected):
    words = ("reconstruct", scan, "out.zarr", *JOBS)
    killed((*words, "--centre", 40), "/done/", 1)
    assert "unfinished_output" in codes(*words, status=1)
    assert found_the_centre(run(*words, "--overwrite", "--profile").stderr)
    assert_same(levels("out.zarr")[0], expected)


def test_parts_share_one_scratch_file(scan, expected):
    words = ("reconstruct", scan, "out.zarr", *JOBS, "--profile")
    parts = [
        subprocess.Popen(command(*words, "--part", f"{i}/3"), stderr=subprocess.PIPE, text=True)
        for i in (0, 2)
    ]
    profiles = [part.communicate()[1] for part in parts]
    assert "part 1 of 3 is missing" in refusal("finish", "out.zarr")
    profiles.append(run(*words, "--part", "1/3").stderr)
    assert not found_the_centre(profiles[2])
    assert len(scratch_files()) == 1
    profiles.append(run("finish", "out.zarr", "--profile").stderr)
    assert decodes("".join(profiles)) == COUNT
    assert_same(levels("out.zarr")[0], expected)
    assert os.listdir() == ["out.zarr"]


def test_dask(scan, expected):
    options = {"n_workers": 1, "threads_per_worker": 2}
    with (
        LocalCluster(**options, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        volume = vm.open_scan(scan).reconstruct()
        volume.write("out.zarr", chunks=(16, 96, 96), shards=None, client=client)
    assert_same(levels("out.zarr")[0], expected)
    assert os.listdir() == ["out.zarr"]


def test_progress_rises_steadily_within_each_stage(scan):
    volume, calls = vm.open_scan(scan).reconstruct(), []
    volume.write("out.zarr", progress=lambda done, total: calls.append((total, done)))
    rows, slices = 8 * COUNT * ROWS * COLUMNS, volume.nbytes
    assert calls == sorted(calls, key=lambda call: (call[0] != rows, call[1]))
    assert {(rows, rows), (slices, slices)} <= set(calls)
