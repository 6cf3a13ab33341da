"""Every error is JSON that names its cause."""

import logging
from collections.abc import Mapping

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from fruitzoo.errors import FruitzooError


class Refusal(FruitzooError):
    def __init__(self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, headers

    def response(self) -> Response:
        return json_response({"error": str(self), "code": self.code}, self.status, self.headers)


def busy(what: str) -> Refusal:
    return Refusal(503, "busy", f"The server has too many {what} waiting. Try again shortly.", {"Retry-After": "1"})


def json_response(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


async def explain(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return error.response()
    if isinstance(error, FruitzooError | ClientDisconnect):
        return Refusal(400, "bad_request", str(error) or "The request was cut short.").response()
    if isinstance(error, HTTPException):
        message = f"{error.detail}: {request.method} {request.url.path}. /docs lists what there is."
        return Refusal(error.status_code, "no_such_route", message, error.headers).response()
    logging.getLogger("fruitzoo.serve").error("%s: %s", type(error).__name__, error)
    return Refusal(500, "internal", f"The server failed with {type(error).__name__}. Its log has the rest.").response()
