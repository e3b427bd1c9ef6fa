import csv
import os
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import tifffile
import voxmill as vm
from geff import read as geff_read
from geff.convert import from_ctc_to_geff, from_trackmate_xml_to_geff
from graphs import SCALE, assert_same_graph, edge_set, save_dataset, small
from support import assert_same, refusal, run

import zarr


def by_id(graph, name):
    return dict(zip(graph.node_ids.tolist(), graph.node_props[name].tolist()))


def test_trackmate_xml_gives_the_graph_of_the_geff_beside_it(data):
    stem = data / "tracks/pycellin/Ecoli_growth_on_agar_pad"
    run("tracks", "convert", stem.with_suffix(".xml"), "ours.geff")
    ours, theirs = vm.read_tracks("ours.geff"), vm.read_tracks(stem.with_suffix(".geff"))
    assert edge_set(ours) == edge_set(theirs)
    names = {
        "POSITION_X": "cell_x",
        "POSITION_Y": "cell_y",
        "POSITION_Z": "cell_z",
        "name": "cell_name",
    }
    names |= {name: name for name in set(ours.node_props) & set(theirs.node_props) - {"ROI_coords"}}
    assert len(names) > 30
    for own, other in names.items():
        np.testing.assert_equal(by_id(ours, own), by_id(theirs, other))
    np.testing.assert_equal(by_id(ours, "ROI_coords"), by_id(theirs, "ROI_coords"))
    speeds = [
        dict(zip(map(tuple, g.edges.tolist()), g.edge_props["SPEED"])) for g in (ours, theirs)
    ]
    assert speeds[0] == speeds[1]
    run("tracks", "convert", "ours.geff", "again.xml")
    assert_same_graph(vm.read_tracks("again.xml"), ours)
    assert vm.read_tracks("again.xml").metadata == ours.metadata


def test_the_geff_package_reads_our_trackmate_xml():
    names = ['<a & "b">', "ü\nx", "007", " ", "e"]
    graph = small(name=names, size=[1, 2, 3, 4, 5])
    axes = [
        {"name": "t", "type": "time"},
        *({"name": n, "type": "space", "scale": 2, "offset": 1} for n in "zyx"),
    ]
    vm.Tracks(graph.node_ids, graph.edges, graph.node_props, axes=axes).write("a.xml")
    from_trackmate_xml_to_geff("a.xml", "a.geff")
    peer, _ = geff_read("a.geff")
    assert set(peer.edges) == edge_set(graph)
    assert nx.get_node_attributes(peer, "POSITION_X") == {
        i: 2 * x + 1 for i, x in by_id(graph, "x").items()
    }
    assert (
        nx.get_node_attributes(peer, "name")
        == by_id(graph, "name")
        == by_id(vm.read_tracks("a.xml"), "name")
    )
    assert nx.get_node_attributes(peer, "size") == by_id(graph, "size")


def test_trackmate_edges_have_no_direction_and_faults_name_the_line():
    small().write("a.xml")
    text = Path("a.xml").read_text()
    Path("b.xml").write_text(
        text.replace('SOURCE_ID="1000" SPOT_TARGET_ID="7"', 'SOURCE_ID="7" SPOT_TARGET_ID="1000"')
    )
    assert edge_set(vm.read_tracks("b.xml")) == edge_set(small())
    line = text[: text.index('TARGET_ID="52"')].count("\n") + 1
    Path("b.xml").write_text(text.replace('TARGET_ID="52"', 'TARGET_ID="51"'))
    assert f"b.xml: line {line}: the edge from 7 to 51 dangles" in refusal(
        "tracks", "info", "b.xml"
    )
    Path("b.xml").write_text(text[:-30])
    assert "XML is broken" in refusal("tracks", "info", "b.xml")


def ctc_lines(path):
    """Describes each line by its first and last frame and its parent's, as labels may differ."""
    rows = {label: rest for label, *rest in np.loadtxt(path, int, ndmin=2).tolist()}
    return sorted(
        (first, last, *(rows[parent][:2] if parent else ()))
        for first, last, parent in rows.values()
    )


def test_ctc_equals_trackmates_export(data):
    run(
        "tracks",
        "convert",
        data / "tracks/pycellin/FakeTracks_export.geff",
        "res",
        "--format",
        "ctc",
    )
    assert ctc_lines("res/res_track.txt") == ctc_lines(
        data / "tracks/pycellin/FakeTracks_TMtoCTC.txt"
    )
    assert len(ctc_lines("res/res_track.txt")) == 7


def test_ctc_masks_are_like_trackmates_image(data):
    graph = vm.read_tracks(data / "tracks/pycellin/Ecoli_growth_on_agar_pad.xml")
    graph.write("res", "ctc")
    assert tifffile.imread("res/mask022.tif").shape == (960, 660)
    again = vm.read_tracks("res")
    assert len(again.edges) == 523
    assert_same(
        np.sort(again.node_props["x"]), np.sort(np.round(graph.node_props["POSITION_X"] / 0.06587))
    )


def test_a_gap_cuts_a_ctc_line():
    vm.Tracks([5, 6, 7], [(5, 6), (6, 7)], {"t": [0, 1, 3], "y": [1, 2, 3], "x": [4, 4, 4]}).write(
        "res", "ctc"
    )
    assert Path("res/res_track.txt").read_text() == "1 0 1 0\n2 3 3 1\n"
    again = vm.read_tracks("res")
    assert (edge_set(again), by_id(again, "y")) == ({(1, 2), (2, 3)}, {1: 1, 2: 2, 3: 3})
    with pytest.raises(ValueError, match="node 7 has two predecessors"):
        small().reverse_time(4).write("merged", "ctc")


def test_ctc_with_labels_as_the_geff_package_reads_it():
    labels = np.zeros((4, 5, 12, 12), "uint8")
    graph = small(seg=[3, 3, 1, 2, 8])
    for row, seg in enumerate(graph.node_props["seg"]):
        t, z, y, x = (int(graph.node_props[axis][row]) for axis in "tzyx")
        labels[t, z : z + 2, y : y + 3, x] = seg
    zarr.create_group("a.zarr")["labels"] = labels
    related = [{"type": "labels", "path": "../labels", "node_prop": "seg"}]
    vm.Tracks(
        graph.node_ids, graph.edges, graph.node_props, metadata={"related_objects": related}
    ).write("a.zarr/tracks")
    run("tracks", "convert", "a.zarr/tracks", "res", "--format", "ctc")
    assert_same(np.array([tifffile.imread(f"res/mask00{t}.tif") for t in range(4)]) > 0, labels > 0)
    from_ctc_to_geff(Path("res"), Path("theirs.geff"))

    def edges_by_place(graph):
        place = dict(
            zip(graph.node_ids, zip(*(graph.node_props[axis].tolist() for axis in "tzyx")))
        )
        return {(place[u], place[v]) for u, v in graph.edges}, set(place.values())

    assert edges_by_place(vm.read_tracks("res")) == edges_by_place(vm.read_tracks("theirs.geff"))
    Path("res/res_track.txt").write_text("1 0 1 0\n\n2 3 x 1\n")
    assert "res_track.txt: line 3" in refusal("tracks", "info", "res")
    Path("res/res_track.txt").write_text("1 0 2 0\n4 1 1 0\n")
    assert "label 1 is not in mask002.tif" in refusal("tracks", "info", "res")


def test_csv_keeps_values_and_text():
    graph = small(
        name=["=cmd()", 'a,"b"\nc', "007", "'-x", "NA"],
        code=["1", "2", "3", "4", "5"],
        size=[1, None, 3, 4, 2**60 + 1],
    )
    graph = vm.Tracks(graph.node_ids, [*graph.edges.tolist(), (9, 53)], graph.node_props)
    graph.write("a.csv")
    assert_same_graph(vm.read_tracks("a.csv"), graph)
    with open("a.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert (rows[0]["name"], rows[3]["parent_id"], rows[1]["y"]) == ("'=cmd()", "7 9", "5.5")


CLEAN = """id,parent_id,t,z,y,x
1000,,0,1,4.0,2.0
7,1000,1,1,5.5,2.25
52,7,3,2,3.0,7.0
53,7,3,2,8.0,1.0
9,-1,1,0,1.0,9.0
"""


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";").replace(".", ",").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.upper().replace("PARENT_ID", "Parent ID").replace(",T,", ", Frame ,").encode(),
        ('Tracks of "embryo 1, t, x\n,,,\n\n' + CLEAN.replace("\n", ",,\n,,,,,\n")).encode(),
        ("sep=;\nµm\n" + CLEAN.replace(",", ";")).encode("cp1252"),
        CLEAN.replace("5.5", '"5,5"').replace(",7,", ",7.0,").replace("\n", "\r").encode(),
    ],
)
def test_csv_as_people_save_it(saved):
    Path("a.csv").write_bytes(saved)
    assert_same_graph(vm.read_tracks("a.csv"), small())


@pytest.mark.parametrize("number", ["1,234.5", "1.234,5", "1\u00a0234,5", "1'234.5", "+1234,5"])
def test_thousands_that_are_not_ambiguous(number):
    Path("a.csv").write_text(f"t;y;x;area\n0;0;{number};{number}\n")
    with pytest.warns(vm.VoxmillWarning) as caught:
        props = vm.read_tracks("a.csv").node_props
    assert [warning.message.code for warning in caught] == ["no_edges"]
    assert props["x"] == props["area"] == 1234.5


def test_csv_of_tracks():
    Path("a.csv").write_text(
        "track_id,parent_track_id,frame,y,x,speed (um/s)\n"
        "2,1,2,0,0,1\n1,-1,1,0,0,2\n1,-1,0,0,0,3\n3,1,2,1,1,4\n"
    )
    graph = vm.read_tracks("a.csv")
    assert edge_set(graph) == {(3, 2), (2, 1), (2, 4)}
    assert graph.metadata["node_props_metadata"]["speed (um_s)"]["name"] == "speed (um/s)"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("5.5", "five", "line 3: the y 'five' is not a number"),
        ("5.5", "5,5", "line 3: it has 7 fields"),
        ("5.5", '"1,234"', "line 3: the y '1,234' could have a decimal mark or one for thousands"),
        (",3.0,7.0", "", "line 4: the y '' is not a number"),
        ("53,", "52,", "line 5: the id 52 is that of line 4 too"),
        ("53,7", "53,8", "line 5: the edge from 8 to 53 dangles"),
        ("53,", "1.23457E+11,", "line 5: the id '1.23457E+11' is not a whole number"),
        ("9,-1", '"9,-1', "line 6: a quote is not closed"),
    ],
)
def test_a_malformed_row_is_named(old, new, message):
    Path("a.csv").write_text(CLEAN.replace(old, new))
    assert f"a.csv: {message}" in refusal("tracks", "convert", "a.csv", "a.geff")


def test_submission_tables():
    os.mkdir("test")
    for name, frames in ("e.v2", 2), ("e", 3):
        _, points = save_dataset(f"test/{name}", frames)
    run("tracks", "convert", "test", "submission.csv", "--format", "submission")
    table = pd.read_csv("submission.csv")
    assert ",".join(table) == "id,dataset,row_type,node_id,t,z,y,x,source_id,target_id"
    assert list(table.id) == list(range(8 + 4 + 12 + 8))
    nodes, edges = (
        table[(table.dataset == "e") & (table.row_type == kind)] for kind in ("node", "edge")
    )
    assert_same(nodes[list("tzyx")].to_numpy(), points)
    assert (nodes[["source_id", "target_id"]] == -1).all(axis=None)
    assert (edges[["node_id", *"tzyx"]] == -1).all(axis=None)
    table[::-1].to_csv("shuffled.csv", index=False)
    run("tracks", "convert", "shuffled.csv", "back")
    assert sorted(os.listdir("back")) == ["e.geff", "e.v2.geff"]
    for graph in vm.read_tracks("back/e"), vm.read_tracks("shuffled.csv", "e"):
        assert edge_set(graph) == edge_set(vm.read_tracks("test/e.geff"))
        assert by_id(graph, "y") == by_id(vm.read_tracks("test/e.geff"), "y")
    assert "--dataset" in refusal("tracks", "convert", "submission.csv", "one.geff")


def test_world_coordinates_become_voxels_and_frames():
    vm.asvolume(np.ones((10, 12, 64, 70), "uint8"), "tzyx", (2, *SCALE), unit="um").write("w.zarr")
    group = zarr.open_group("w.zarr")
    ome = group.attrs["ome"]
    ome["multiscales"][0]["axes"][0]["unit"] = "second"
    group.attrs["ome"] = ome
    Path("w.csv").write_text(
        "id,parent_id,t (s),z (um),y_um,x [µm]\n1,,0,13,13,26\n2,1,4,13,13,26\n"
    )
    assert "--like" in refusal("tracks", "convert", "w.csv", "s.csv", "--format", "submission")
    run("tracks", "convert", "w.csv", "w.geff")
    run("tracks", "convert", "w.geff", "s.csv", "--format", "submission")
    assert pd.read_csv("s.csv")[list("tzyx")].to_numpy()[:2].tolist() == [
        [0, 8, 32, 64],
        [2, 8, 32, 64],
    ]
    graph, dataset = vm.read_tracks("w"), vm.open_dataset("w", "isotropic")
    assert list(graph.napari_tracks()[0][:, 1]) == list(dataset.tracks.node_props["t"]) == [0, 2]
    assert list(graph.reverse_time(10).node_props["t"]) == [18, 14]
    assert_same_graph(dataset.to_original(dataset.tracks), graph)
    for name in ("w", "w.zarr"):
        assert "is the input" in refusal("tracks", "reverse-time", name, "w.geff", "--overwrite")
    axes = ["t", *({"name": n, "type": "space", "unit": "pixel", "scale": 1} for n in "zyx")]
    vm.Tracks([1], [], {"t": [0], "z": [3], "y": [20], "x": [10]}, axes=axes).write(
        "w.geff", overwrite=True
    )
    assert vm.open_dataset("w").window(0).positions.tolist() == [[0, 3, 20, 10]]


def test_overwriting_spares_other_graphs_and_masks():
    small().write("p/a.geff")
    small().write("p/c.geff")
    zarr.open_group("p/a.geff")["raw"] = np.arange(3)
    vm.Tracks([1], [], {"t": [0], "y": [0], "x": [0]}).write("s.csv", "submission", dataset="a")
    run("tracks", "convert", "s.csv", "p", "--overwrite")
    assert [len(vm.read_tracks(f"p/{name}").node_ids) for name in "ac"] == [1, 5]
    assert zarr.open_array("p/a.geff/raw")[2] == 2
    os.mkdir("masks")
    tifffile.imwrite("masks/mask000.tif", np.ones((5, 5), "uint8"))
    assert "something else" in refusal(
        "tracks", "convert", "p/a.geff", "masks", "--format", "ctc", "--overwrite"
    )


def test_edges_are_neither_lost_nor_invented():
    Path("a.csv").write_text("id,t,y,x,parent_id\n1,0,5,5,\n2,1,5,51\n")
    assert "line 3: it ends before its parent_id" in refusal("tracks", "info", "a.csv")
    Path("a.csv").write_text("track_id,parent_track_id,t,y,x\n0,0,0,1,1\n0,0,1,1,1\n1,0,0,2,2\n")
    assert "line 4: the parent_track_id '0' does not end" in refusal("tracks", "info", "a.csv")


def test_trackmates_table_of_spots():
    rows = [
        "LABEL,ID,TRACK_ID,POSITION_X,POSITION_Y,FRAME",
        "Label,Spot ID,Track ID,X,Y,Frame",
        "Label,Spot ID,Track ID,X,Y,Frame",
        ",,,(micron),(micron),",
    ]
    Path("a.csv").write_text("\n".join([*rows, "ID5,5,0,1.5,2.5,1", "ID4,4,0,1.5,2.5,0"]))
    graph = vm.read_tracks("a.csv")
    assert edge_set(graph) == {(4, 5)}
    assert (graph.metadata["axes"][2]["unit"], graph.metadata["axes"][2]["scale"]) == (
        "micrometer",
        1,
    )


def test_a_graph_from_a_data_frame():
    table = pd.DataFrame(
        {
            "frame": [0, 1],
            "Y": [1.0, 2],
            "X": [3.0, 4],
            "name": pd.array(["a", None], "string"),
            "NodeID": pd.array([None, 2], "Int64"),
        }
    )
    graph = vm.Tracks([1, 2], [(1, 2)], table)
    assert [axis["name"] for axis in graph.metadata["axes"]] == ["frame", "Y", "X"]
    assert (graph.node_props["name"].tolist(), graph.node_props["NodeID"].tolist()) == (
        ["a", None],
        [None, 2],
    )
    graph.write("a.csv")
    assert edge_set(vm.read_tracks("a.csv")) == {(1, 2)}
