import itertools

import numpy as np
import pytest
from scipy import ndimage

import needlesight as ns
from needlesight.spatial.interpolation import straighten
from needlesight.spatial.matching import best_shift


@pytest.mark.parametrize("seed", range(8))
def test_the_best_shift_is_the_one_that_trying_each_finds(seed):
    rng = np.random.default_rng(seed)
    voxels = rng.random(rng.integers(6, 12, 3), np.float32)
    indices = rng.integers(-2, 12, (60, 3))  # some lie outside
    values = rng.random(60)
    reach = rng.integers(0, 4, 3)
    margin = 12
    padded = np.pad(voxels, margin, constant_values=values.mean())

    def correlation(shift):
        i, j, k = (indices + shift + margin).T
        return np.corrcoef(padded[k, j, i], values)[0, 1]

    shifts = itertools.product(*(range(-most, most + 1) for most in reach))
    assert tuple(best_shift(voxels, indices, values, reach)) == max(shifts, key=correlation)


def test_samples_that_are_all_outside_still_give_a_shift_within_reach():
    voxels = np.ones((4, 4, 4), np.float32)
    for corner in (-30, 30):
        indices = corner + np.arange(12).reshape(4, 3)
        assert np.abs(best_shift(voxels, indices, np.arange(4.0), np.full(3, 2))).max() <= 2


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_straightening_interpolates_as_scipy_does_and_repeats_the_faces(dtype):
    rng = np.random.default_rng(3)
    volume = ns.Volume.from_array(rng.integers(256, size=(9, 14, 11)).astype(dtype), 1)
    centres, steps = rng.uniform(-2, 15, (20, 3)), rng.normal(size=(3, 3))
    across, beam = np.mgrid[-3:4, -3:4][..., None]
    places = centres[:, None, None] + across * steps[:, 1] + beam * steps[:, 0]
    expected = ndimage.map_coordinates(
        volume.voxels, np.moveaxis(places, -1, 0)[::-1], float, order=1, mode="nearest"
    )
    assert straighten(volume, centres, steps, 3) == pytest.approx(expected, abs=0.01)
