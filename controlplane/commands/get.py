"""`slotboard get`: any list of a server's API."""

import argparse
from difflib import get_close_matches
from typing import Any
from urllib.parse import parse_qsl

from controlplane.terminal import options as flags
from controlplane.terminal import screen
from controlplane.terminal.columns import COLUMNS, print_list
from controlplane.terminal.server import Json, Server, required_server
from devices.errors import Invalid, NotFound

SHORT_NAMES = {"no": "nodes", "po": "pods"}
FLAGS = {"namespace": "-n", "selector": "-l", "cluster": "--cluster"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"Routes include: {', '.join(COLUMNS)}. Exits 0, or 2 on an error."
    add = parser.add_argument
    route: Any = add("route", metavar="ROUTE", help="such as nodes, devices, findings or teams")
    route.completer = lambda **_: list(COLUMNS)
    add("name", nargs="*", metavar="NAME", help="only those of these names or ids")
    flags.add_namespace(parser, "only those in this namespace")
    add("-l", "--selector", default="", help="by labels: those of nodes, or of pods")
    add("--cluster", "--context", default="", metavar="NAME")
    add("--filter", action="append", default=[], metavar="NAME=VALUE", help="any that the API has")
    flags.add_output(parser, "name")
    add("-w", "--watch", action="store_true", help="go on, and print what changes")
    add("--no-headers", action="store_true")


def run(options: argparse.Namespace) -> int:
    server = required_server()
    path, _, query = options.route.strip().partition("?")
    word, _, name = path.strip("/").partition("/")
    route, typed = _route(word), [each.strip() for each in options.name]
    if name and not any("/" in each for each in typed):
        typed = ["/".join([name, *typed])]  # such as `teams/vision namespaces`
    elif name:
        typed.insert(0, name)
    names = [each.removeprefix(f"{word}/") for each in dict.fromkeys(typed) if each]
    filters = dict(parse_qsl(query)) | dict(map(_filter, options.filter))
    given = options.namespace, options.selector, flags.cluster_on(server, options.cluster)
    filters |= {key: value for key, value in zip(FLAGS, given, strict=True) if value}

    def ask(name: str) -> list[Json]:
        try:
            found = _named(server, route, name, filters) if name else _all(server, route, filters)
        except Invalid as error:
            if unfit := [FLAGS[key] for key in FLAGS if _lacks(error, key)]:
                raise Invalid(f"{route} cannot be chosen with {unfit[0]}.") from None
            raise
        if name and not (found or options.watch):
            raise NotFound(f"There is no {name} among {route}.")
        return found

    def ask_all() -> list[Json]:
        return [item for name in names or [""] for item in ask(name)]

    if options.watch:
        print_list(route, ask_all, options)
    elif len(items := ask_all()) == len(names) == 1 and options.output in flags.FOR_PROGRAMS:
        screen.dump(items[0], options.output)
    else:
        print_list(route, lambda: items, options)
    return 0


def _route(word: str) -> str:
    """As kubectl takes it: in any case, in the singular, or without hyphens."""
    bare = SHORT_NAMES.get(word.lower(), word.lower()).replace("-", "")
    spellings = (bare, f"{bare}s", f"{bare}es")
    return next((each for each in COLUMNS if each.replace("-", "") in spellings), word.lower())


def _filter(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise Invalid(f"--filter takes NAME=VALUE, and not {text[:80]!r}.")
    return name.strip(), value


def _lacks(error: Invalid, parameter: str) -> bool:
    return any("no such parameter" in each for each in error.fields.get(parameter, ()))


def _all(server: Server, route: str, filters: dict[str, str]) -> list[Json]:
    items: list[Json] = []
    try:
        with screen.progress() as tell:
            for page in server.pages(route, filters):
                items += page
                tell(f"Reading {route}: {len(items):,}")
    except NotFound:
        if route in COLUMNS:
            raise
        near = "".join(f" Did you mean {each}?" for each in get_close_matches(route, COLUMNS, 1))
        raise NotFound(f"The server has no list called {route}.{near}") from None
    return items


def _named(server: Server, route: str, name: str, filters: dict[str, str]) -> list[Json]:
    """By its name, in a list that has that filter; or else by its id."""
    try:
        if "/" not in name and (found := _all(server, route, filters | {"name": name})):
            return found
    except Invalid as error:
        if list(error.fields) != ["name"] or not _lacks(error, "name"):
            raise
    try:
        return server.results(f"{route}/{name}", **filters if "/" in name else {})
    except NotFound:
        return []
