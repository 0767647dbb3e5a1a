"""YAML and JSON as people save them, read within stated limits. Nothing else parses YAML."""

import json
import re
from typing import Any

import yaml

from devices.errors import Invalid

MAX_BYTES = 4 << 20  # as written, and again with every alias written out
MAX_DEPTH = 100
MAX_VALUES = 250_000  # with every alias written out
# Whatever a caller allows. The parser takes 500 bytes for each value, far more than JSON's.
MAX_YAML_BYTES, MAX_YAML_VALUES = 32 << 20, 4 << 20

TEMPLATE_HINT = "looks like an unrendered template; render it first, as with `helm template`"

_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
# The usual causes of a syntax error, which the parser's own words would not name.
_SLIPS = {
    r"\{\{": TEMPLATE_HINT,
    r"^ *\t": "is indented with a tab, and YAML takes only spaces",
    "^```": "is a Markdown fence; remove it",
    "\xa0": "has a no-break space, as text copied from a web page may",
}
_SPACE = re.compile(r"\s*")
_JSON_START = re.compile(r"\s*[\[{]")
_FIRST_VALUE = re.compile(r"[\[{](?=\s*[^\s\]}])")  # of a collection; the others follow commas
_COUNTED_AT_ONCE = 1 << 20  # characters
_TAG = "tag:yaml.org,2002:"


class PastLimit(Invalid):
    """Past a limit. Unlike a syntax error's, its words quote nothing from the document."""


class _Loader(yaml.CSafeLoader):
    """Builds only what JSON can hold, as kubectl does."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        return {str(key.value): self.construct_object(value, deep) for key, value in node.value}

    def construct_number(self, node: yaml.ScalarNode) -> Any:
        # YAML 1.1 reads `12:30` in base 60, and JSON has no `.inf` or `.nan`.
        if ":" in node.value or len(node.value) > 40 or node.value.lower().endswith(("nf", "nan")):
            return node.value
        return yaml.SafeLoader.yaml_constructors[node.tag](self, node)


_PLAIN: dict[str, Any] = {
    **dict.fromkeys(("int", "float"), _Loader.construct_number),
    **dict.fromkeys(("timestamp", "binary", "value", "merge"), _Loader.construct_scalar),
    **dict.fromkeys(("omap", "pairs"), _Loader.construct_yaml_seq),
    "set": _Loader.construct_yaml_map,
}
for _name, _construct in _PLAIN.items():
    _Loader.add_constructor(_TAG + _name, _construct)


def load_documents(
    source: str | bytes,
    max_bytes: int = MAX_BYTES,
    max_values: int = MAX_VALUES,
    *,
    repeated_keys: bool = False,
) -> list[Any]:
    """Every document that is not empty, as JSON values. Raises Invalid, naming the line.

    `repeated_keys` lets the last one win, for the files of programs that do the same.
    """
    if len(source) > max_bytes:
        raise PastLimit(f"The document is larger than the limit of {max_bytes >> 20} MiB.")
    text = decoded(source)
    if _JSON_START.match(text):
        check_json_values(text, max_values)
    documents = _json_stream(text, max_values) or _yaml_stream(
        text, max_bytes, max_values, repeated_keys
    )
    check_extent(documents, max_values)
    return [document for document in documents if document is not None]


def decoded(source: str | bytes) -> str:
    """A file's text, in whichever Unicode encoding it was saved. Raises Invalid."""
    try:
        text = source if isinstance(source, str) else source.decode(json.detect_encoding(source))
    except UnicodeError as error:
        raise Invalid(f"The document is not UTF-8 text: {error}.") from None
    return text.removeprefix("\ufeff")


def check_extent(value: Any, max_values: int = MAX_VALUES) -> None:
    """Hold already decoded JSON to the same limits. Raises Invalid."""
    level, count = [value], 0
    for _ in range(MAX_DEPTH + 2):
        nested = (
            v.values() if isinstance(v, dict) else v for v in level if type(v) in (dict, list)
        )
        level = [child for children in nested for child in children]
        count += len(level)
        if count > max_values:
            raise _too_many(max_values)
        if not level:
            return
    raise PastLimit(f"The document is {_TOO_DEEP}.")


def check_json_values(text: str, max_values: int = MAX_VALUES) -> None:
    """Refuse JSON by its punctuation alone: decoded, `{},` takes 25 times its length."""
    if len(text) <= max_values:
        return
    values = quotes = 0
    escape = ""  # a backslash that ended the last piece
    for start in range(0, len(text), _COUNTED_AT_ONCE):
        piece = escape + text[start : start + _COUNTED_AT_ONCE]
        piece = piece.replace("\\\\", "").replace('\\"', "")
        escape = "\\" if piece.endswith("\\") else ""
        parts = piece.split('"')
        unquoted = '"'.join(parts[quotes % 2 :: 2])
        quotes += len(parts) - 1
        values += unquoted.count(",") + len(_FIRST_VALUE.findall(unquoted))
        if values > max_values:
            raise _too_many(max_values)


def _too_many(max_values: int) -> PastLimit:
    return PastLimit(f"The document has more than the limit of {max_values:,} values.")


def _json_stream(text: str, max_values: int) -> list[Any]:
    """JSON values one after another, as jq prints them; nothing if the text is not that."""
    decoder, documents = json.JSONDecoder(parse_constant=str), []
    position = 0
    try:
        while (position := _skip_space(text, position)) < len(text):
            document, position = decoder.raw_decode(text, position)
            documents.append(document)
            if len(documents) > max_values:
                break
    except (ValueError, RecursionError):
        return []
    return documents


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _yaml_stream(text: str, max_bytes: int, max_values: int, repeated_keys: bool) -> list[Any]:
    if len(text) > MAX_YAML_BYTES:
        raise PastLimit(
            f"The document is not valid JSON, and the limit for YAML is {MAX_YAML_BYTES >> 20} "
            "MiB. Save it with `-o json`."
        )
    max_bytes, max_values = min(max_bytes, MAX_YAML_BYTES), min(max_values, MAX_YAML_VALUES)
    try:
        _inspect(text, max_bytes, max_values, repeated_keys)
        return list(yaml.load_all(text, _Loader))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise _syntax_error(text, mark.line if mark else 0, str(error.problem)) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n")
        raise Invalid(f"Line {line + 1}: {error.reason}.") from None
    except (ValueError, KeyError, IndexError) as error:  # A tag that its value does not fit.
        raise Invalid(f"A value does not fit its YAML type: {str(error)[:80]}.") from None


def _syntax_error(text: str, line: int, problem: str) -> Invalid:
    lines = text.split("\n")
    for number in range(max(0, line - 1), min(line + 1, len(lines))):
        for slip, cause in _SLIPS.items():
            if re.search(slip, lines[number]):
                return Invalid(f"Line {number + 1} {cause}.")
    if "nesting depth" in problem:  # The scanner reads ahead, and has a limit of its own.
        problem = _TOO_DEEP
    return Invalid(f"Line {line + 1}: {problem}.")


class _Collection:
    def __init__(self, event: yaml.CollectionStartEvent, before: tuple[int, int]) -> None:
        self.anchor = event.anchor
        self.values_before, self.bytes_before = before
        self.is_mapping = isinstance(event, yaml.MappingStartEvent)
        self.keys: set[str] = set()
        self.children = 0

    def add(self, event: yaml.NodeEvent, repeated_keys: bool) -> str | None:
        """Count a child, and say what is wrong with it, if anything."""
        self.children += 1
        if not self.is_mapping or self.children % 2 == 0:
            return None
        if not isinstance(event, yaml.ScalarEvent):
            return "a key must be plain text"
        if event.value in self.keys and event.value != "<<" and not repeated_keys:
            return f"{event.value[:60]!r} appears twice; a `---` or an indent may be missing"
        self.keys.add(event.value)
        return None


def _inspect(text: str, max_bytes: int, max_values: int, repeated_keys: bool) -> None:
    """Refuse bombs, deep nesting and repeated keys from the events alone, before any is built."""
    values = size = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # the values and bytes that an alias repeats
    stack: list[_Collection] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionEndEvent):
            closed = stack.pop()
            anchors[closed.anchor] = values - closed.values_before, size - closed.bytes_before
        if not isinstance(event, yaml.NodeEvent):
            continue
        if stack and (problem := stack[-1].add(event, repeated_keys)):
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]
        added = 1, 0
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Collection(event, (values, size)))
            anchors[event.anchor] = max_values, 0  # Until it closes, an alias of it is endless.
        elif isinstance(event, yaml.ScalarEvent):
            added = anchors[event.anchor] = 1, len(event.value.encode())
        else:
            added = anchors.get(event.anchor, added)
        values, size = values + added[0], size + added[1]
        if values > max_values:
            excess = f"more than the limit of {max_values:,} values, with aliases written out"
        elif size > max_bytes:
            excess = f"larger than the limit of {max_bytes >> 20} MiB, with aliases written out"
        elif len(stack) > MAX_DEPTH:
            excess = _TOO_DEEP
        else:
            continue
        raise PastLimit(f"Line {event.start_mark.line + 1 if event.start_mark else 1}: {excess}.")
