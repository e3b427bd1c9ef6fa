"""The command and Python ask for the same search, and another process can finish or reopen it."""

import inspect
import json
import logging
import os
import re
import shutil
import warnings
from pathlib import Path

import mrcfile
import numpy as np
import pytest
import voxmill as vm
from matching_reference import ball, chiral_particle, plant
from support import codes, edit_attributes, noise, refusal, run, save_zarr, snapshot
from voxmill._matching.filters import Filters

PLACE = (9, 12, 15)
TURNS = np.array([np.eye(3), [[0, -1, 0], [1, 0, 0], [0, 0, 1]]])
SEARCH = ("--rotations", "r.npy", "--count", 1)


@pytest.fixture(autouse=True)
def tomogram():
    """a_Vol.mrc and b_Vol.mrc each hold t.mrc once, at PLACE."""
    for seed, name in enumerate("ab"):
        voxels = noise((18, 24, 28), "float32", seed) / 2000
        plant(voxels, chiral_particle(9), np.eye(3), PLACE)
        mrcfile.write(f"{name}_Vol.mrc", voxels, voxel_size=10)
        np.savetxt(f"{name}.tlt", np.arange(-60, 61 - 10 * seed, 10))
    mrcfile.write("t.mrc", np.float32(chiral_particle(9)), voxel_size=10)
    mrcfile.write("m.mrc", np.float32(ball((9, 9, 9), 4)), voxel_size=10)
    np.save("r.npy", TURNS)
    return voxels


def files_in(folder):
    """Without the paths, which Python makes absolute."""
    found = {}
    for path in filter(Path.is_file, Path(folder).rglob("*")):
        content = path.read_bytes().replace(os.fsencode(f"{Path.cwd()}/"), b"")
        found[path.relative_to(folder)] = content
    return found


@pytest.mark.parametrize(
    ("name", "function", "renamed"),
    [
        ("match", vm.match, {"whole_voxels": "subvoxel"}),
        ("template", vm.make_template, {"mask": None}),
    ],
)
def test_each_flag_is_a_keyword(name, function, renamed):
    sections = run(name, "--help").stdout.split("\n\n")
    own = "\n".join(text for text in sections if not text.startswith(("Input", "Running")))
    flags = {flag.replace("-", "_") for flag in re.findall(r"^  --([\w-]+)", own, re.MULTILINE)}
    assert len(flags) > 10
    keywords = {*inspect.signature(function).parameters, *Filters.__optional_keys__, None}
    assert {renamed.get(flag, flag) for flag in flags} <= keywords


def test_the_command_and_python_give_the_same_files_and_remarks(caplog):
    options = {"name": "{name}_Vol", "tilts": "{name}.tlt", "defocus": 3, "mask": "m.mrc"}
    options |= {"cone": 30, "diameter": 25, "count": 2, "border": 20, "score": "cc"}
    flags = [word for key, value in options.items() for word in (f"--{key}", value)]
    flags += ["--cone-axis", "0,1,0", "--whole-voxels"]
    said = codes("match", "a_Vol.mrc", "b_Vol.mrc", "t.mrc", "one", *flags)
    with caplog.at_level(logging.INFO, "voxmill"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        options |= {"cone_axis": (0, 1, 0), "subvoxel": False}
        vm.match_all(["a_Vol.mrc", "b_Vol.mrc"], "t.mrc", "two", **options)
    remarks = [*caplog.records, *(warning.message for warning in caught)]
    assert {remark.code: remark.option for remark in remarks} == said
    assert {"mask_unused", "angular_step", "best_score"} <= set(said)
    assert files_in("one") == files_in("two")
    assert json.loads(Path("two/b/match.json").read_text())["provenance"]["cone_axis"] == [0, 1, 0]


def test_python_prints_the_same_plan(capsys):
    vm.match("a_Vol.mrc", "t.mrc", rotations="r.npy", output="out", dry_run=True)
    plan = run("match", "a_Vol.mrc", "t.mrc", "out", "--rotations", "r.npy", "--dry-run").stdout
    assert capsys.readouterr().out.splitlines()[0] == plan.splitlines()[0]
    assert not list(Path().glob("out*"))


@pytest.mark.parametrize(
    ("keywords", "code"),
    [
        ({"cone_axis": (0, 1)}, "wrong_type"),
        ({"tilts": [[1, 2]]}, "wrong_type"),
        ({"tilt_range": "-60,60"}, "wrong_type"),
        ({"tilt": 3}, "unknown_option"),
    ],
)
def test_keywords_are_checked(keywords, code):
    with pytest.raises(TypeError, match=next(iter(keywords))) as caught:
        vm.match("a_Vol.mrc", "t.mrc", **keywords)
    assert caught.value.code == code


@pytest.mark.parametrize("given", ["files", "arrays", "other voxels", "model"])
def test_finish_completes_what_python_began(data, given):
    particle = chiral_particle(9)
    inputs = {
        "files": ("t.mrc", "m.mrc", "r.npy"),
        "arrays": (particle, ball((9, 9, 9), 4) > 0, TURNS),
        "other voxels": (vm.asvolume(particle, scale=1.2, unit="nm"), None, TURNS),
        "model": (data / "cryo/pdb/5khe.pdb", None, TURNS),
    }[given]
    part = vm.open("a_Vol.mrc").crop(x=slice(2, 28))
    options = {"tilts": "a.tlt", "dose": 3.0 * np.arange(13), "count": 2, "invert": True}
    options |= {"target_mask": part}
    vm.match(part, *inputs, output="one", **options)
    vm.match(part, *inputs, output="two", part=(0, 2), **options)
    assert "part 1 of 2 is missing" in refusal("finish", "two")
    vm.match(part, *inputs, output="two", part=(1, 2), **options)
    run("finish", "two")
    assert files_in("two") == files_in("one")
    assert not Path("two.partial").exists()


def test_the_command_and_python_share_the_parts_of_a_batch():
    tomograms = ["a_Vol.mrc", "b_Vol.mrc"]
    flags = (*SEARCH, "--name", "{name}_Vol", "--tilts", "{name}.tlt")
    run("match", *tomograms, "t.mrc", "one", *flags)
    run("match", *tomograms, "t.mrc", "two", *flags, "--part", "0/2")
    options = {"rotations": TURNS, "count": 1, "name": "{name}_Vol", "tilts": "{name}.tlt"}
    vm.match_all(tomograms, "t.mrc", "two", part=(1, 2), **options)
    os.rename("two/b.partial", "away")
    assert "search_not_begun" in codes("finish", "two", status=1)
    os.rename("away", "two/b.partial")
    assert "searched_already" in codes("finish", "two")
    assert files_in("two") == files_in("one")


def test_finish_takes_no_results_of_an_earlier_batch():
    search = ("match", "a_Vol.mrc", "b_Vol.mrc", "t.mrc", "out", *SEARCH)
    run(*search)
    run(*search, "--order", 1, "--overwrite", "--part", "0/1")
    shutil.rmtree("out/b_Vol.partial")
    assert "search_not_begun" in codes("finish", "out", status=1)


@pytest.mark.parametrize("name", ["template", "rotations"])
def test_finish_notices_a_damaged_copy_of_an_input(name):
    vm.match("a_Vol.mrc", chiral_particle(9), None, TURNS, output="out", part=(0, 1))
    os.truncate(f"out.partial/{name}.float64", 72)
    assert refusal("finish", "out")
    assert not Path("out").exists()


def test_a_search_through_a_link_can_be_refined():
    Path("TS_01.mrc").symlink_to("a_Vol.mrc")
    run("match", "TS_01.mrc", "t.mrc", "out", *SEARCH)
    assert_refines("out")


def assert_refines(folder):
    run("pick", folder, "p.tsv", "--count", 1, "--refine", "--overwrite")
    np.testing.assert_allclose(np.loadtxt("p.tsv", skiprows=1)[2::-1], PLACE, atol=0.2)


def stamp_of_version_1(folder):
    """Version 1 lists a Zarr array twice, breadth first, and stops after 4,096 entries."""
    waiting, room, stamp = [Path(folder)] * 2, 4096, ""
    for path in waiting:
        if path.is_dir():
            entries = sorted(path.iterdir())[:room]
            room -= len(entries)
            waiting += entries
            continue
        status, digest = path.stat(), 0xCBF29CE484222325
        seconds, nanoseconds = divmod(status.st_mtime_ns, 10**9)
        for byte in f"{stamp} {path.name} {status.st_size} {seconds} {nanoseconds}".encode():
            digest = (digest ^ byte) * 0x100000001B3 % 2**64
        stamp = f"{digest:016x}"
    return stamp


def test_the_model_of_version_1_gives_the_stamp_that_the_release_stored():
    """Release 0.1.0 wrote this stamp for an array with these files, sizes and times."""
    for name, size in {"zarr.json": 593, "c/0/0/0": 2058, "c/1/0/0": 2058}.items():
        path = Path("stack.zarr", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(size))
        os.utime(path, (1_700_000_000, 1_700_000_000))
    assert stamp_of_version_1("stack.zarr") == "3bea6550b3896aa1"


def test_a_search_of_version_1_knows_its_tomogram_of_many_chunks(tomogram):
    save_zarr("t.zarr", tomogram, chunks=(3, 1, 1), compressors=None)
    assert len(snapshot("t.zarr")) > 4096
    run("match", "t.zarr", "t.mrc", "out", *SEARCH, "--voxel-size", 10)
    stamp = stamp_of_version_1("t.zarr")
    edit_attributes("out/match.json", lambda r: r["inputs"]["tomogram"].update(stamp=stamp))
    refine = ("pick", "out", "p.tsv", "--refine", "--overwrite")
    assert "input_changed" in codes(*refine, status=1)
    edit_attributes("out/match.json", lambda record: record.update(voxmill_match=1))
    assert_refines("out")
    os.utime("t.zarr/c/0/0/0", (1000, 1000))
    assert "input_changed" in codes(*refine, status=1)
