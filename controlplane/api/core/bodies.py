"""JSON in and out."""

import codecs
from collections.abc import Iterator
from typing import IO, Any, get_args

import msgspec
from django.utils.functional import Promise
from rest_framework import negotiation, parsers, renderers, serializers
from rest_framework.exceptions import ParseError

from devices.errors import Invalid, TooLarge

MAX_BYTES = 2 * 1024 * 1024
MAX_DEPTH = 64
MAX_ENTRIES = 5000  # of a list or map whose field has no `max_length`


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


def check_lengths(serializer: serializers.Serializer, data: Any) -> None:
    """DRF validates every entry before it counts them, which for 2 MiB can take a minute."""
    for name, field in serializer.fields.items():
        if hasattr(field, "child") and isinstance(entries := data.get(name), dict | list):
            most = getattr(field, "max_length", None) or MAX_ENTRIES
            if len(entries) > most:
                raise Invalid(fields={name: f"No request may have more than {most:,} of these."})


def unknown_fields(field: serializers.Field, data: Any, row: Any, *path: str) -> Iterator[str]:
    """The dotted names, at any depth, that are neither in the serializer nor in the `row` type."""
    if isinstance(field, serializers.Serializer) and isinstance(data, dict):
        returned = _fields_within(row)
        for name, value in data.items():
            if name in field.fields:
                yield from unknown_fields(
                    field.fields[name], value, returned.get(name), *path, name
                )
            elif name not in returned:
                yield ".".join((*path, name))
    elif (child := getattr(field, "child", None)) and isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from unknown_fields(child, value, row, *path, str(key))


def _fields_within(annotation: Any) -> dict[str, Any]:
    """Of the struct in `Row`, `Row | None`, `list[Row]` and the like, each field's type."""
    if isinstance(annotation, type) and issubclass(annotation, msgspec.Struct):
        return {field.encode_name: field.type for field in msgspec.structs.fields(annotation)}
    return {k: v for inner in get_args(annotation) for k, v in _fields_within(inner).items()}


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
