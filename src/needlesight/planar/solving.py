"""From a recording's observations and anchors to its results.

No network is run, so it can be done again cheaply.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from needlesight.core.result import Result
from needlesight.planar.anchoring import FOLLOWED_PROBABILITY, Anchors, anchored
from needlesight.planar.estimate import Estimate, live_estimate, still_estimate
from needlesight.planar.evidence import Evidence
from needlesight.planar.observation import Observation
from needlesight.planar.results import result_of
from needlesight.planar.smoothing import Answer, Smoother
from needlesight.planar.tracker import Hypothesis, Tracker
from needlesight.planar.tracker_settings import TrackerSettings


def solve(
    observations: Iterable[Observation],
    anchors: Anchors,
    settings: TrackerSettings,
    causal: bool = False,
) -> Iterator[Result]:
    """A result for each observation. `anchors` count from the first of them."""
    guided = anchored(observations, anchors, settings, causal)
    for observation, estimate in _answers(guided, settings, causal):
        if observation.followed:
            probability = min(estimate.probability, FOLLOWED_PROBABILITY)
            estimate = replace(estimate, probability=probability)
        yield result_of(estimate, observation.metadata, settings, observation.evidence.fixed)


def causal_estimate(
    best: Hypothesis, evidence: Evidence, alone: bool, settings: TrackerSettings
) -> Estimate:
    """The answer that uses no later frame. `alone` says that earlier ones do not apply either."""
    if alone:
        return still_estimate(evidence, settings)
    return live_estimate(best, evidence, settings)


def _answers(
    observations: Iterable[Observation], settings: TrackerSettings, causal: bool
) -> Iterator[Answer]:
    tracker = Tracker(settings)
    smoother = Smoother(settings)
    for observation in observations:
        follows_on = observation.metadata.follows_on
        if not follows_on:
            yield from smoother.finish()
            tracker = Tracker(settings)
        observation = replace(observation, evidence=tracker.update(observation.evidence))
        hypotheses = tracker.hypotheses
        if causal:
            alone = not (follows_on and observation.valid)
            yield observation, causal_estimate(hypotheses[0], observation.evidence, alone, settings)
        else:
            yield from smoother.add(replace(observation, thumbnail=None), hypotheses)
    yield from smoother.finish()
