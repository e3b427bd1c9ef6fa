import gzip
from pathlib import Path

import numpy as np
import pytest
import voxmill as vm
from astropy.io import fits
from support import INTEGERS, assert_same, codes, info, levels, noise, refusal, run

CUBE = noise((4, 21, 30))


def by_astropy(path, unit=None):
    data = fits.getdata(path, unit) if unit is not None else fits.getdata(path)
    return data.astype(data.dtype.newbyteorder("="))


@pytest.mark.parametrize("dtype", [*INTEGERS, "float32", "float64"])
def test_every_type(dtype):
    cube = noise(CUBE.shape, dtype)
    if cube.dtype.kind == "f":
        cube[0, 0, :3] = np.nan, np.inf, 1e-42
    fits.writeto("a.fits", cube)
    assert_same(vm.open("a.fits")[...], cube)
    assert_same(vm.open("a.fits")[1:, 3:9, 5:], cube[1:, 3:9, 5:])
    assert_same(vm.open("a.fits", axes="xyz")[...], cube.T)


@pytest.mark.parametrize("stored", ["uint8", "int16", "int32"])
def test_scaled_values_and_blanks(stored):
    unit = fits.PrimaryHDU(noise(CUBE.shape, stored))
    unit.header.update(BSCALE=0.25, BZERO=-100, BLANK=int(unit.data[1, 2, 3]))
    unit.writeto("a.fits")
    assert np.isnan(by_astropy("a.fits")[1, 2, 3])
    assert_same(vm.open("a.fits")[...], by_astropy("a.fits"))


@pytest.mark.parametrize(
    ("dtype", "method", "options"),
    [
        ("uint16", "RICE_1", {}),
        ("uint8", "GZIP_1", {"tile_shape": (2, 8, 7)}),
        ("int32", "GZIP_2", {"tile_shape": (1, 21, 30)}),
        ("uint32", "RICE_1", {}),
        ("int16", "HCOMPRESS_1", {"tile_shape": (1, 21, 30)}),
        ("float32", "RICE_1", {"quantize_method": 1, "dither_seed": 5}),
        ("float64", "GZIP_2", {"quantize_level": 0}),
    ],
)
def test_compressed_tiles(dtype, method, options):
    cube = noise(CUBE.shape, dtype)
    if cube.dtype.kind == "f":
        cube[1, 2, 3] = np.nan
    fits.CompImageHDU(cube, compression_type=method, **options).writeto("a.fits.fz")
    run("convert", "a.fits.fz", "a.zarr", "--chunks", 8)
    assert_same(levels("a.zarr")[0], by_astropy("a.fits.fz"))
    assert_same(vm.open("a.fits.fz")[3, 5:18, 4:], by_astropy("a.fits.fz")[3, 5:18, 4:])


def test_a_folder_of_frames_of_which_one_is_compressed():
    Path("a").mkdir()
    header = fits.Header(
        {"DATE-OBS": "2021-03-04", "TIME-OBS": "15:06:07", "CDELT1": 55, "CUNIT1": "um"}
    )
    for z, frame in enumerate(CUBE):
        (fits.CompImageHDU if z == 2 else fits.PrimaryHDU)(frame, header).writeto(
            f"a/frame_{z + 8}.fits"
        )
    assert_same(vm.open("a")[...], CUBE)
    about = info("a")
    assert (about["acquired"], about["scale"][-1]) == ("2021-03-04T15:06:07", 55)
    fits.writeto("a/frame_12.fits", CUBE[0].astype("f4"))
    assert "frame_12.fits: it is 21 x 30 float32" in refusal("info", "a")


def test_cubes_in_files_and_images_in_extensions():
    for t in range(2):
        table = fits.BinTableHDU.from_columns([fits.Column("a", "E", array=[1.0])])
        units = [
            fits.PrimaryHDU(),
            table,
            fits.ImageHDU(CUBE + t),
            fits.ImageHDU(CUBE[t], name="MASK"),
        ]
        fits.HDUList(units).writeto(f"{t}.fits")
    run("convert", "*.fits", "a.zarr")
    assert_same(levels("a.zarr/0")[0], np.stack([CUBE, CUBE + 1]))
    assert_same(levels("a.zarr/1")[0], CUBE[:2])
    assert info("0.fits::1")["name"] == "MASK"
    assert codes("info", "0.fits") == {"first_image_only": ""}


@pytest.mark.parametrize("shape", [(6, 8), (2, 6, 8)])
def test_exposures_scale_the_flats(shape):
    def save(name, value, **header):
        fits.writeto(name, np.full(shape, value, "u2"), fits.Header(header))

    for i in range(3):
        save(f"p_t{i}.fits", 10000 * (i + 1), EXPTIME=2)
    save("flat.fits", 20000, EXPOSURE=1.0)
    save("dark.fits", 0)
    run("flatfield", "p*.fits", "a.zarr", "--flats", "flat.fits", "--darks", "dark.fits")
    wanted = np.repeat([0.25, 0.5, 0.75], 2 if len(shape) == 3 else 1)
    np.testing.assert_allclose(levels("a.zarr")[0][:, 3, 4], wanted, rtol=1e-6)


@pytest.mark.parametrize("name", ["a.fits[1]", "~a.fits", " a+1.fits", "-", "a(b.fits).fits"])
def test_a_name_is_only_a_name(name):
    fits.writeto("a.fits", CUBE + 1)
    fits.CompImageHDU(CUBE).writeto("b.fits")
    Path("b.fits").rename(name)
    assert_same(vm.open(name)[...], CUBE)


def test_files_that_are_cut_unpadded_or_gzipped():
    fits.writeto("a.fits", CUBE)
    whole = Path("a.fits").read_bytes()
    Path("a.fits").write_bytes(whole[: 2880 + CUBE.nbytes])
    assert_same(vm.open("a.fits")[...], CUBE)
    fits.CompImageHDU(CUBE).writeto("b.fits")
    for content in (whole[: 2879 + CUBE.nbytes], whole[:400], Path("b.fits").read_bytes()[:-3000]):
        Path("a.fits").write_bytes(content)
        assert "a.fits: the" in (line := refusal("convert", "a.fits", "a.zarr"))
        assert "truncated" in line
    Path("a.fits.gz").write_bytes(gzip.compress(whole))
    assert "Unzip" in refusal("info", "a.fits.gz")


@pytest.mark.parametrize("key", ["ZNAXIS2", "ZTILE1", "ZVAL1"])
def test_a_compressed_image_with_a_length_of_zero(key):
    fits.CompImageHDU(CUBE).writeto("a.fits")
    content = bytearray(Path("a.fits").read_bytes())
    at = content.index(f"{key:8}=".encode())
    content[at + 10 : at + 30] = b"0".rjust(20)
    Path("a.fits").write_bytes(content)
    assert "a.fits: the FITS file is damaged" in refusal("convert", "a.fits", "a.zarr")
