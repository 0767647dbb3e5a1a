"""Every failure becomes `{"code", "detail"}`."""

import logging
from collections.abc import Iterator
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.db import InterfaceError, OperationalError
from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.settings import api_settings

from devices.core import disk
from devices.errors import Invalid, Refusal

logger = logging.getLogger(__name__)

CODES = {400: "invalid", 401: "unauthenticated", 403: "forbidden"}


def respond(error: Exception, context: dict[str, Any]) -> Response:
    if isinstance(error, exceptions.ValidationError):
        error = Invalid(fields=dict(_by_field(error.detail)))
    match error:
        case Refusal():
            return _error(error.status, error.code, error.detail, error.extra)
        case exceptions.APIException():
            code = CODES.get(error.status_code, error.default_code)
            return _error(error.status_code, code, str(error.detail), {})
        case SuspiciousOperation():
            return _error(400, "invalid", "The request is malformed, or too large.", {})
        case OperationalError() | InterfaceError():
            logger.error("The database failed %s: %s", context["request"].path, error)
            if disk.explains(error):
                return _error(503, "disk_full", disk.FULL, {})
            return _error(503, "unavailable", "The database is not answering. Try again.", {})
    logger.error("%s failed", context["request"].path, exc_info=error)
    return _error(500, "server_error", "Slotboard failed; its log has the cause.", {})


def _error(status: int, code: str, detail: str, extra: dict[str, Any]) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return Response({"code": code, "detail": detail, **extra}, status, headers=headers)


def _by_field(detail: Any, *path: str) -> Iterator[tuple[str, list[str]]]:
    """DRF's nested errors under dotted names, such as `roles.left.device`."""
    if isinstance(detail, str):
        detail = [detail]
    if isinstance(detail, list) and all(isinstance(message, str) for message in detail):
        if detail:
            yield ".".join(path) or "body", [str(message) for message in detail]
        return
    for key, inner in detail.items() if isinstance(detail, dict) else enumerate(detail):
        step = () if key == api_settings.NON_FIELD_ERRORS_KEY else (str(key),)
        yield from _by_field(inner, *path, *step)
