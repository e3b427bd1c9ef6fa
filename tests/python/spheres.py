"""A scan of some balls, whose projections and slices are known exactly."""

import hdf5plugin
import numpy as np
import scans

# The centre (z, Y, X) and the radius as shares of the detector, and the attenuation across it.
BALLS = [
    (0.5, 0.04, -0.03, 0.33, 1.0),
    (0.4, 0.15, 0.10, 0.08, 3.0),
    (0.6, -0.12, -0.16, 0.06, 2.0),
    (0.5, -0.05, 0.20, 0.04, 4.0),
]


def _cuts(rows, columns):
    """For each ball its centre in pixels, its squared radius in each row, and its attenuation."""
    for z, y, x, radius, density in BALLS:
        squares = (radius * columns) ** 2 - (np.arange(rows) - z * rows) ** 2 / 4
        yield y * columns, x * columns, squares, density / columns


def line_integrals(angles, rows, columns, centre):
    turn = np.deg2rad(angles)[:, None, None]
    total = np.zeros((len(angles), rows, columns))
    for y, x, squares, density in _cuts(rows, columns):
        off = np.arange(columns) - centre - x * np.cos(turn) - y * np.sin(turn)
        total += 2 * density * np.sqrt(np.maximum(squares[:, None] - off**2, 0))
    return total


def slices(rows, columns):
    """Attenuation per pixel."""
    up, right = np.mgrid[:columns, :columns] - (columns - 1) / 2
    return sum(
        density * ((-up - y) ** 2 + (right - x) ** 2 < squares[:, None, None])
        for y, x, squares, density in _cuts(rows, columns)
    )


def frames(angles, rows, columns, centre):
    """Two darks, two flats and the projections, with counting noise; and their kinds."""
    light = np.exp(-line_integrals(angles, rows, columns, centre))
    light = np.concatenate([0 * light[:2], 0 * light[:2] + 1, light])
    keys = scans.keys_of((scans.DARK, 2), (scans.FLAT, 2), (scans.PROJECTION, len(angles)))
    return np.random.default_rng(0).poisson(100 + 40000 * light).astype("uint16"), keys


def save_scan(
    path, count=90, rows=20, columns=64, centre=33.2, span=180, raw=False, dtype="uint16"
):
    """NXtomo whose frames are compressed whole, unless it is `raw`."""
    angles = np.arange(count) * span / count
    stack, keys = frames(angles, rows, columns, centre)
    storage = {} if raw else {"chunks": (1, rows, columns), **hdf5plugin.Bitshuffle()}
    angles = np.concatenate([np.zeros(4), angles])
    return scans.save_nxtomo(path, stack.astype(dtype), keys, angles=angles, **storage)
