import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from needlesight.core import model
from needlesight.planar.decoding import Candidates, decode

LEVEL = (127.5, 100, 1, 0)


def belief(tips, line=LEVEL, aside=0.0):
    """`tips` gives the log odds at some stations."""
    strips = np.zeros((1, model.CHANNELS, model.STATIONS), np.float32)
    strips[0, model.TIP], strips[0, model.SHAFT_ASIDE] = -40, aside
    strips[0, model.TIP, list(tips)] = list(tips.values())
    strips[0, model.SHAFT] = np.where(model.ALONG > -128, 9, -9)
    return Candidates(np.array([line], np.float32), strips)


def test_two_tips_on_one_shaft_are_two_detections():
    found = decode(belief({40: np.log(3), 60: np.log(6)}))
    assert [each.probability for each in found] == pytest.approx([0.6, 0.3])
    assert [each.needle.tip[0] for each in found] == pytest.approx(127.5 + model.ALONG[[60, 40]])


@given(st.floats(-10, 10))
def test_the_shaft_follows_a_bow(sag):
    def wall(along):
        share = (model.ALONG[60] - along) / (model.ALONG[60] + 126)
        return 4 * sag * share * (1 - share)

    x, y = np.array(decode(belief({60: 5}, aside=wall(model.ALONG)))[0].shaft).T
    assert np.abs(y - 100 - wall(x - 127.5)).max() < 0.8
    assert len(x) > 2 or abs(sag) < 1.2
