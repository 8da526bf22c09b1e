"""Serve the page to this machine's user alone."""

import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from typing import Annotated, Any

import uvicorn
from fastapi import FastAPI, HTTPException, Query
from fastapi.responses import PlainTextResponse, RedirectResponse, Response
from nicegui import ui
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from limen.errors import InputError
from limen.frontends.app.page import show_page
from limen.frontends.app.session import Session
from limen.frontends.app.tiles import NATIVE, Tiles

_LOOPBACK = "127.0.0.1"
_ICON = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 8 8"><path d="M0 7V5h3V1h5v6z" fill="#1f6f54"/></svg>'
_Bands = Annotated[list[int], Query(min_length=3, max_length=3)]


class Guard:
    """Any site that the user visits can send requests to loopback, and can point a name of its own at it.

    So each request must have the token in its path and this server as its Host, and no Origin but this server.
    Other users of the machine can see what a browser is started with, so that gets an `invitation`, which works once.
    """

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app, self._token, self._hosts = (
            app,
            token.encode(),
            {f"{name}:{port}" for name in (_LOOPBACK, "localhost")},
        )

        self.invitation = secrets.token_urlsafe(24)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers, given = Headers(scope=scope), scope["path"].removeprefix("/").partition("/")[0]
        host = headers.get("host")
        is_own = host in self._hosts and headers.get("origin", f"http://{host}") == f"http://{host}"
        if is_own and scope["type"] == "http" and secrets.compare_digest(given.encode(), self.invitation.encode()):
            self.invitation = secrets.token_urlsafe(24)
            return await RedirectResponse(f"/{self._token.decode()}/")(scope, receive, send)
        if not (is_own and secrets.compare_digest(given.encode(), self._token)):
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close"})
            return await PlainTextResponse("Open the address that limen printed.", 403)(scope, receive, send)

        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                # Vue compiles its templates in the page, hence the inline and eval.
                sources = f"'self' 'unsafe-inline' 'unsafe-eval' data: ws://{host}"
                policy = f"default-src {sources}; frame-ancestors 'none'; form-action 'none'"
                MutableHeaders(scope=message).update(
                    {"content-security-policy": policy, "referrer-policy": "no-referrer"}
                )
            await send(message)

        return await self._app(scope, receive, guarded)


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"the port {port} is taken or not allowed; choose another with `port`") from error


def serve(session: Session, listener: socket.socket, opens_browser: bool, announce: Callable[[str], None]) -> None:
    """Until the process is stopped."""
    app, token, port = FastAPI(openapi_url=None), secrets.token_urlsafe(24), listener.getsockname()[1]
    tiles = Tiles(session.inquiry.source.data) if session.is_scene else None
    if tiles:
        _add_pictures(app, f"/{token}", session, tiles)
    ui.page("/")(lambda: show_page(session, tiles))
    settings: dict[str, Any] = {"title": "limen", "favicon": _ICON, "language": "en-US", "show_welcome_message": False}
    ui.run_with(app, mount_path=f"/{token}", reconnect_timeout=30, gzip_middleware_factory=None, **settings)
    guard = Guard(app, port, token)
    announce(f"http://{_LOOPBACK}:{port}/{token}/")  # whoever comes early waits in the socket's queue
    if opens_browser:  # a browser in the terminal would not return
        threading.Thread(
            target=webbrowser.open, args=[f"http://{_LOOPBACK}:{port}/{guard.invitation}"], daemon=True
        ).start()
    config = uvicorn.Config(guard, log_level="error", proxy_headers=False, timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([listener])


def _add_pictures(app: FastAPI, root: str, session: Session, tiles: Tiles) -> None:
    def png(picture: bytes) -> Response:
        return Response(picture, media_type="image/png", headers={"cache-control": "private, max-age=3600"})

    def check(zoom: int = NATIVE, date: float | None = None, bands: list[int] | None = None) -> None:
        is_known = tiles.least_zoom <= zoom <= NATIVE and (date is None or date in tiles.scene.dates)
        if not is_known or not set(bands or ()) <= set(range(len(tiles.imagery(date).names))):
            raise HTTPException(404)

    @app.get(root + "/image/{zoom}/{x}/{y}")
    def image(zoom: int, x: int, y: int, band: _Bands, date: float | None = None) -> Response:
        check(zoom, date, band)
        return png(tiles.image(zoom, x, y, date, band))

    @app.get(root + "/close/{row}/{column}")
    def close_up(
        row: int, column: int, band: _Bands, reach: Annotated[int, Query(ge=1, le=200)], date: float | None = None
    ) -> Response:
        check(date=date, bands=band)
        return png(tiles.close_up(row, column, reach, date, band))

    @app.get(root + "/map/{zoom}/{x}/{y}")
    def overlay(zoom: int, x: int, y: int, unsure: bool = False) -> Response:
        check(zoom)
        return png(tiles.overlay(zoom, x, y, session.state, unsure))
