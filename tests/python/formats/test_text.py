"""Users' text stays text in whatever is written or shown."""

import csv
import os
import re
import shutil
from pathlib import Path

import lxml.html
import pytest
import starfile
import tifffile
import voxmill as vm
from graphs import assert_same_graph, small
from lxml import etree
from support import assert_same, attempt, edit_attributes, info, ome, refusal, run
from writers import SEARCH, STACK

import zarr

pytestmark = pytest.mark.usefixtures("tiny_inputs")

MARKUP = "<script>a&amp;b</script>]]><!-- \"x' %s{0} 細胞 Ж"
CONTROLS = "\x1b[2J\x07\x7f\x9b\r\nforged\uffff"
FORMULAS = ["=1+1", "+1", "-a", "@SUM(1)", "\t=1", "'=1", 'a,"b";c', "two\nlines", " =1"]


def save_channels(*names):
    vm.asvolume(STACK, axes="cyx").write("c.zarr", levels=1)
    channels = [{"label": name} for name in names]
    edit_attributes("c.zarr/zarr.json", lambda a: a["ome"].update(omero={"channels": channels}))


def test_text_in_ome_xml_and_svg():
    save_channels(MARKUP, CONTROLS)
    name = os.fsdecode(b"<a> & \x01\xed\xa0\x80\xe0\x80\x80")
    vm.open("c.zarr").write(f"{name}.tif")
    with tifffile.TiffFile(f"{name}.tif") as file:
        root = etree.fromstring(file.pages[0].description.encode())
    assert root.find("{*}Image").get("Name") == "<a> & ???????"
    assert next(root.iter("{*}Channel")).get("Name") == MARKUP
    os.rename("c.zarr", name)
    assert attempt("stats", name, "--plot", "a.svg").returncode == 0
    root = etree.parse("a.svg").getroot()
    assert {etree.QName(node).localname for node in root.iter()} == {"svg", "rect", "path", "text"}
    assert {MARKUP, "<a> &  ??????"} <= {node.text for node in root}


def test_text_in_trackmate_xml():
    small(name=[MARKUP, CONTROLS, "", "a", "b"], xmlns=range(5)).write("a.geff")
    kept = {
        "version": CONTROLS,
        "track_names": {"0": MARKUP + CONTROLS},
        "track_features": {"0": {'a="1"><planted/><b c': "1", "name": "twice", "ok": CONTROLS}},
        "sections": ["<Log>&#1;&far;</Log>"],
    }
    edit_attributes("a.geff/zarr.json", lambda a: a["geff"].update(extra={"trackmate": kept}))
    run("tracks", "convert", "a.geff", "a.xml")
    root = etree.parse("a.xml").getroot()
    assert [spot.get("name") for spot in root.iter("Spot")][:2] == [
        MARKUP,
        "?[2J?\x7f\x9b\r\nforged?",
    ]
    (track,) = root.iter("Track")
    assert track.get("name").startswith(MARKUP)
    assert set(track.attrib) == {"name", "TRACK_ID", "ok"}


def cells_of(path, **options):
    with open(path, newline="") as file:
        return [cell for row in csv.reader(file, **options) for cell in row]


@pytest.mark.parametrize("text", [*FORMULAS, MARKUP.replace("/", "")])
def test_text_in_tables(text):
    graph = small(note=[text] * 5, **{f"{text}s": range(5)})
    graph.write("a.geff")
    assert_same_graph(vm.read_tracks("a.geff"), graph)
    graph.write("a.csv")
    assert list(vm.read_tracks("a.csv").node_props["note"]) == [text] * 5
    assert f"{text}s".strip() in map(str.strip, vm.read_tracks("a.csv").node_props)
    graph.write("s.csv", "submission", dataset=text)
    for path in ("a.csv", "s.csv"):
        cells = [cell for cell in cells_of(path) if cell != "-1"]
        assert text in cells or f"'{text}" in cells
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@\t\r"))]


@pytest.mark.parametrize(
    "name", ["a b", "#1", "_rlnX", "data_1", "stop_", 'a"b', "細胞 %s{}", "=1"]
)
def test_text_in_files_of_picks(name):
    run("pick", "in/found", "a.star", "--count", 2, "--name", name)
    assert len(vm.read_picks("a.star", "in/tomo.mrc", name=name)) == 2
    if '"' not in name:  # starfile takes either quote for the other
        assert list(starfile.read("a.star")["rlnTomoName"]) == [name] * 2


def test_a_name_that_star_cannot_hold_is_refused():
    for name in ("a\nloop_", "a\x0cb", "a\x1b", "'\""):
        assert "--name" in refusal("pick", "in/found", "a.star", "--name", name)


def test_text_in_a_report_and_a_path_that_is_not_utf8():
    name = MARKUP.replace("/", "").replace('"', "")
    path = os.fsdecode(b"\xff\x1b") + f"/{name}.mrc"
    Path(path).parent.mkdir()
    shutil.copy("in/tomo.mrc", path)
    assert attempt("match", path, *SEARCH.format("o").split()).returncode == 0
    run("pick", "o", "a.star", "--count", 1, "--refine", "--report", "a.html")
    page = lxml.html.parse("a.html").getroot()
    assert page.findtext(".//title") == f"Picks in {name}"
    assert page.findtext(".//td") == f"? /{name}.mrc"
    assert not page.findall(".//script")


def test_odd_names_of_labels_and_levels():
    name = "a b'\"\n%s{0} 細胞"
    vm.asvolume(STACK).write("a.zarr", paths=["0", name])
    run("convert", "in/a.tif", f"a.zarr/labels/{name}")
    run("pyramid", "a.zarr")
    run("convert", "a.zarr", "b.zarr", "--keep-levels")
    assert ome("b.zarr/labels")["labels"] == info("b.zarr")["labels"] == [name]
    assert_same(zarr.open_array(Path("b.zarr/labels", name, "0"))[...], STACK)
    # JSON could not list them.
    name = os.fsdecode(b"\xff")
    refusal("convert", "in/a.tif", f"a.zarr/labels/{name}", status=2)
    refusal("convert", "in/a.tif", "c.zarr", "--paths", name, status=2)


def test_control_characters_do_not_reach_the_terminal():
    save_channels("a", CONTROLS)
    vm.asvolume(STACK[0]).write(f"c.zarr/labels/{CONTROLS}")
    small(**{CONTROLS: range(5)}).write(f"{CONTROLS}.geff")
    for words in (
        ["info", "c.zarr"],
        ["info", "c.zarr", "--json"],
        ["info", CONTROLS],
        ["stats", "c.zarr"],
        ["validate", "c.zarr"],
        ["convert", "c.zarr", f"{CONTROLS}.zarr", "--profile"],
        ["pyramid", "c.zarr", "--levels", 2, "--dry-run"],
        ["tracks", "list", "."],
        ["tracks", "info", f"{CONTROLS}.geff"],
        ["tracks", "convert", f"{CONTROLS}.geff", "a.xml"],
    ):
        result = attempt(*words)
        shown = (result.stdout + result.stderr).decode()
        assert words[0] == "validate" or "[2J" in shown, words
        assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f]|\nforged", shown), words
    assert info("c.zarr")["channel_names"] == ["a", CONTROLS]
