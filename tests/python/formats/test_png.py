import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import voxmill as vm
from dialects import write_png
from PIL import Image
from support import assert_same, codes, levels, noise, refusal, run

STACK = noise((2, 3, 4, 9, 11))


def pixels_of(path):
    volume = vm.open(path)
    return np.moveaxis(volume[...], 0, -1) if "c" in volume.axes else volume[...]


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(
    ("bits", "samples"), [(b, s) for b in (8, 16) for s in (1, 2, 3, 4)] + [(1, 1), (2, 1), (4, 1)]
)
def test_every_depth_and_kind_is_read_without_its_gamma(bits, samples, interlaced):
    stored = (noise((9, 11, samples)) >> (16 - bits)).squeeze().astype("u2" if bits == 16 else "u1")
    wanted = stored * (255 // (2**bits - 1) if bits < 8 else 1)
    write_png("a.png", stored, bits, interlaced, [(b"gAMA", struct.pack(">I", 100000))])
    assert_same(imagecodecs.png_decode(Path("a.png").read_bytes()), wanted)
    assert_same(pixels_of("a.png"), wanted)
    assert_same(vm.open("a.png")[..., 2:5, 3:], vm.open("a.png")[...][..., 2:5, 3:])


def test_names_make_the_axes():
    Path("a").mkdir()
    for t, c, z in np.ndindex(STACK.shape[:3]):
        Image.fromarray(STACK[t, c, z]).save(f"a/s_z{z}_t{t}_ch{c}.PNG", dpi=(50800, 25400))
    assert codes("convert", "a", "a.zarr", "--chunks", 4, "--quiet") == {}
    assert_same(levels("a.zarr")[0], STACK)
    assert vm.open("a").scale[-2:] == (1, 0.5)
    assert_same(vm.open("a/*_t1_ch2*")[...], STACK[1, 2])
    Path("a/s_z2_t1_ch1.PNG").unlink()
    assert "names_not_one_stack" in codes("info", "a", status=1)


def test_a_folder_of_colour_pictures():
    stack = noise((12, 9, 11, 3), "uint8")
    for z, plane in enumerate(stack):
        Image.fromarray(plane).save(f"{z}.png", dpi=(300, 300))
    volume = vm.open("*.png")
    assert (volume.axes, volume.channel_names, volume.units[-1]) == (
        "czyx",
        ("red", "green", "blue"),
        None,
    )
    assert_same(volume[...], np.moveaxis(stack, 3, 0))
    Image.fromarray(stack[0, ..., 0]).save("12.png")
    assert "12.png: it is 9 x 11 uint8 grey" in refusal("convert", "*.png", "a.zarr")


def test_palettes():
    def save(name, palette):
        picture = Image.fromarray(places)
        picture.putpalette(palette)
        picture.save(name, transparency=0)

    places = noise((9, 11), "uint8") % 3
    save("grey.png", [200] * 3 + [7] * 3 + [50] * 3)
    assert_same(pixels_of("grey.png"), np.asarray(Image.open("grey.png").convert("L")))
    save("mask0.png", [0, 0, 0, 255, 0, 0, 0, 255, 0])
    save("mask1.png", [0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0, 255])
    assert "palette_indices" in codes("convert", "mask*.png", "a.zarr")
    assert_same(levels("a.zarr")[0], np.stack([places, places]))
    save("mask2.png", [0, 0, 0, 0, 255, 0, 255, 0, 0])
    assert codes("info", "mask*.png", status=1) == {"palettes_differ": ""}


def test_damaged_and_animated_files():
    Path("a").mkdir()
    for z in range(3):
        Image.fromarray(STACK[0, 0, z]).save(f"a/{z}.png")
    run("info", "a")
    whole = Path("a/1.png").read_bytes()
    flipped = whole[:100] + bytes([whole[100] ^ 1]) + whole[101:]
    for content, cause in [(whole[:-40], "truncated"), (b"", "truncated"), (flipped, "damaged")]:
        Path("a/1.png").write_bytes(content)
        assert f"1.png: the PNG file is {cause}" in refusal("convert", "a", "a.zarr")
    frames = [Image.fromarray(plane) for plane in noise((2, 9, 11), "uint8")]
    frames[0].save("movie.png", save_all=True, append_images=frames[1:])
    assert "animated" in refusal("info", "movie.png")
