"""silx's OpenCL image processing, on PoCL, where it is right: on floats, away from bin edges."""

import numpy as np
import pytest
import voxmill as vm
from support import noise

pytestmark = pytest.mark.full("PoCL from apt")


@pytest.fixture(scope="module")
def processing():
    from silx.opencl.image import ImageProcessing

    return ImageProcessing(shape=(96, 130))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint16", "float32"])
def test_to_float_and_normalize(processing, dtype):
    image = noise(processing.shape, dtype)
    np.testing.assert_array_equal(vm.to_float(image), processing.to_float(image))
    np.testing.assert_allclose(
        vm.normalize(image, (-1, 3)),
        processing.normalize(image.astype("float32"), -1, 3),
        atol=1e-6,
    )


@pytest.mark.parametrize("spacing", ["linear", "asinh"])
def test_histogram(processing, spacing):
    image = noise(processing.shape, "float32")
    theirs, their_edges = processing.histogram(
        image, 31, range=(-500, 600), log_scale=spacing == "asinh"
    )
    ours, edges = vm.histogram(image, 31, (-500, 600), spacing)
    np.testing.assert_array_equal(ours, theirs)
    in_data_units = np.sinh(their_edges) if their_edges[-1] < 100 else their_edges
    np.testing.assert_allclose(edges, in_data_units, rtol=1e-5, atol=1e-4)
