import gzip
from pathlib import Path

import matching_reference as reference
import mrcfile
import numpy as np
import pytest
import voxmill as vm
from numpy.testing import assert_allclose
from scipy import ndimage
from simulator import RIBOSOME
from support import refusal, run

# How strongly each scatters electrons forwards, in angstroms: International Tables C, 4.3.1.1.
SCATTERING = {"H": 0.529, "C": 2.509, "N": 2.213, "O": 1.983, "S": 5.16, "P": 5.49}


def atoms_of(path):
    lines = [line for line in path.read_text().splitlines() if line.startswith(("ATOM", "HETATM"))]
    places = np.array([[line[30:38], line[38:46], line[46:54]] for line in lines], float)
    return places, np.array(
        [SCATTERING[line[76:78].strip()] * float(line[54:60]) for line in lines]
    )


def gaussians(places, weights, side, size, resolution):
    deviation = resolution * np.sqrt(2 * np.log(2)) / (2 * np.pi)
    offsets = (places - np.average(places, 0, weights)).T[..., None] - (
        np.arange(side) - side // 2
    ) * size
    x, y, z = np.exp(-((offsets / deviation) ** 2) / 2)
    density = np.einsum("a,az,ay,ax->zyx", weights, z, y, x, optimize=True)
    return density / density.max()


@pytest.mark.parametrize("name", ["5khe.pdb", "5khe.cif", "5khe.cif.gz"])
def test_a_model_is_a_gaussian_for_each_atom(data, name):
    text = (data / "cryo/pdb" / name.removesuffix(".gz")).read_bytes()
    Path("model").write_bytes(gzip.compress(text) if name.endswith("gz") else text)
    said = run("template", "model", "t.mrc", "--voxel-size", 3, "--lowpass", 18, "--box", 33).stderr
    assert "1599 atoms, with their centroid at (-0.875, 29.917, -2.570)" in said
    with mrcfile.open("t.mrc") as made:
        assert made.voxel_size.x == pytest.approx(3)
        expected = gaussians(*atoms_of(data / "cryo/pdb/5khe.pdb"), 33, 3, 18)
        assert_allclose(made.data, expected, atol=5e-3)


def test_an_assembly_is_made_of_its_copies(data):
    source = data / "cryo/pdb/5khe.pdb"
    turn = [[-1, 0, 0, 50], [0, -1, 0, 60], [0, 0, 1, 0]]
    rows = "".join(
        f"REMARK 350   BIOMT{i + 1}   2{a:10.6f}{b:10.6f}{c:10.6f}{d:15.5f}\n"
        for i, (a, b, c, d) in enumerate(turn)
    )
    lines = source.read_text().splitlines(keepends=True)
    lines.insert(max(i for i, line in enumerate(lines) if "BIOMT3" in line) + 1, rows)
    Path("two.pdb").write_text("".join(lines), newline="\r\n")
    places, weights = atoms_of(source)
    both = np.vstack([places, places * [-1, -1, 1] + [50, 60, 0]]), np.tile(weights, 2)
    for assembly, atoms in ((None, both), (1, both), ("none", (places, weights))):
        made, _ = vm.make_template("two.pdb", 5, box=32, lowpass=25, assembly=assembly)
        assert_allclose(made[...], gaussians(*atoms, 32, 5, 25), atol=5e-3)
    assert "Choose from 1, none" in refusal(
        "template", "two.pdb", "t.mrc", "--voxel-size", 5, "--assembly", 7
    )


def test_a_map_is_centred_resampled_and_low_passed(data):
    places, weights = atoms_of(data / "cryo/pdb/5khe.pdb")
    fine = np.roll(gaussians(places, weights, 64, 2, 12), (5, -7, 3), (0, 1, 2)) + 0.3
    expected = gaussians(places, weights, 24, 4.7, np.hypot(12, 20))
    volume = vm.asvolume(fine, scale=0.2, unit="nm")
    assert_allclose(vm.make_template(volume, 4.7, box=24, lowpass=20)[0][...], expected, atol=3e-3)
    other = vm.make_template(volume, 4.7, box=24, lowpass=20, invert=True, mirror=True)[0][...]
    assert_allclose(other[..., 1:], -expected[..., :0:-1], atol=3e-3)


@pytest.mark.parametrize("shape", ["sphere", "ellipsoid", "cylinder", "density"])
def test_masks_hold_the_particle_and_end_within_the_box(data, shape):
    density, mask = (v[...] for v in vm.make_template(data / RIBOSOME, 13, mask_shape=shape))
    assert_allclose(ndimage.center_of_mass(np.maximum(density, 0)), len(mask) // 2, atol=0.25)
    assert np.mean(mask[density > 0.15] == 1) > 0.995
    assert mask.min() == 0
    assert (
        max(face.max() for axis in range(3) for face in np.moveaxis(mask, axis, 0)[[0, -1]]) < 0.1
    )
    assert abs(np.diff(mask)).max() < 0.55


def test_masks_of_a_given_size(data):
    def mask(shape, size):
        return vm.make_template(
            data / RIBOSOME, 10, box=48, mask_shape=shape, mask_size=size, mask_edge=40
        )

    def soft(outside):
        return (1 + np.cos(np.pi * np.clip(outside / 4, 0, 1))) / 2

    z, y, x = np.indices((48,) * 3) - 24
    assert_allclose(mask("sphere", 120)[1][...], soft(np.sqrt(x**2 + y**2 + z**2) - 12), atol=1e-6)
    outside = np.hypot(np.maximum(abs(z) - 5, 0), np.maximum(np.hypot(x, y) - 15, 0))
    assert_allclose(mask("cylinder", (50, 150))[1][...], soft(outside), atol=1e-6)
    inside = (z / 5.1) ** 2 + (y / 10.1) ** 2 + (x / 15.1) ** 2 <= 1
    assert (mask("ellipsoid", (51, 101, 151))[1][...] == 1)[inside].all()
    density, follows = (v[...] for v in mask("density", 15))
    assert_allclose(follows, soft(ndimage.distance_transform_edt(density < 0.15) - 1.5), atol=1e-6)


def test_match_takes_a_model(data):
    particle = gaussians(*atoms_of(data / "cryo/pdb/5khe.pdb"), 21, 5, 14)
    tomogram, turn = np.random.default_rng(0).normal(0, 0.05, (40, 40, 40)), vm.rotation_set(40)[17]
    reference.plant(tomogram, -particle, turn, (18, 21, 20))
    vm.asvolume(tomogram.astype("float32"), scale=5, unit="angstrom").write("t.mrc")
    run("match", "t.mrc", data / "cryo/pdb/5khe.cif", "out", "--angular-step", 40, "--invert")
    (pick,) = vm.open_match("out").pick(1, refine=True)
    assert_allclose([pick["z"], pick["y"], pick["x"]], (18, 21, 20), atol=0.1)
    assert pick["score"] > 0.8


def test_refusals(data):
    model = data / "cryo/pdb/5khe.cif"
    assert "voxel size" in refusal("template", model, "t.mrc", status=2)
    flags = ("--voxel-size", 5)
    Path("cut.cif").write_bytes(model.read_bytes()[:150000])
    assert refusal("template", "cut.cif", "t.mrc", *flags).startswith("voxmill: cut.cif: ")
    Path("empty.pdb").write_text("HEADER    NOTHING\nEND\n")
    assert "no atoms" in refusal("template", "empty.pdb", "t.mrc", *flags)
    assert "memory" in refusal("template", model, "t.mrc", "--voxel-size", 0.001)
    mrcfile.write("map.mrc", reference.chiral_particle(16))
    assert "--map-voxel-size" in refusal("template", "map.mrc", "t.mrc", *flags)
    flags += ("--map-voxel-size", 4)
    assert "three files" in refusal("template", "map.mrc", "./map.mrc", *flags, "--overwrite")
    run("template", "map.mrc", "t.mrc", *flags)
    for given in ("map.mrc", reference.chiral_particle(16).astype("float32")):
        assert_allclose(vm.make_template(given, 5, map_voxel_size=4)[0][...], mrcfile.read("t.mrc"))
    assert "t.mrc: it exists" in refusal("template", "map.mrc", "u.mrc", *flags, "--mask", "t.mrc")
