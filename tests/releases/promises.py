"""An OpenAPI schema as plain statements, so that two releases' can be compared as sets."""


def breaks(old, new):
    """What a client written against `old` can no longer rely on."""
    before, after = set(_statements(old)), set(_statements(new))
    known = {place for place, _ in before}
    lost = {f"{place}: no longer {what}" for place, what in before - after if what != "demanded"}
    for place, what in after - before:
        if what == "demanded" and place.rpartition(" ")[0] in known:
            lost.add(f"{place}: newly demanded")
    return sorted(lost)


def _statements(document):
    for path, operations in document["paths"].items():
        for verb, operation in operations.items():
            route = f"{verb} {path}"
            yield route, "there"
            for parameter in operation.get("parameters", ()):
                place = f"{route} ?{parameter['name']}"
                yield from _shape(document, place, parameter["schema"], sent=True)
                if parameter.get("required"):
                    yield place, "demanded"
            messages = {"body": operation.get("requestBody", {})} | operation["responses"]
            for name, message in messages.items():
                for media, content in message.get("content", {}).items():
                    place = f"{route} {name}:{media}"
                    yield from _shape(document, place, content["schema"], sent=name == "body")


def _shape(document, place, schema, *, sent, within=()):
    if reference := schema.get("$ref"):
        if reference in within:
            return
        schema = document["components"]["schemas"][reference.rpartition("/")[2]]
        within = (*within, reference)
    yield place, "there"
    types = schema.get("type", [])
    for name in [types] if isinstance(types, str) else types:
        if sent or name != "null":  # An answer may stop being null.
            yield place, f"of type {name}"
    yield from ((place, f"possibly {value!r}") for value in schema.get("enum", ()))
    for name in schema.get("required", ()):
        yield f"{place} .{name}", "demanded" if sent else "always given"
    parts = [(f"{place} .{name}", part) for name, part in schema.get("properties", {}).items()]
    parts += [(f"{place} *", schema.get(key)) for key in ("items", "additionalProperties")]
    parts += [(place, part) for key in ("allOf", "anyOf", "oneOf") for part in schema.get(key, ())]
    for inner, part in parts:
        if isinstance(part, dict):
            yield from _shape(document, inner, part, sent=sent, within=within)
