"""Who may ask: the Host header, the token, and the headers that keep a page to itself."""

import hashlib
import hmac
import ipaddress
import secrets
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from arcmill.errors import UsageError
from arcmill.explorer.address import TITLES, Address

_SHORTEST_TOKEN = 16
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}


@dataclass(frozen=True)
class Access:
    token: str | None
    names: frozenset[str]
    loopback: bool

    @classmethod
    def of(cls, host: str, token: str | None, names: Iterable[str] = ()) -> "Access":
        """Beyond loopback there is always a token: one is made if none is given.

        So there is with further `names`, which mean that a proxy brings others here.
        """
        address, known = _ip(host), {"localhost", *(name.lower() for name in names)}
        loopback = host.lower() == "localhost" or bool(address and address.is_loopback)
        if token and len(token) < _SHORTEST_TOKEN:
            raise UsageError(f"ARCMILL_TOKEN needs at least {_SHORTEST_TOKEN} characters")
        if not loopback:
            known |= {host.lower(), socket.gethostname().lower()}
        if not token and (len(known) > 1 or not loopback):
            token = secrets.token_urlsafe(24)
        return cls(token or None, frozenset(known), loopback)

    def knows(self, host_header: str) -> bool:
        """Another site can point a name of its own at this address, but not a bare number."""
        try:
            name = urlsplit(f"//{host_header}").hostname or ""
        except ValueError:
            return False
        address = _ip(name)
        return name in self.names or bool(address and (address.is_loopback or not self.loopback))

    def accepts(self, token: str) -> bool:
        return self.token is None or hmac.compare_digest(_digest(token), _digest(self.token))


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        # Servers on two ports of one host share their cookies.
        self._cookie = f"arcmill-{_digest(access.token or '')[:4]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, with_headers)

    def _refusal(self, request: Request) -> Response | None:
        headers, access, page = request.headers, self._access, request.scope["path"][1:]
        if not access.knows(headers.get("host", "")):
            message = "This server does not answer to that host name. Add it with --allow-host.\n"
            return PlainTextResponse(message, 400)
        # Another site may link here, but not set queries going behind the user's back.
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign and headers.get("sec-fetch-dest") != "document":
            return PlainTextResponse("Other sites cannot load this.\n", 403)
        if access.token is None or page == "health":
            return None
        if page in TITLES and access.accepts(request.query_params.get("token", "")):
            # The token moves to a cookie, so that a URL can be shared without it.
            address = Address(page, tuple(request.query_params.multi_items())).but(token=None)
            response = RedirectResponse(str(address), 303)
            secure = request.scope["scheme"] == "https"
            response.set_cookie(self._cookie, access.token, httponly=True, secure=secure)
            return response
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        if access.accepts(request.cookies.get(self._cookie, "")) or access.accepts(bearer):
            return None
        message = "This server needs its token. Add ?token=... to its address, once.\n"
        return PlainTextResponse(message, 401, {"WWW-Authenticate": "Bearer"})


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
