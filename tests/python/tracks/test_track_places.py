"""Where a graph's nodes land in an image: units, crops and frames."""

from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import voxmill as vm
from geff.convert import from_trackmate_xml_to_geff
from graphs import edge_set
from support import refusal, run

pytestmark = pytest.mark.filterwarnings("ignore:.*does not hold")


def movie(scale=(0.5, 0.5), unit="um", shape=(6, 64, 64), **more):
    return vm.asvolume(np.zeros(shape, "uint8"), "tyx", scale, unit=unit, **more)


def positions(name="a", **options):
    dataset = vm.open_dataset(name, normalize=False, **options)
    return dataset.window(0, dataset.shape[0]).positions.tolist()


def space(**entry):
    return [{"name": name, "type": "space"} | entry for name in "yx"]


def chain(t, y, x, axes=None, metadata=None, **more):
    ids = list(range(1, len(t) + 1))
    props = {"t": t, "y": y, "x": x} | more
    return vm.Tracks(ids, list(pairwise(ids)), props, axes=axes, metadata=metadata)


def save_spots(unit):
    names = "Spot ID,Track ID,X,Y,Frame\n"
    head = "" if unit is None else f"{names}{names},,{unit},{unit},\n"
    Path("spots.csv").write_text(
        f"ID,TRACK_ID,POSITION_X,POSITION_Y,FRAME\n{head}1,0,12,8,0\n2,0,13,8,1\n"
    )


IN_PIXELS = [[0, 8, 12], [1, 8, 13]]
IN_MICROMETERS = [[0, 16, 24], [1, 16, 26]]


@pytest.mark.parametrize(
    ("unit", "expected"),
    [("(pixel)", IN_PIXELS), ("(pixels)", IN_PIXELS), ("(µm)", IN_MICROMETERS)],
)
def test_trackmates_row_of_units(unit, expected):
    movie().write("a.zarr")
    save_spots(unit)
    run("tracks", "convert", "spots.csv", "a.geff")
    assert positions() == expected


@pytest.mark.parametrize("unit", [None, "", "(a.u.)"])
def test_positions_without_a_unit_are_asked_about(unit):
    movie().write("a.zarr")
    save_spots(unit)
    convert = ["tracks", "convert", "spots.csv"]
    assert "--units" in refusal(*convert, "a.geff")
    assert "--units" in refusal(*convert, "b.geff", "--like", "a.zarr")
    assert "--units" in refusal(*convert, "s.csv", "--format", "submission", "--like", "a.zarr")
    assert "'furlong'" in refusal(*convert, "a.geff", "--units", "furlong", status=2)
    for units, expected in ("pixel", IN_PIXELS), ("um", IN_MICROMETERS):
        run(*convert, "a.geff", "--units", units, "--overwrite")
        assert positions() == expected


@pytest.mark.parametrize("between", ["b.geff", "b.csv", "b.xml"])
def test_the_doubt_about_a_unit_survives_other_formats(between):
    save_spots(None)
    vm.read_tracks("spots.csv").write(between)
    vm.read_tracks(between).write("a.geff")
    movie((1, 1)).write("a.zarr")
    assert positions() == IN_PIXELS
    movie().write("a.zarr", overwrite=True)
    with pytest.raises(ValueError, match="a.geff.*pixels or lengths.*units="):
        positions()
    assert positions(units="um") == IN_MICROMETERS


@pytest.mark.parametrize(("unit", "factor"), [("micrometer", 1), ("nanometer", 1000.0)])
def test_lengths_without_a_scale(unit, factor):
    movie().write("a.zarr")
    y, x = np.array([[8, 8], [12, 13]]) * factor
    graph = chain([0, 1], y, x, ["t", *space(unit=unit)])
    graph.write("a.geff")
    np.testing.assert_allclose(positions(), IN_MICROMETERS)
    dataset = vm.open_dataset("a", normalize=False)
    back = dataset.to_original(dataset.tracks)
    np.testing.assert_allclose(back.node_props["x"], x)
    graph.write("b.csv")
    vm.read_tracks("b.csv").write("a.geff", overwrite=True)
    np.testing.assert_allclose(positions(), IN_MICROMETERS)
    with pytest.raises(ValueError, match="a submission is in voxels"):
        graph.write("s.csv", "submission", dataset="a")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("unit", ["um", None])
def test_the_geff_packages_converter_of_trackmate(unit):
    """An image without a voxel size takes the one that TrackMate worked with."""
    axes = ["t", *space(unit="pixel", scale=0.5, scaled_unit="micrometer")]
    chain([0, 1], [16, 63], [24, 63], axes).write("a.xml")
    from_trackmate_xml_to_geff("a.xml", "a.geff")
    movie((0.5, 0.5) if unit else None, unit).write("a.zarr")
    assert positions() == [[0, 16, 24], [1, 63, 63]]


def test_trackmate_xml_with_a_calibration_that_has_no_name():
    chain([0, 1], [8, 8], [12, 13], ["t", *space(scale=2)]).write("a.xml")
    run("tracks", "convert", "a.xml", "s.csv", "--format", "submission")
    assert vm.read_tracks("s.csv").node_props["x"].tolist() == [12, 13]


@pytest.mark.parametrize("scale", [(0.5, 0.5), None])
def test_funtracks_stores_lengths_beside_the_voxel_size(scale):
    movie(scale, "um" if scale else None).write("a.zarr")
    made_by = {"extra": {"funtracks": {"features": {}}}}
    for boxes, expected in [
        ({}, IN_MICROMETERS),
        ({"bbox": [[15, 23, 18, 26], [15, 25, 18, 28]]}, IN_MICROMETERS),
        ({"bbox": [[7, 11, 10, 14], [7, 12, 10, 15]]}, IN_PIXELS),
    ]:
        graph = chain([0, 1], [8.0, 8], [12.0, 13], ["t", *space(scale=0.5)], made_by, **boxes)
        graph.write("a.geff", overwrite=True)
        assert positions() == expected


def test_lengths_that_count_from_the_corner_of_an_image_on_a_stage():
    movie(translation=(500, 900)).write("a.zarr")
    graph = chain([0, 1], [8.0, 8], [12.0, 13], ["t", *space(unit="micrometer")])
    graph.write("a.geff")
    with pytest.raises(ValueError, match="none of its nodes lies in the image.*like="):
        positions()
    graph.write("a.geff", like="a.zarr", overwrite=True)
    assert positions() == IN_MICROMETERS


@pytest.mark.parametrize(("time", "track"), [("Time", "TrackID"), ("Time Index", "Parent")])
@pytest.mark.parametrize(("unit", "expected"), [("µm", IN_MICROMETERS), ("Pixel", IN_PIXELS)])
def test_imaris_table(time, track, unit, expected):
    movie().write("a.zarr")
    text = (
        "\nPosition\n ==================== \n"
        f"Position X,Position Y,Position Z,Unit,Category,Collection,{time},{track},ID,\n"
        f"12.000,8.000,0.5,{unit},Spot,Position,1,1000000000,0,\n"
        f"13.000,8.000,0.5,{unit},Spot,Position,2,1000000000,1,\n"
    )
    Path("a.csv").write_text(text)
    run("tracks", "convert", "a.csv", "a.geff")
    assert positions() == expected
    assert edge_set(vm.read_tracks("a.geff")) == {(0, 1)}
    Path("a.csv").write_text(text.replace(unit, "nm", 1))
    assert "line 6: the Unit" in refusal("tracks", "info", "a.csv")
    Path("a.csv").write_text(text.replace("12.000", "n/a"))
    assert "line 5: the Position X 'n/a' is not a number" in refusal("tracks", "info", "a.csv")


FRAMES = [0, 1, 2, 3, 4, 5]
COLUMNS = [20, 20, 19, 20, 39, 40]


@pytest.mark.parametrize("kind", ["like", "like, no size", "scale", "lengths", "xml"])
def test_a_graph_follows_a_crop(kind):
    whole = movie(None, None) if kind == "like, no size" else movie()
    whole.write("whole.zarr")
    whole.crop(t=slice(1, None), x=slice(20, 40)).write("a.zarr")
    if kind == "lengths":
        graph = chain(FRAMES, [5.0] * 6, np.divide(COLUMNS, 2), ["t", *space(unit="micrometer")])
    else:
        time = {"name": "t", "type": "time", "scale": 30, "scaled_unit": "second"}
        axes = [time, *space(unit="pixel", scale=0.5, scaled_unit="micrometer")]
        graph = chain(FRAMES, [10] * 6, COLUMNS, None if "like" in kind else axes)
    if kind == "xml":
        graph.write("a.xml")
        graph = vm.read_tracks("a.xml")
    graph.write("a.geff", like="whole.zarr" if "like" in kind else None)
    dataset = vm.open_dataset("a", normalize=False)
    with pytest.warns(vm.VoxmillWarning, match="3 of 6 nodes") as caught:
        assert edge_set(dataset.tracks) == {(4, 5)}
    assert [warning.message.code for warning in caught] == ["nodes_outside_image"]
    expected = [[0, 10, 0], [2, 10, 0], [3, 10, 19]]
    assert positions() == expected
    for name, values in dataset.to_original(dataset.tracks).node_props.items():
        np.testing.assert_array_equal(values, graph.node_props[name][[1, 3, 4]])
    run("tracks", "convert", "a.geff", "s.csv", "--format", "submission")
    assert vm.read_tracks("s.csv").node_props["t"].tolist() == [0, 2, 3]
    run("tracks", "reverse-time", "a.geff", "r.geff", "--image", "r.zarr")
    assert positions("r") == [[1, 10, 19], [2, 10, 0], [4, 10, 0]]
    for moved in dataset.tracks, dataset.to_original(dataset.tracks):
        moved.write("a.geff", overwrite=True)
        assert positions() == expected


def test_a_graph_that_was_made_on_a_cropped_copy_stays_and_fits_the_original():
    movie().write("whole.zarr")
    movie().crop(t=slice(2, None), x=slice(20, 40)).write("a.zarr")
    predicted = chain([0, 1], [8, 8], [12, 13])
    back = vm.open_dataset("a", normalize=False).to_original(predicted)
    for graph in predicted, back:
        graph.write("a.geff", overwrite=True)
        assert positions() == IN_PIXELS
    back.write("whole.geff")
    assert positions("whole") == [[2, 8, 32], [3, 8, 33]]


def test_times_in_seconds_follow_a_crop():
    movie().write("plain.zarr")
    flags = ["--voxel-size", "30,1,0.5,0.5", "--crop", "t=2:5"]
    run("convert", "plain.zarr", "a.zarr", *flags)
    for times in np.arange(0, 180, 30), np.arange(0.0, 180, 30):
        axes = [{"name": "t", "type": "time", "unit": "second"}, "y", "x"]
        graph = chain(times, FRAMES, FRAMES, axes)
        graph.write("a.geff", overwrite=True)
        assert positions() == [[0, 2, 2], [1, 3, 3], [2, 4, 4]]
        with pytest.raises(ValueError, match="in steps of 30.*'frame'"):
            graph.write("s.csv", "submission", dataset="a")


@pytest.mark.parametrize(
    ("crop", "graph", "like", "message"),
    [
        ({"x": slice(20, 40)}, chain([0, 1], [5, 5], [5, 30]), None, "cropped or binned along x"),
        ({}, chain([1, 6], [5, 5], [5, 5]), None, "from 1 to 6, but the image's from 0 to 5"),
        (
            {"t": slice(0, 6, 2)},
            chain([0, 1], [5, 5], [5, 5]),
            "whole.zarr",
            "one frame for each 2",
        ),
        (
            {"t": slice(2, 6)},
            chain([1, 3], [5.0, 5], [5.0, 5], ["t", *space(unit="micrometer")]),
            None,
            "could be those of either",
        ),
    ],
)
def test_a_graph_that_cannot_be_placed_is_refused(crop, graph, like, message):
    movie().write("whole.zarr")
    movie().crop(**crop).write("a.zarr")
    graph.write("a.geff", like=like)
    with pytest.raises(ValueError, match=message):
        positions()


def test_nodes_at_the_rim_of_a_whole_image_stay(recwarn):
    movie().write("a.zarr")
    chain([0, 1], [-0.7, 5], [5, 63.8], ["t", *space(scale=0.5)]).write("a.geff")
    assert positions() == [[0, -0.7, 5], [1, 5, 63.8]]
    assert not recwarn


def test_an_image_of_like_that_cannot_be_read_is_an_error():
    save_spots("(pixel)")
    assert "lost.zarr" in refusal("tracks", "convert", "spots.csv", "a.geff", "--like", "lost.zarr")


@pytest.mark.parametrize("row", range(4))
@pytest.mark.parametrize("nowhere", [np.nan, np.inf, -np.inf])
def test_a_node_without_a_position_changes_nothing_for_the_others(nowhere, row):
    def graph(*columns):
        return chain(range(4), [5.0] * 4, np.insert(np.array(columns, float), row, nowhere))

    def columns(name):
        with pytest.warns(vm.VoxmillWarning, match="does not hold"):
            return [x for _, _, x in positions(name)]

    # The image begins elsewhere than at 0, and yet it is the one that the graph counts.
    movie(translation=(7, 7)).write("moved.zarr")
    graph(1, 2, 3).write("moved.geff")
    assert columns("moved") == [1, 2, 3]
    movie().write("a.zarr")
    graph(-9, 2, 3).write("a.geff")
    assert columns("a") == [2, 3]
    graph(1, 2, 70).write("a.geff", overwrite=True)
    assert columns("a") == [1, 2]
    # Its other coordinates do not count either. This one would tell of a crop at the rim.
    rows, far = np.insert([5.0] * 3, row, nowhere), np.insert([1, 2, 63.75], row, 1000)
    chain(range(4), rows, far).write("a.geff", overwrite=True)
    assert len(columns("a")) == 3
    graph(1, 2, 3).write("a.xml")
    assert ElementTree.parse("a.xml").find(".//ImageData").get("width") == "4"
    with pytest.raises(vm.Error, match=f"node {row + 1} lies outside the image"):
        graph(1, 2, 3).write("res", "ctc")
