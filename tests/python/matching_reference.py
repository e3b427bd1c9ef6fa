"""The definitions of template matching, as direct sums in float64. Nothing here is voxmill's."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.spatial.transform import Rotation


def rotate(array, rotation, order=3, prefilter=True, centre=None, translation=None):
    """`rotation` and `translation` are in x, y, z; `centre` is in the array's order."""
    n = array.ndim
    inverse = np.asarray(rotation, float)[:n, :n].T[::-1, ::-1]
    centre = np.array(array.shape) // 2 if centre is None else np.asarray(centre)
    shift = np.zeros(n) if translation is None else np.asarray(translation)[::-1]
    return ndimage.affine_transform(
        array.astype(float),
        inverse,
        centre - inverse @ (centre + shift),
        order=order,
        mode="grid-constant",
        prefilter=prefilter,
    )


def windows(array, shape):
    pads = [(n // 2, n - 1 - n // 2) for n in shape]
    return sliding_window_view(np.pad(array.astype(float), pads, "reflect"), shape)


def scores(
    tomogram, template, mask, rotation, score="flc", target_mask=None, spherical=False, order=3
):
    t = rotate(template, rotation, order)
    if score == "lcc":
        tomogram, t = (
            ndimage.laplace(tomogram.astype(float), mode="mirror"),
            ndimage.laplace(t, mode="constant"),
        )
    f = windows(tomogram, t.shape)
    box = tuple(range(t.ndim, 2 * t.ndim))
    if score in ("cc", "lcc"):
        return (f * t).sum(box)
    m = mask.astype(float) if spherical else rotate(mask, rotation, order, prefilter=False)
    w = m * windows(np.ones(tomogram.shape) if target_mask is None else target_mask, t.shape)
    with np.errstate(all="ignore"):
        total = w.sum(box, keepdims=True)
        df = f - (w * f).sum(box, keepdims=True) / total
        dt = t - (w * t).sum(box, keepdims=True) / total
        result = (w * df * dt).sum(box) / np.sqrt((w * df**2).sum(box) * (w * dt**2).sum(box))
    return np.where(total.reshape(result.shape) >= 0.3 * m.sum() - 1e-12, np.nan_to_num(result), 0)


def ball(shape, radius, stretch=1):
    """Stretched along the first axis, it is no sphere."""
    offsets = [i - n // 2 for i, n in zip(np.indices(shape), shape)]
    offsets[0] = offsets[0] * stretch
    return (sum(i**2 for i in offsets) <= radius**2).astype("float32")


def chiral_particle(side):
    """Four blobs of different weights, in no plane."""
    grid = np.moveaxis(np.indices((side,) * 3), 0, -1) - side // 2
    places = side / 16 * np.array([[0, 0, 3], [0, 3, -1], [3, -1, -1], [-2, -2, 0]])
    blobs = [np.exp(-((grid - p) ** 2).sum(-1) / (side / 11) ** 2 / 2) for p in places]
    return np.tensordot([1, 1.6, 2.4, -1], blobs, 1).astype("float32")


def plant(tomogram, particle, rotation, at):
    """`at` is z, y, x."""
    box = tuple(slice(c - n // 2, c - n // 2 + n) for c, n in zip(at, particle.shape))
    tomogram[box] += rotate(particle, rotation)


def from_relion(rot, tilt, psi):
    """R = Rz(-psi) Ry(-tilt) Rz(-rot)."""
    turn = [
        Rotation.from_euler(axis, -angle, degrees=True).as_matrix()
        for axis, angle in zip("zyz", (psi, tilt, rot))
    ]
    return turn[0] @ turn[1] @ turn[2]


def degrees_between(a, b):
    return np.degrees(Rotation.from_matrix(a.T @ b).magnitude())
