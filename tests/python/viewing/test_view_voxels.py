"""What the viewer's server sends, as TensorStore decodes it."""

import json
import re
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import graphs
import mrcfile
import numpy as np
import pytest
import tensorstore as ts
import tifffile
import voxmill as vm
from browser import serving
from support import (
    FLOATS,
    INTEGERS,
    assert_same,
    downsample,
    edit_attributes,
    noise,
    refusal,
    warns,
)

import zarr

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url):
    with DIRECT.open(url) as response:
        return response.read()


def show(source, **options):
    return vm.view(source, no_browser=True, **options)


def read_level(url, level=0, volume="0/0"):
    spec = {"driver": "zarr3", "kvstore": f"{url}volumes/{volume}/{level}/"}
    return ts.open(spec).result().read().result()


def placements(url, volume="0/0"):
    """The scale and the translation of each level."""
    group = json.loads(fetch(f"{url}volumes/{volume}/zarr.json"))
    levels = group["attributes"]["ome"]["multiscales"][0]["datasets"]
    return np.array(
        [[m[m["type"]] for m in level["coordinateTransformations"]] for level in levels]
    )


def settings(url):
    return json.loads(fetch(url + "start.js").decode().splitlines()[-1].removeprefix("start(")[:-2])


def marks(url, name, cell):
    """Returns ids and coordinates times the dimensions' scales, which are world positions."""
    info = json.loads(fetch(f"{url}marks/{name}/info"))
    scales = [size for size, _ in info["dimensions"].values()]
    count = {"point": 1, "line": 2}[info["annotation_type"]] * len(scales)
    types = {"float32": "<f4", "uint32": "<u4", "rgb": "4u1"}  # The colour is last, and padded.
    properties = [(each["id"], types[each["type"]]) for each in info["properties"]]
    dtype = np.dtype([("geometry", "<f4", (count,)), *properties])
    body = fetch(f"{url}marks/{name}/cells/{cell}")
    count = int.from_bytes(body[:8], "little")
    assert len(body) == 8 + count * (dtype.itemsize + 8)
    records = np.frombuffer(body, dtype, count, 8)
    ids = np.frombuffer(body, "<u8", count, 8 + records.nbytes)
    for number, record in zip(ids, records):
        assert fetch(f"{url}marks/{name}/by_id/{number}") == record.tobytes()
    return ids.tolist(), records["geometry"].reshape(-1, len(scales)) * scales, records


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS, "bool", "complex64"])
def test_every_dtype_has_its_values(dtype):
    image = noise((3, 530), dtype)
    drawn = {"bool": "uint8"} | dict.fromkeys(["int64", "complex64", *FLOATS], "float32")
    expected = (np.abs(image) if dtype == "complex64" else image).astype(drawn.get(dtype, dtype))
    with show(image) as viewer:
        assert_same(read_level(viewer.url), expected)
        assert read_level(viewer.url, 1).shape == (2, 265)
        (text,) = json.loads(fetch(viewer.url + "values/520.4,1.6/0.0"))
        assert np.array(text == "True" if dtype == "bool" else text).astype(dtype) == image[2, 520]
        (layer,) = settings(viewer.url)["state"]["layers"]
        low, high = map(float, layer["shaderControls"]["contrast"]["range"])
        assert low < high
        assert np.mean((low <= expected) & (expected <= high)) > 0.99


def test_stored_levels_are_used_and_coarser_ones_computed():
    image = noise((1200, 2100), "uint8")
    volume = vm.asvolume(image, scale=(2, 3), translation=(10, -20), unit="millimeter")
    volume.write("a.zarr", levels=2, method="max", codec="none")
    with show("a.zarr") as viewer:
        stored = downsample(image, [2, 2], "max")
        expected = [image, stored, downsample(stored, [2, 2]), downsample(stored, [4, 4])]
        for level, voxels in enumerate(expected):
            assert_same(read_level(viewer.url, level), voxels)
        sizes = np.array([2, 3]) * [[1], [2], [4], [8]]
        centres = [10, -20] + (sizes - [2, 3]) / 2
        np.testing.assert_allclose(placements(viewer.url), np.stack([sizes, centres], 1) / 1000)


def test_computed_levels_mix_neither_planes_nor_labels():
    stack, cells = noise((3, 6, 600)), noise((3, 6, 600), "uint8") % 3 * 100
    tifffile.imwrite("a.tif", stack, photometric="minisblack", compression="zlib")
    tifffile.imwrite("cells.tif", cells.astype("float32"), photometric="minisblack")
    with show("a.tif", labels="cells.tif", voxel_size=(4, 2, 2), unit="meter") as viewer:
        assert_same(read_level(viewer.url, 1), downsample(stack, [1, 2, 2]))
        mode = downsample(cells, [1, 2, 2], "mode").astype("uint64")
        assert_same(read_level(viewer.url, 1, "1/0"), mode)
        for volume in ("0/0", "1/0"):
            assert placements(viewer.url, volume)[1].tolist() == [[4, 4, 4], [0, 1, 1]]


def test_only_a_volume_that_is_quick_to_cut_opens_in_four_panels():
    tifffile.memmap("planes.tif", shape=(200, 512, 512), dtype="uint8")
    vm.create_pyramid("cubes.zarr", (200, 512, 512))
    vm.create_pyramid("one_level.zarr", (200, 512, 512), levels=1)
    vm.create_pyramid("flat.zarr", (200, 512, 512), chunks=(1, 512, 512))
    layouts = []
    for source in ("cubes.zarr", noise((3, 4, 5)), "planes.tif", "one_level.zarr", "flat.zarr"):
        with show(source) as viewer:
            layouts.append(settings(viewer.url)["state"]["layout"])
    assert layouts == ["4panel", "4panel", "xy", "xy", "xy"]


def test_a_large_array_of_deep_chunks_is_reduced_along_z_too():
    stored = zarr.create_array("a.zarr", shape=(70, 520, 1030), dtype="uint8", chunks=(8, 64, 64))
    stored[64:, 512:, 1000:] = corner = noise((6, 8, 30), "uint8")
    with show("a.zarr") as viewer:
        assert placements(viewer.url)[2].tolist() == [[4, 4, 4], [1.5, 1.5, 1.5]]
        coarse = ts.open({"driver": "zarr3", "kvstore": f"{viewer.url}volumes/0/0/2/"}).result()
        assert_same(coarse[16:, 128:, 250:].read().result(), downsample(corner, [4, 4, 4]))


def test_a_line_has_values_only_along_itself():
    with show(np.arange(5)) as viewer:
        values = [json.loads(fetch(f"{viewer.url}values/{at}/0.0")) for at in ("3,0", "3,1", "5,0")]
    assert values == [["3"], [None], [None]]


def test_labels_follow_a_voxel_size_that_is_given():
    vm.asvolume(noise((8, 8)), scale=1, unit="micrometer").write("a.zarr")
    cells = vm.asvolume(noise((4, 4)), scale=2, translation=0.5, unit="micrometer", label=True)
    cells.write("a.zarr/labels/cells")
    with show("a.zarr", voxel_size=3, unit="meter") as viewer:
        np.testing.assert_allclose(placements(viewer.url, "1/0")[0], [[6, 6], [1.5, 1.5]])
    with show("a.zarr", labels="none") as viewer:
        assert len(settings(viewer.url)["state"]["layers"]) == 1
    for labels, code in [("nuclei", "no_such_labels"), (noise((5, 5)), "labels_of_another_shape")]:
        with pytest.raises(vm.Error) as raised:
            show("a.zarr", labels=labels)
        assert raised.value.code == code


def test_labels_lie_on_the_grid_that_they_were_drawn_on():
    geometry = {"scale": 2, "translation": (100, -50), "unit": "meter"}
    vm.asvolume(noise((8, 12)), **geometry).write("a.zarr", levels=2)
    vm.asvolume(noise((8, 12)), label=True).write("a.zarr/labels/cells")
    # Fiji keeps the pixel size of a mask, but not the stage's position.
    vm.asvolume(noise((8, 12)), scale=2, unit="meter").write("fine.ome.tif")
    fine, coarse = [[2, 2], [100, -50]], [[4, 4], [101, -49]]
    cropped = vm.open("a.zarr").crop(x=slice(3, None)).bin(2)
    for source, options, expected in [
        ("a.zarr", {"labels": noise((4, 6))}, coarse),
        ("a.zarr", {"labels": "fine.ome.tif", "level": 1}, fine),
        (cropped, {"labels": "fine.ome.tif"}, fine),
        (cropped, {"labels": "cells"}, fine),
        (cropped, {"labels": noise((4, 5))}, [[4, 4], [101, -43]]),
    ]:
        with show(source, **options) as viewer:
            np.testing.assert_allclose(placements(viewer.url, "1/0")[0], expected)


def test_the_frames_of_labels_are_not_taken_for_planes():
    cells = noise((3, 4, 5))
    vm.asvolume(cells, scale=0.5, unit="meter").write("cells.ome.tif")
    with show(noise((3, 2, 1, 4, 5)), labels="cells.ome.tif") as viewer:
        array = json.loads(fetch(viewer.url + "volumes/1/0/0/zarr.json"))
        assert array["dimension_names"] == ["t", "y", "x"]
        assert json.loads(fetch(viewer.url + "values/4,3,0,2/1.0")) == [str(cells[2, 3, 4])]
    vm.asvolume(cells).write("a.zarr")
    vm.asvolume(cells, label=True).write("a.zarr/labels/cells")
    with show("a.zarr", axes="tyx") as viewer:
        assert json.loads(fetch(viewer.url + "values/4,3,2/1.0")) == [str(cells[2, 3, 4])]


def test_the_labels_of_a_projection_show_in_every_plane():
    cells = noise((4, 5))
    stack = vm.asvolume(noise((3, 4, 5)), scale=2, translation=(0, 20, 40))
    with show(stack, labels=cells) as viewer:
        for z in (0, 2):
            assert json.loads(fetch(f"{viewer.url}values/24,13,{z}/1.0")) == [str(cells[3, 4])]


def test_the_contrast_sees_more_than_the_middle_of_a_plane():
    image = noise((1100, 1100), "uint8") % 4
    image[:200, :200] = 200
    with show(image) as viewer:
        (layer,) = settings(viewer.url)["state"]["layers"]
    assert layer["shaderControls"]["contrast"]["range"] == [0, 200]


def test_labels_come_from_an_archive_and_broken_ones_are_left_out():
    vm.asvolume(noise((8, 8))).write("a.zarr")
    vm.asvolume(noise((8, 8), seed=1), label=True).write("a.zarr/labels/cells")
    vm.convert("a.zarr", "a.ozx")
    with show("a.ozx") as viewer:
        assert_same(read_level(viewer.url, 0, "1/0"), noise((8, 8), seed=1))
    for file, code in [("cells/0/zarr.json", "labels_left_out"), ("zarr.json", "broken_labels")]:
        Path("a.zarr/labels", file).write_text("{")
        with warns(code), show("a.zarr") as viewer:
            assert len(settings(viewer.url)["state"]["layers"]) == 1


def test_reversed_and_distant_voxels_keep_their_world_positions():
    image = noise((4, 601))
    vm.asvolume(image, translation=(1e9, 1210)).write("a.zarr", levels=1)

    def reverse(attributes):
        (level,) = attributes["ome"]["multiscales"][0]["datasets"]
        level["coordinateTransformations"][0]["scale"] = [1, -2]

    edit_attributes("a.zarr/zarr.json", reverse)
    with show("a.zarr") as viewer:
        assert_same(read_level(viewer.url), image[:, ::-1])
        assert_same(read_level(viewer.url, 1), downsample(image, [2, 2])[:, ::-1])
        assert placements(viewer.url).tolist() == [[[1, 2], [0, 10]], [[2, 4], [0.5, 9]]]
        assert settings(viewer.url)["space"]["y"]["origin"] == 1e9
        assert json.loads(fetch(viewer.url + "values/7,3/0.0")) == [str(image[3, 598])]


def test_each_channel_of_each_frame_is_its_own():
    movie = noise((2, 40, 2, 3, 4))
    with show(vm.asvolume(movie[:, :3], channel_names=["a", "", "a"])) as viewer:
        layers = settings(viewer.url)["state"]["layers"]
        assert [layer["name"] for layer in layers] == ["a", "channel 1", "a 2"]
        assert_same(read_level(viewer.url, volume="0/2"), movie[:, 2])
    with show(movie) as viewer:
        (layer,) = settings(viewer.url)["state"]["layers"]
        assert layer["source"].startswith("volumes/0/all/")
        assert_same(read_level(viewer.url, volume="0/all"), movie)


def test_a_plate_shows_its_first_image_or_the_one_that_is_named():
    Path("screen").mkdir()
    for seed, well in enumerate(["A01", "B03"]):
        tifffile.imwrite(f"screen/{well}.tif", noise((4, 4), seed=seed))
    vm.convert("screen", "plate.zarr", pattern="{well}.tif")
    with warns("first_image", match="plate.zarr/B/3/0"), show("plate.zarr") as viewer:
        assert_same(read_level(viewer.url), noise((4, 4)))
    for second, pattern in [("plate.zarr/B/3/0", None), ("screen::B/3/0", "{well}.tif")]:
        with show(second, pattern=pattern) as viewer:
            assert_same(read_level(viewer.url), noise((4, 4), seed=1))


def test_picks_lie_at_their_world_positions():
    mrcfile.write("TS_01.mrc", noise((8, 10, 12), "float32"), voxel_size=10)
    picks = np.zeros(2, [(name, float) for name in ("x", "y", "z", "rot", "tilt", "psi", "score")])
    picks[["x", "y", "z", "score"]] = [(11, 2.5, 3, 0.75), (0, 9, 7, 0.5)]
    vm.write_picks("picks.star", [("TS_01.mrc", picks)])
    expected = [[3e-9, 2.5e-9, 11e-9], [7e-9, 9e-9, 0]]
    with serving("TS_01.mrc", "--picks", "picks.star") as server:
        ids, places, records = marks(server.url, "picks", "0_0_0")
    assert (ids, records["score"].tolist()) == ([0, 1], [0.75, 0.5])
    np.testing.assert_allclose(places, expected, atol=1e-14)
    with show(vm.open("TS_01.mrc").crop(x=slice(2, None)).bin(2), picks="picks.star") as viewer:
        np.testing.assert_allclose(marks(viewer.url, "picks", "0_0_0")[1], expected, atol=1e-14)


def test_picks_in_angstroms_go_by_a_voxel_size_that_is_given():
    mrcfile.write("TS_01.mrc", noise((8, 10, 12), "float32"), voxel_size=10)
    picks = np.zeros(1, [(name, float) for name in ("x", "y", "z", "rot", "tilt", "psi", "score")])
    picks[["x", "y", "z"]] = (11, 2, 3)
    vm.write_picks("picks.star", [(vm.open("TS_01.mrc", voxel_size=20), picks)])
    with show("TS_01.mrc", picks="picks.star", voxel_size=20) as viewer:
        places = marks(viewer.url, "picks", "0_0_0")[1]
    np.testing.assert_allclose(places, [[6e-9, 4e-9, 22e-9]], atol=1e-14)


def test_tracks_show_in_their_frames():
    tifffile.imwrite("a.tif", noise((4, 3, 10, 10)), photometric="minisblack")  # no axis is named
    graphs.small().write("a.geff")
    with serving("a.tif", "--tracks", "a.geff", "--voxel-size", "2,3,4") as server:
        ids, places, records = marks(server.url, "tracks", "1_0_0_0")
        assert ids == [7, 9]
        assert places.tolist() == [[1, 2, 16.5, 9], [1, 0, 3, 36]]
        assert len(set(records["lineage"])) == 2
        assert marks(server.url, "tracks", "2_0_0_0")[0] == []
        ends = marks(server.url, "links", "2_0_0_0")[1]
        assert ends.tolist() == [[2, 2, 12, 8], [2, 2, 16.5, 9]]
        assert len(marks(server.url, "links", "3_0_0_0")[0]) == 3


@pytest.mark.parametrize("stated", [None, (2, 0.5, 0.5)])
@pytest.mark.parametrize("given", [None, (3, 1, 1)])
def test_the_tracks_of_a_dataset_lie_on_its_image(stated, given):
    vm.asvolume(noise((4, 3, 10, 10)), "tzyx", stated).write("a.zarr")
    graphs.small().write("a.geff")
    dataset = vm.open_dataset("a", voxel_size=given, downsample=(1, 2, 2))
    image = dataset.image
    for source, tracks in ((image, dataset.tracks), (image, "a.geff"), (dataset, None)):
        with show(source, tracks=tracks) as viewer:
            places = marks(viewer.url, "tracks", "0_0_0_0")[1]
        np.testing.assert_allclose(places[0, 1:], np.multiply((1, 4, 2), given or stated or 1))


def test_only_tracks_of_one_frame_can_do_without_a_time_axis():
    volume, graph = vm.asvolume(noise((3, 10, 10))), graphs.small()
    with show(volume, tracks=graph.select(graph.node_props["t"] == 0)) as viewer:
        assert marks(viewer.url, "tracks", "0_0_0")[1].tolist() == [[1, 4, 2]]
    with pytest.raises(vm.Error) as raised:
        show(volume, tracks=graph)
    assert raised.value.code == "no_time_axis"


def test_a_node_without_a_position_is_left_out_and_named():
    volume = vm.asvolume(noise((4, 3, 10, 10)), "tzyx", translation=(0, 0, 100))
    graph = graphs.small(x=[2, np.nan, 7, 1, 9])
    with warns("nodes_without_position", match="1 of 5 nodes, such as node 7"):
        viewer = show(volume, tracks=graph)
    with viewer:
        assert marks(viewer.url, "tracks", "1_0_0_0")[0] == [9]


def test_nodes_on_a_flat_movie_need_no_z():
    movie = vm.asvolume(noise((4, 10, 10)), "tyx")
    with show(movie, tracks=graphs.small(z=[np.nan] * 5)) as viewer:
        assert {7, 9} <= set(marks(viewer.url, "tracks", "1_0_0")[0])


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"source": None}, "the source must be a path, an array or a volume, not None"),
        ({"source": ["a.tif", "b.tif"]}, "the source must be .* not list"),
        ({"source": graphs.small()}, "the source must be .* not Tracks"),
        ({"labels": False}, 'labels must be .* or "none", not bool'),
        ({"picks": 3}, "picks must be a path or .* not int"),
        ({"tracks": np.zeros((2, 3))}, "tracks must be .* not ndarray"),
        ({"name": 2}, "name must be text, .* not int"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(wrong, message):
    with pytest.raises(TypeError, match=message) as raised:
        show(**{"source": [[1, 2], [3, 4]]} | wrong)
    assert isinstance(raised.value, vm.Error)


@pytest.mark.parametrize("record", ["match.json", "matches.json"])
def test_the_folder_of_a_search_is_pointed_to_its_flag(record):
    Path("found").mkdir()
    Path("found", record).write_text("{}")
    assert re.search("found: .* a search.* with --picks", refusal("view", "found"))


class Counting:
    shape, dtype, chunks = (200, 512, 512), np.dtype("uint16"), (1, 512, 512)

    def __init__(self):
        self.planes = []

    def __getitem__(self, index):
        self.planes += range(200)[index[0]]
        if 39 in self.planes:
            raise RuntimeError("the last plane is broken")
        return np.broadcast_to(np.uint16(7), self.shape)[index]


def test_a_lazy_array_is_read_once_where_it_is_shown_and_the_cache_is_bounded():
    array = Counting()
    with show(array, memory="48M") as viewer:
        assert array.planes == []
        chunk = viewer.url + "volumes/0/0/0/c/{}/{}/{}"
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(fetch, [chunk.format(3, y, x) for y in (0, 1) for x in (0, 1)] * 2))
        assert array.planes == [3]
        for z in [*range(4, 34), 33, 3]:  # 15 MiB, and then a recent plane and an old one
            fetch(chunk.format(z, 0, 0))
        assert array.planes == [*range(3, 34), 3]
        with warns("read_failed", match="is broken"), pytest.raises(urllib.request.HTTPError):
            fetch(chunk.format(39, 0, 0))


def test_a_viewer_that_nobody_looks_at_frees_its_cache(monkeypatch):
    array = Counting()
    with show(array) as viewer:
        for idle_seconds, planes in [(10**6, [3]), (10**6, [3]), (-1, [3, 3])]:
            monkeypatch.setattr("voxmill._view.reading._IDLE_SECONDS", idle_seconds)
            viewer._server.service_actions()
            fetch(viewer.url + "volumes/0/0/0/c/3/0/0")
            assert array.planes == planes


def test_the_command_keeps_to_its_memory():
    tifffile.memmap("a.tif", shape=(48, 2048, 2048), dtype="uint16")  # 384 MiB without blocks
    with serving("a.tif", "--memory", "128M") as server:
        chunks = [f"0/c/{z}/{y}/{x}" for z in range(48) for y in range(8) for x in (0, 7)]
        chunks += [f"2/c/{z}/{y}/{x}" for z in range(4) for y in (0, 1) for x in (0, 1)]
        with ThreadPoolExecutor(6) as pool:
            sizes = pool.map(lambda chunk: len(fetch(f"{server.url}volumes/0/0/{chunk}")), chunks)
            assert sum(sizes) > 96 * 2**20
        status = Path(f"/proc/{server.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 128 * 1024
