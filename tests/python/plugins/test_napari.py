"""The reader, through napari's own viewer without a window, and the installed wheel's manifest."""

import shutil
import subprocess
import sys
from ctypes.util import find_library
from pathlib import Path

import mrcfile
import napari
import numpy as np
import pytest
import tifffile
import voxmill as vm
from graphs import small
from numpy.testing import assert_allclose
from support import assert_same, downsample, edit_attributes, noise, run, warns

import zarr

ARRAY = noise((4, 2, 4, 12, 10))
LABELS = noise((4, 1, 4, 12, 10), "uint32", seed=1) % 3
GEOMETRY = {"scale": (30, 1, 2, 0.5, 0.25), "translation": (0, 0, 10, -3, 1), "unit": "micrometer"}
# The nodes of graphs.small, as t, z, y and x.
NODES = [(0, 1, 4, 2), (1, 1, 5.5, 2.25), (3, 2, 3, 7), (3, 2, 8, 1), (1, 0, 1, 9)]


@pytest.fixture(scope="session")
def manifest():
    from npe2 import PluginManager, PluginManifest

    found = PluginManifest.from_distribution("voxmill")
    PluginManager.instance().register(found)
    return found


@pytest.fixture
def viewer(manifest, monkeypatch):
    if not (find_library("fontconfig") and find_library("GL")):
        pytest.skip("needs fontconfig and libGL, which napari loads even without a window")
    monkeypatch.setenv("NAPARI_CONFIG", "")  # It would read and write the user's settings.
    from napari.components import ViewerModel  # This takes seconds, which other tests are spared.

    model = ViewerModel()
    monkeypatch.setattr(napari, "current_viewer", lambda: model)
    return model


def save_movie(path):
    names = {"channel_names": ["DAPI", "GFP"], "channel_colours": ["0000FF", "10FF80"]}
    vm.asvolume(ARRAY, **names, **GEOMETRY).write(path, levels=2, factors=(1, 2, 2))


def units(layer):
    return [str(unit) for unit in layer.units]


def test_npe2_accepts_the_manifest(manifest):
    manifest.validate_imports()
    assert manifest.name == "voxmill"


def test_napari_finds_it_without_importing_voxmill():
    script = """
import sys, npe2
manager = npe2.PluginManager.instance()
manager.discover()
assert "voxmill" in [reader.plugin_name for reader in manager.iter_compatible_readers("a.mrc")]
assert "voxmill" not in [reader.plugin_name for reader in manager.iter_compatible_readers("a.csv")]
assert "voxmill" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_channels_levels_and_labels(viewer):
    save_movie("a.ome.zarr")
    vm.asvolume(LABELS, label=True, **GEOMETRY).write("a.ome.zarr/labels/cells")
    window = {"start": 100, "end": 50000, "min": 0, "max": 65535}
    edit_attributes(
        "a.ome.zarr/zarr.json", lambda a: a["ome"]["omero"]["channels"][1].update(window=window)
    )
    colours = [{"label-value": 2, "rgba": [255, 0, 0, 255]}]
    edit_attributes(
        "a.ome.zarr/labels/cells/zarr.json",
        lambda a: a["ome"]["image-label"].update(colors=colours),
    )
    dapi, gfp, cells = layers = viewer.open("a.ome.zarr", plugin="voxmill")
    assert [layer.name for layer in layers] == ["DAPI", "GFP", "cells"]
    for layer, array in zip(layers, (ARRAY[:, 0], ARRAY[:, 1], LABELS[:, 0])):
        assert (layer.axis_labels, units(layer)[1:]) == (tuple("tzyx"), ["micrometer"] * 3)
        assert_allclose(layer.data_to_world((1, 2, 4, 8)), (30, 14, -1, 3))
        assert_same(np.asarray(layer.data[0]), array)
    assert_same(gfp.data[1][2, :, ::-2], downsample(ARRAY, (1, 1, 1, 2, 2))[2, 1, :, ::-2])
    assert gfp.contrast_limits == [100, 50000]
    assert_allclose(dapi.colormap.map([1.0])[0], (0, 0, 1, 1))
    assert_allclose(gfp.colormap.map([1.0])[0], (16 / 255, 1, 128 / 255, 1), atol=1e-6)
    assert_allclose(cells.get_color(2), (1, 0, 0, 1))


@pytest.mark.parametrize(("step", "start"), [(0.7, 0), (0.2, 4016.68), (0.1, -26060.05)])
def test_the_sliders_reach_the_last_frame_and_plane(viewer, step, start):
    assert (start + 3 * step - start) / step < 3
    movie = noise((4, 4, 2, 2))
    geometry = {"scale": (step, step, 1, 1), "translation": (start, start, 0, 0)}
    vm.asvolume(movie, "tzyx", unit="micrometer", **geometry).write("a.zarr", levels=1)
    (layer,) = viewer.open("a.zarr", plugin="voxmill")
    assert viewer.dims.nsteps == movie.shape
    viewer.dims.current_step = (3, 3, 0, 0)
    assert_allclose(viewer.dims.point[:2], start + 3 * step, rtol=1e-12)
    assert layer.get_value(viewer.dims.point, world=True) == movie[3, 3, 0, 0]


def test_the_value_under_the_cursor_is_read_from_the_plane_on_view(viewer):
    stack = noise((9, 12, 3))  # napari would take three columns for colours.
    zarr.create_array("a.zarr", data=stack, chunks=(1, 12, 3))
    (layer,) = viewer.open("a.zarr", plugin="voxmill")
    Path("a.zarr/c/8/0/0").write_text("damaged")
    zarr.open_array("a.zarr")[6, 5, 2] = stack[6, 5, 2] = 12345
    viewer.dims.set_point(0, 6)
    assert layer.get_value((6, 5, 2), world=True) == stack[6, 5, 2]


@pytest.mark.parametrize(
    ("array", "shown"),
    [
        (np.array([[3 + 4j, 1], [0, -2j]], "complex64"), [[5, 1], [0, 2]]),
        (np.eye(2, dtype=bool), [[1, 0], [0, 1]]),
        (np.arange(3, dtype="uint8"), [[0, 1, 2]]),
    ],
)
def test_what_napari_cannot_draw_is_adapted(viewer, array, shown):
    zarr.create_array("a.zarr", data=array)
    (layer,) = viewer.open("a.zarr", plugin="voxmill")
    assert layer.data[...].tolist() == shown


def test_a_vendors_file(viewer, data):
    path = next((data / "microscopes/nd2").glob("*.nd2"))
    layers = viewer.open(path, plugin="voxmill")
    assert sum(int(layer.data[...].sum()) for layer in layers) == 4832891
    assert_allclose(layers[1].scale[1:], (0.5, 0.16781, 0.16781), rtol=1e-4)


def assert_lineage(layer, scale, translation):
    found = sorted(tuple(layer.data_to_world(row[1:])) for row in layer.data)
    assert_allclose(found, sorted((np.multiply(NODES, scale) + translation).tolist()))
    tracklet = {tuple(row[1:]): int(row[0]) for row in layer.data}
    mother, *daughters = (tracklet[node] for node in NODES[1:4])
    assert tracklet[NODES[0]] == mother
    assert layer.graph == {daughter: [mother] for daughter in daughters}


@pytest.mark.parametrize("path", ["a.zarr", "a.geff"])
def test_a_dataset_opens_whole_by_either_name(viewer, path):
    save_movie("a.zarr")
    small(area=[1.0, 2, 3, 4, 5]).write("a.geff")
    *channels, _, tracks = viewer.open(path, plugin="voxmill")
    assert (len(channels), units(tracks)) == (2, units(channels[0]))
    assert_lineage(tracks, (30, 2, 0.5, 0.25), (0, 10, -3, 1))
    assert [NODES.index(tuple(row[1:])) + 1 for row in tracks.data] == list(tracks.features.area)


@pytest.mark.parametrize("related", ["a.zarr/labels/cells", "nuclei.zarr"])
def test_the_labels_of_a_graph_join_those_of_its_image(viewer, related):
    save_movie("a.zarr")
    for path in ("a.zarr/labels/cells", "nuclei.zarr"):
        vm.asvolume(LABELS, label=True, **GEOMETRY).write(path)
    graph, entry = small(), {"type": "labels", "path": f"../{related}", "node_prop": "t"}
    parts = graph.node_ids, graph.edges, graph.node_props
    vm.Tracks(*parts, metadata={"related_objects": [entry]}).write("a.geff")
    names = [layer.name for layer in viewer.open("a.geff", plugin="voxmill")]
    assert names[:-2] == ["DAPI", "GFP", *dict.fromkeys(["cells", Path(related).name])]


@pytest.mark.parametrize("path", ["cells.geff", "cells.xml"])
def test_tracks_lie_on_the_image_that_is_open(viewer, path):
    save_movie("a.zarr")
    small().write(path)
    viewer.open("a.zarr", plugin="voxmill")
    unlinked, tracks = viewer.open(path, plugin="voxmill")
    assert_lineage(tracks, (30, 2, 0.5, 0.25), (0, 10, -3, 1))
    assert isinstance(unlinked, napari.layers.Points)
    assert_allclose([unlinked.data_to_world(row) for row in unlinked.data], [(30, 10, -2.5, 3.25)])


def test_tracks_alone_lie_in_their_own_world(viewer):
    graph, sizes = small(), {"z": 2, "y": 0.5, "x": 0.25}
    lengths = {"type": "space", "unit": "pixel", "scaled_unit": "nanometer"}
    axes = ["t", *({"name": name, "scale": size, **lengths} for name, size in sizes.items())]
    vm.Tracks(graph.node_ids, graph.edges, graph.node_props, axes=axes).write("a.geff")
    _, tracks = viewer.open("a.geff", plugin="voxmill")
    assert_lineage(tracks, (1, 2, 0.5, 0.25), 0)
    assert units(tracks)[1:] == ["nanometer"] * 3


def test_a_node_without_a_position_is_left_out(viewer):
    small(x=[2, 2.25, 7, 1, np.nan]).write("a.geff")
    with warns("nodes_without_position", match="node 9"):
        (tracks,) = viewer.open("a.geff", plugin="voxmill")
    assert len(tracks.data) == 4


def test_a_folder_of_the_cell_tracking_challenge_brings_its_masks(viewer):
    Path("01_RES").mkdir()
    masks = np.zeros((2, 8, 9), "uint16")
    masks[0, 2, 3] = masks[1, 4, 6] = 5
    for t, mask in enumerate(masks):
        tifffile.imwrite(f"01_RES/mask{t:03}.tif", mask)
    Path("01_RES/res_track.txt").write_text("5 0 1 0\n")
    labels, tracks = viewer.open("01_RES", plugin="voxmill")
    assert isinstance(labels, napari.layers.Labels)
    assert_same(labels.data[...], masks)
    assert tracks.data[:, 1:].tolist() == [[0, 2, 3], [1, 4, 6]]


def test_a_broken_graph_does_not_hide_its_image(viewer):
    save_movie("a.zarr")
    Path("a.geff").mkdir()
    with warns("tracks_left_out", match="a.geff"):
        assert len(viewer.open("a.zarr", plugin="voxmill")) == 2


def search(*flags):
    """The one particle has its centre at z, y, x = 6, 10, 7."""
    tomogram = np.random.default_rng(0).standard_normal((14, 20, 16), "float32")
    mrcfile.write("a.mrc", tomogram, voxel_size=5)
    mrcfile.write(
        "t.mrc", tomogram[3:10, 7:14, 4:11].copy(), voxel_size=10 if "--voxel-size" in flags else 5
    )
    np.save("turns.npy", np.eye(3)[None])
    options = ["--rotations", "turns.npy", "--count", 1, "--whole-voxels"]
    run("match", "a.mrc", "t.mrc", "found", *options, *flags)
    return tomogram


@pytest.mark.parametrize(
    ("path", "flags", "size"), [("found", [], 5), ("found/picks.star", ["--voxel-size", 10], 10)]
)
def test_a_search_shows_its_picks_on_the_tomogram(viewer, path, flags, size):
    tomogram = search(*flags)
    image, picks = viewer.open(path, plugin="voxmill")
    assert_same(image.data[...], tomogram)
    assert_allclose(picks.data_to_world(picks.data[0]), np.multiply((6, 10, 7), size), atol=1e-3)
    assert (list(image.scale), units(picks)) == ([size] * 3, ["angstrom"] * 3)
    assert picks.features.score[0] == pytest.approx(1, abs=1e-3)
    viewer.dims.thickness = (6 * size, 0, 0)
    viewer.dims.set_point(0, 8 * size)
    assert_allclose(picks._view_size, np.sqrt(picks.size**2 - 4**2), rtol=1e-3)


@pytest.mark.parametrize("maps", ["mrc", "zarr"])
def test_a_search_without_its_tomogram_shows_the_scores(viewer, maps):
    search("--maps", maps)
    Path("a.mrc").unlink()
    scores, picks = viewer.open("found", plugin="voxmill")
    assert scores.data[*picks.data[0].round().astype(int)] == pytest.approx(1, abs=1e-3)


def test_of_a_search_of_several_tomograms_the_first_opens(viewer):
    tomogram = search()
    mrcfile.write("b.mrc", -tomogram, voxel_size=5)
    run("match", "a.mrc", "b.mrc", "t.mrc", "both", "--rotations", "turns.npy", "--count", 1)
    with warns("first_image", match="both/b"):
        image, picks = viewer.open("both", plugin="voxmill")
    assert_same(image.data[...], tomogram)
    assert_allclose(picks.data, [(6, 10, 7)], atol=0.5)


def test_picks_need_their_tomogram(viewer):
    search()
    shutil.copy("found/picks.star", "mine.star")
    with warns("no_tomogram"), pytest.raises(ValueError, match="voxmill"):
        viewer.open("mine.star", plugin="voxmill")
    viewer.open("a.mrc", plugin="voxmill")
    (picks,) = viewer.open("mine.star", plugin="voxmill")
    assert_allclose(picks.data, [(6, 10, 7)], atol=1e-3)


@pytest.mark.parametrize("name", ["text.tif", "page.xml", "empty.h5", "folder", "absent.mrc"])
def test_it_declines_what_it_cannot_read_and_says_why(manifest, name):
    Path("text.tif").write_text("no image")
    Path("page.xml").write_text("<html/>")
    Path("empty.h5").touch()
    Path("folder").mkdir()
    (reader,) = manifest.contributions.readers
    with pytest.warns(vm.VoxmillWarning, match=name):
        assert reader.exec(kwargs={"path": [name], "stack": False}) is None
