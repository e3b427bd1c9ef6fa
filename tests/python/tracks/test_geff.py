import json
import os
import pickle
import shutil
import subprocess

import geff
import networkx as nx
import numpy as np
import pytest
import voxmill as vm
from geff.core_io import read_to_memory, write_arrays
from graphs import assert_same_graph, assert_same_values, edge_set, small
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same, command, noise, refusal, run, snapshot

import zarr

pytestmark = pytest.mark.filterwarnings(
    "ignore::zarr.errors.ZarrUserWarning", "ignore::FutureWarning"
)
KEYS = ["nodes", "edges", "divisions", "tracklets", "lineages"]


def counts(path):
    found = json.loads(run("tracks", "info", path, "--json").stdout)
    return [found[key] for key in KEYS]


def by_geff(path):
    """Reads a graph with the geff package, with its checks of the structure."""
    read = read_to_memory(path)

    def unpack(props):
        return {
            name: p["values"]
            if p["missing"] is None
            else np.ma.MaskedArray(
                p["values"], np.broadcast_to(p["missing"], p["values"].shape[::-1]).T
            )
            for name, p in props.items()
        }

    return read | {
        "node_props": unpack(read["node_props"]),
        "edge_props": unpack(read["edge_props"]),
    }


def assert_geff_agrees(path, graph):
    read = by_geff(path)
    assert_same(read["node_ids"], graph.node_ids)
    assert_same(read["edge_ids"], graph.edges)
    for kind in ("node_props", "edge_props"):
        assert set(read[kind]) == set(getattr(graph, kind))
        for name, values in read[kind].items():
            assert_same_values(getattr(graph, kind)[name], values)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("napari-geff/graph_3d.zarr/tracks", [37009, 36916, 148, 389, 93]),
        ("napari-geff/graph_labels_seg.zarr", [103, 93, 4, 18, 10]),
        ("geff-java/mouse-20250719.zarr/tracks", [37009, 36916, 148, 389, 93]),
        ("pycellin/Ecoli_growth_on_agar_pad.geff", [526, 523, 71, 145, 3]),
        ("pycellin/Ecoli_growth_on_agar_pad.xml", [526, 523, 71, 145, 3]),
        ("pycellin/FakeTracks.xml", [107, 89, 2, 22, 18]),
        ("pycellin/FakeTracks_export.geff", [84, 82, 2, 6, 2]),
    ],
)
def test_public_graphs(data, path, expected):
    path = data / "tracks" / path
    assert counts(path) == expected
    for format in (2, 3):
        run("tracks", "convert", path, f"v{format}.geff", "--zarr-format", format)
        assert_geff_agrees(f"v{format}.geff", vm.read_tracks(path))
    if path.suffix == ".geff" or "graph_3d" in str(path):
        assert_geff_agrees(path, vm.read_tracks(path))
    for name in ("out.xml", "out.csv"):
        run("tracks", "convert", path, name)
        assert counts(name) == expected


def rich():
    ragged = np.empty(5, object)
    ragged[:] = [noise((n, 2), "float32", n) for n in (3, 0, 1, 5, 2)]
    graph = small(
        name=["a", "Zellkern ü", "", "=1+1", "𝄞"],
        raw=np.array([b"a", b"", b"xyz", b"\xff", b"b"]),
        zeros=np.zeros(5, "int8"),
        flag=np.array([True, False, True, True, False]),
        partly=np.ma.MaskedArray(noise(5, "uint16"), [0, 1, 0, 0, 1]),
        listed=[1.5, None, 2.5, None, 3.5],
        matrix=noise((5, 3, 3), "float32"),
        outline=np.ma.MaskedArray(ragged, [0, 0, 1, 0, 0]),
    )
    ids, edges = graph.node_ids.astype("uint16"), graph.edges.astype("uint16")
    return vm.Tracks(
        ids,
        edges,
        graph.node_props,
        {"cost": [0.5, np.nan, 2]},
        metadata={"extra": {"n": [1, {"a": None}]}},
    )


@pytest.mark.parametrize("format", [2, 3])
def test_the_geff_package_reads_ours_and_we_read_its(format):
    graph = rich()
    graph.write("ours.geff", zarr_format=format)
    assert_geff_agrees("ours.geff", graph)
    assert_same_graph(vm.read_tracks("ours.geff"), graph)
    assert_same_graph(pickle.loads(pickle.dumps(graph)), graph)
    read = read_to_memory("ours.geff")
    del read["node_props"]["raw"], read["metadata"].node_props_metadata["raw"]  # it writes no bytes
    write_arrays(
        "theirs.geff",
        read["node_ids"],
        read["node_props"],
        read["edge_ids"],
        read["edge_props"],
        read["metadata"],
        zarr_format=format,
    )
    props = {name: values for name, values in graph.node_props.items() if name != "raw"}
    assert_same_graph(
        vm.read_tracks("theirs.geff"),
        vm.Tracks(graph.node_ids, graph.edges, props, graph.edge_props),
    )
    assert vm.read_tracks("theirs.geff").metadata["extra"] == {"n": [1, {"a": None}]}


def test_tracksdata_reads_ours_and_we_read_its():
    import polars as pl
    import tracksdata as td

    theirs = td.graph.IndexedRXGraph()
    for key, dtype in ("z", pl.Int64), ("y", pl.Float64), ("x", pl.Float32):
        theirs.add_node_attr_key(key, dtype)
    theirs.add_edge_attr_key("cost", pl.Float64)
    for i, t in zip((1000, 7, 52), (0, 1, 1)):
        theirs.add_node({"t": t, "z": i, "y": i / 3, "x": i / 4}, index=i)
    theirs.add_edge(1000, 7, {"cost": 0.25})
    theirs.add_edge(1000, 52, {"cost": 0.5})
    theirs.to_geff("theirs.geff")
    graph = vm.read_tracks("theirs.geff")
    assert_geff_agrees("theirs.geff", graph)
    assert dict(zip(graph.node_ids, graph.node_props["y"])) == {i: i / 3 for i in (1000, 7, 52)}
    graph.write("ours.geff")
    again, expected = (
        td.graph.IndexedRXGraph.from_geff(name)[0] for name in ("ours.geff", "theirs.geff")
    )
    assert (
        again.node_attrs().schema == expected.node_attrs().select(again.node_attrs().columns).schema
    )
    assert again.node_attrs().to_dicts() == expected.node_attrs().to_dicts()
    assert again.edge_attrs().to_dicts() == expected.edge_attrs().to_dicts()
    small().write("built.geff")
    built = td.graph.IndexedRXGraph.from_geff("built.geff")[0]
    assert set(map(tuple, built.edge_list())) == edge_set(small())


@pytest.mark.parametrize("format", [2, 3])
def test_strings_of_variable_length_and_what_we_do_not_know_survive(format):
    small().write("a.geff", zarr_format=format)
    small().write("a.geff/lineages")
    group = zarr.open_group("a.geff")
    names = ["é" * 3000, "", "b", "c", "d"]
    group.create_array(
        "nodes/props/name/values", data=np.array(names, "T"), chunks=(2,), attributes={"by": "hand"}
    )
    metadata = group.attrs["geff"] | {"future": {"a": 1}}
    metadata["axes"][0]["colour"] = "red"
    group.attrs.update(geff=metadata, lab="ours")
    run("tracks", "convert", "a.geff", "b.geff")
    copy = zarr.open_group("b.geff", zarr_format=format)
    assert_same(copy["nodes/props/name/values"][...], np.array(names))
    assert copy["nodes/props/name/values"].attrs["by"] == "hand"
    assert (copy.attrs["lab"], copy.attrs["geff"]["future"], copy.attrs["geff"]["axes"]) == (
        "ours",
        {"a": 1},
        metadata["axes"],
    )
    assert_same_graph(vm.read_tracks("b.geff/lineages"), small())


def test_early_versions():
    old = zarr.create_group("0.1.zarr", zarr_format=2)
    old.attrs.update(
        geff_version="0.1.1.dev3+gab",
        directed=False,
        position_attr="pos",
        axis_names=["t", "y", "x"],
        roi_min=[0, 1, 2],
        roi_max=[1, 3, 4],
        axis_units=["second", "nanometer", "nanometer"],
    )
    old["nodes/ids"], old["edges/ids"] = np.array([5.0, 6.0]), np.array([[6.0, 5.0]])
    old["nodes/attrs/position/values"], old["edges/attrs/score/values"] = (
        np.array([[0, 1, 2], [1, 3, 4.0]]),
        np.array([0.5]),
    )
    vm.read_tracks("0.1.zarr").write("new.geff")
    new = by_geff("new.geff")
    assert {name: list(values) for name, values in new["node_props"].items()} == {
        "t": [0, 1],
        "y": [1, 3],
        "x": [2, 4],
    }
    assert [(axis.type, axis.unit) for axis in new["metadata"].axes[:2]] == [
        ("time", "second"),
        ("space", "nanometer"),
    ]
    assert new["edge_ids"].tolist() == [[6, 5]]

    small().write("0.4.geff", zarr_format=2)
    group = zarr.open_group("0.4.geff")
    matrix = np.diag([1, 2, 0.5, 0.5, 1]) + 3 * np.eye(5, k=4) + np.eye(5, k=1) * [0, 0, 0, 0, 7]
    group.attrs["geff"] = {
        "geff_version": "0.4.1",
        "directed": True,
        "axes": group.attrs["geff"]["axes"],
        "affine": {"matrix": matrix.tolist()},
    }
    vm.read_tracks("0.4.geff").write("new.geff", overwrite=True)
    assert [(a.scale, a.offset) for a in geff.GeffMetadata.read("new.geff").axes] == [
        (1, 3),
        (2, 0),
        (0.5, 0),
        (0.5, 7),
    ]
    group.attrs["geff"] |= {"geff_version": "2.0"}
    assert "version '2.0'" in refusal("tracks", "info", "0.4.geff")


@pytest.mark.parametrize(
    "graph",
    [
        vm.Tracks([]),
        vm.Tracks([], axes="tyx"),
        vm.Tracks([1000, 7, 52], [(1000, 52)], {"t": [0, 1, 2]}, metadata={"axes": None}),
        vm.Tracks(np.array([2**64 - 1, 3], "uint64"), [(3, 2**64 - 1)]),
    ],
)
def test_edge_cases_make_the_round_trip(graph):
    for name in ("r_0.5", "r_0.7"):
        graph.write(name)
        assert_geff_agrees(name, graph)
        assert vm.read_tracks(name).metadata == graph.metadata
    assert sorted(os.listdir()) == ["r_0.5", "r_0.7"]


def test_a_large_graph_in_many_chunks():
    ids = np.random.default_rng(0).permutation(300_001) * 1009
    graph = vm.Tracks(
        ids,
        np.column_stack([ids[:-1], ids[1:]]),
        {"t": np.arange(len(ids)), "v": noise((len(ids), 3), "float32")},
    )
    graph.write("a.geff")
    assert_geff_agrees("a.geff", graph)
    assert_same_graph(vm.read_tracks("a.geff"), graph)


@pytest.mark.parametrize(
    ("ids", "edges", "message"),
    [
        ([1, 2, 2], [], "two nodes have the id 2"),
        ([1, 10**15, 10**15], [], f"two nodes have the id {10**15}"),
        ([1, 2], [(1, 3)], "there is no node 3"),
        ([4, 2], [(-1, 2)], "there is no node -1"),
        ([1, 2], [(2, 2)], "from node 2 to itself"),
        ([1, 2], [(1, 2), (1, 2)], "from 1 to 2 is there twice"),
        ([1.5], [], "one is 1.5"),
    ],
)
def test_faults_name_the_id(ids, edges, message):
    with pytest.raises(ValueError, match=message):
        vm.Tracks(ids, edges)
    group = zarr.create_group("a.geff", attributes={"geff": {"directed": True}})
    group["nodes/ids"], group["edges/ids"] = np.array(ids), np.array(edges, int).reshape(-1, 2)
    line = refusal("tracks", "info", "a.geff")
    assert "a.geff" in line
    assert message in line


def test_damaged_properties_are_named():
    rich().write("a.geff")
    zarr.open_array("a.geff/nodes/props/outline/values")[4, 1] = 99
    assert "'outline': row 4 reaches beyond" in refusal("tracks", "info", "a.geff")
    shutil.rmtree("a.geff/nodes/props/flag")
    assert "nodes/props/flag/values is missing" in refusal("tracks", "info", "a.geff")
    with pytest.raises(ValueError, match="'size': it has the shape"):
        small(size=[1, 2])
    with pytest.raises(ValueError, match="'../up'"):
        small(**{"../up": [1] * 5})


def test_a_failed_write_leaves_the_old_graph_whole():
    small().write("old.geff")
    vm.Tracks(np.arange(10**5), [], {"x": noise(10**5, "float64")}).write("large.geff")
    before = snapshot()
    limit = "trap '' XFSZ; ulimit -f 64; exec \"$@\""
    failed = subprocess.run(
        [
            "bash",
            "-c",
            limit,
            "-",
            *command("tracks", "convert", "large.geff", "old.geff", "--overwrite"),
        ],
        capture_output=True,
        text=True,
    )
    assert failed.returncode == 1
    assert "old.geff" in failed.stderr
    assert snapshot() == before
    assert "exists already" in refusal("tracks", "convert", "large.geff", "old.geff")
    assert "is the input" in refusal("tracks", "convert", "old.geff", "old.geff", "--overwrite")


@pytest.mark.parametrize("format", [2, 3])
def test_siblings_and_neighbours_survive_an_overwrite(format):
    root = zarr.create_group("all.zarr", zarr_format=format)
    root["image"] = np.arange(4)
    rich().write("all.zarr/tracks")
    root["tracks/labels"] = np.arange(5)
    root["tracks"].attrs["note"] = "kept"
    zarr.consolidate_metadata("all.zarr")
    small().write("all.zarr/tracks", overwrite=True)
    root = zarr.open_consolidated("all.zarr")
    assert (root["image"][3], root["tracks/labels"][4], root["tracks"].attrs["note"]) == (
        3,
        4,
        "kept",
    )
    assert set(root["tracks/nodes/props"]) == set("tzyx")
    with pytest.raises(FileExistsError, match="something else"):
        small().write("all.zarr", overwrite=True)


@given(
    st.lists(
        st.tuples(st.integers(0, 11), st.integers(0, 11)).filter(lambda e: e[0] < e[1]),
        unique=True,
        max_size=14,
    )
)
def test_tracklets_and_lineages_follow_their_rules(edges):
    graph = vm.Tracks(range(12), edges, {"t": range(12), "y": range(12), "x": range(12)})
    peer = nx.DiGraph(edges)
    peer.add_nodes_from(range(12))
    chains = peer.copy()
    chains.remove_edges_from(
        [(u, v) for u, v in edges if peer.out_degree(u) > 1 or peer.in_degree(v) > 1]
    )
    for labels, expected in (graph.lineages(), peer), (graph.tracklets(), chains):
        groups = [set(np.flatnonzero(labels == k)) for k in range(1, labels.max() + 1)]
        assert sorted(map(sorted, groups)) == sorted(
            map(sorted, nx.weakly_connected_components(expected))
        )


def test_napari_tracks():
    rows, parents = small().napari_tracks()
    assert rows.tolist() == [
        [1, 0, 1, 4, 2],
        [1, 1, 1, 5.5, 2.25],
        [2, 3, 2, 3, 7],
        [3, 3, 2, 8, 1],
        [4, 1, 0, 1, 9],
    ]
    assert parents == {2: [1], 3: [1]}
    assert small().reverse_time(4).napari_tracks()[1] == {1: [2, 3]}


def test_reversing_time(data):
    graph = rich()
    backwards = graph.reverse_time(10)
    assert_same(backwards.node_props["t"], 9 - graph.node_props["t"])
    assert_same(backwards.edges, graph.edges[:, ::-1])
    assert_same_graph(backwards.reverse_time(10), rich())
    with pytest.raises(ValueError, match="node 52 is in frame 3"):
        graph.reverse_time(3)
    graph.write("a.geff")
    assert "--frames" in refusal("tracks", "reverse-time", "a.geff", "b.geff")
    run("tracks", "reverse-time", data / "tracks/pycellin/Ecoli_growth_on_agar_pad.xml", "b.geff")
    before, after = (
        vm.read_tracks(data / "tracks/pycellin/Ecoli_growth_on_agar_pad.xml"),
        vm.read_tracks("b.geff"),
    )
    assert_same(after.node_props["FRAME"], 22 - before.node_props["FRAME"])
    assert_same(after.node_props["POSITION_T"], 110 - before.node_props["POSITION_T"])


def test_a_graph_keeps_its_own_copy():
    x = np.arange(3.0)
    graph = vm.Tracks([1, 2, 3], [], {"x": x})
    x[0] = 9
    assert graph.node_props["x"][0] == 0
    assert not graph.node_props["x"].flags.writeable


def test_edges_are_stored_in_the_type_of_the_ids():
    vm.Tracks(np.array([1, 2], "uint16"), np.array([[1, 2]], "int64")).write("a.geff")
    assert_same(zarr.open_array("a.geff/edges/ids")[...], np.array([[1, 2]], "uint16"))
    with pytest.raises(ValueError, match="there is no node -1"):
        vm.Tracks(np.array([1, 2**64 - 1], "uint64"), np.array([[1, -1]]))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_absent_byte_strings_have_their_fill_value(zarr_format):
    group = zarr.create_group("a.geff", zarr_format=zarr_format, attributes={"geff": {}})
    group["nodes/ids"] = np.arange(3)
    values = group.create_array(
        "nodes/props/kind/values", shape=(3,), chunks=(1,), dtype="S5", fill_value=b"none"
    )
    values[1] = b"cell"
    assert vm.read_tracks("a.geff").node_props["kind"].tolist() == [b"none", b"cell", b"none"]
