"""Graphs and datasets to test on."""

import numpy as np
import voxmill as vm
from geff import GeffMetadata
from geff.core_io import write_arrays
from support import assert_same

import zarr

SCALE = (1.625, 0.40625, 0.40625)


def small(**more):
    """One cell that divides after a gap, and one alone."""
    props = {
        "t": [0, 1, 3, 3, 1],
        "z": [1, 1, 2, 2, 0],
        "y": [4.0, 5.5, 3.0, 8.0, 1.0],
        "x": [2.0, 2.25, 7.0, 1.0, 9.0],
    }
    return vm.Tracks([1000, 7, 52, 53, 9], [(1000, 7), (7, 52), (7, 53)], props | more)


def edge_set(graph):
    return set(map(tuple, graph.edges.tolist()))


def assert_same_values(actual, expected):
    assert_same(np.ma.getmaskarray(actual), np.ma.getmaskarray(expected))
    if expected.dtype != object:
        assert_same(np.ma.compressed(actual), np.ma.compressed(expected))
        return
    for a, b in zip(np.ma.compressed(actual), np.ma.compressed(expected), strict=True):
        assert_same(a, b)


def assert_same_graph(actual, expected):
    assert_same(actual.node_ids, expected.node_ids)
    assert_same(actual.edges, expected.edges)
    for own, other in (
        (actual.node_props, expected.node_props),
        (actual.edge_props, expected.edge_props),
    ):
        assert set(own) == set(other)
        for name in own:
            assert_same_values(own[name], other[name])


def save_dataset(name, frames=5, shape=(12, 64, 64), stored=True):
    """As the challenge stores its own. Four spots drift; returns the movie and their t, z, y, x."""
    points = np.array(
        [
            (t, 4 + k % 2 * 3, 16 + k // 2 * 24 + t // 2 * 4, 16 + k % 2 * 28)
            for t in range(frames)
            for k in range(4)
        ]
    )
    z, y, x = np.indices(shape)
    movie = np.random.default_rng(0).integers(100, 103, (frames, *shape)).astype(float)
    for t, *centre in points:
        movie[t] += 30000 * np.exp(
            -((z - centre[0]) ** 2) / 2 - ((y - centre[1]) ** 2 + (x - centre[2]) ** 2) / 24
        )
    movie = movie.astype("uint16")
    attributes = {
        "multiscales": [
            {
                "axes": [
                    {"name": "T", "type": "time"},
                    *({"name": n, "type": "space", "unit": "micrometer"} for n in "ZYX"),
                ],
                "datasets": [
                    {
                        "path": "0",
                        "coordinateTransformations": [{"type": "scale", "scale": [1, *SCALE]}],
                    }
                ],
            }
        ]
    }
    if stored:
        attributes["image_statistics"] = {
            "quantiles": {"0.0": 100, "0.001": 100.5, "0.999": 20000, "1.0": 30102}
        }
    codec = zarr.codecs.BloscCodec(cname="zstd", clevel=1, shuffle="bitshuffle")
    zarr.create_group(f"{name}.zarr", attributes=attributes).create_array(
        "0", data=movie, chunks=(1, *shape), compressors=codec
    )
    ids = 10**12 + 7 * np.arange(len(points), dtype="uint64")
    metadata = GeffMetadata(
        directed=True,
        axes=[
            {"name": n, "type": "time" if n == "t" else "space", "scale": s}
            for n, s in zip("tzyx", (1, *SCALE))
        ],
        node_props_metadata={},
        edge_props_metadata={},
        extra={"estimated_number_of_nodes": 1234},
    )
    props = {n: {"values": values.copy(), "missing": None} for n, values in zip("tzyx", points.T)}
    write_arrays(
        f"{name}.geff",
        ids,
        props,
        np.column_stack([ids[:-4], ids[4:]]),
        {},
        metadata,
        zarr_format=3,
    )
    return movie, points
