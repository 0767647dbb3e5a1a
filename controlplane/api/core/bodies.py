"""JSON in and out."""

import codecs
from typing import IO, Any

import msgspec
from django.utils.functional import Promise
from rest_framework import negotiation, parsers, renderers
from rest_framework.exceptions import ParseError

from devices.errors import Refusal

MAX_BYTES = 2 * 1024 * 1024
MAX_DEPTH = 64


class TooLarge(Refusal):
    code = "too_large"
    status = 413


def read_body(stream: IO[bytes]) -> bytes:
    body = stream.read(MAX_BYTES + 1)
    if len(body) > MAX_BYTES:
        raise TooLarge(f"The body is larger than {MAX_BYTES >> 20} MiB.")
    return body.removeprefix(codecs.BOM_UTF8)


class JsonParser(parsers.BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[bytes], media_type: Any = None, parser_context: Any = None) -> Any:
        try:
            document = msgspec.json.decode(read_body(stream))
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise ParseError(f"The body cannot be read: {error}.") from None
        except RecursionError:
            raise _too_deep() from None
        if not isinstance(document, dict):
            raise ParseError("The body must be a JSON object.")
        _check(document)
        return document


def _check(document: dict[str, Any]) -> None:
    level: list[Any] = [document]
    for _ in range(MAX_DEPTH + 1):
        below: list[Any] = []
        for value in level:
            if isinstance(value, dict):
                below += [*value, *value.values()]
            elif isinstance(value, list):
                below += value
            elif isinstance(value, str) and "\0" in value:
                raise ParseError("The body contains a NUL character.")
        level = below
    if level:
        raise _too_deep()


def _too_deep() -> ParseError:
    return ParseError(f"The body is nested more than {MAX_DEPTH} levels deep.")


class JsonRenderer(renderers.BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(self, data: Any, media_type: Any = None, renderer_context: Any = None) -> bytes:
        return b"" if data is None else msgspec.json.encode(data, enc_hook=_plain)


def _plain(message: Any) -> str:
    """Django's and DRF's messages are lazy, or subclasses of str."""
    if not isinstance(message, str | Promise):
        raise NotImplementedError(f"{type(message)} has no JSON form")
    return str.__str__(str(message))


class AlwaysJson(negotiation.DefaultContentNegotiation):
    """Answers a browser's address bar as it would a script."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type
