import numpy as np
import pytest

from needlesight.core import model
from needlesight.planar.decoding import Candidates, decode, pooled


def test_a_belief_that_the_mirror_image_does_not_share_is_halved():
    def belief(line, log_odds):
        strips = np.zeros((1, model.CHANNELS, model.STATIONS), np.float32)
        strips[0, model.TIP], strips[0, model.TIP, 50], strips[0, model.SHAFT_ASIDE] = -40, log_odds, 9 * line[2]
        return Candidates(np.array([line], np.float32), strips)

    direct, in_mirror = (127.5, 100, 1, 0), (127.5, 100, -1, 0)
    alone = decode(belief(direct, 2))
    for log_odds, share in ((2, 1), (-40, 0.5)):
        assert decode(pooled(belief(direct, 2), belief(in_mirror, log_odds))).confidence == pytest.approx(
            share * alone.confidence
        )
    assert decode(pooled(belief(direct, -40), belief(in_mirror, 2))).needle.tip == pytest.approx(alone.needle.tip)
