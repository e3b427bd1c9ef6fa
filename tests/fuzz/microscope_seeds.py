"""Seeds in the dialects of microscopes. Files are made in the working folder."""

import runpy
import sys
from pathlib import Path

import numpy as np
import tifffile

TESTS = Path(__file__).resolve().parents[1] / "python"
PLANES = (np.arange(4 * 3 * 4).reshape(4, 3, 4) % 23).astype("uint16")


def writers():
    sys.path.append(str(TESTS))
    return runpy.run_path(str(TESTS / "dialects.py"))


def microscope_files():
    """Yields after each file that it has written as `v`."""
    write = writers()
    write["write_stk"]("v", PLANES, (1, 2), 10, [488] * 4, (1, 4), (1, 2, 3, 4))
    yield
    write["write_lsm"]("v", PLANES.astype("u1").reshape(2, 1, 2, 3, 2, 2), names="abc")
    yield
    settings = {"hChannels_channelSave": "[1;2]", "hStackManager_zs": "[0 1]"}
    write["write_scanimage"]("v", PLANES, hFastZ_enable="true", **settings)
    yield
    write["write_deltavision"]("v", PLANES.astype("u1").reshape(1, 2, 2, 3, 4), 1)
    yield
    write["write_deltavision"](
        "v", PLANES.astype("u1").reshape(4, 1, 1, 3, 4), 2, stage=[(0, 0), (9, 9)] * 2
    )
    yield
    for text in (
        "Aperio |MPP = 0.5",
        "<PerkinElmer-QPI-ImageDescription><Name>a</Name><Color>1,2,3</Color>",
        '<MetaData><prop id="z-position" value="1"/></MetaData>',
    ):
        tifffile.imwrite("v", PLANES[:2], description=text, metadata=None)
        yield
    sem = [(34682, "s", 0, "PixelWidth=1e-9"), (34118, "s", 0, "AP_WIDTH\nWidth = 1 nm")]
    tifffile.imwrite("v", PLANES[0], extratags=sem)
    yield


def write_ndtiff_set(folder):
    places = [{"time": t, "channel": c} for t in range(2) for c in "ab"]
    writers()["write_ndtiff"](folder, list(zip(places, PLANES)), per_file=3)
