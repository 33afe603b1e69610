"""The OpenIGTLink messages that we use: IMAGE, TRANSFORM and STRING."""

import math
import struct
from dataclasses import dataclass

import numpy as np

from needlesight.live.igtl import Message, ProtocolError

_IMAGE = struct.Struct(">HBBBB3H12f3H3H")
_SCALARS = {2: "i1", 3: "u1", 4: "i2", 5: "u2", 6: "i4", 7: "u4", 10: "f4", 11: "f8"}
_BIG, _LITTLE = 1, 2
_RAS, _LPS = 1, 2


@dataclass(frozen=True, eq=False)
class Image:
    """`values` is (k, j, i, component), and `placement` is 4 × 4 from (i, j, k) to the sender's coordinates."""

    values: np.ndarray
    placement: np.ndarray
    ras: bool = False


def _middle(values: np.ndarray) -> np.ndarray:
    """On the wire an image's position is its centre, not its first pixel."""
    return (np.array(values.shape[2::-1]) - 1) / 2


def read_image(message: Message) -> Image:
    if len(message.content) < _IMAGE.size:
        raise ProtocolError("an IMAGE without its header")
    _, components, scalar, endian, frame, *rest = _IMAGE.unpack_from(message.content)
    size, columns, part = rest[:3], np.array(rest[3:15]).reshape(4, 3).T, rest[18:]
    if scalar not in _SCALARS or part != size or not np.isfinite(columns).all():
        raise ProtocolError("an IMAGE that is sent in parts, or has an unknown pixel type or position")
    dtype = np.dtype((">" if endian == _BIG else "<") + _SCALARS[scalar])
    if not 0 < math.prod(size) * components * dtype.itemsize == len(message.content) - _IMAGE.size:
        raise ProtocolError("an IMAGE whose size does not match its data")
    values = np.frombuffer(message.content, dtype, offset=_IMAGE.size).reshape(*size[::-1], components)
    columns[:, 3] -= columns[:, :3] @ _middle(values)
    return Image(values, np.vstack([columns, (0, 0, 0, 1)]), frame == _RAS)


def image_message(name: str, stamp: int, image: Image, **metadata: str) -> Message:
    codes = {np.dtype(text): code for code, text in _SCALARS.items()}
    native = image.values.dtype.newbyteorder("=")
    values = image.values.astype((native if native in codes else np.dtype("f8")).newbyteorder("<"), copy=False)
    columns, size = image.placement[:3].copy(), values.shape[2::-1]
    columns[:, 3] += columns[:, :3] @ _middle(values)
    kind = values.shape[3], codes[values.dtype.newbyteorder("=")], _LITTLE, _RAS if image.ras else _LPS
    header = _IMAGE.pack(1, *kind, *size, *columns.T.ravel(), 0, 0, 0, *size)
    return Message("IMAGE", name, stamp, header + values.tobytes(), metadata)


def transform_message(name: str, stamp: int, pose: np.ndarray | None) -> Message:
    """Version 1 has no place for a status, so no pose is a matrix of zeros, which hides a model attached to it."""
    columns = np.zeros((3, 4)) if pose is None else pose[:3]
    status = {"TransformStatus": "INVALID" if pose is None else "OK"}
    return Message("TRANSFORM", name, stamp, columns.T.astype(">f4").tobytes(), status)


def string_message(name: str, stamp: int, text: str) -> Message:
    raw = text.encode("ascii")
    return Message("STRING", name, stamp, struct.pack(">HH", 3, len(raw)) + raw)


def read_string(message: Message) -> str:
    return bytes(message.content[4:]).rstrip(b"\0").decode(errors="replace")
