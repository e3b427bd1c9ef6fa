"""Matching on a GPU against the same search written with CuPy: the time of each further rotation.

python gpu_match.py DEVICE [--rehearse]

`--rehearse` takes NumPy and SciPy in place of CuPy, and a tiny search.
"""

import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import voxmill as vm
from scipy.spatial.transform import Rotation


def search(xp: Any, scipy: str, tomogram: Any, template: Any, mask: Any, rotations: Any) -> Any:
    """The fast local correlation under a spherical mask, with real transforms in float32."""
    fft, ndimage = import_module(f"{scipy}.fft"), import_module(f"{scipy}.ndimage")
    side = template.shape[0]
    padded = xp.pad(xp.asarray(tomogram), (side // 2, side - 1 - side // 2), "reflect")
    size = [fft.next_fast_len(n, True) for n in padded.shape]
    valid = tuple(slice(side - 1, side - 1 + n) for n in tomogram.shape)

    def correlate(spectrum: Any, kernel: Any) -> Any:
        product = fft.rfftn(kernel[::-1, ::-1, ::-1], size)
        product *= spectrum
        return fft.irfftn(product, size, overwrite_x=True)[valid]

    weights = xp.asarray(mask / mask.sum())
    spectrum = fft.rfftn(padded, size)
    variance = correlate(fft.rfftn(padded**2, size), weights) - correlate(spectrum, weights) ** 2
    scale = 1 / xp.sqrt(variance)
    spline = ndimage.spline_filter(xp.pad(xp.asarray(template), 12), output="float32")
    best = xp.full(tomogram.shape, -np.inf, "float32")
    winners = xp.zeros(tomogram.shape, "int32")

    def keep(raw: Any, scale: Any, index: Any, best: Any, winners: Any) -> None:
        scores = raw * scale
        winners[scores > best] = index
        np.maximum(scores, best, out=best)

    fused = keep
    if xp is not np:
        fused = xp.ElementwiseKernel(
            "float32 raw, float32 scale, int32 index",
            "float32 best, int32 winner",
            "float score = raw * scale; if (score > best) { best = score; winner = index; }",
        )
    centre = np.full(3, side // 2)
    inverses = rotations.transpose(0, 2, 1)[:, ::-1, ::-1]
    maps = xp.asarray(np.dstack([inverses, centre + 12 - inverses @ centre]))
    for index, affine in enumerate(maps):
        turned = ndimage.affine_transform(
            spline, affine, output_shape=template.shape, prefilter=False
        )
        turned -= (weights * turned).sum()
        turned *= weights / xp.sqrt((weights * turned**2).sum())
        fused(correlate(spectrum, turned), scale, np.int32(index), best, winners)
    return best if xp is np else best.get()


def seconds_per_rotation(run: Callable[[Any], Any], rotations: Any) -> float:
    """Set-up drops out of the difference between two searches. Each is warmed up first."""

    def timed(count: int) -> float:
        times = []
        for _ in range(3):
            start = time.perf_counter()
            run(rotations[:count])
            times.append(time.perf_counter() - start)
        return min(times)

    few = len(rotations) // 4
    return (timed(len(rotations)) - timed(few)) / (len(rotations) - few)


def main() -> None:
    device, rehearses = sys.argv[1], "--rehearse" in sys.argv
    xp, scipy = (np, "scipy") if rehearses else (import_module("cupy"), "cupyx.scipy")
    if not rehearses and device.startswith("cuda:"):
        xp.cuda.Device(int(device[5:])).use()
    shape, side, count = ((16, 20, 24), 8, 8) if rehearses else ((128, 256, 256), 32, 4096)
    tomogram = np.random.default_rng(0).standard_normal(shape, "float32")
    template = tomogram[:side, :side, :side].copy()
    mask = (((np.indices(template.shape) - side // 2) ** 2).sum(0) <= (side // 2 - 1) ** 2).astype(
        "float32"
    )
    rotations = Rotation.random(count, 0).as_matrix()

    def ours(some: Any) -> Any:
        return vm.match(tomogram, template, mask, some, device=device).scores

    def theirs(some: Any) -> Any:
        return search(xp, scipy, tomogram, template, mask, some)

    difference = abs(ours(rotations[:8]) - theirs(rotations[:8])).max()
    if not difference < 1e-4:
        sys.exit(f"The two searches differ by {difference}.")
    print(f"The two searches agree within {difference:.1g}.")
    if rehearses:
        return
    own, other = (seconds_per_rotation(run, rotations) for run in (ours, theirs))
    verdict = "met" if other >= 2 * own else "MISSED"
    print(f"{shape}, a template of {side}: voxmill {1e3 * own:.3f} ms, CuPy {1e3 * other:.3f} ms")
    print(f"{other / own:.2f} times as fast; the target of 2 is {verdict}")


if __name__ == "__main__":
    main()
