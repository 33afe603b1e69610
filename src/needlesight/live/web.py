"""The web view's server. It shows patient images, so it answers only its own page, at an address of this machine."""

import asyncio
import base64
import contextlib
import ipaddress
import socket
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import cv2
import uvicorn
from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from needlesight.live.server import in_background
from needlesight.live.session import Session, View

_PAGE = Path(__file__).with_name("page")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
_WIDEST = 900


class _Change(BaseModel):
    gain: float = Field(ge=1, le=2)
    side: Literal["left", "right", "top", "bottom"] | None


def _guarded(app: ASGIApp, host: str) -> ASGIApp:
    """A name other than ours is how DNS rebinding arrives; another origin is some other site's script."""

    def ours(name: str) -> bool:
        with contextlib.suppress(ValueError):
            return ipaddress.ip_address(name).is_loopback or host not in ("127.0.0.1", "::1", "localhost")
        return name in ("localhost", host.lower())

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Request(scope).headers
        authority = headers.get("host", "").lower()
        name = authority[1:].partition("]")[0] if authority.startswith("[") else authority.partition(":")[0]
        own_origin = headers.get("origin", f"http://{authority}") == f"http://{authority}"
        own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin") or scope["path"] == "/"
        allowed = ours(name) and own_origin and own_site
        await (app if allowed else PlainTextResponse("Other hosts and origins are refused.", 403))(scope, receive, send)

    return guard


def _encoded(view: View) -> dict[str, object]:
    pictures, encoded = view.pictures(), []
    for pixels in pictures:
        zoom = min(_WIDEST / max(pixels.shape), 1)
        _, jpeg = cv2.imencode(".jpg", cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))
        encoded.append("data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode())
    return {"pictures": encoded, "size": pictures[0].shape[::-1] if pictures else None}


def _app(session: Session) -> Starlette:
    async def file(request: Request) -> Response:
        return FileResponse(_PAGE / (request.url.path[1:] or "index.html"), headers=_HEADERS)

    async def state(request: Request) -> Response:
        deadline = time.monotonic() + 0.1
        while str(session.view.number) == request.query_params.get("after") and time.monotonic() < deadline:
            await asyncio.sleep(0.005)
        view, controls = session.view, session.controls
        body = await asyncio.to_thread(_encoded, view)
        body |= {
            "number": view.number,
            "status": view.status,
            "marks": view.marks,
            "controls": controls and vars(controls),
        }
        # The page runs this down itself, so that it goes stale even if we hang.
        body["fresh_ms"] = 0 if view.status["stale"] else 1000 * max(session.fresh_until - time.monotonic(), 0)
        return JSONResponse(body, headers=_HEADERS)

    async def change(request: Request) -> Response:
        if (
            request.headers.get("content-type") != "application/json"
            or not 0 < int(request.headers.get("content-length", 0)) < 1000
        ):
            return PlainTextResponse("Send a small JSON body.", 400)
        try:
            wanted = _Change.model_validate_json(await request.body())
        except ValidationError:
            return PlainTextResponse("The gain is from 1 to 2, and the side left, right or null.", 400)
        if session.controls:
            session.controls.gain, session.controls.side = wanted.gain, wanted.side
        return Response(status_code=204)

    files = [Route(path, file) for path in ("/", "/view.css", "/view.js")]
    return Starlette(routes=[*files, Route("/state", state), Route("/controls", change, methods=["POST"])])


@contextlib.contextmanager
def web_view(session: Session, listener: socket.socket, host: str) -> Iterator[None]:
    config = uvicorn.Config(
        _guarded(_app(session), host), log_level="critical", lifespan="off", ws="none", interface="asgi3"
    )
    server = uvicorn.Server(config)
    thread = in_background(server.run, [listener])
    try:
        yield
    finally:
        server.should_exit = server.force_exit = True
        thread.join(0.3)
