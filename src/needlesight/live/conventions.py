"""How frames, steers, volumes and robot samples travel over OpenIGTLink. docs/live.md states the same for users."""

import json
import math

import numpy as np

from needlesight.core.errors import InputError
from needlesight.core.frame import Frame
from needlesight.core.insertion import RobotSample
from needlesight.core.volume import Volume
from needlesight.io.depth import GreyScale
from needlesight.live.bodies import Image, image_message, read_image, read_string, string_message
from needlesight.live.igtl import Message, ProtocolError, stamp_of
from needlesight.live.inbox import Arrival

STEERED, ROBOT = "Steered", "Robot"
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_AXES = ("insertion_mm", "rotation_deg", "commanded_insertion_mm", "commanded_rotation_deg")


def local_arrival(picture: Frame | Volume, time_s: float | None) -> Arrival:
    """For a picture that did not come over OpenIGTLink."""
    placement = np.eye(4)
    if isinstance(picture, Volume):
        placement[:3] = np.c_[picture.axes, picture.origin]
    elif picture.spacing_mm:
        placement[:2, :2] = np.diag(picture.spacing_mm)
    return Arrival(picture, time_s, stamp_of(time_s), placement)


def frame_arrival(message: Message, image: Image, to_grey: GreyScale) -> Arrival:
    x_mm, y_mm = np.linalg.norm(image.placement[:3, :2], axis=0).round(6).tolist()
    if np.linalg.norm(np.cross(*image.placement[:3, :2].T)) < 1e-9:
        raise InputError("the image has no valid position")
    known = abs(x_mm - 1) + abs(y_mm - 1) > 1e-3  # PLUS sends 1 for pixels
    frame = Frame(to_grey(image.values[0]), message.time_s, spacing_mm=(x_mm, y_mm) if known else None)
    return Arrival(frame, message.time_s, message.stamp, image.placement, image.ras)


def volume_arrival(message: Message, image: Image) -> Arrival:
    placement = RAS_TO_LPS @ image.placement if image.ras else image.placement
    volume = Volume(image.values[..., 0], placement[:3, 3], placement[:3, :3])
    return Arrival(volume, message.time_s or 0.0, message.stamp, image.placement, image.ras)


def read_steered(message: Message, to_grey: GreyScale) -> tuple[np.ndarray, float]:
    try:
        steer_deg = float(message.metadata.get("SteerDeg") or message.name.removeprefix(STEERED).lstrip("_"))
    except ValueError:
        steer_deg = math.nan
    if not math.isfinite(steer_deg):
        raise InputError(f"the image {message.name!r} has no steer: name it like Steered_-20, or give it SteerDeg")
    return to_grey(read_image(message).values[0]), steer_deg


def read_robot(message: Message) -> RobotSample:
    try:
        entries = json.loads(read_string(message))
        values = [None if entries.get(axis) is None else float(entries[axis]) for axis in _AXES]
        return RobotSample(message.time_s or 0.0, *values)
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        raise ProtocolError("a Robot message that is not JSON with finite insertion_mm and rotation_deg") from None


def messages_of(item: Arrival | RobotSample) -> list[Message]:
    if isinstance(item, RobotSample):
        entries = {axis: getattr(item, axis) for axis in _AXES if getattr(item, axis) is not None}
        return [string_message(ROBOT, stamp_of(item.time_s), json.dumps(entries))]
    if isinstance(item.picture, Volume):
        return [image_message("Volume", item.stamp, Image(item.picture.voxels[..., None], item.placement))]
    named = {"Image_Image": item.picture.pixels}
    if item.picture.steered is not None:
        named[f"{STEERED}_{item.picture.steer_deg:.4f}"] = item.picture.steered
    return [image_message(name, item.stamp, Image(p[None, ..., None], item.placement)) for name, p in named.items()]
