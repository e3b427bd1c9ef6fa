"""Forks, limits on a process, and Dask's workers."""

import gzip
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tifffile
import voxmill as vm
from distributed import Client, LocalCluster
from support import assert_same, levels, noise


def test_a_child_that_is_forked_amid_a_read_of_gzip_reads_too():
    vm.asvolume(noise((32, 256, 256)) >> 8).write("a.mrc")
    Path("a.mrc.gz").write_bytes(gzip.compress(Path("a.mrc").read_bytes(), 1))
    script = """if True:
        import os, signal, threading, time, voxmill as vm
        volume, expected = vm.open("a.mrc.gz", threads=1), vm.open("a.mrc")[-1]
        done = threading.Event()
        def read():
            while not done.is_set():
                volume[...]
        reader = threading.Thread(target=read)
        reader.start()
        for _ in range(5):
            time.sleep(0.02)
            if os.fork() == 0:
                signal.alarm(30)
                os._exit(0 if (volume[-1] == expected).all() else 1)
            print(os.wait()[1])
        done.set()
    """
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"0"] * 5


@pytest.mark.parametrize("limit", ["-v", "-d"])
def test_under_any_limit_on_address_space_it_works_or_says_why(limit):
    voxels = noise((40, 512, 512)) >> 4
    tifffile.imwrite("in.tif", voxels)
    statuses = set()
    for megabytes in (*range(100, 200, 15), 250, 400, 700) if limit == "-v" else (30, 50, 80, 400):
        line = f"voxmill convert in.tif {megabytes}.zarr --threads 8 --quiet"
        line = f"ulimit {limit} {megabytes * 1024}; {line}"
        done = subprocess.run(["bash", "-c", line], capture_output=True, text=True)
        statuses.add(done.returncode)
        if done.returncode == 0:
            assert_same(levels(f"{megabytes}.zarr")[0], voxels)
        else:
            assert re.fullmatch(r"voxmill: .*ulimit.*\n", done.stderr), (megabytes, done)
    assert statuses - {1} == {0}


def test_a_client_that_is_not_the_default_works_and_errors_keep_their_class():
    voxels = noise((16, 64, 64))
    tifffile.imwrite("in.tif", voxels)
    volume = vm.open("in.tif")
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        LocalCluster(**options, dashboard_address=None) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        volume.write("out.zarr", client=client)
        assert_same(levels("out.zarr")[0], voxels)
        with pytest.raises(MemoryError, match="budget") as caught:
            volume.write("small.zarr", client=client, memory=1000)
        assert isinstance(caught.value, vm.Error)
        with pytest.raises(FileExistsError):
            volume.write("out.zarr", client=client)
