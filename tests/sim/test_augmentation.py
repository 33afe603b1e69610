"""A label must go wherever its pixels go."""

import numpy as np
import pytest

from needlesight.core import model
from needlesight.core.needle import Needle
from needlesight.sim.augmentation import at_any_zoom
from needlesight.sim.example import Example


def test_a_magnified_example_keeps_its_tip_in_view_and_its_label_on_it():
    rng = np.random.default_rng(0)
    zooms = []
    for _ in range(100):
        x, y = rng.integers(6, model.SIZE - 7, 2).tolist()
        image = np.zeros((model.SIZE, model.SIZE), np.uint8)
        image[y, x] = 255
        before = Example(image, Needle((x, y), (0, 0)), reference=image, sag=2.0)
        after = at_any_zoom(rng, before)

        row, column = np.unravel_index(after.image.argmax(), image.shape)
        assert after.tip_in_view
        assert after.needle.tip == pytest.approx((column, row), abs=0.6)
        assert np.array_equal(after.reference, after.image)
        zooms.append(after.needle.length / before.needle.length)
        assert after.sag == pytest.approx(2 * zooms[-1])
    assert min(zooms) == 1 and max(zooms) > 1.8
