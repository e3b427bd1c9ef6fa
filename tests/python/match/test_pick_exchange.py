"""Picks go to and come from other programs: as JSON, without angles, and with their own columns."""

import json
from pathlib import Path

import dynamotable
import mrcfile
import numpy as np
import pandas as pd
import pytest
import starfile
import voxmill as vm
from matching_reference import chiral_particle, degrees_between, from_relion, plant
from numpy.testing import assert_allclose
from scipy import ndimage
from scipy.spatial.transform import Rotation
from support import codes, refusal, run

SHAPE = (24, 28, 44)
PLACES = np.array([[11.0, 14, 12], [32, 13, 11]])  # x, y, z
ANGLES = np.array([[40.0, 70, -120], [-150, 115, 30]])
# This is how copick and the portal turn RELION's angles into their matrices.
TURNS = Rotation.from_euler("ZYZ", ANGLES, degrees=True).inv()
CENTRED = [f"rlnCenteredCoordinate{axis}Angst" for axis in "XYZ"]
CORNER = [f"rlnCoordinate{axis}" for axis in "XYZ"]
ORIGIN = [f"rlnOrigin{axis}Angst" for axis in "XYZ"]
EULER = [f"rlnAngle{name}" for name in ("Rot", "Tilt", "Psi")]
FRAME = [f"rlnTomoSubtomogram{name}" for name in ("Rot", "Tilt", "Psi")]
REFINE = ("refine", "TS_01.mrc", "t.mrc")


@pytest.fixture(autouse=True)
def files():
    particle = ndimage.gaussian_filter(chiral_particle(16), 0.8)
    tomogram = np.random.default_rng(0).normal(0, 0.02 * particle.max(), SHAPE)
    for place, turn in zip(PLACES, TURNS):
        plant(tomogram, particle, turn.as_matrix(), place[::-1].astype(int))
    mrcfile.write("TS_01.mrc", np.float32(tomogram), voxel_size=10)
    mrcfile.write("t.mrc", np.float32(particle), voxel_size=10)


def picks(angles=ANGLES):
    fields = [(name, float) for name in ("x", "y", "z", "rot", "tilt", "psi", "score")]
    return np.array([(*place, *own, 0.5) for place, own in zip(PLACES, angles)], fields)


def assert_found(found):
    found = vm.read_picks(found, "TS_01.mrc") if isinstance(found, str) else found
    assert_allclose(found[["x", "y", "z"]].tolist(), PLACES, atol=0.2)
    for pick, turn in zip(found, TURNS):
        assert degrees_between(from_relion(*pick[["rot", "tilt", "psi"]]), turn.as_matrix()) < 4


def location(values):
    return dict(zip("xyz", map(float, values)))


def copick(points, **more):
    names = {"pickable_object_name": "ribosome", "user_id": "ann", "session_id": "7"}
    Path("p.json").write_text(json.dumps(names | {"run_name": "TS_01", "points": points} | more))


def test_copick_s_json_and_the_portal_s_ndjson_are_written():
    vm.write_picks("voxmill_0_ribosome.json", [("TS_01.mrc", picks())])
    written = json.loads(Path("voxmill_0_ribosome.json").read_text())
    points = written.pop("points")
    assert written == {
        "pickable_object_name": "ribosome",
        "user_id": "voxmill",
        "session_id": "0",
        "run_name": "TS_01",
        "voxel_spacing": 10,
        "unit": "angstrom",
        "trust_orientation": True,
    }
    vm.write_picks("p.ndjson", [("TS_01.mrc", picks())])
    lines = [json.loads(line) for line in Path("p.ndjson").read_text().splitlines()]
    for point, line, place, turn in zip(points, lines, PLACES, TURNS, strict=True):
        assert (point["location"], line["location"]) == (location(10 * place), location(place))
        assert (point["score"], point["instance_id"], line["type"]) == (0.5, 0, "orientedPoint")
        whole = np.eye(4)
        whole[:3, :3] = turn.as_matrix()
        assert_allclose(point["transformation_"], whole, atol=1e-12)
        assert_allclose(line["xyz_rotation_matrix"], turn.as_matrix(), atol=1e-12)
    for path in ("voxmill_0_ribosome.json", "p.ndjson"):
        assert_allclose(vm.read_picks(path, "TS_01.mrc").tolist(), picks().tolist())
        vm.write_picks(path, [("TS_01.mrc", picks()[:0])], overwrite=True)
        assert len(vm.read_picks(path, "TS_01.mrc")) == 0


def test_each_tomogram_of_a_batch_gets_its_own_file():
    Path("TS_02.mrc").write_bytes(Path("TS_01.mrc").read_bytes())
    vm.match_all(["TS_01.mrc", "TS_02.mrc"], "t.mrc", "out", rotations=TURNS.as_matrix())
    assert "{name}" in refusal("pick", "out", "all.json", "--format", "copick", status=2)
    path = "runs/{name}/Picks/voxmill_0_ribosome.json"
    run("pick", "out", path, "--format", "copick", "--count", 2)
    for name in ("TS_01", "TS_02"):
        assert_found(np.sort(vm.read_picks(path.format(name=name), f"{name}.mrc"), order="x"))
    with pytest.raises(vm.Error, match="none of TS_02"):
        vm.read_picks(path.format(name="TS_01"), "TS_02.mrc")
    Path(path.format(name="TS_01")).unlink()
    assert "TS_02" in refusal("pick", "out", path)


def test_copick_s_shifts_units_and_doubted_angles():
    matrix = [[1, 0, 0, 1], [0, 1, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1]]
    point = {"location": location([10, 10, 10]), "transformation_": matrix}
    copick([point], unit="nanometer", trust_orientation=False)
    assert_allclose(vm.read_picks("p.json", "TS_01.mrc").tolist(), [(11, 12, 13, *[np.nan] * 3, 0)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            '{"location": {"x": 1, "y": 2, "z": 3}}\n{"location": {"x": 1, "y": 2}}',
            "line 2: .*location.z",
        ),
        ('{"location": {"x": 1, "y": 2, "z": 3}}\n\n{"location": {"x"', "line 3"),
        ('{"location": {"x": NaN, "y": 2, "z": 3}}', "not finite"),
        ('{"location": {"x": 1, "y": 2, "z": 3}, "xyz_rotation_matrix": [[1]]}', "3 x 3"),
        (
            '{"location": {"x": 1, "y": 2, "z": 3}, '
            '"xyz_rotation_matrix": [[-1, 0, 0], [0, 1, 0], [0, 0, 1]]}',
            "mirrors",
        ),
        ('{"pickable_object_name": "a", "unit": "voxel"}', "'voxel'"),
        ('{"name": "a project"}', "neither"),
        ("", "empty"),
    ],
)
def test_damaged_json_is_refused(text, cause):
    Path("p.json").write_text(text)
    with pytest.raises(vm.Error, match=f"p.json: .*{cause}"):
        vm.read_picks("p.json", "TS_01.mrc")


@pytest.mark.parametrize("path", ["p.star", "p.tsv", "p.json", "p.ndjson"])
def test_picks_without_angles_stay_without(path):
    bare = picks(np.full((2, 3), np.nan))
    vm.write_picks(path, [("TS_01.mrc", bare)])
    assert "nan" not in Path(path).read_text().lower()
    assert_allclose(vm.read_picks(path, "TS_01.mrc").tolist(), bare.tolist())


def test_a_table_cannot_hold_angles_for_only_some_picks():
    with pytest.raises(vm.Error, match="only 1 of the 2"):
        vm.write_picks("p.star", [("TS_01.mrc", picks([ANGLES[0], [np.nan] * 3]))])


def test_refining_finds_the_angles_that_a_file_lacks():
    points = [{"type": "point", "location": location(p + 0.8), "mine": [1]} for p in PLACES]
    Path("p.ndjson").write_text("\r\n".join(map(json.dumps, points)))
    assert "all_orientations" in codes(*REFINE, "p.ndjson", "out.ndjson")
    assert_found("out.ndjson")
    first = json.loads(Path("out.ndjson").read_text().splitlines()[0])
    assert (first["type"], first["mine"]) == ("orientedPoint", [1])


def test_refining_doubts_the_identity_that_copick_writes_by_default():
    plain = {"transformation_": np.eye(4).tolist(), "instance_id": 5}
    copick([{"location": location(10 * p - 8)} | plain for p in PLACES], trust_orientation=True)
    assert_found(vm.refine("TS_01.mrc", "t.mrc", "p.json", output="out.json"))
    assert_found("out.json")
    written = json.loads(Path("out.json").read_text())
    assert (written["user_id"], written["points"][1]["instance_id"]) == ("ann", 5)


def test_copick_s_default_score_is_not_said_to_fall():
    mrcfile.write(
        "noise.mrc", np.random.default_rng(1).normal(size=SHAPE).astype("f4"), voxel_size=10
    )
    matrix = np.eye(4)
    matrix[:3, :3] = TURNS[0].as_matrix()
    for score, warned in ((1.0, False), (0.99, True)):
        point = {"transformation_": matrix.tolist(), "score": score}
        copick([point | {"location": location(10 * p)} for p in PLACES], run_name="noise")
        said = codes("refine", "noise.mrc", "t.mrc", "p.json", "out.json", "--overwrite")
        assert ("scores_fell" in said) == warned


def test_refining_keeps_its_input_and_the_name_in_it():
    vm.write_picks("TS_01.star", [("TS_01.mrc", picks())], name="a.tomostar")
    Path("a.star").write_bytes(before := Path("TS_01.star").read_bytes())
    words = (*REFINE, "a.star", "--name", "a", "--overwrite")
    assert "it is the input" in refusal(*words, "{name}.star")
    assert Path("a.star").read_bytes() == before
    run(*words, "out.star")
    assert set(starfile.read("out.star").rlnTomoName) == {"a.tomostar"}


def test_refining_keeps_the_columns_and_blocks_of_a_star_file():
    frame = Rotation.from_euler("ZYZ", [10, 90, 25], degrees=True).inv()
    own = {"rlnTomoParticleName": ["TS_01/7", "a b"], "rlnClassNumber": [3, 1], "myNote": "#ü"}
    table = pd.DataFrame(own | {"rlnTomoName": "TS_01.tomostar", "rlnOpticsGroup": 1})
    table[CORNER] = (10 * PLACES + 6 + frame.apply([20, -10, 5])) / 2.5
    table[ORIGIN] = [20, -10, 5]
    table[FRAME] = [10, 90, 25]
    table[EULER] = (frame.inv() * TURNS).inv().as_euler("ZYZ", degrees=True) + 4
    blocks = {
        "general": {"rlnTomoSubTomosAre2DStacks": 1},
        "optics": pd.DataFrame({"rlnOpticsGroup": [1], "rlnTomoTiltSeriesPixelSize": 2.5}),
    }
    starfile.write(blocks | {"particles": table}, "p.star")
    Path("p.star").write_text(Path("p.star").read_text().replace("#ü", '"#ü"'))
    for flags in ((), ("--format", "relion4", "--tilt-pixel-size", 2), ("--format", "warp")):
        run(*REFINE, "p.star", "out.star", "--overwrite", *flags)
        assert_found("out.star")
    run(*REFINE, "p.star", "out.star", "--overwrite")
    written = starfile.read("out.star")
    assert written["general"] == blocks["general"]
    pd.testing.assert_frame_equal(written["optics"], blocks["optics"])
    same = [*own, "rlnTomoName", "rlnOpticsGroup", *FRAME]
    pd.testing.assert_frame_equal(written["particles"][same], table[same])
    changed = {*CENTRED, *ORIGIN, *EULER, "rlnAutopickFigureOfMerit"}
    assert set(written["particles"]) == {*same, *changed}
    assert not written["particles"][ORIGIN].any(axis=None)
    run(*REFINE, "p.star", "out.tsv")
    assert_found("out.tsv")
    assert pd.read_csv("out.tsv", sep="\t")[list(own)].equals(table[list(own)])
    assert "columns_not_kept" in codes(*REFINE, "p.star", "out.tbl")


def test_refining_keeps_the_columns_of_a_dynamo_table_and_a_spreadsheet():
    vm.write_picks("p.tbl", [("TS_01.mrc", picks(ANGLES + 3))])
    table = np.c_[np.loadtxt("p.tbl"), [[7.5], [8.5]]]
    table[:, [0, 3, 13, 19, 21]] = [[11, 0.5, -57, 4, 2], [15, -0.5, -57, 4, 3]]
    np.savetxt("p.tbl", table, "%g")
    run(*REFINE, "p.tbl", "out.tbl")
    assert_found("out.tbl")
    same = np.delete(np.arange(36), [3, 4, 5, 6, 7, 8, 9, 23, 24, 25])
    assert_allclose(np.loadtxt("out.tbl")[:, same], table[:, same])
    assert list(dynamotable.read("out.tbl").tag) == [11, 15]

    sheet = pd.DataFrame(np.c_[PLACES, ANGLES], columns=["x", "y", "z", "rot", "tilt", "psi"])
    sheet = sheet.assign(**{"Seen by": ["a; b", "c"], "depth": [1.5, 2.25]})
    sheet.to_csv("p.csv", sep=";", decimal=",", index=False)
    run(*REFINE, "p.csv", "out.star")
    assert starfile.read("out.star")[["Seen_by", "depth"]].values.tolist() == [
        ["a; b", 1.5],
        ["c", 2.25],
    ]
