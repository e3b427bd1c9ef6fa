"""Other formats go to the plug-ins of bioio."""

from pathlib import Path

import numpy as np
import pytest
import voxmill as vm
from support import noise
from vendors import opened

# This plug-in reads arrays of NumPy along scene, T, C, Z, Y and X. Like some real ones, it reads
# from whichever scene is the current one.
PLUGIN = """
from datetime import timedelta

import bioio_base, dask.array, numpy, xarray


class Reader(bioio_base.reader.Reader):
    physical_pixel_sizes = bioio_base.types.PhysicalPixelSizes(2, 0.5, 0.25)
    time_interval = timedelta(seconds=30)

    def __init__(self, image, **options):
        self._all = numpy.load(image)

    @staticmethod
    def _is_supported_image(fs, path, **options):
        return True

    @property
    def scenes(self):
        return tuple(f"well {i}" for i in range(len(self._all)))

    def _read_delayed(self):
        def block(block_id=None):
            return self._all[self.current_scene_index][block_id[:3]][None, None, None]

        shape = self._all.shape[1:]
        chunks = [(1,) * n for n in shape[:3]] + [(n,) for n in shape[3:]]
        voxels = dask.array.map_blocks(block, chunks=chunks, meta=self._all[0, :0])
        return xarray.DataArray(voxels, dims=list("TCZYX"), coords={"C": ["DAPI", "GFP"]})

    def _read_immediate(self):
        raise AssertionError("The whole image must not be read.")


class ReaderMetadata(bioio_base.reader_metadata.ReaderMetadata):
    get_supported_extensions = staticmethod(lambda: [".toy"])
    get_reader = staticmethod(lambda: Reader)
"""


@pytest.fixture
def plugin(monkeypatch):
    about = Path("site/bioio_toy-1.0.dist-info")
    about.mkdir(parents=True)
    (about / "METADATA").write_text(
        "Name: bioio-toy\nVersion: 1.0\nRequires-Dist: bioio-base>=3.0.0\n"
    )
    (about / "entry_points.txt").write_text("[bioio.readers]\nbioio-toy = bioio_toy\n")
    Path("site/bioio_toy.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(Path("site").resolve())


@pytest.mark.usefixtures("plugin")
def test_the_scenes_of_a_plugin_become_a_series():
    stack = noise((2, 2, 2, 3, 6, 8))
    with Path("a.toy").open("wb") as file:
        np.save(file, stack)
    vm.convert("a.toy", "out.zarr")
    for scene in range(2):
        volume = opened(f"out.zarr/{scene}", "tczyx", stack[scene], (30, 1, 2, 0.5, 0.25))
        assert volume.channel_names == ("DAPI", "GFP")

    Path("cut.toy").write_bytes(Path("a.toy").read_bytes()[:500])
    with pytest.raises(vm.Error, match="cut.toy"):
        vm.convert("cut.toy", "cut.zarr")
    Path("a.oib").write_bytes(bytes(2000))
    with pytest.raises(vm.Error, match="Olympus OIB"):
        vm.open("a.oib")
