"""The reader that napari.yaml declares. napari imports it only when it has a file to read."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
import voxmill
from voxmill import _voxmill
from voxmill._dataset.sources import axes_with_time, bad_value, related_labels
from voxmill._errors import Remark, warn
from voxmill._layers import Layers, open_layers
from voxmill._layers.marks import without_unplaced_nodes

from .napari_layers import (
    LayerData,
    Space,
    image_layers,
    points_layer,
    space_of,
    space_of_graph,
    tracks_layers,
)

_PICK_ENDINGS = (".star", ".tbl", ".tsv", ".ndjson")
_USUAL_DIAMETER = 10.0  # In voxels, for picks whose file does not say how large the particle is.


def get_reader(path: str | list[str]) -> Callable[[Any], list[LayerData]] | None:
    """Declines what voxmill cannot read, with the cause as a warning, so that others may try."""
    if not isinstance(path, str):
        return None
    try:
        layers = _read(path if "://" in path else os.path.abspath(path))
    except voxmill.Error as error:
        warn([Remark(error.code, str(error), error.option)])
        return None
    return lambda _: layers


def _read(path: str) -> list[LayerData]:
    if "://" in path:
        return _shown(open_layers(path), path)
    local = Path(path)
    if os.path.isfile(local / "match.json"):
        return _search(local)
    if os.path.isfile(local / "matches.json"):
        return _first_search(local)
    if local.suffix.lower() in _PICK_ENDINGS:
        return _picks(local)
    if _is_graph(local):
        return _tracks(local)
    is_dataset = local.suffix == ".zarr" and local.is_dir()
    graph = _voxmill.find_dataset(local, False).tracks if is_dataset else None
    if graph is None:
        return _shown(open_layers(path), path)
    try:
        return _with_tracks(path, graph, voxmill.read_tracks(graph), is_open=False)
    except voxmill.Error as error:
        layers = _shown(open_layers(path), path)
        warn([Remark("tracks_left_out", f"the tracks are left out: {error}")])
        return layers


def _shown(layers: Layers, path: str, opening: dict[str, Any] | None = None) -> list[LayerData]:
    """Returns the image and its labels, which remember their file for later picks and tracks."""
    world = space_of(layers.image)
    shown = [
        each for image in (layers.image, *layers.labels) for each in image_layers(image, world)
    ]
    for _, options, _ in shown:
        options["metadata"] = {"voxmill": {"path": path, "opening": opening or {}}}
    return shown


def _open_images() -> list[dict[str, Any]]:
    """Lists the files that this reader has opened in the viewer: selected first, then topmost."""
    viewer = napari.current_viewer()
    layers = [] if viewer is None else [*viewer.layers.selection, *reversed(viewer.layers)]
    return [layer.metadata["voxmill"] for layer in layers if "voxmill" in layer.metadata]


def _search(folder: Path) -> list[LayerData]:
    """Shows the picks on the tomogram, or on the scores if the tomogram is not at hand."""
    name = voxmill.open_match(folder).name  # This checks the record.
    record = json.loads((folder / "match.json").read_bytes())
    searched = (record.get("inputs") or {}).get("tomogram") or {}
    path, picks = searched.get("path", ""), folder / "picks.star"
    if os.path.exists(path):
        opening = {
            key: searched[key] for key in ("axes", "voxel_size", "unit") if searched.get(key)
        }
        found = voxmill.read_picks(picks, voxmill.open(path, **opening), name=name)
        layers = open_layers(path, picks=found, opening=opening)
    else:
        scores = "scores.mrc" if record["maps"] == "mrc" else "scores.ome.zarr"
        path, opening = str(folder / scores), {}
        layers = open_layers(path, picks=picks)
    diameter = 2 * record["mask_radius"]
    return [*_shown(layers, path, opening), _points(folder.name, layers, diameter)]


def _first_search(folder: Path) -> list[LayerData]:
    """A search of several tomograms has a folder for each."""
    found = sorted(record.parent for record in folder.glob("*/match.json"))
    if not found:
        raise bad_value("no_search", f"{folder}: it holds no finished search of a tomogram.")
    if len(found) > 1:
        text = f"{folder} holds {len(found)} searches, and this is the first, {found[0].name}."
        warn(
            [Remark("first_image", f"{text} To see another, open its folder, such as {found[-1]}.")]
        )
    return _search(found[0])


def _points(name: str, layers: Layers, diameter: float) -> LayerData:
    assert layers.picks is not None
    return points_layer(name, layers.picks, space_of(layers.image), diameter)


def _picks(file: Path) -> list[LayerData]:
    if images := _open_images():
        layers = open_layers(
            images[0]["path"], labels="none", picks=file, opening=images[0]["opening"]
        )
        return [_points(file.name, layers, _USUAL_DIAMETER)]
    if file.name == "picks.star" and file.with_name("match.json").is_file():
        return _search(file.parent)
    text = f"{file}: picks are placed by their tomogram. Open that with voxmill first."
    raise bad_value("no_tomogram", text)


def _is_graph(path: Path) -> bool:
    if path.suffix.lower() == ".xml" and os.access(path, os.R_OK) and path.is_file():
        with path.open("rb") as file:
            return b"<TrackMate" in file.read(4096)
    lists = ("res_track.txt", "man_track.txt")  # Those of the Cell Tracking Challenge.
    return path.suffix == ".geff" or any(os.path.isfile(path / name) for name in lists)


def _tracks(file: Path) -> list[LayerData]:
    """Places a graph on its dataset's image, or else on an open image, its labels or nothing."""
    graph = voxmill.read_tracks(file)
    opened = [image["path"] for image in _open_images()]
    beside = [file.with_suffix(ending) for ending in (".zarr", ".ome.zarr")]
    images = [str(path) for path in beside if file.suffix == ".geff" and path.is_dir()] + opened
    if images:
        return _with_tracks(images[0], file, graph, is_open=images[0] in opened)
    if labels := _labels_of(graph):
        return _with_tracks(labels, file, graph, is_open=True)
    return _tracks_layers(file, without_unplaced_nodes(graph.solution()), space_of_graph(graph))


def _labels_of(graph: voxmill.Tracks) -> str | None:
    related = related_labels(graph)
    return related[0] if related and os.path.exists(related[0]) else None


def _with_tracks(image: str, file: Path, graph: voxmill.Tracks, is_open: bool) -> list[LayerData]:
    """Returns the tracks and their labels, after the image unless that is open already."""
    labels = _labels_of(graph)
    if labels and Path(labels).resolve().is_relative_to(Path(image, "labels").resolve()):
        labels = None  # They come with the image.
    layers = open_layers(image, labels=labels or "none", tracks=graph.solution())
    assert layers.tracks is not None
    world = space_of(layers.image)
    opening = {"axes": axes_with_time(image)}
    shown = [] if is_open else _shown(open_layers(image, opening=opening), image, opening)
    shown += [each for own in layers.labels for each in image_layers(own, world)]
    return shown + _tracks_layers(file, layers.tracks.tracks, world)


def _tracks_layers(file: Path, graph: voxmill.Tracks, world: Space) -> list[LayerData]:
    if len(graph.node_ids) == 0:
        raise bad_value("no_nodes", f"{file}: the graph has no nodes to show.")
    return tracks_layers(file.name, graph, world)
