"""Who may use the server: no other web site through the operator's browser, and off loopback, only with the token."""

import hashlib
import ipaddress
import secrets
import socket
from collections.abc import Collection

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fruitzoo_serve.refusals import Refusal

_OPEN = ("/health", "/ready", "/v2/health/live", "/v2/health/ready")  # for probes, which have no token
_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def is_loopback(host: str) -> bool:
    address = _address(host)
    return host == "localhost" or bool(address and address.is_loopback)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


class Guard:
    """`hosts` are names that the server may be called by, besides this machine's own."""

    def __init__(self, app: ASGIApp, token: str | None, hosts: Collection[str]) -> None:
        self.app, self.token = app, token
        own = socket.gethostname()
        self.hosts = {host.lower() for host in (*hosts, *([own, f"{own}.local"] if token else []))}
        # Browsers share cookies between ports, so each token has its own.
        self.cookie = f"fruitzoo-{hashlib.sha256(f'cookie {token}'.encode()).hexdigest()[:6]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        answer = self._instead(Request(scope)) if scope["type"] == "http" else None
        await (answer or self.app)(scope, receive, send_with_headers)

    def _instead(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        # Another site can point its own name at this machine. It cannot do that with a bare address.
        if not (is_loopback(name) or name in self.hosts or (self.token and _address(name))):
            message = f"This server is not called {name!r}. If it should be, start it with --allow-host."
            return Refusal(403, "wrong_host", message).response()
        linked_to = request.method == "GET" and headers.get("sec-fetch-dest") == "document" and path in ("/", "/docs")
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not linked_to
        if foreign or headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            return Refusal(403, "wrong_origin", "Other web sites may not use this server.").response()

        if self.token is None or path in _OPEN:
            return None
        if path == "/" and self._is_token(request.query_params.get("token")):
            signed_in = RedirectResponse("/", 303)  # which takes the token out of the address bar
            signed_in.set_cookie(
                self.cookie, self.token, 30 * 86400, secure=request.scope["scheme"] == "https", httponly=True
            )
            return signed_in
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        if self._is_token(bearer if scheme.lower() == "bearer" else request.cookies.get(self.cookie)):
            return None
        message = "Open the link that the server printed, or send its token as `Authorization: Bearer TOKEN`."
        return Refusal(401, "no_token", message, {"WWW-Authenticate": "Bearer"}).response()

    def _is_token(self, given: str | None) -> bool:
        return bool(given and self.token and secrets.compare_digest(given.encode(), self.token.encode()))
