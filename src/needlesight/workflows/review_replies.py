"""What the review's page is told of a recording and of one frame."""

from dataclasses import asdict

from needlesight.core.defaults import DEFAULT_TRAINING_MINUTES, UNTIMED_RATE_HZ
from needlesight.core.needle import INWARD
from needlesight.core.result import RADIUS_95, Result
from needlesight.planar.fusion import enhance
from needlesight.report.planar_plots import kind_of
from needlesight.web.routes import data_url
from needlesight.workflows.review_adaptation import can_adapt
from needlesight.workflows.review_frames import pixel_aspect
from needlesight.workflows.review_recording import REVIEW_SETTINGS, OpenRecording
from needlesight.workflows.review_session import ReviewSession

Reply = dict[str, object]


def session_reply(session: ReviewSession) -> Reply:
    """The export, the adaptation, and the defaults that the page needs."""
    return {
        "exporting": session.exporting,
        "export_notes": session.export_notes,
        "can_adapt": can_adapt(),
        "adaptation": _adaptation_reply(session),
        "default_minutes": DEFAULT_TRAINING_MINUTES,
        "untimed_rate_hz": UNTIMED_RATE_HZ,
    }


def recording_reply(recording: OpenRecording, known_version: str) -> Reply:
    """The timeline is left out if the page already has this version of it."""
    frames = recording.frames
    search = recording.search
    file = recording.saved.file
    version = f"{id(recording)}.{recording.searches}.{search.version}.{file.review.revision}"
    reply: Reply = {
        "version": version,
        "revision": file.review.revision,
        "length": frames.length,
        "read": len(frames),
        "busy": search.busy or frames.reading,
        "problem": frames.problem or search.problem,
        "settings": file.review.model_dump(include=REVIEW_SETTINGS),
        "target": recording.settings.target,
        "can_undo": bool(file.undoable),
        "can_redo": bool(file.redoable),
        "exported": recording.saved.exported,
    }
    if version != known_version:
        results = list(search.results)
        reply["timeline"] = {
            "kinds": [_kind(result) for result in results],
            "depths": [_depth(result) for result in results],
            "unit": "mm" if results and all(result.spacing_mm for result in results) else "px",
            "checked": list(recording.anchors),
        }
    return reply


def frame_reply(recording: OpenRecording, index: int, brighten: bool) -> Reply:
    """A frame's picture and its result, in one reply so that they cannot be mismatched."""
    frame = recording.frames[index]
    result = recording.result(index)
    anchors = recording.anchors
    settings = recording.settings
    pixels = enhance(frame, result, settings.gain) if brighten and result else frame.pixels
    spacing_mm = result.spacing_mm if result else settings.spacing_mm
    reply: Reply = {
        "index": index,
        "time_s": frame.time_s,
        "picture": data_url(pixels),
        "aspect": pixel_aspect(frame, spacing_mm),
        "spacing": spacing_mm,
        "checked": index in anchors,
        "kind": _kind(result) if result else "waiting",
    }
    if needle := anchors.get(index, result.needle if result else None):
        reply |= asdict(needle)
    if result:
        reply |= {
            "region": result.region,
            "probe": result.probe,
            "probability": result.probability,
            "angle_deg": result.angle_deg,
            "depth_mm": result.depth_mm,
            "shaft": result.shaft,
            "radius": None if result.tip_sd_px is None else RADIUS_95 * result.tip_sd_px,
        }
    return reply


def _kind(result: Result) -> str:
    if result.state == "none":
        return "shaft" if result.shaft_seen else "none"
    return kind_of(result)


def _depth(result: Result) -> float | None:
    """Millimetres from the probe's face, or with no scale, pixels from the probe's edge."""
    if result.depth_mm is not None:
        return round(result.depth_mm, 1)
    if result.tip is None:
        return None
    x, y, width, height = result.region
    inward_x, inward_y = INWARD[result.probe]
    edge_x = x + width if inward_x < 0 else x
    edge_y = y + height if inward_y < 0 else y
    return round((result.tip[0] - edge_x) * inward_x + (result.tip[1] - edge_y) * inward_y, 1)


def _adaptation_reply(session: ReviewSession) -> Reply | None:
    run = session.adaptation
    if run is None:
        return None
    return {
        "running": run.running,
        "succeeded": run.succeeded,
        "progress": run.progress,
        "log": "\n".join(run.lines),
        "model": run.model.name,
        "has_page": run.page.exists(),
        "used": session.model == run.model,
    }
