"""Searching a still several times: the inputs for it, and the mean of the answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from needlesight.core import model
from needlesight.core.mapping import Mapping
from needlesight.core.needle import Needle
from needlesight.planar.augmented_inputs import close_up, mirror_image
from needlesight.planar.averaging import averaged, mean_probability
from needlesight.planar.detector import Detection
from needlesight.planar.preprocessing import NetworkInput

pixels = st.integers(4, model.SIZE - 6)


def found(tip_x, probability, tail_x=0.0, **further):
    return Detection(((tail_x, 50.0), (tip_x, 50.0)), np.eye(2), probability, **further)


@given(pixels, pixels, st.floats(1.1, 2.2), st.booleans())
def test_a_close_up_shows_the_tip_where_its_mapping_says(x, y, zoom, mirror):
    image = np.zeros((model.SIZE, model.SIZE), np.uint8)
    image[y, x] = 255
    shown = NetworkInput(image, Mapping(), from_left=True, reference=image)
    if mirror:
        shown = mirror_image(shown)
    near = close_up(shown, shown.to_view.inverse.needle(Needle((x, y), (0, 0))), zoom)

    row, column = np.unravel_index(near.image.argmax(), image.shape)
    assert near.to_view((column, row)) == pytest.approx((x, y), abs=0.5)
    assert np.array_equal(near.reference, near.image)
    assert near.from_left == (not mirror)


def test_one_search_is_its_own_mean():
    mean = averaged([[found(100, 0.2), found(160, 0.7)]], [], 0.9)
    assert [each.needle.tip[0] for each in mean] == pytest.approx([160, 100])
    assert [each.probability for each in mean] == pytest.approx([0.7, 0.2])


def test_a_needle_that_another_search_denies_is_in_doubt():
    assert mean_probability([[found(100, 0.95)], [found(100, 0.05)]]) == pytest.approx(0.5)


def test_a_close_up_moves_the_tip_widens_its_deviation_and_leaves_the_tail():
    (mean,) = averaged([[found(100, 0.9)]], [[found(104, 0.9, tail_x=60)]], 0.9)
    assert mean.needle == Needle((102, 50), (0, 50))
    assert np.diag(mean.tip_covariance) == pytest.approx([5, 1])


def test_searches_that_disagree_give_both_tips():
    mean = averaged([[found(100, 0.9)]], [[found(130, 0.9)]], 0.9)
    assert [each.probability for each in mean] == pytest.approx([0.45, 0.45])


def test_the_edge_of_a_close_up_is_no_tip():
    (mean,) = averaged([[found(100, 0.9)]], [[found(140, 0.9, tip_in_view=False)]], 0.9)
    assert (mean.needle.tip[0], mean.probability) == pytest.approx((100, 0.9))
