"""The exposure times in EDF headers count in a flat-field correction, as those of NeXus do."""

import fabio
import numpy as np
import pytest
import voxmill as vm
from scans import assert_close
from support import levels, noise, refusal, run

BEAM = 4000.0 + noise((12, 16)) % 200
TRANSMISSION = np.linspace(0.3, 0.8, 6)[:, None, None] * np.ones_like(BEAM)


def exposed(seconds, transmission):
    """Returns what the detector counts. Its dark has an offset and grows with time."""
    return (100 + seconds * (1000 + transmission * BEAM)).astype("float32")


def save(name, seconds, transmission, header=None):
    header = {"count_time": str(seconds)} if header is None else header
    fabio.edfimage.EdfImage(exposed(seconds, transmission), header).write(f"{name}.edf")


@pytest.fixture(autouse=True)
def scan(in_own_folder):
    for i, transmission in enumerate(TRANSMISSION):
        save(f"p{i}", 1, transmission)
    save("flat", 0.5, 1)
    save("dark0", 1, 0)
    save("dark1", 0.5, 0)


@pytest.mark.parametrize(
    "header", [{"count_time": "0.5"}, {"ExposureTime": "500 ms"}, {"exposure_time": "5e-1_s"}]
)
def test_flats_are_scaled_and_take_the_darks_of_their_time(header):
    save("flat", 0.5, 1, header)
    run("flatfield", "p*.edf", "out.zarr", "--flats", "flat.edf", "--darks", "dark*.edf")
    assert_close(levels("out.zarr")[0], TRANSMISSION)


def test_darks_of_another_time_alone_are_refused():
    line = refusal("flatfield", "p*.edf", "out.zarr", "--flats", "flat.edf", "--darks", "dark1.edf")
    assert "dark1.edf" in line
    assert "exposure time of 0.5" in line


def test_each_frame_of_a_slice_keeps_its_time():
    times = [1, 0.5, 0.5, 1, 1, 0.5]
    image = fabio.edfimage.EdfImage(exposed(1, TRANSMISSION[0]), {"count_time": "1"})
    for seconds, transmission in list(zip(times, TRANSMISSION))[1:]:
        image.append_frame(data=exposed(seconds, transmission), header={"count_time": str(seconds)})
    image.write("all.edf")
    scan = vm.open_scan("all.edf?slice=1::2", flats="flat.edf", darks="dark*.edf")
    assert_close(scan.corrected[...], TRANSMISSION[1::2])


def test_a_time_of_zero_is_no_time():
    for i, transmission in enumerate(TRANSMISSION):
        save(f"p{i}", 1, transmission, {"count_time": "0"})
    save("flat", 1, 1, {})
    assert_close(
        vm.open_scan("p*.edf", flats="flat.edf", darks="dark0.edf").corrected[...], TRANSMISSION
    )
