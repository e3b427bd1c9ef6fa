"""The removal of the stripes in sinograms that become rings in slices."""

from numbers import Real
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from .. import _voxmill
from .._arrays import new_beside, output_array, view_of
from .._errors import BadTypeError, BadValueError
from .._open import asvolume
from .._options import Reals, Resources, check_resources, run_options
from .._volume import Volume
from .sinograms import degrees


def remove_stripes(
    sinograms: Any,
    out: Any = None,
    *,
    angles: Reals | None = None,
    centre: float | None = None,
    **resources: Unpack[Resources],
) -> NDArray[np.float32]:
    """Removes the stripes that become rings, and fills dead columns and pixels that are not finite.

    The walls of a wide tube around the axis stay. Sinograms of under 16 angles or columns are left
    as they are.

    Args:
        sinograms: Line integrals along rows, angles and columns. One sinogram may come without the
            first axis.
        out: A float32 array for the result. `out=sinograms` works in place.
        angles: The angle of each projection in degrees. They are needed if the projections are not
            in their order, as in an interlaced scan.
        centre: The column of the axis. Without it, a wire, a grain or a narrow tube on the axis may
            be taken for a stripe.
        resources: See `Volume`.

    Returns:
        The sinograms as float32.
    """
    run = run_options(check_resources(resources))
    given = sinograms if hasattr(sinograms, "shape") else np.asarray(sinograms)
    shape = tuple(given.shape)
    if len(shape) not in (2, 3):
        raise BadValueError(
            f"sinograms have the axes rows, angles and columns, but these have shape {shape}."
        )
    turned = degrees(angles)
    if angles is not None and (len(turned) != shape[-2] or not np.isfinite(turned).all()):
        raise BadValueError(f"angles must be {shape[-2]} finite numbers, one for each projection.")
    if centre is not None and not (isinstance(centre, Real) and 0 <= centre < shape[-1]):
        raise BadValueError(f"centre must be one of the {shape[-1]} columns, not {centre!r}.")
    float32 = np.dtype(np.float32)
    result: NDArray[np.float32] = new_beside(None, shape, float32) if out is None else out
    target = output_array(result, shape, float32)
    if not isinstance(target, np.ndarray):
        raise BadTypeError("out must be in the host's memory.")
    suits = target.flags.aligned and target.strides[-1] == float32.itemsize
    work = target if suits else new_beside(None, shape, float32)
    if work is not given:
        volume = given if isinstance(given, Volume) else asvolume(given, "zyx"[-len(shape) :])
        volume.astype(float32).read(out=work, **resources)
    _voxmill.remove_stripes(view_of(work[None] if work.ndim == 2 else work), turned, centre, run)
    if not suits:
        target[...] = work
    return result
