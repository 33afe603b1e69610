"""Our network of format 1 as a detector. It takes one image, and no earlier frames."""

import cv2
import numpy as np

from needlesight.core import model
from needlesight.core.needle import Needle
from needlesight.planar.decoding import Candidates
from needlesight.planar.line_detector import LineDetector, line_of
from needlesight.planar.preprocessing import NetworkInput

_HEIGHTENING = 1.5  # times what has newly brightened, which is added to the image
_NEVER_LOG_ODDS = -20
# Of a still probe, at most:
_MOST_NOISE = 0.15  # the mean change, as a share of the grey levels' deviation
_MOST_CHANGED = 0.02  # the share of pixels that have changed much


class FormatOneDetector(LineDetector):
    """What has newly brightened is heightened in the image, and every frame is searched in full."""

    _uses_close_ups = False  # this network denies real needles that are magnified

    def candidates(self, shown: NetworkInput, known: Needle | None) -> Candidates:
        """As `LineDetector.candidates`, with no context."""
        image = shown.image
        if shown.reference is not None and shown.steer_deg is None:
            image = _heightened(image, shown.reference)
        hints = model.hints(shown.from_left, shown.steer_deg, False)[: model.HAS_EARLIER]
        lines, strips = self._file.network.run(
            ["lines", "strips"], image, hints=hints, known=line_of(known)
        )
        never_off_plane = np.full_like(strips[:, :1], _NEVER_LOG_ODDS)
        return Candidates(lines, np.concatenate([strips, never_off_plane], 1))


def _heightened(image: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    difference = cv2.absdiff(image, earlier)
    noise = cv2.mean(difference)[0]
    noise_share = noise / (cv2.meanStdDev(earlier)[1].item() + 1)
    changed_share = np.count_nonzero(difference > max(4.5 * noise, 6)) / image.size
    # A needle changes a few pixels much. A moving probe changes all, and moving tissue too many.
    motion = max(noise_share / _MOST_NOISE, changed_share / _MOST_CHANGED)
    stillness = min(max(3 * (1 - motion), 0), 1)
    brightened = cv2.addWeighted(image, 1, earlier, -1, -2.5 * noise)
    return cv2.addWeighted(image, 1, brightened, _HEIGHTENING * stillness, 0)
