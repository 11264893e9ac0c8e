"""Turning errors into responses."""

from __future__ import annotations

import logging
import reprlib
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from conation.errors import ConationError, InputError, UnavailableError
from conation_server.problems import KINDS, Problem

logger = logging.getLogger("conation.server")

HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}
UNAVAILABLE = "The database or the embedder cannot be reached. Repeat the call later."
INTERNAL = "The server failed. Its log has the cause."


def error_response(error: Exception) -> Response:
    """The cause of a 5xx goes to the log alone, as it may name the database or quote another tenant."""
    status, code = next((KINDS[kind] for kind in type(error).__mro__ if kind in KINDS), KINDS[ConationError])
    message = str(error)
    if status >= 500:
        logger.error("%s", error)
        message = UNAVAILABLE if isinstance(error, UnavailableError) else INTERNAL
    return _problem(status, code, message, HEADERS.get(status))


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(Exception)
    @app.exception_handler(ConationError)
    async def failed(_: Request, error: Exception) -> Response:
        return error_response(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        return error_response(InputError("\n".join(map(_describe, error.errors()[:10]))))

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        if isinstance(error.__cause__, ConationError):  # FastAPI wraps what is raised while a body is read
            return error_response(error.__cause__)
        message = f"{request.method} {request.url.path}: {error.detail}. /openapi.json lists the calls."
        message += " A plugin's are served once the config names it under `plugins`." * (
            error.status_code == 404
        )
        code = "not_found" if error.status_code == 404 else "bad_input"
        return _problem(error.status_code, code, message, error.headers)


def _problem(status: int, code: str, message: str, headers: Mapping[str, str] | None) -> Response:
    body = Problem(error=code, message=message).model_dump_json()
    return Response(body, status, headers, "application/json")


def _describe(fault: Mapping[str, Any]) -> str:
    field = ".".join(map(str, fault["loc"][1:] or fault["loc"]))
    if isinstance(fault["input"], bytes):
        return "body: send JSON, with the header Content-Type: application/json."
    if fault["type"] == "value_error":
        return f"{field}: {fault['ctx']['error']}"
    if fault["type"] == "missing":
        return f"{field}: this is required. Add it."
    if fault["type"] == "extra_forbidden":
        fix = "Put it in the URL, as ?tenant=NAME." if field == "tenant" else "Remove it."
        return f"{field}: there is no such field. {fix}"
    return f"{field}: got {reprlib.repr(fault['input'])}. {fault['msg']}."
