"""Each failure is one line that names the file and the cause, and leaves everything as it was."""

import json
import os
import random
import re
import resource
import signal
import subprocess
from pathlib import Path

import mrcfile
import pytest
import tifffile
import voxmill as vm
from faulty import Run
from support import assert_same, codes, command, levels, noise, refusal, run, save_zarr, snapshot

STACK = noise((10, 40, 50)) // 64


@pytest.fixture
def stack():
    tifffile.imwrite("in.tif", STACK)
    return "in.tif"


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.99])
@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"metadata": None}], ids=str)
def test_a_truncated_tiff(options, share):
    tifffile.imwrite("in.tif", STACK, **options)
    content = Path("in.tif").read_bytes()
    Path("in.tif").write_bytes(content[: int(share * len(content))])
    line = refusal("convert", "in.tif", "out.zarr")
    assert re.search("in.tif.*(truncated|empty|corrupt)", line)


@pytest.mark.parametrize("shards", [None, (4, 40, 50)])
@pytest.mark.parametrize("keep", [0, 30, -1])
def test_a_truncated_chunk_leaves_the_old_output_whole(keep, shards):
    save_zarr("in.zarr", STACK, chunks=(2, 20, 25), shards=shards)
    run("convert", "in.zarr", "out.zarr")
    chunk = Path("in.zarr/c/1/0/0")
    chunk.write_bytes(chunk.read_bytes()[:keep])
    line = refusal("convert", "in.zarr", "out.zarr", "--overwrite")
    assert re.search("in.zarr/c/1/0/0.*(truncated|corrupt)", line)


def test_an_unknown_codec():
    metadata = save_zarr("in.zarr", STACK) / "zarr.json"
    document = json.loads(metadata.read_text())
    document["codecs"][-1]["name"] = "squeeze"
    metadata.write_text(json.dumps(document))
    assert re.search("in.zarr.*codec 'squeeze'", refusal("convert", "in.zarr", "out.zarr"))


def test_a_budget_too_small_names_one_that_works(stack):
    words = ("convert", stack, "out.zarr", "--memory")
    assert "in.tif" in refusal(*words, "1M")
    (option,) = codes(*words, "1M", status=1).values()
    run(*words, option.removeprefix("memory="))


@pytest.mark.parametrize("out", ["out.zarr", "out.tif", "out.mrc"])
def test_an_output_is_replaced_only_on_request(stack, out):
    run("convert", stack, out, "--crop", "z=0:2")
    assert re.search(f"{out}.*exists.*--overwrite", refusal("convert", stack, out))
    run("convert", stack, out, "--overwrite")
    assert_same(vm.open(out)[...], STACK)
    assert sorted(path.name for path in Path().iterdir()) == [stack, out]


def test_overwrite_spares_the_input_and_other_files(stack):
    run("convert", stack, "a.zarr")
    Path("link.zarr").symlink_to("a.zarr")
    Path("notes.zarr").mkdir()
    Path("notes.zarr/thesis.txt").write_text("the only copy")
    for source, out in [(stack, stack), ("a.zarr/0", "a.zarr"), ("link.zarr", "a.zarr")]:
        assert "input" in refusal("convert", source, out, "--overwrite")
    assert "other files" in refusal("convert", stack, "notes.zarr", "--overwrite")


@pytest.mark.parametrize("other", ["labels/drawn/zarr.json", "raw/zarr.json", "notes.txt"])
def test_overwrite_spares_what_lies_beside_the_levels(stack, other):
    run("convert", stack, "a.zarr")
    Path("a.zarr", other).parent.mkdir(parents=True, exist_ok=True)
    Path("a.zarr", other).write_text("{}")
    assert other.split("/")[0] in refusal("convert", stack, "a.zarr", "--overwrite")


def test_overwrite_goes_through_a_link(stack):
    run("convert", stack, "far.zarr", "--crop", "z=0:2")
    Path("near.zarr").symlink_to("far.zarr")
    run("convert", stack, "near.zarr", "--overwrite")
    assert Path("near.zarr").is_symlink()
    assert_same(levels("far.zarr")[0], STACK)


@pytest.mark.parametrize(
    "flags",
    [
        ["--levels", "0"],
        ["--chunks", "0,1,1"],
        ["--codec", "rar"],
        ["--method", "best"],
        ["--crop", "q=1:2"],
        ["--memory", "lots"],
        ["--chunks", "10", "--shards", "15"],
        ["--ome-version", "0.4", "--shards", "64"],
        ["--no-such-flag"],
    ],
    ids=" ".join,
)
def test_bad_usage_has_status_2(stack, flags):
    refusal("convert", stack, "out.zarr", *flags, status=2)


def test_a_dry_run_writes_nothing(stack):
    before = snapshot()
    assert "memory" in run("convert", stack, "out.zarr", "--dry-run").stdout
    assert snapshot() == before


def test_a_write_that_fails_leaves_nothing(stack):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    result = subprocess.run(
        command("convert", stack, "out.zarr"), preexec_fn=limit, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert list(Path().iterdir()) == [Path(stack)]


def stop_a_conversion(sign):
    """Sends the signal while the first of many chunks moves into place. Returns the status."""
    tifffile.imwrite("in.tif", noise((64, 512, 512)) // 256)
    words = ("convert", "in.tif", "out.zarr", "--shards", "none", "--threads", 1)
    held = Run(words, "stop", 0, folder=".", log=os.devnull, target="/new/0/c/")
    assert held.halt()
    held.process.send_signal(sign)
    return held.end().status


def test_ctrl_c_leaves_nothing():
    assert stop_a_conversion(signal.SIGINT) == 130
    assert list(Path().iterdir()) == [Path("in.tif")]


def test_a_killed_run_shows_no_output_and_can_be_run_again():
    assert stop_a_conversion(signal.SIGKILL) == -signal.SIGKILL
    assert not Path("out.zarr").exists()
    run("convert", "in.tif", "out.zarr")
    assert_same(levels("out.zarr")[0], tifffile.imread("in.tif"))
    assert not Path("out.zarr.partial").exists()


def test_python_errors_are_ours_and_built_in(stack):
    vm.open(stack).write("out.zarr")
    for kind, words, action in [
        (FileNotFoundError, "absent.tif", lambda: vm.open("absent.tif")),
        (FileExistsError, "overwrite=True", lambda: vm.open(stack).write("out.zarr")),
        (ValueError, "rar", lambda: vm.open(stack).write("b.zarr", codec="rar")),
        (TypeError, "chunks", lambda: vm.open(stack).write("b.zarr", chunks="big")),
        (MemoryError, "least", lambda: vm.open(stack).write("b.zarr", memory=1000)),
    ]:
        with pytest.raises(kind, match=words) as caught:
            action()
        assert isinstance(caught.value, vm.Error)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["plain.tif", "tiles.ome.tif", "imagej.tif", "a.mrc"])
def test_damaged_headers_give_an_error_or_voxels_but_never_a_crash(name):
    small = STACK[:3, :16, :16]
    tifffile.imwrite("plain.tif", small, photometric="minisblack")
    tifffile.imwrite(
        "tiles.ome.tif", small, tile=(16, 16), compression="lzw", photometric="minisblack"
    )
    tifffile.imwrite("imagej.tif", small, imagej=True)
    mrcfile.write("a.mrc", small)
    content = Path(name).read_bytes()
    choose = random.Random(0)
    messages = []
    for _ in range(300):
        damaged = bytearray(content)
        for _ in range(3):
            damaged[choose.randrange(-400, 300)] = choose.choice([0, 1, 127, 255])
        Path(name).write_bytes(damaged)
        try:
            volume = vm.open(name, memory="64M")
            volume[(slice(0, 16),) * volume.ndim]
        except vm.Error as error:
            messages.append(str(error))
    assert messages
    assert all(name in message for message in messages)
