"""What of a graph reaches submissions, masks and training; and what its calls cost or print."""

import multiprocessing
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
import voxmill as vm
from graphs import assert_same_graph, edge_set
from support import assert_same, attempt, codes, peak_memory, refusal, run

import zarr

pytestmark = pytest.mark.filterwarnings("ignore:.*one voxel of its mask")


def save_movie():
    vm.asvolume(np.zeros((2, 12, 12), "uint8"), "tyx").write("a.zarr")


def candidates(kind):
    """Node 3 and the edge to node 4 are rejected. A rejected edge runs backwards."""
    nodes = {"t": [0, 1, 1, 1], "y": [5, 5, 9, 2], "x": [5, 5, 9, 2]}
    return vm.Tracks(
        [1, 2, 3, 4],
        [(1, 3), (1, 2), (1, 4), (4, 1)],
        nodes | {"solution": np.array([True, True, False, True]).astype(kind)},
        {"solution": np.array([True, True, False, False]).astype(kind)},
    )


@pytest.mark.parametrize("kind", [bool, "int8", float, str])
def test_only_the_solution_is_a_result(kind):
    save_movie()
    candidates(kind).write("a.geff")
    assert_same_graph(vm.read_tracks("a.geff"), candidates(kind))
    run("tracks", "convert", "a.geff", "s.csv", "--format", "submission")
    run("tracks", "convert", "a.geff", "table.csv")
    for graph in vm.read_tracks("s.csv"), vm.read_tracks("table.csv").solution():
        assert (graph.node_ids.tolist(), edge_set(graph)) == ([1, 2, 4], {(1, 2)})
    run("tracks", "convert", "a.geff", "res", "--format", "ctc")
    assert Path("res/res_track.txt").read_text() == "1 0 1 0\n2 1 1 0\n"
    assert np.argwhere(tifffile.imread("res/mask001.tif")).tolist() == [[2, 2], [5, 5]]
    window = vm.open_dataset("a", normalize=False).window(0)
    assert (window.node_ids.tolist(), window.links.tolist()) == ([1, 2, 4], [[0, 1]])


def test_a_solution_of_nothing_is_refused_and_other_values_are_no_solution():
    place = {"t": [0, 1], "y": [1, 1], "x": [1, 1]}
    with pytest.raises(ValueError, match="none of its 2 nodes is chosen"):
        vm.Tracks([1, 2], [], place | {"solution": [False, False]}).solution()
    assert len(vm.Tracks([1, 2], [], place | {"solution": [0, 0.9]}).solution().node_ids) == 2


def test_hidden_spots_are_no_result():
    place = {"t": [0, 1, 1], "y": [1, 1, 3], "x": [1, 1, 3], "VISIBILITY": [1, 1, 0]}
    vm.Tracks([1, 2, 3], [(1, 2)], place).write("a.xml")
    assert vm.read_tracks("a.xml").node_ids.tolist() == [1, 2, 3]
    run("tracks", "convert", "a.xml", "s.csv", "--format", "submission")
    assert vm.read_tracks("s.csv").node_ids.tolist() == [1, 2]


@pytest.mark.parametrize("between", ["b.geff", "b.xml", "b.csv"])
def test_hidden_tracks_are_left_out_as_in_trackmates_export(data, between):
    folder = data / "tracks/pycellin"
    run("tracks", "convert", folder / "FakeTracks.xml", between)
    graph, export = vm.read_tracks(between), vm.read_tracks(folder / "FakeTracks_export.geff")
    assert len(graph.node_ids) == 107
    assert set(graph.solution().node_ids) == set(export.node_ids)
    assert edge_set(graph.solution()) == edge_set(export)


@pytest.mark.parametrize(("times", "advice"), [([1, 0], "Swap"), ([1, 1], "Remove")])
def test_edges_must_lead_to_a_later_frame(times, advice):
    save_movie()
    vm.Tracks([7, 8], [(7, 8)], {"t": times, "y": [1, 2], "x": [1, 2]}).write("a.geff")
    for format in "submission", "ctc":
        line = refusal("tracks", "convert", "a.geff", "out", "--format", format)
        assert "a.geff: the edge from 7 to 8 does not lead to a later frame" in line
        assert advice in line
    with pytest.raises(ValueError, match="a.geff: the edge from 7 to 8"):
        vm.open_dataset("a", normalize=False).window(0)


LINES = "3 0 1 0\n7 2 2 3\n9 0 0 0\n20 2 3 9\n41 3 3 7\n300 3 3 7\n"
"""A parent with one child, a gap and a division."""


def save_ctc(depth):
    masks = np.zeros((5, *depth, 12, 600), "uint16")
    for row, (label, first, last, _) in enumerate(np.loadtxt(LINES.splitlines(), int)):
        masks[first : last + 1, ..., 2 * row : 2 * row + 2, 505 + row : 520] = label
    os.makedirs("01_GT/TRA")
    for t, mask in enumerate(masks):
        tifffile.imwrite(f"01_GT/TRA/man_track{t:03}.tif", mask)
    Path("01_GT/TRA/man_track.txt").write_text(LINES)
    return masks


def assert_ctc(folder, masks):
    assert Path(folder, "res_track.txt").read_text() == LINES
    assert_same(np.array([tifffile.imread(p) for p in sorted(Path(folder).glob("*.tif"))]), masks)


@pytest.mark.parametrize(("depth", "zarr_format"), [((), 2), ((), 3), ((18,), 2), ((2,), 3)])
def test_ctc_comes_back_from_geff(depth, zarr_format):
    masks = save_ctc(depth)
    vm.read_tracks("01_GT").write("direct", "ctc")
    assert_ctc("direct", masks)
    run("tracks", "convert", "01_GT", "a.geff", "--zarr-format", zarr_format)
    shutil.rmtree("01_GT")
    run("tracks", "convert", "a.geff", "far/b.geff", "--zarr-format", 5 - zarr_format)
    shutil.rmtree("a.geff")
    assert_same(zarr.open_array("far/b.geff/ctc_masks")[...], masks)
    run("tracks", "convert", "far/b.geff", "res", "--format", "ctc")
    assert_ctc("res", masks)


def test_a_copy_of_a_graph_finds_its_labels():
    save_movie()
    labels = np.zeros((2, 12, 12), "uint8")
    labels[:, 3:6, 3:6] = [[[4]], [[5]]]
    zarr.create_array("in/labels", data=labels)
    related = [{"type": "labels", "path": "../labels", "label_prop": "node_id"}]
    place = {"t": [0, 1], "y": [4, 4], "x": [4, 4]}
    vm.Tracks([4, 5], [(4, 5)], place, metadata={"related_objects": related}).write("in/a.geff")
    run("tracks", "convert", "in/a.geff", "b.geff")
    run("tracks", "convert", "b.geff", "res", "--format", "ctc")
    assert_same(tifffile.imread("res/mask001.tif") > 0, labels[1] > 0)
    shutil.rmtree("in")
    convert = ["tracks", "convert", "b.geff", "marks", "--format", "ctc"]
    assert "labels are not at" in refusal(*convert)
    assert "masks_without_labels" in codes(*convert, "--like", "a.zarr", "--quiet")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_quantiles_are_measured_once_among_workers():
    movie = np.arange(2 * 8 * 8, dtype="uint8").reshape(2, 8, 8)
    array = zarr.create_array("a.zarr", data=movie, chunks=(1, 8, 8))
    forked, spawned = (vm.open_dataset("a", axes="tyx") for _ in range(2))
    sent = pickle.dumps(spawned)
    fork = multiprocessing.get_context("fork")

    def check(dataset):
        np.testing.assert_allclose(dataset.window(0, 1).image, movie[:1] / 127, rtol=1e-6)

    for _ in range(2):
        workers = [fork.Process(target=check, args=(forked,)) for _ in range(2)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join(60)
            assert worker.exitcode == 0
        array[1] = 255  # whoever measures again finds another range
    check(forked)
    check(pickle.loads(sent))


@pytest.mark.parametrize(
    "url",
    [
        "https://me:hush@127.0.0.1:1/a.geff",
        "http://127.0.0.1:1/a.geff?signature=hush",
        "ftp://me:hush@127.0.0.1:1/a.geff",
    ],
)
def test_a_secret_in_a_url_is_never_printed(url):
    save_movie()
    graph = candidates(bool)
    graph.write("a.geff")
    for words in [
        ("info", url),
        ("list", url),
        ("convert", url, "b.geff"),
        ("convert", "a.geff", url),
        ("convert", "a.geff", "b.geff", "--like", url),
        ("reverse-time", url, "b.geff"),
        ("reverse-time", "a.geff", url),
    ]:
        result = attempt("tracks", *words)
        assert b"URL" in result.stderr
        assert result.returncode != 0
        assert b"hush" not in result.stderr + result.stdout
    for call in vm.read_tracks, vm.open_dataset, vm.list_datasets, graph.write:
        for path in url, Path(url):
            with pytest.raises(vm.Error, match="URL") as caught:
                call(path)
            assert "hush" not in str(caught.value)
    assert sorted(os.listdir()) == ["a.geff", "a.zarr"]


def test_xml_is_streamed():
    count = 20_000
    ids = np.arange(count)
    props = {"t": ids // 100, "y": ids % 100, "x": ids % 7}
    long_names = {f"{'feature_' * 30}{i}": ids for i in range(8)}
    vm.Tracks(ids, np.column_stack([ids[:-100], ids[100:]]), props | long_names).write("a.geff")
    reading = peak_memory("tracks", "info", "a.geff")
    writing = peak_memory("tracks", "convert", "a.geff", "a.xml", "--quiet")
    assert writing - reading < os.path.getsize("a.xml") / 4
    assert Path("a.xml").read_bytes().count(b"<Spot ") == count
