import numpy as np
import pytest
import voxmill as vm
from hypothesis import given
from hypothesis import strategies as st
from matching_reference import ball, rotate
from scipy import ndimage
from scipy.spatial import ConvexHull, cKDTree
from scipy.spatial.transform import Rotation
from support import assert_same, noise


def both_signs(matrices):
    quaternions = Rotation.from_matrix(matrices).as_quat()
    return np.concatenate([quaternions, -quaternions])


def covering_radius(matrices):
    """Exact: the deepest holes are over the facets of the hull."""
    offsets = ConvexHull(both_signs(matrices), qhull_options="QJ").equations[:, -1]
    return 2 * np.degrees(np.arccos(-offsets.max()))


@pytest.mark.parametrize(
    ("step", "karney"),
    [
        (62.8, 24),
        (44.48, 60),
        (38.45, 216),
        (27.78, 360),
        (20.83, 648),
        (16.3, 1992),
        (9.7, 7416),
        (6.6, 27672),
    ],
)
def test_the_step_is_a_covering_radius_with_few_members(step, karney):
    rotations = vm.rotation_set(step)
    assert len(rotations) <= 1.25 * karney
    assert covering_radius(rotations) <= step + 1e-4
    assert_same(rotations[0], np.eye(3))
    np.testing.assert_allclose(
        rotations @ rotations.mT, np.broadcast_to(np.eye(3), rotations.shape), atol=1e-12
    )


def relion_group(name):
    def fold(n, *axis):
        return Rotation.from_rotvec(2 * np.pi / n * np.array(axis) / np.linalg.norm(axis))

    generators = {
        "C2": [fold(2, 0, 0, 1)],
        "C8": [fold(8, 0, 0, 1)],
        "D3": [fold(3, 0, 0, 1), fold(2, 1, 0, 0)],
        "T": [fold(3, 0, 0, 1), fold(2, 0, 0.816496, 0.577350)],
        "O": [fold(3, 1, 1, 1), fold(4, 0, 0, 1)],
        "I": [
            fold(2, 0, 0, 1),
            fold(5, 0.525731114, 0, 0.850650807),
            fold(3, 0, 0.356822076, 0.934172364),
        ],
    }[name]
    group = [Rotation.identity()]
    for member in group:
        for product in (member * generator for generator in generators):
            if all((product * known.inv()).magnitude() > 0.01 for known in group):
                group.append(product)
    return np.array([member.as_matrix() for member in group])


@pytest.mark.parametrize("name", ["C2", "C8", "D3", "T", "O", "I"])
def test_a_symmetry_reduces_the_set_and_keeps_the_radius(name):
    group = relion_group(name)
    reduced = vm.rotation_set(15, name)
    assert len(reduced) * len(group) < 1.6 * 2700
    assert_same(reduced[0], np.eye(3))
    assert covering_radius((reduced[:, None] @ group).reshape(-1, 3, 3)) <= 15.001


@pytest.mark.parametrize("symmetry", ["C1", "C8"])
@pytest.mark.parametrize("axis", [(0, 0, 1), (1, -2, 0)])
def test_a_cone(axis, symmetry):
    rotations = vm.rotation_set(15, symmetry, cone=40, cone_axis=axis)
    direction = np.array(axis) / np.linalg.norm(axis)
    assert np.degrees(np.arccos((rotations[:, :, 2] @ direction).min())) < 41.6
    assert len(rotations) < 700 / int(symmetry[1]) ** 0.8
    probes = Rotation.random(200000, 0).as_matrix()
    probes = probes[probes[:, :, 2] @ direction > np.cos(np.radians(40))]
    if symmetry != "C1":
        rotations = (rotations[:, None] @ relion_group(symmetry)).reshape(-1, 3, 3)
    chords, _ = cKDTree(both_signs(rotations)).query(Rotation.from_matrix(probes).as_quat())
    assert 4 * np.degrees(np.arcsin(chords.max() / 2)) <= 15


def test_rotations_of_a_plane():
    angles = Rotation.from_matrix(vm.rotation_set(10, "C3", dimensions=2)).as_rotvec(degrees=True)
    np.testing.assert_allclose(angles, [[0, 0, a] for a in range(0, 120, 20)], atol=1e-9)


@given(
    st.lists(st.integers(2, 14), min_size=2, max_size=3),
    st.integers(0, 5),
    st.sampled_from(["box", "mass"]),
    st.sampled_from(["uint8", "float32", "float64"]),
    st.integers(0, 1000),
)
def test_rigid_transform_is_scipy(shape, order, centre, dtype, seed):
    random = np.random.default_rng(seed)
    array = random.uniform(1, 200, shape).astype(dtype)
    mask = ball(shape, 3)
    turn = (
        Rotation.random(rng=random)
        if len(shape) == 3
        else Rotation.from_euler("z", random.uniform(0, 7))
    )
    matrix = turn.as_matrix()[: len(shape), : len(shape)]
    shift = random.uniform(-2, 2, len(shape))
    found, moved = vm.rigid_transform(array, matrix, shift, order, centre, mask)
    about = ndimage.center_of_mass(array.astype(float)) if centre == "mass" else None
    # SciPy cuts its coefficients off 12 voxels outside, which shows at the highest orders.
    tolerance = 1e-3 if dtype != "float64" or order > 3 else 1e-6
    np.testing.assert_allclose(
        found, rotate(array, matrix, order, True, about, shift), atol=tolerance
    )
    np.testing.assert_allclose(moved, rotate(mask, matrix, order, False, about, shift), atol=1e-6)


def test_a_quarter_turn_takes_x_to_y():
    array = np.zeros((5, 8, 8), "float32")
    array[2, 4, 7] = 1
    assert (
        vm.rigid_transform(array, [[0, -1, 0], [1, 0, 0], [0, 0, 1]], order=1, out=array) is array
    )
    assert np.argwhere(array).tolist() == [[2, 7, 4]]


@pytest.mark.parametrize(
    ("words", "action"),
    [
        ("it mirrors", lambda a: vm.rigid_transform(a, np.diag([1, 1, -1]))),
        ("not a rotation", lambda a: vm.rigid_transform(a, 2 * np.eye(3))),
        ("about z", lambda a: vm.rigid_transform(a[0], np.diag([1, -1, -1]))),
        ("0 to 5", lambda a: vm.rigid_transform(a, np.eye(3), order=6)),
        ("one shape", lambda a: vm.rigid_transform(a, np.eye(3), mask=a[1:])),
        ("NaN", lambda a: vm.rigid_transform(a * np.nan, np.eye(3))),
        ("centre of mass", lambda a: vm.rigid_transform(0 * a, np.eye(3), centre="mass")),
        ("point group", lambda a: vm.rotation_set(20, "X2")),
        ("from 1 to 360", lambda a: vm.rotation_set(0)),
        ("only a symmetry Cn", lambda a: vm.rotation_set(20, "D2", cone=30)),
    ],
)
def test_refusals(words, action):
    with pytest.raises(vm.Error, match=words):
        action(noise((4, 5, 6), "float32"))
