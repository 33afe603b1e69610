"""Our network as a detector: it proposes lines, and searches each for the shaft and its tip."""

from dataclasses import replace

import numpy as np

from needlesight.core import model
from needlesight.core.mapping import Mapping
from needlesight.core.needle import Needle
from needlesight.planar.augmented_inputs import close_up, mirror_image
from needlesight.planar.averaging import averaged, mean_probability
from needlesight.planar.decoding import Candidates, decode
from needlesight.planar.detector import Detection, View
from needlesight.planar.empty_frame import EmptyFrame, shows_nothing
from needlesight.planar.key_frame import KeyFrame, shows_plain_tip
from needlesight.planar.model_file import ModelFile
from needlesight.planar.preprocessing import NetworkInput, Preprocessor, normal_input

KEY_FRAME_EVERY_S = 0.3  # at least, so that a likelier needle elsewhere is noticed in time
_SAME_SHAFT_PX = 14.0  # in the network's pixels
_SAME_SHAFT_SLOPE = 0.1  # by which two readings of one shaft drift apart
_LEAST_RIVAL = 0.02  # of a plain tip's odds: a weaker one changes neither its track nor its radius
_RULED_OUT = 0.02  # a tip's probability, under which further searches would not bring it back
_MILD_ZOOM = 1.3  # of the close-up that has a say in whether there is a needle
_STRONG_ZOOM = 1.8  # of the one that only places the tip, as it may deny a needle that is thick
_SURE_BEYOND_BEAMS = 0.8  # the probability that a tip needs where steered beams cannot confirm it


class LineDetector:
    """A key frame is searched in full. While it shows a plain tip, the frames after it are
    searched along that needle's line alone, which takes an eighth of the time. While it shows
    nothing, the next few frames are searched only if they differ from it.

    Args:
        file: a model of our recipe.
        key_frame_every_s: the longest time between key frames. With 0, every frame is one.
    """

    _uses_close_ups = True

    def __init__(self, file: ModelFile, key_frame_every_s: float = KEY_FRAME_EVERY_S) -> None:
        self._file = file
        self._key_frame_every_s = key_frame_every_s
        self._preprocessor = Preprocessor()
        self._key_frames: dict[int, KeyFrame] = {}  # by pane
        self._empty_frames: dict[int, EmptyFrame] = {}
        self._searched_panes: set[int] = set()

    def reset(self) -> None:
        """Forget earlier views."""
        self._preprocessor.reset()
        self._key_frames.clear()
        self._empty_frames.clear()
        self._searched_panes.clear()

    def detect(self, view: View, expected: Needle | None) -> list[Detection]:
        """As `Detector.detect`."""
        shown = self._preprocessor(view)
        known = expected and shown.to_view.inverse.needle(expected)
        found = self._still_empty(view, shown) or self._search_strip(view, shown, known)
        found = found or self._search_in_full(view, shown, known)
        found = [detection.mapped(shown.to_view) for detection in found]
        if view.steered is not None and not found[0].tip_in_view and found[0].probability > 0.5:
            found[0] = self._beyond_the_beams(view, found[0])
        return found

    def candidates(self, shown: NetworkInput, known: Needle | None) -> Candidates:
        """Both stages. The line of `known`, a needle in the network's pixels, is searched too."""
        outputs = self._file.network.run(
            ["lines", "strips", "context"], **_inputs(shown), known=line_of(known)
        )
        return Candidates(*outputs)

    def _search_in_full(
        self, view: View, shown: NetworkInput, known: Needle | None
    ) -> list[Detection]:
        candidates = self.candidates(shown, known)
        found = decode(candidates)
        self._key_frames.pop(view.pane, None)
        self._empty_frames.pop(view.pane, None)
        if view.pane not in self._searched_panes:  # there is no other frame to lean on
            self._searched_panes.add(view.pane)
            found = self._search_again(shown, found)
        best = found[0]
        in_stream = shown.reference is not None
        if in_stream and candidates.context is not None and shows_plain_tip(found):
            key_frame = KeyFrame(view.time_s, shown, candidates.context, best.needle)
            self._key_frames[view.pane] = key_frame
        elif in_stream and self._key_frame_every_s and shows_nothing(found):
            self._empty_frames[view.pane] = EmptyFrame(view.time_s, shown, found)
        return found

    def _search_again(self, shown: NetworkInput, found: list[Detection]) -> list[Detection]:
        """`found`, averaged with the mirror image's and with close-ups of the likeliest needle.

        A look-alike seldom passes in them all, and a close-up places a tip more finely.
        """
        if found[0].probability < _RULED_OUT:
            return found
        direct = replace(shown, to_view=Mapping())
        whole = [found]
        other = direct
        if shown.steer_deg is None:
            other = mirror_image(direct)
            whole.append(self._search(other, None))
        found = averaged(whole, [], mean_probability(whole))
        if not (self._uses_close_ups and found[0].tip_in_view):
            return found
        mild = self._search_along(other, found[0].needle, _MILD_ZOOM)
        strong = self._search_along(direct, found[0].needle, _STRONG_ZOOM)
        return averaged(whole, [mild, strong], mean_probability([*whole, mild]))

    def _search_along(self, shown: NetworkInput, needle: Needle, zoom: float) -> list[Detection]:
        return self._search(close_up(shown, shown.to_view.inverse.needle(needle), zoom), needle)

    def _search(self, shown: NetworkInput, needle: Needle | None) -> list[Detection]:
        """Both stages. `needle` and the answer are in the pixels that `shown.to_view` leads to."""
        known = needle and shown.to_view.inverse.needle(needle)
        return [found.mapped(shown.to_view) for found in decode(self.candidates(shown, known))]

    def _still_empty(self, view: View, shown: NetworkInput) -> list[Detection] | None:
        empty = self._empty_frames.get(view.pane)
        return empty.found if empty and empty.applies_to(view.time_s, shown) else None

    def _search_strip(
        self, view: View, shown: NetworkInput, known: Needle | None
    ) -> list[Detection] | None:
        """None unless the key frame still holds, and the strip shows its needle plainly."""
        key_frame = self._key_frames.get(view.pane)
        if key_frame is None or known is None or not key_frame.applies_to(shown):
            return None
        if view.time_s - key_frame.time_s >= self._key_frame_every_s:
            return None
        lines = line_of(known)[None]
        (strips,) = self._file.refiner.run(
            ["strips"], **_inputs(shown), context=key_frame.context, lines=lines
        )
        found = decode(Candidates(lines, strips), _LEAST_RIVAL)
        return found if key_frame.confirms(found) else None

    def _beyond_the_beams(self, view: View, shaft: Detection) -> Detection:
        """Tilted beams miss one side of the normal frame, where their shaft's tip may yet show."""
        shown = normal_input(view)
        known = shown.to_view.inverse.needle(shaft.needle)
        best = decode(self.candidates(shown, known))[0]
        ahead, aside = known.offset_of(best.needle.tip)
        in_line = abs(aside) < _SAME_SHAFT_PX + _SAME_SHAFT_SLOPE * abs(ahead)
        continues = ahead > -_SAME_SHAFT_PX and in_line and known.is_parallel(best.needle)
        if continues and best.tip_in_view and best.probability >= _SURE_BEYOND_BEAMS:
            return replace(best.mapped(shown.to_view), probability=shaft.probability)
        return shaft


def line_of(needle: Needle | None) -> np.ndarray:
    """A needle's line as `core.model` describes it, or zeros for none."""
    if needle is None:
        return np.zeros(4, np.float32)
    middle_ahead, _ = needle.offset_of((model.MIDDLE, model.MIDDLE))
    return np.array([*needle.behind_tip(-middle_ahead), *needle.direction], np.float32)


def _inputs(shown: NetworkInput) -> dict[str, np.ndarray]:
    reference = shown.image if shown.reference is None else shown.reference
    hints = model.hints(shown.from_left, shown.steer_deg, shown.reference is not None)
    return {"image": shown.image, "reference": reference[None], "hints": hints}
