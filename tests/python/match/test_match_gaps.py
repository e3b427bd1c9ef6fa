"""Where mcc compares only a part of the template, noise scores higher and is still not picked."""

import numpy as np
import pytest
import voxmill as vm
from matching_reference import chiral_particle, plant
from support import edit_attributes

SHAPE = (40, 64, 64)
Z, Y, X = np.indices(SHAPE)
KEPT = {"slab": (Z >= 13) & (Z < 27), "bars": X % 32 < 20, "half": Y < 30}


def search(tomogram, **options):
    volume = vm.asvolume(tomogram.astype("float32"), scale=10, unit="angstrom")
    return vm.match(volume, chiral_particle(15), angular_step=60, score="mcc", **options)


@pytest.mark.parametrize("kept", KEPT)
def test_noise_beside_gaps_gives_the_false_alarms_asked_for(kept):
    tomogram = np.random.default_rng(1).normal(size=SHAPE)
    masked = search(tomogram, target_mask=KEPT[kept])
    holed = search(np.where(KEPT[kept], tomogram, np.nan))
    assert len(masked.pick(false_alarms=3)) <= 6
    assert masked.pick(false_alarms=100).tolist() == holed.pick(false_alarms=100).tolist()


def test_particles_within_and_across_the_mask_s_edge_are_picked_from_the_folder():
    tomogram = np.random.default_rng(2).normal(size=SHAPE)
    particle = chiral_particle(15)
    places = [(20, 16, 16), (25, 44, 44)]
    for place in places:
        plant(tomogram, 3 * particle / particle.max(), np.eye(3), place)
    search(tomogram, target_mask=KEPT["slab"], output="out")
    apart = {"min_distance": 120}  # beyond the side lobes
    found = search(tomogram, target_mask=KEPT["slab"], output="out", overwrite=True).pick(**apart)
    assert sorted(np.round(found[["z", "y", "x"]].tolist()).tolist()) == np.array(places).tolist()
    assert vm.open_match("out").pick(**apart).tolist() == found.tolist()
    edit_attributes("out/match.json", lambda record: record.pop("gap_variance"))
    with pytest.warns(vm.VoxmillWarning) as caught:
        assert len(vm.open_match("out").pick(**apart)) > len(found)
    assert "no_map_of_gaps" in {warning.message.code for warning in caught}
