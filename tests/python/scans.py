"""Scans to test on, and flat-field correction in plain float64."""

from contextlib import contextmanager

import h5py
import numpy as np
import pytest

PROJECTION, FLAT, DARK, INVALID = range(4)


def keys_of(*runs):
    return np.concatenate([[kind] * count for kind, count in runs])


USUAL = keys_of((DARK, 3), (FLAT, 4), (PROJECTION, 9), (FLAT, 5), (PROJECTION, 8), (FLAT, 2))


def frames_for(keys, shape=(21, 37), seed=0, dtype="uint16"):
    random = np.random.default_rng(seed)
    light = np.choose(np.clip(keys, 0, 3).astype(int), [1500, 4000, 0, 77])[:, None, None]
    return random.poisson(100 + light * random.uniform(0.7, 1.3, shape)).astype(dtype)


def nexus_group(parent, name, nexus_class):
    group = parent.require_group(name)
    group.attrs["NX_class"] = nexus_class
    return group


def save_nxtomo(
    path,
    frames,
    keys,
    *,
    entry="entry",
    angles=None,
    unit="degree",
    currents=None,
    detector=(),
    **storage,
):
    """`frames` may be a virtual layout or a link; `detector` has further members of that group."""
    with h5py.File(path, "a") as file:
        top = nexus_group(file, entry, "NXentry")
        group = nexus_group(
            nexus_group(top, "instrument", "NXinstrument"), "detector", "NXdetector"
        )
        if isinstance(frames, h5py.VirtualLayout):
            group.create_virtual_dataset("data", frames)
        elif isinstance(frames, np.ndarray):
            group.create_dataset("data", data=frames, **storage)
        else:
            group["data"] = frames
        group.update({"image_key": keys, **dict(detector)})
        sample = nexus_group(top, "sample", "NXsample")
        sample["rotation_angle"] = np.arange(len(keys)) * 10.0 if angles is None else angles
        sample["rotation_angle"].attrs["units"] = unit
        if currents is not None:
            nexus_group(top, "control", "NXmonitor")["data"] = currents
    return path


def save_in_parts(folder, frames, ends, absolute=False, **storage):
    """Returns a virtual layout over raw0.h5, raw1.h5, ..."""
    layout = h5py.VirtualLayout(frames.shape, frames.dtype)
    for i, (start, stop) in enumerate(zip([0, *ends], [*ends, len(frames)])):
        path = folder / f"raw{i}.h5"
        with h5py.File(path, "w") as file:
            file.create_dataset("data", data=frames[start:stop], **storage)
        name = str(path.resolve()) if absolute else path.name
        layout[start:stop] = h5py.VirtualSource(name, "data", frames[start:stop].shape)
    return layout


def runs_of(keys, kind):
    frames = np.flatnonzero(keys == kind)
    return np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1) if len(frames) else []


def mix(by_position, at, nearest=False):
    positions = sorted(by_position)
    if nearest:
        return by_position[min(positions, key=lambda p: (abs(p - at), -p))]
    weights = [np.interp(at, positions, row) for row in np.eye(len(positions))]
    return sum(w * by_position[p] for w, p in zip(weights, positions) if w)


def reference(frames, keys, light=None, nearest=False, flat=np.median, dark=np.mean):
    """`light` is the current or the exposure of each frame."""
    frames = frames.astype(float)
    light = np.ones(len(keys)) if light is None else light
    darks = {run[0]: dark(frames[run], axis=0) for run in runs_of(keys, DARK)} or {0: 0.0}
    flats = {
        run[0]: (flat(frames[run], axis=0) - mix(darks, run[0], nearest)) / np.median(light[run])
        for run in runs_of(keys, FLAT)
    }
    at = np.flatnonzero(keys == PROJECTION)
    return np.array(
        [(frames[p] - mix(darks, p, nearest)) / light[p] / mix(flats, p, nearest) for p in at]
    )


@contextmanager
def warns(code, match=None):
    """Expects a warning with this code, and no warning with another."""
    with pytest.warns(UserWarning, match=match) as caught:
        yield
    assert {warning.message.code for warning in caught} == {code}


def assert_close(actual, expected, tolerance=1e-6):
    assert np.asarray(actual).dtype == np.float32
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=tolerance, atol=tolerance)
    assert np.shape(actual) == np.shape(expected)
