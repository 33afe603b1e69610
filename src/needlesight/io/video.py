"""Video files, through PyAV."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from types import TracebackType
from typing import Self, cast

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from needlesight.core.errors import InputError
from needlesight.core.frame import Frame, Recording, check_size
from needlesight.io.depth import GreyScale

_TICKS = 90_000  # per second
# A playlist or a concat script could name other files or hosts, so only plain containers are opened.
_CONTAINERS = "mov,matroska,avi,asf,mpeg,mpegts,flv,ogg,gif,mxf,nut,yuv4mpegpipe,h264,hevc,m4v"


def open_video(path: Path) -> Recording:
    try:
        container = av.open(f"file:{path}", container_options={"format_whitelist": _CONTAINERS})
    except av.FFmpegError as error:
        raise InputError(f"{path} is not a readable video or image; it is damaged or in another format") from error
    if not container.streams.video or container.streams.video[0].codec_context is None:
        container.close()
        raise InputError(f"{path} holds no video that can be decoded")
    stream = container.streams.video[0]
    check_size(stream.cctx.width, stream.cctx.height, path)
    return Recording(_frames(container, path), stream.frames or None, (path,))


def _frames(container: av.container.InputContainer, path: Path) -> Iterator[Frame]:
    with container:
        stream = container.streams.video[0]
        stream.cctx.thread_type = "SLICE"  # frame threads swallow decoding errors
        count, packets, end_s, any_end_s = 0, 0, 0.0, 0.0
        try:
            for packet in container.demux():
                if packet.pts is not None and packet.time_base:
                    any_end_s = max(any_end_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                if packet.stream_index != stream.index:
                    continue
                if packet.is_corrupt:
                    raise InputError(f"{path} is cut short or damaged after {count} frames")
                packets += packet.size > 0
                for picture in stream.decode(cast("av.Packet[av.VideoStream]", packet)):
                    count, end_s = count + 1, max(end_s, picture.time or 0.0)
                    yield Frame(_grey(picture), picture.time)
        except av.FFmpegError as error:
            raise InputError(f"{path} is damaged after {count} frames: {error.strerror}") from error
        if not count:
            raise InputError(f"{path} holds no frames")
        # A file cut between two packets decodes cleanly, so it is held to what its header promised.
        rate = float(stream.average_rate or 30)
        if stream.frames:
            short = packets < stream.frames and end_s < (stream.frames - 1.5) / rate
        else:
            short = 0 < any_end_s < (container.duration or 0) / av.time_base - max(2 / rate, 0.15)
        if short:
            raise InputError(f"{path} is cut short: it ends after {count} frames")


def _grey(picture: av.VideoFrame) -> np.ndarray:
    """RGB goes through the same formula as every other container's."""
    if picture.format.name == "yuv420p" and picture.color_range != ColorRange.JPEG:
        # The usual case. These are the values that FFmpeg's own conversion gives, in a sixth of its time.
        plane = picture.planes[0]
        luma = np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)[
            : picture.height, : picture.width
        ]
        return cv2.addWeighted(luma, 255 / 219, luma, 0, -16 * 255 / 219)
    coloured = picture.format.is_rgb or picture.format.has_palette
    return GreyScale()(picture.to_ndarray(format="rgb24")) if coloured else picture.to_ndarray(format="gray")


class VideoWriter:
    """H.264 in MP4, as browsers play it. Frames of another size than the first are fitted inside it."""

    def __init__(self, path: Path, rate: int = 30) -> None:
        self._container = av.open(f"file:{path}", "w", format="mp4", options={"movflags": "+faststart"})
        self._stream: av.VideoStream | None = None
        self._rate, self._tick = rate, -1
        self._zero: int | None = None  # the tick of the source's time 0

    def write(self, pixels: np.ndarray, time_s: float | None = None, new_clock: bool = False) -> None:
        """Add a grey or RGB frame. Without a time it follows the last at the writer's rate."""
        if self._stream is None:
            self._stream = self._container.add_stream("h264", self._rate, {"crf": "20", "preset": "superfast"})
            codec = self._stream.cctx
            codec.height, codec.width = (side + side % 2 for side in pixels.shape[:2])
            codec.pix_fmt, codec.time_base = "yuv420p", Fraction(1, _TICKS)
        following = self._tick + _TICKS // self._rate if self._tick >= 0 else 0
        if time_s is None or new_clock or self._zero is None:
            self._tick, self._zero = following, None if time_s is None else following - round(time_s * _TICKS)
        else:  # a clock that stalls or leaps must still give a playable file
            self._tick = min(max(self._zero + round(time_s * _TICKS), self._tick + 1), self._tick + 600 * _TICKS)
        fitted = _fit(pixels, self._stream.cctx.width, self._stream.cctx.height)
        rgb = fitted if fitted.ndim == 3 else cv2.cvtColor(fitted, cv2.COLOR_GRAY2RGB)
        planes: np.ndarray = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
        picture = av.VideoFrame.from_ndarray(planes, format="yuv420p")
        picture.pts, picture.time_base = self._tick, Fraction(1, _TICKS)
        self._container.mux(self._stream.encode(picture))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._container:
            if self._stream is not None:
                self._container.mux(self._stream.encode(None))


def _fit(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    rows, columns = pixels.shape[:2]
    if not (0 <= height - rows <= 1 and 0 <= width - columns <= 1):
        zoom = min(width / columns, height / rows)
        columns, rows = max(int(columns * zoom), 1), max(int(rows * zoom), 1)
        pixels = cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA)
    return cv2.copyMakeBorder(pixels, 0, height - rows, 0, width - columns, cv2.BORDER_CONSTANT)
