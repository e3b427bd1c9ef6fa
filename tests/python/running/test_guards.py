"""What is never replaced, and where no write can be led."""

import json
import os
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import voxmill as vm
from graphs import assert_same_graph, small
from support import attempt, edit_attributes, refusal, run, snapshot
from writers import SEARCH, STACK, save_plate

import zarr

pytestmark = pytest.mark.usefixtures("tiny_inputs")


def put(path, text="the only copy\n"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def refused(action, words):
    before = snapshot()
    with pytest.raises(vm.Error, match=words):
        action()
    assert snapshot() == before


def search(tomogram="in/tomo.mrc", **options):
    turns = np.load("in/turns.npy")
    return vm.match(tomogram, "in/particle.mrc", rotations=turns, **options)


def found():
    return vm.open_match("in/found")


def converting(ending):
    return (
        f"o{ending}",
        "convert in/a.tif {}",
        lambda to: vm.open("in/a.tif").write(to, overwrite=True),
    )


def tracking(name, format):
    return (
        name,
        f"tracks convert in/two.geff {{}} --format {format}",
        lambda to: vm.read_tracks("in/two.geff").write(to, format, overwrite=True),
    )


# The output's name, the command, and its twin in Python.
WRITERS = {
    **{ending: converting(ending) for ending in (".zarr", ".ozx", ".tif", ".mrc")},
    "plate": (
        "o.zarr",
        "convert in/plate.zarr {}",
        lambda to: vm.convert("in/plate.zarr", to, overwrite=True),
    ),
    "flatfield": (
        "o.zarr",
        "flatfield in/scan.nx {}",
        lambda to: vm.open_scan("in/scan.nx").corrected.write(to, overwrite=True),
    ),
    "preview": (
        "o.png",
        "preview in/a.tif {} --size 16",
        lambda to: vm.preview("in/a.tif", to, size=16, overwrite=True),
    ),
    "plot": ("o.svg", "stats in/a.tif --plot {}", None),
    "template": ("o.mrc", "template in/particle.mrc {} --voxel-size 10", None),
    "mask": ("o.mrc", "template in/particle.mrc t.mrc --mask {} --voxel-size 10", None),
    "match": ("o", "match in/tomo.mrc " + SEARCH, lambda to: search(output=to, overwrite=True)),
    **{
        ending: (
            f"o{ending}",
            "pick in/found {} --count 2",
            lambda to: found().write_picks(to, found().pick(count=2), overwrite=True),
        )
        for ending in (".star", ".tbl", ".tsv")
    },
    "report": (
        "o.html",
        "pick in/found p.star --count 1 --report {}",
        lambda to: found().write_report(to, found().pick(count=1), overwrite=True),
    ),
    "average": ("o.mrc", "pick in/found p.star --count 1 --average {}", None),
    "refine": ("o.star", "refine in/tomo.mrc in/particle.mrc in/found/picks.star {}", None),
    "geff": tracking("o.geff", "geff"),
    "trackmate": tracking("o.xml", "trackmate"),
    "csv": tracking("o.csv", "csv"),
    "submission": tracking("o.csv", "submission"),
    "ctc": tracking("o", "ctc"),
    "reverse-time": (
        "o.geff",
        "tracks reverse-time in/two.geff {}",
        lambda to: vm.read_tracks("in/two.geff").reverse_time().write(to, overwrite=True),
    ),
}


def words_for(line, output):
    return [output if word == "{}" else word for word in line.split()] + ["--overwrite", "--quiet"]


@pytest.mark.parametrize("writer", WRITERS)
def test_only_our_own_kind_is_replaced(writer):
    name, line, twin = WRITERS[writer]
    foreign_files = [
        *(name, f"{name}/thesis.txt", f"{name}/2024/thesis.txt", f"{name}/picks.star"),
        *(f"{name}.partial{inner}" for inner in ("", "/new", "/plan.json", "/plan.json.bak")),
    ]
    for foreign in foreign_files:
        put(f"to/{foreign}")
        before = snapshot("to")
        result = attempt(*words_for(line, f"to/{name}"))
        assert result.returncode == 1, foreign
        assert f"to/{name}".encode() in result.stderr.splitlines()[-1]
        if twin:
            with pytest.raises(FileExistsError):
                twin(f"to/{name}")
        assert snapshot("to") == before
        shutil.rmtree("to")


@pytest.mark.parametrize("writer", WRITERS)
def test_an_odd_path_is_written_and_replaced(writer):
    name, line, twin = WRITERS[writer]
    folder = Path(os.fsdecode("a b'\"\n%s{}{0}<&\\細胞".encode() + b"\xff"))
    output = folder / f"{folder}{name}"
    folder.mkdir()
    for _ in range(2):
        result = attempt(*words_for(line, str(output)))
        assert result.returncode == 0, result.stderr
    if twin:
        twin(output)
    assert list(folder.iterdir()) == [output]


@pytest.mark.parametrize("writer", [".tif", "preview", ".star", "csv", "geff", "match"])
def test_a_path_through_a_missing_folder_replaces_nothing_unasked(writer):
    name, line, _ = WRITERS[writer]
    put(name)
    assert attempt(*words_for(line, f"missing/../{name}")).returncode == 1
    assert Path(name).read_text() == "the only copy\n"


def aliases(path):
    """Other names of a file or a folder."""
    ending = Path(path).suffix
    Path(f"link{ending}").symlink_to(path)
    Path("linked").symlink_to("in")
    names = [path, f"link{ending}", f"linked/{path[3:]}", f"in/found/../{path[3:]}"]
    if Path(path).is_file():
        os.link(path, f"hard{ending}")
        names.append(f"hard{ending}")
    return names


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("convert in/a.tif {}", "in/a.tif"),
        ("convert in/[b].tif {}", "in/b.tif"),
        ("convert in/b.ozx {}", "in/b.ozx"),
        ("convert in/b.zarr/0 {}", "in/b.zarr"),
        ("convert in/plate.zarr {}", "in/plate.zarr"),
        ("convert in/plate.zarr/A/1/0 {}", "in/plate.zarr"),
        ("flatfield in/a.tif {} --flats in/b.mrc", "in/b.mrc"),
        ("flatfield in/a.tif {} --flats in/b.mrc --darks in/b.tif", "in/b.tif"),
        ("template in/particle.mrc {} --voxel-size 10", "in/particle.mrc"),
        ("template in/particle.mrc t.mrc --mask {} --voxel-size 10", "in/particle.mrc"),
        ("match in/found/scores.mrc " + SEARCH, "in/found"),
        (f"match in/tomo.mrc {SEARCH} --target-mask in/found/scores.mrc", "in/found"),
        ("pick in/found p.star --average {}", "in/found/scores.mrc"),
        ("tracks convert in/two.csv {}", "in/two.csv"),
        ("tracks convert in/two.geff {}", "in/two.geff"),
        ("tracks convert in/cells.xml {}", "in/cells.xml"),
        ("tracks reverse-time in/two.csv {} --frames 2", "in/two.csv"),
        ("tracks reverse-time in/two.geff r.geff --image {}", "in/two.zarr"),
    ],
)
def test_an_input_is_not_replaced_under_any_name(line, path):
    for name in aliases(path):
        assert re.search("input|three files", refusal(*words_for(line, name))), name


def test_python_spares_its_inputs():
    aliases("in/two.geff")
    refused(lambda: vm.read_tracks("in/two.geff").write("linked/two.geff/nodes/props/new"), "input")
    refused(
        lambda: vm.open("in/a.tif").astype("uint8").write("linked/a.tif", overwrite=True), "input"
    )
    refused(lambda: search("in/found/scores.mrc", output="linked/found", overwrite=True), "input")


@pytest.mark.parametrize("path", ["in/two.geff", "in/two.csv", "in/cells.xml"])
def test_a_graph_may_be_saved_over_its_own_file(path):
    graph = vm.read_tracks(path)
    refused(lambda: graph.write(path), "exists already")
    graph.write(path, overwrite=True)
    assert_same_graph(vm.read_tracks(path), graph)


def test_another_web_page_is_not_replaced():
    put("o.html", "<!DOCTYPE html>\n<title>Thesis</title>")
    refused(
        lambda: found().write_report("o.html", found().pick(count=1), overwrite=True), "no report"
    )


def test_what_a_search_read_is_not_replaced_later():
    vm.asvolume(np.ones((7, 7, 7), "float32"), scale=10, unit="angstrom").write("in/mask.mrc")
    run("match", "in/tomo.mrc", *SEARCH.format("o").split(), "--mask", "in/mask.mrc")
    for name in ("tomo", "particle", "mask"):
        flags = ("--average", f"in/{name}.mrc", "--overwrite")
        assert "input" in refusal("pick", "o", "p.star", *flags)
    refine = "refine in/tomo.mrc in/particle.mrc o/picks.star {} --tilts in/tilts.tlt"
    assert "no file of picks" in refusal(*words_for(refine, "in/tilts.tlt"))
    assert "input" in refusal(*words_for(refine, "in/../o/picks.star"))
    shutil.copy("in/tilts.tlt", "o/picks.star")
    assert "input" in refusal(*words_for(f"match in/tomo.mrc {SEARCH} --tilts o/picks.star", "o"))


def test_what_an_input_links_to_is_not_replaced():
    Path("view.zarr").mkdir()
    shutil.copy("in/b.zarr/zarr.json", "view.zarr")
    Path("view.zarr/0").symlink_to("../in/b.zarr/0")
    assert "input" in refusal("convert", "view.zarr", "in/b.zarr", "--overwrite")


def test_the_masks_of_a_graph_are_not_replaced():
    run("tracks", "convert", "in/two.geff", "res", "--format", "ctc")
    related = [{"type": "labels", "path": "../../res"}]
    group = zarr.open_group("in/two.geff")
    group.attrs["geff"] = group.attrs["geff"] | {"related_objects": related}
    assert "input" in refusal(*words_for("tracks convert in/two.geff {} --format ctc", "res"))


@pytest.mark.parametrize("other", ["0/notes.txt", "2024/notes.txt", "2024", "OME/notes.txt", "7"])
def test_what_hides_among_the_levels_is_not_replaced(other):
    if other == "7":
        zarr.open_group("in/b.zarr")[other] = np.arange(3)
    else:
        put(f"in/b.zarr/{other}")
    assert other in refusal("convert", "in/a.tif", "in/b.zarr", "--overwrite")


def test_what_lies_beside_a_nested_level_is_not_replaced():
    line = words_for("convert in/a.tif {} --paths s0/image,s1/image", "o.zarr")
    run(*line)
    run(*line)
    zarr.open_group("o.zarr/s0")["mask"] = np.arange(3)
    assert "s0/mask" in refusal(*line)


def test_labels_on_the_scores_of_a_search_are_not_replaced():
    line = f"match in/tomo.mrc {SEARCH} --maps zarr"
    run(*words_for(line, "o"))
    run(*words_for(line, "o"))
    vm.asvolume(np.ones((10, 12, 12), "uint8")).write("o/scores.ome.zarr/labels/drawn")
    assert "labels" in refusal(*words_for(line, "o"))


@pytest.fixture
def outside():
    """An image that nothing may change, beside the folder that commands work in."""
    vm.asvolume(STACK).write("outside/x.zarr", levels=2, shards=None)
    zarr.open_array("outside/x.zarr/1")[...] = 7
    put("outside/thesis.txt")
    put("outside/empty", "")
    vm.asvolume(STACK // 2).write("work/a.zarr", levels=2, shards=None)
    before = snapshot("outside"), sorted(os.listdir())
    yield Path("outside").resolve()
    assert (snapshot("outside"), sorted(os.listdir())) == before


def link(path, to):
    shutil.rmtree(path) if Path(path).is_dir() else Path(path).unlink(missing_ok=True)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).symlink_to(to)


def set_level_path(path):
    edit_attributes(
        "work/a.zarr/zarr.json",
        lambda a: a["ome"]["multiscales"][0]["datasets"][1].update(path=path),
    )


def change_in_every_way(image="work/a.zarr"):
    """Returns the statuses."""
    lines = [
        "convert {} work/b.zarr --keep-levels --overwrite",
        "convert {} work/c.zarr --skip-broken --overwrite",
        "pyramid {} --region x=0:10",
        "pyramid {} --levels 3",
        "pyramid {} --levels 1",
    ]
    statuses = [attempt(*line.format(image).split()).returncode for line in lines]
    assert set(statuses) <= {0, 1}
    return statuses


@pytest.mark.parametrize("place", ["level", "label", "well", "field", "series", "moving"])
@pytest.mark.parametrize("absolute", [False, True])
def test_a_path_in_metadata_leads_nowhere_else(outside, place, absolute):
    up = {"label": 3, "field": 4}.get(place, 2)
    path = f"{outside}/x.zarr" if absolute else "../" * up + "outside/x.zarr"
    image = "work/a.zarr"
    if place == "level":
        set_level_path(f"{path}/1")
    elif place == "moving":
        put(f"{image}/levels.partial", json.dumps([f"{path}/1"]))
    elif place == "label":
        zarr.open_group(image).create_group("labels", attributes={"ome": {"labels": [path]}})
    elif place == "series":
        root = zarr.create_group(image := "work/s.zarr")
        root.attrs["ome"] = {"version": "0.5", "bioformats2raw.layout": 3}
        root.create_group("OME", attributes={"ome": {"series": [path, "1"]}})
    else:
        save_plate(image := "work/p.zarr", **{"well" if place == "well" else "image": path})
    statuses = change_in_every_way(image)
    # An absolute path is taken to start at its group.
    assert absolute or statuses[3] == 1


@pytest.mark.parametrize(
    "place", ["level", "above level", "chunks", "label", "labels", "field", "staging"]
)
def test_a_link_in_a_store_leads_no_write_out_of_it(outside, place):
    image = "work/a.zarr"
    if place == "above level":
        set_level_path("far/1")
    if place.startswith("label"):
        zarr.open_group(image).create_group("labels", attributes={"ome": {"labels": ["x.zarr"]}})
    if place == "field":
        save_plate(image := "work/p.zarr")
    path, to = {
        "level": ("1", "x.zarr/1"),
        "above level": ("far", "x.zarr"),
        "chunks": ("1/c", "x.zarr/1/c"),
        "label": ("labels/x.zarr", "x.zarr"),
        "labels": ("labels", "."),
        "field": ("A/1/0", "x.zarr"),
        "staging": ("pyramid.partial", "."),
    }[place]
    link(f"{image}/{path}", outside / to)
    statuses = change_in_every_way(image)
    assert statuses[2:4] == {
        "level": [1, 0],
        "chunks": [1, 0],
        "label": [0, 0],
        "labels": [0, 0],
    }.get(place, [1, 1])
    assert not [path for path in Path("work/c.zarr").rglob("*") if path.is_symlink()]


@pytest.mark.parametrize("name", ["zarr.json", "zarr.json.partial", "labels/zarr.json.partial"])
def test_a_link_in_place_of_a_file_gives_way(outside, name):
    link(f"work/a.zarr/{name}", outside / ("x.zarr/zarr.json" if name == "zarr.json" else "empty"))
    run("stats", "work/a.zarr", "--store", "--quantiles", 0.37)
    run("convert", "in/a.tif", "work/a.zarr/labels/cells")
    assert not Path("work/a.zarr", name).is_symlink()


@pytest.mark.parametrize("folder", ["work/a.zarr/pyramid.partial", "work/b.zarr.partial"])
def test_unfinished_output_that_came_with_a_store_leads_nowhere_else(outside, folder):
    line = "pyramid work/a.zarr" if "pyramid" in folder else "convert in/a.tif work/b.zarr"
    link(f"{folder}/plan.json", outside / "empty")
    assert "needs this name" in refusal(*line.split())
    shutil.rmtree(folder)

    put(f"{folder}/plan.json", '{"voxmill_plan": 2}')
    put(f"{folder}/old-0")
    for way in (outside / "planted", os.path.relpath("work/planted", folder)):
        put(f"{folder}/old-0.from", str(way))
        assert "outside the output" in refusal(*line.split())
    shutil.rmtree(folder)

    run(*line.split(), "--part", "0/2")
    link(f"{folder}/new", outside / "x.zarr")
    assert attempt(*line.split(), "--part", "1/2").returncode == 1


def redirect(plan, call=None, **circumstances):
    def change(document):
        output = document["recipe"]["output"]
        if call:
            output |= {"call": call, "arguments": {}}
            output["circumstances"] = {"run": output["circumstances"]["run"]}
        output["circumstances"] |= circumstances

    edit_attributes(plan, change)


@pytest.mark.parametrize("call", [None, "convert", "build_pyramid", "statistics"])
def test_finish_runs_nothing_but_its_own_output(outside, call):
    run("convert", "in/a.tif", "work/b.zarr", "--part", "0/1", "--overwrite")
    redirect("work/b.zarr.partial/plan.json", call, path="outside/x.zarr")
    assert "only that can be finished" in refusal("finish", "work/b.zarr")


@pytest.mark.parametrize("tomograms", ["in/tomo.mrc", "in/tomo.mrc in/tomo2.mrc"])
def test_finish_completes_no_search_in_another_place(outside, tomograms):
    run(*f"match {tomograms} {SEARCH.format('work/found')} --part 0/1".split())
    for plan in Path("work").rglob("plan.json"):
        redirect(plan, output="outside/found")
    result = attempt("finish", "work/found")
    assert (result.returncode, b"only that can be finished" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    "entry", ["../../../outside/planted", "x/..\\..\\..\\..\\outside\\planted"]
)
def test_an_entry_of_an_archive_leads_nowhere_else(outside, entry):
    with zipfile.ZipFile("in/b.ozx", "a") as archive:
        archive.writestr(entry, "planted")
    assert "leads out" in refusal("convert", "in/b.ozx", "work/b.zarr")


def test_names_in_graphs_lead_nowhere_else(outside):
    name = "../../../outside/planted"
    put("work/s.csv", Path("in/two-all.csv").read_text().replace("two", name))
    assert "name of a file" in refusal("tracks", "convert", "work/s.csv", "work/all")
    refused(lambda: small(**{name: range(5)}).write("work/a.geff"), "planted")
    related = [{"type": "labels", "path": "../../outside/x.zarr"}]
    edit_attributes("in/two.geff/zarr.json", lambda a: a["geff"].update(related_objects=related))
    edit_attributes(
        "in/two.geff/zarr.json", lambda a: a["geff"]["node_props_metadata"].update({name: {}})
    )
    run("tracks", "convert", "in/two.geff", "work/a.geff")
    link("work/a.geff/far", outside)
    link("work/a.geff/zarr.json.tmp", outside / "empty")
    run("tracks", "convert", "in/two.geff", "work/a.geff", "--overwrite")
    assert Path("work/a.geff/far").is_symlink()


def test_names_of_tomograms_lead_nowhere_else(outside):
    line = ["match", "in/tomo.mrc", "in/tomo2.mrc", *SEARCH.format("work/all").split()]
    assert "cannot be the name of a folder" in refusal(*line, "--name", "../../outside/planted")
    shutil.copy("in/tomo.mrc", "in/t..o.mrc")
    assert "'..'" in refusal("match", "in/t..o.mrc", *line[1:2], *line[3:], "--name", "t{name}o")
    put("work/all/matches.json", '{"voxmill_matches": 1, "tomograms": ["../../outside"]}')
    assert "not the name" in refusal(*line)
    put("work/all/matches.json", '{"voxmill_matches": 1, "tomograms": ["tomo"]}')
    link("work/all/tomo", "../../in/found")
    assert "link leads out" in refusal(*line, "--overwrite")
    Path("work/all/tomo").unlink()
    link("work/all/picks.star", outside / "empty")
    run(*line)
    edit_attributes(
        "work/all/tomo/match.json", lambda record: record.update(name="../../outside/planted")
    )
    run("pick", "work/all", "work/p.star")
