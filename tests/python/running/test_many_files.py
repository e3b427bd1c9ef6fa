"""Many shards, many wells and many jobs."""

import json
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest
import voxmill as vm
from faulty import Run
from support import assert_same, command, datasets, downsample, levels, noise, run
from wells import save_wells

import zarr

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")

VOXELS = noise((4, 12, 12))


@pytest.mark.parametrize(("limit", "threads"), [(256, 2), (64, 64)])
def test_many_shards_with_few_descriptors(limit, threads):
    """The input's planes are whole chunks, so all 400 shards are written at once."""
    voxels = noise((4, 160, 160))
    vm.asvolume(voxels).write("in.zarr", levels=1, chunks=(1, 160, 160), shards=None)
    for words in (
        "in.zarr a.zarr --chunks 1,8,8 --shards 4,8,8",
        "a.zarr b.zarr --chunks 1,160,160",
    ):
        subprocess.run(
            command("convert", *words.split(), "--levels", 1, "--threads", threads),
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)),
            check=True,
        )
    assert_same(levels("b.zarr")[0], voxels)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((512, 2048, 2048), "uint16"), ((1024, 1024, 1024), "float32"), ((4000,) * 3, "uint8")],
)
def test_default_jobs_stay_near_their_size(shape, dtype):
    zarr.create_array("in.zarr", shape=shape, chunks=(64,) * 3, dtype=dtype)
    plan = run("convert", "in.zarr", "out.zarr", "--dry-run").stdout
    jobs = re.findall(r"^jobs +(\d+) of .*, ([\d.]+) ([KMG])iB", plan, re.MULTILINE)
    assert int(jobs[0][0]) >= 2
    assert all(unit != "G" or float(size) <= 2 for _, size, unit in jobs)


def consolidated_plate(version, count):
    keys = save_wells("out/plate.zarr", VOXELS, count, levels=3, ome_version=version)
    zarr.consolidate_metadata("out/plate.zarr")
    return keys


def assert_copies_are_true(keys):
    plate = zarr.open_consolidated("out/plate.zarr")
    for key in keys:
        image = zarr.open_group(f"out/plate.zarr/{key}", use_consolidated=False)
        assert plate[key].attrs.asdict() == image.attrs.asdict()
        assert {name: array.shape for name, array in plate[key].arrays()} == {
            name: array.shape for name, array in image.arrays()
        }
    assert not list(Path("out").rglob("consolidated.partial"))


REBUILD = ("pyramid", "out/plate.zarr", "--factors", "1,3,3", "--levels", 2, "--threads", 1)


def last_publication(calls, key):
    return max(at for at, call in enumerate(calls) if call[0] == "rename" and f"/{key}/" in call[2])


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_the_copies_of_a_plate_are_not_written_for_each_image(version):
    keys = consolidated_plate(version, 8)
    done = Run(REBUILD).end()
    assert done.status == 0, done.errors
    root = re.compile(r"plate\.zarr/(zarr\.json|\.zmetadata)$")
    assert 1 <= len([call for call in done.calls() if root.search(call[2])]) <= 2
    assert_copies_are_true(keys)
    assert_same(levels(f"out/plate.zarr/{keys[-1]}")[1], downsample(VOXELS, (1, 3, 3)))


@pytest.mark.parametrize("version", ["0.4", "0.5"])
@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_plate_tells_the_truth(version, sign):
    keys = consolidated_plate(version, 4)
    subprocess.run(["cp", "-a", "out", "start"], check=True)
    at = last_publication(Run(REBUILD).end().calls(), keys[1])
    subprocess.run("rm -r out && mv start out", shell=True, check=True)
    first = Run(REBUILD, "stop", at)
    assert first.halt()
    first.process.send_signal(sign)
    first.end()
    if sign == signal.SIGINT:
        changed = sum(len(datasets(f"out/plate.zarr/{key}")) == 2 for key in keys)
        assert first.status == 130
        assert changed >= 2
        assert f"new levels to {changed} of 4 images" in first.errors[-1]
        assert_copies_are_true(keys)
    elif version == "0.4":
        assert not Path("out/plate.zarr/.zmetadata").exists()
    else:
        root = json.loads(Path("out/plate.zarr/zarr.json").read_text())
        assert "consolidated_metadata" not in root
    run(*REBUILD)
    assert_copies_are_true(keys)


def test_a_refused_plate_keeps_its_copies():
    keys = consolidated_plate("0.5", 3)
    Path(f"out/plate.zarr/{keys[1]}/0/zarr.json").write_text("{")
    with pytest.raises(vm.Error, match="2 other images got the levels"):
        vm.build_pyramid("out/plate.zarr", levels=2)
    assert_copies_are_true([keys[0], keys[2]])
