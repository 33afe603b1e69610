"""From a volume to a tip: take out the tissue's motion, search near the prediction, then wider."""

import math
from dataclasses import replace

import numpy as np

from needlesight.core.insertion import CHI2_95
from needlesight.core.volume import Volume
from needlesight.spatial.advance import Advance, AdvanceFinder
from needlesight.spatial.background import BackgroundModel
from needlesight.spatial.observer import Observer, TipMeasurement
from needlesight.spatial.profile import profile_tip
from needlesight.spatial.registration import Registration
from needlesight.spatial.search_box import SearchBox
from needlesight.spatial.segmentation import Segmentation, Settings, centroid_tip, tube_path
from needlesight.spatial.tissue_motion import TissueMotion

_ELSEWHERE_MM = 3.0  # from an advancing needle, past which the measured tip is something else
_SAME_WAY = math.cos(math.radians(60))  # no needle turns by more than this unseen
# A lost needle is sought this far from the expected path at first, and ever further.
_ASIDE_MM = 12.0
_AHEAD_MM = 15.0
_WIDENING_MM_S = 3.0


class VolumeMeasurer:
    """Measures one volume after another. The observer that it is given is in the tissue's frame.

    Attributes:
        motion: of the tissue at the tip.
        segmentation: of the last volume, in that volume's own frame.
    """

    def __init__(self, settings: Settings) -> None:
        self.motion = TissueMotion()
        self.segmentation: Segmentation | None = None
        self._settings = settings
        self._registration = Registration()
        self._background = BackgroundModel()
        self._finder = AdvanceFinder()
        self._confirmed_s: float | None = None  # when the tip last was, or else the first time

    def measure(
        self, volume: Volume, time_s: float, observer: Observer
    ) -> tuple[Observer, TipMeasurement | None]:
        """The observer after this volume, and the tip that it showed."""
        self.segmentation = None
        if self._settings.method == "paper":
            measured = self._centroid_tip(volume, observer)
            return observer.after_measurement(measured), measured

        focus_mm = _focus(volume, observer)
        self._follow_tissue(volume, time_s, focus_mm)
        displacement_mm = self.motion.at(time_s).mean_mm
        steadied = volume.shifted(-displacement_mm) if self.motion.moves else volume
        first_to_steadied = self._registration.first_to_last
        first_to_steadied[:3, 3] -= displacement_mm
        # In still tissue the background's own fit takes up what little motion there is.
        self._background.first_to_now = first_to_steadied if self.motion.moves else None

        after, measured = self._search(steadied, time_s, observer, first_to_steadied)

        if after.placed:
            self._background.remember(steadied, after)
        if after.restarts > observer.restarts:
            focus_mm = _focus(volume, after)
        beam = after.setup.beam_at(focus_mm)
        self._registration.renew(volume, time_s, focus_mm, after.heading, beam)
        if self.segmentation and self.motion.moves:
            self.segmentation = self.segmentation.shifted(displacement_mm)
        return after, measured

    def _centroid_tip(self, volume: Volume, observer: Observer) -> TipMeasurement | None:
        path_mm = tube_path(observer, self._settings)
        box = volume.around(path_mm, self._settings.tube_radius_mm)
        if box is None:
            return None
        self.segmentation = Segmentation(box, path_mm, self._settings)
        return centroid_tip(self.segmentation.needle_mm, observer, self._settings)

    def _follow_tissue(self, volume: Volume, time_s: float, focus_mm: np.ndarray) -> None:
        displacement_mm = self._registration.measure(volume, time_s, focus_mm)
        if not self.motion.history:
            self.motion = self.motion.after(time_s, np.zeros(3))
        elif displacement_mm is not None:
            self.motion = self.motion.after(time_s, displacement_mm)

    def _search(
        self, volume: Volume, time_s: float, observer: Observer, first_to_now: np.ndarray
    ) -> tuple[Observer, TipMeasurement | None]:
        """Near the prediction; and, unless that confirms the tip, for an advance anywhere."""
        measured = None
        if observer.placed:
            measured = self._tip_near(volume, time_s, observer, self._background)
        after = observer.after_measurement(measured)
        if self._confirmed_s is None or after.confirmed:
            self._confirmed_s = time_s
        if after.confirmed:
            self._finder = AdvanceFinder()
            return after, measured
        box = _wide_box(volume, after, unconfirmed_s=time_s - self._confirmed_s)
        advance = self._finder.update(box, time_s, first_to_now) if box else None
        if advance and (after.misses or math.dist(advance.tip_mm, after.tip) > _ELSEWHERE_MM):
            return self._restarted(volume, time_s, observer, advance) or (after, measured)
        return after, measured

    def _tip_near(
        self, volume: Volume, time_s: float, observer: Observer, background: BackgroundModel
    ) -> TipMeasurement | None:
        motion_covariance = self.motion.at(time_s).covariance
        path_mm = tube_path(observer, self._settings)
        search = SearchBox(observer, volume, motion_covariance)
        margin_mm = max(self._settings.tube_radius_mm, search.margin_mm)
        points_mm = np.concatenate([path_mm, search.centres_mm])
        # A copy, since the caller may reuse the volume before asking for the segmentation.
        box = volume.around(points_mm, margin_mm, volume.sampled_dtype)
        if box is None:
            return None
        self.segmentation = Segmentation(box, path_mm, self._settings)
        measured = profile_tip(box, search, background)
        if measured is None:
            return None
        # With no tissue to take away, a bright streak passes for a needle. So it has to be where
        # one is expected.
        if background.is_empty and observer.mahalanobis_sq(measured) > CHI2_95:
            return None
        return replace(measured, covariance=measured.covariance + motion_covariance)

    def _restarted(
        self, volume: Volume, time_s: float, observer: Observer, advance: Advance
    ) -> tuple[Observer, TipMeasurement] | None:
        """Start again from an advance, if what is there has a needle's shape too."""
        if observer.placed and advance.heading @ observer.heading < _SAME_WAY:
            return None
        trial = observer.restarted_at(advance.tip_mm, advance.heading, advance.advanced_mm)
        background = BackgroundModel(self._background.first_to_now)
        background.keep(advance.earlier, trial.shaft.length - advance.advanced_mm)
        measured = self._tip_near(volume, time_s, trial, background)
        after = trial.after_measurement(measured)
        if measured is None or after.misses:
            return None
        self._background = background
        return after, measured


def _focus(volume: Volume, observer: Observer) -> np.ndarray:
    """Where the tissue's motion is measured: at the tip, or as near to it as the volume reaches."""
    if not observer.placed:
        return volume.to_mm(volume.last_index / 2)
    return volume.to_mm(volume.nearest_index(observer.tip))


def _wide_box(volume: Volume, observer: Observer, unconfirmed_s: float) -> Volume | None:
    """A float32 copy of the part where a lost needle may be."""
    if not observer.placed:
        return volume.as_float32()
    widening_mm = _WIDENING_MM_S * unconfirmed_s
    distances_mm = np.linspace(0, observer.shaft.length + _AHEAD_MM + widening_mm, 4)
    return volume.around(observer.path(distances_mm), _ASIDE_MM + widening_mm)
