"""Making what has newly appeared stand out, while the probe stands still."""

import cv2
import numpy as np

from needlesight.core.mapping import Mapping

_GAIN = 1.5
_MOST_NOISE, _MOST_CHANGED = 0.15, 0.02  # as shares of the greys' deviation, and of the pixels
_FORGETTING = 0.02  # a frame


class Novelty:
    """Tissue that stays put is a backdrop, and a needle is what brightens against it. A moving probe turns this off."""

    def __init__(self) -> None:
        self._backdrop: np.ndarray | None = None
        self._view: Mapping | None = None

    def heightened(self, image: np.ndarray, view: Mapping) -> np.ndarray:
        if self._backdrop is None or view != self._view:
            self._backdrop, self._view = image.astype(np.float32), view
            return image
        backdrop = cv2.convertScaleAbs(self._backdrop)
        difference = cv2.absdiff(image, backdrop)
        noise = cv2.mean(difference)[0]
        changed = cv2.countNonZero(cv2.threshold(difference, max(4.5 * noise, 6), 1, cv2.THRESH_BINARY)[1]) / image.size
        # A needle changes a few pixels much. A moving probe changes all of them, and moving tissue too many.
        unrest = max(noise / (cv2.meanStdDev(backdrop)[1].item() + 1) / _MOST_NOISE, changed / _MOST_CHANGED)
        stillness = min(3 * (1 - unrest), 1)
        cv2.accumulateWeighted(image, self._backdrop, _FORGETTING)
        if stillness <= 0:
            return image
        new = cv2.addWeighted(image, 1, backdrop, -1, -2.5 * noise)
        return cv2.addWeighted(image, 1, new, _GAIN * stillness, 0)
