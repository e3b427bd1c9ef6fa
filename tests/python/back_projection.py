"""Filtered back-projection by its definition, in float64, and phantoms with exact sinograms."""

import numpy as np


def coordinates(size):
    """X and Y of each voxel of a slice."""
    steps = np.arange(size) - (size - 1) / 2
    return steps[None, :], -steps[:, None]


def disc(size, radius):
    return np.hypot(*coordinates(size)) <= radius


def relative_error(actual, expected, where=...):
    return np.linalg.norm((actual - expected)[where]) / np.linalg.norm(expected[where])


def shares(angles):
    """The part of the half circle that is nearer to each angle than to any other, in radians."""
    distinct, which, repeats = np.unique(
        np.round(angles, 9) % 180, return_inverse=True, return_counts=True
    )
    gaps = np.diff(distinct, append=distinct[0] + 180)
    return np.deg2rad((gaps + np.roll(gaps, 1)) / 2 / repeats)[which]


def filter_taps(distances, filter):
    """The filter's response in space, which has no frequency above half a cycle per pixel."""

    def ramp(s):
        return np.sinc(s) / 2 - np.sinc(s / 2) ** 2 / 4

    def versed(s):  # The integral of sin(2 pi s f) over f from 0 to a half.
        return np.pi * s * np.sinc(s / 2) ** 2 / 4

    if filter == "shepp-logan":
        return (versed(0.5 + distances) + versed(0.5 - distances)) / np.pi
    if filter == "hann":
        return ramp(distances) / 2 + (ramp(distances - 1) + ramp(distances + 1)) / 4
    return ramp(distances)


def reference(sinogram, angles, centre, filter="ramp"):
    """Sums every pixel's part in every voxel. Rows are 0 beyond their ends."""
    columns = np.arange(sinogram.shape[1])
    x, y = coordinates(columns.size)
    result = np.zeros((columns.size, columns.size))
    for row, angle, share in zip(sinogram, np.deg2rad(angles), shares(angles)):
        lands = centre + x * np.cos(angle) + y * np.sin(angle)
        result += share * filter_taps(lands[..., None] - columns, filter) @ row
    return result


def _offsets(angles, columns, centre, x, y):
    turn = np.deg2rad(np.asarray(angles, float))[:, None]
    return turn, np.arange(columns) - centre - x * np.cos(turn) - y * np.sin(turn)


class Blobs:
    """Gaussians that lie within a radius."""

    def __init__(self, radius, seed=0, count=12):
        random = np.random.default_rng(seed)
        widths = random.uniform(2, max(radius / 10, 2), count)
        away = (radius - 5 * widths) * np.sqrt(random.random(count))
        turn = random.uniform(0, 2 * np.pi, count)
        heights = random.uniform(0.3, 1, count)
        self.blobs = list(zip(away * np.cos(turn), away * np.sin(turn), widths, heights))

    def image(self, size):
        xs, ys = coordinates(size)
        return sum(
            height * np.exp(-((xs - x) ** 2 + (ys - y) ** 2) / (2 * width**2))
            for x, y, width, height in self.blobs
        )

    def sinogram(self, angles, columns, centre):
        total = 0
        for x, y, width, height in self.blobs:
            _, offsets = _offsets(angles, columns, centre, x, y)
            total += height * width * np.sqrt(2 * np.pi) * np.exp(-(offsets**2) / (2 * width**2))
        return total


class Ellipses:
    """Each is a density, two half axes, the centre's X and Y, and a turn in degrees."""

    def __init__(self, ellipses, scale=1):
        self.ellipses = np.array(ellipses, float) * [1, scale, scale, scale, scale, np.pi / 180]

    def image(self, size, fine=4):
        xs, ys = (values / fine for values in coordinates(size * fine))
        total = 0
        for density, a, b, x, y, turn in self.ellipses:
            along = (xs - x) * np.cos(turn) + (ys - y) * np.sin(turn)
            across = (ys - y) * np.cos(turn) - (xs - x) * np.sin(turn)
            total += density * ((along / a) ** 2 + (across / b) ** 2 <= 1)
        return total.reshape(size, fine, size, fine).mean((1, 3))

    def sinogram(self, angles, columns, centre, fine=4):
        """Each pixel is the mean over its width, as a detector's is."""
        total = 0
        for shift in (np.arange(fine) - (fine - 1) / 2) / fine:
            for density, a, b, x, y, turn in self.ellipses:
                view, offsets = _offsets(angles, columns, centre + shift, x, y)
                reach = (a * np.cos(view - turn)) ** 2 + (b * np.sin(view - turn)) ** 2
                total += 2 * density * a * b / reach * np.sqrt(np.maximum(reach - offsets**2, 0))
        return total / fine


def shepp_logan(radius):
    """The head of Shepp and Logan (1974), with the higher contrast that is usual today."""
    return Ellipses(
        [
            (1, 0.69, 0.92, 0, 0, 0),
            (-0.8, 0.6624, 0.874, 0, -0.0184, 0),
            (-0.2, 0.11, 0.31, 0.22, 0, -18),
            (-0.2, 0.16, 0.41, -0.22, 0, 18),
            (0.1, 0.21, 0.25, 0, 0.35, 0),
            (0.1, 0.046, 0.046, 0, 0.1, 0),
            (0.1, 0.046, 0.046, 0, -0.1, 0),
            (0.1, 0.046, 0.023, -0.08, -0.605, 0),
            (0.1, 0.023, 0.023, 0, -0.606, 0),
            (0.1, 0.023, 0.046, 0.06, -0.605, 0),
        ],
        radius,
    )
