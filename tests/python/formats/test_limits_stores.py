"""Limits on Zarr, archives, graphs and tables, and what lies just within them."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
import voxmill as vm
from past_limits import (
    array,
    cases,
    columns,
    geff,
    hollow,
    image,
    image_group,
    measure,
    put,
    sharded,
    trackmate,
    with_attribute,
)
from support import assert_same, info, noise, ome, refusal, run, warns

import zarr


@pytest.mark.parametrize(
    ("name", "make", "message", "commands"), [pytest.param(*case, id=case[0]) for case in cases()]
)
def test_input_past_a_limit_is_refused_in_little_memory(name, make, message, commands):
    make(Path(name))
    for words in commands:
        outcome = measure(*words)
        assert outcome.status == 1, (words, outcome)
        if words[0] == "validate":
            assert message in outcome.output + outcome.errors
        else:
            (line,) = outcome.errors.splitlines()
            assert line.startswith(f"voxmill: {name}")
            assert message in line
        assert outcome.peak < 200 * 2**20
        assert os.listdir() == [name]


@pytest.mark.filterwarnings("ignore::voxmill.VoxmillWarning")
def test_what_lies_at_the_limits_is_read():
    with_attribute(Path("deep.zarr"), "[" * 254 + "]" * 254)
    run("convert", "deep.zarr", "copy.zarr")
    put("shards.zarr/zarr.json", array(codecs=sharded([4, 4], depth=8), fill_value=7))
    assert_same(vm.open("shards.zarr")[...], np.full((4, 4), 7, "uint8"))
    put("huge.zarr/zarr.json", array([2**26] * 2, [2**18] * 2, codecs=sharded([64, 64])))
    assert info("huge.zarr")["shape"] == [2**26] * 2
    put("wide.csv", f"t,y,x{columns(16381)}\n" + "0," * 16383 + "5\n")
    assert vm.read_tracks("wide.csv").node_props["c16380"].tolist() == [5]


def test_brackets_and_commas_in_strings_do_not_count():
    with_attribute(Path("a.zarr"), json.dumps(['"' + "[{" * 300 + "\\", "[" * 300]))
    assert info("a.zarr")["shape"] == [4, 4]


def test_very_many_attributes_come_along():
    many = {f"key{i}": i for i in range(200_000)}
    image(Path("a.zarr"))
    document = image_group()
    document["attributes"] |= many
    put("a.zarr/zarr.json", document)
    run("convert", "a.zarr", "b.zarr")
    assert many.items() <= zarr.open_group("b.zarr").attrs.asdict().items()
    assert "multiscales" in ome("b.zarr")


def test_metadata_that_could_not_be_read_again_is_not_written():
    nested = []
    for _ in range(253):
        nested = [nested]
    graph = vm.Tracks([1], metadata={"extra": {"deep": nested}})
    with pytest.raises(vm.Error, match="more than 256 deep"):
        graph.write("a.geff")
    assert os.listdir() == []


def test_a_long_comment_among_short_ones_is_read():
    put("a.csv", f"t,y,x,note\n0,0,0,{'a' * 3500}\n" + "0,0,0,\n" * 10_000)
    with warns("no_edges"):
        assert vm.read_tracks("a.csv").node_props["note"][0] == "a" * 3500


@pytest.mark.parametrize(("dtype", "width"), [("uint8", 1000), ("bool", 4000)])
def test_a_graph_of_little_but_zeros_makes_the_round_trip(dtype, width):
    vm.Tracks([1, 2], node_props={"mask": np.zeros((2, 6000, width), dtype)}).write("a.geff")
    mask = vm.read_tracks("a.geff").node_props["mask"]
    assert (mask.shape, mask.any()) == ((2, 6000, width), False)


def test_a_graph_may_leave_out_chunks_of_its_fill_value():
    count = 100_000
    geff(Path("a.geff"), mask=array([count, 100], [1000, 100], fill_value=3))
    zarr.create_array("a.geff/nodes/ids", data=np.arange(count), overwrite=True)
    assert_same(vm.read_tracks("a.geff").node_props["mask"], np.full((count, 100), 3, "uint8"))


def test_xml_entities_are_neither_expanded_nor_fetched():
    put("secret.txt", "hunter2")
    put("outer.dtd", '<!ENTITY outer "hunter2">')
    laughs = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(10))
    doctype = (
        f'<!DOCTYPE TrackMate SYSTEM "outer.dtd" [<!ENTITY e0 "ha">{laughs}'
        f'<!ENTITY file SYSTEM "file://{Path.cwd()}/secret.txt">]>'
    )
    names = ["&e1;", "&e10;", "&outer;", "&lt;&#65;"]
    spots = "".join(f'<Spot ID="{i}" name="{name}"/>' for i, name in enumerate(names))
    put("a.xml", trackmate(spots, "<Log>&file; &e10;</Log>", doctype))
    assert measure("tracks", "info", "a.xml").peak < 200 * 2**20
    graph = vm.read_tracks("a.xml")
    assert graph.node_props["name"].tolist() == [*names[:3], "<A"]
    assert graph.metadata["extra"]["trackmate"]["sections"] == ["<Log>&amp;file; &amp;e10;</Log>\n"]


def test_a_large_entry_that_is_only_copied_is_checked():
    table = noise(3 * 2**20, "uint8").tobytes()
    image(Path("a.zarr"))
    with zipfile.ZipFile("a.ozx", "w") as archive:
        for key in ("zarr.json", "0/zarr.json"):
            archive.write(f"a.zarr/{key}", key)
        archive.writestr("tables/large.bin", table)
    run("convert", "a.ozx", "b.zarr")
    assert Path("b.zarr/tables/large.bin").read_bytes() == table
    put("a.ozx", Path("a.ozx").read_bytes().replace(table[-16:], bytes(16)))
    assert "large.bin: the entry is damaged" in refusal("convert", "a.ozx", "c.zarr")


def test_entries_that_are_folders_too_are_refused_at_once():
    image(Path("a.zarr"))
    with zipfile.ZipFile("a.ozx", "w") as archive:
        for key in ("zarr.json", "0/zarr.json"):
            archive.write(f"a.zarr/{key}", key)
        for depth in range(1, 30):
            archive.writestr("tables" + "/a" * depth, "")
    assert "tables/a" in refusal("convert", "a.ozx", "b.zarr")


@pytest.mark.parametrize(
    ("flag", "make", "message"),
    [
        ("--tilts", lambda p: hollow(p, 2**33), "more than 64.0 MiB"),
        ("--defocus", lambda p: put(p, "1 1 0 0 3000\n2 2e9 0 0 3000\n"), "up to 5000000"),
        (None, lambda p: hollow(p, 2**33), "at most 1.0 GiB"),
        (None, lambda p: put(p, "x,y,z" + "," * 10**6), "more than 16384 fields"),
        (None, lambda p: put(p, f"x,y,z{columns(10**4)}\n" + "1,1,1\n" * 10**5), "nearly all"),
    ],
)
def test_tilt_files_and_picks_past_a_limit(flag, make, message):
    for name, side in (("tomogram.mrc", 16), ("template.mrc", 8)):
        vm.asvolume(noise((side,) * 3, "float32"), scale=10, unit="angstrom").write(name)
    make(Path("list.txt"))
    put("angles.tlt", "-30\n30\n")
    if flag:
        tilts = ("--tilts", "angles.tlt") if flag != "--tilts" else ()
        outcome = measure("match", "tomogram.mrc", "template.mrc", "out", *tilts, flag, "list.txt")
    else:
        outcome = measure("refine", "tomogram.mrc", "template.mrc", "list.txt", "out.star")
    (line,) = outcome.errors.splitlines()
    assert (outcome.status, "list.txt" in line, message in line) == (1, True, True), line
    assert outcome.peak < 200 * 2**20
