"""The web application. It opens no table: workers make the pages, and it passes them on."""

import asyncio
import posixpath
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from arcmill.errors import ArcmillError
from arcmill.explorer.address import TITLES, Address, render
from arcmill.explorer.guards import Access, Guard
from arcmill.explorer.messages import CANCELLED, CorpusFiles, Fragment, PageRequest, problem
from arcmill.explorer.workers import Limits, Workers

# After so many seconds a page is sent as far as it is known, with a link that cancels the rest.
_PATIENCE = 0.7
_MOST_WAITING = 64


class _Query(NamedTuple):
    task: asyncio.Task[None]
    # None follows the last.
    parts: asyncio.Queue[Fragment | None]


class _Pages:
    def __init__(self, source: CorpusFiles, limits: Limits) -> None:
        self._source, self._limits = source, limits
        self._name = posixpath.basename(source.location.replace("\\", "/").rstrip("/"))
        self._running: dict[str, _Query] = {}

    @asynccontextmanager
    async def lifespan(self, app: Starlette) -> AsyncIterator[None]:
        self._workers = Workers(self._source, self._limits)
        ahead = self._begin(PageRequest(Address("word"), ahead=True)).task
        try:
            yield
        finally:
            ahead.cancel()
            self._workers.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        asked = Address(request.path_params.get("page", ""), (*request.query_params.multi_items(),))
        address = asked.but(cancel=None, format=None)
        if address.page not in TITLES:
            part = problem(404, "There is no such page", "The pages are in the menu above.")
            return await self._whole(Address(""), [part])(scope, receive, send)
        if earlier := self._running.get(asked["cancel"]):
            earlier.task.cancel()
        if len(self._running) >= _MOST_WAITING:
            part = problem(503, "The server is busy", "Try again in a moment.")
            return await self._whole(address, [part])(scope, receive, send)

        key = secrets.token_hex(8)
        download = asked["format"] == "csv" and not asked["cancel"]
        file = self._workers.scratch / f"{key}.csv" if download else None
        query = self._begin(
            PageRequest(address, str(file) if file else None, bool(asked["cancel"]))
        )
        self._running[key] = query
        leaving = asyncio.create_task(_cancel_when_gone(receive, query.task))
        try:
            await asyncio.wait([query.task], timeout=None if file else _PATIENCE)
            response = self._response(address, key, query, file)
            await response(scope, _never, send)
        finally:
            del self._running[key]
            leaving.cancel()
            query.task.cancel()
            await asyncio.wait([query.task])
            if file:
                file.unlink(missing_ok=True)

    def _begin(self, job: PageRequest) -> _Query:
        parts = asyncio.Queue[Fragment | None]()

        def end(task: asyncio.Task[None]) -> None:
            if task.cancelled() or job.form_only:
                parts.put_nowait(CANCELLED)
            elif error := task.exception():
                parts.put_nowait(problem(500, "This query failed", str(error)))
            parts.put_nowait(None)

        task = asyncio.create_task(self._workers.run(job, parts.put_nowait))
        task.add_done_callback(end)
        return _Query(task, parts)

    def _response(
        self, address: Address, key: str, query: _Query, file: Path | None
    ) -> HTMLResponse | FileResponse | StreamingResponse:
        if not query.task.done():
            return StreamingResponse(self._slowly(address, key, query), media_type="text/html")
        parts = [part for _ in range(query.parts.qsize()) if (part := query.parts.get_nowait())]
        if file and not parts:
            return FileResponse(file, filename=f"{address.page or 'overview'}.csv")
        return self._whole(address, parts)

    def _whole(self, address: Address, parts: list[Fragment]) -> HTMLResponse:
        pieces = [self._top(address, None), *(part.html for part in parts), render("bottom")]
        return HTMLResponse("".join(pieces), max((part.status for part in parts), default=200))

    async def _slowly(self, address: Address, key: str, query: _Query) -> AsyncIterator[str]:
        yield self._top(address, address.but(cancel=key))
        while part := await query.parts.get():
            yield part.html
        yield render("bottom")

    def _top(self, address: Address, cancel: Address | None) -> str:
        return render("top", at=address, corpus=self._name, cancel=cancel)


async def _cancel_when_gone(receive: Receive, task: asyncio.Task[None]) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    task.cancel()


async def _never() -> dict[str, object]:
    """In place of `receive`, which `_cancel_when_gone` reads."""
    return await asyncio.Future[dict[str, object]]()


def application(source: CorpusFiles, access: Access, limits: Limits) -> Starlette:
    pages = _Pages(source, limits)
    routes = [
        Mount("/static", StaticFiles(packages=[("arcmill.explorer", "static")])),
        Route("/health", lambda request: PlainTextResponse("ok\n")),
        Route("/", pages, methods=["GET"]),
        Route("/{page}", pages, methods=["GET"]),
    ]
    return Starlette(routes=routes, middleware=[Middleware(Guard, access)], lifespan=pages.lifespan)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise ArcmillError(
            f"cannot listen on {host}, port {port}: {error.strerror}. Give another --port or --host"
        ) from None


def run(app: Starlette, listener: socket.socket) -> None:
    # An access log would hold the token, and what everyone searches for.
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=1,
    )
    uvicorn.Server(config).run([listener])
