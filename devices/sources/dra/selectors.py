"""Whether a CEL selector chooses a device."""

import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

import msgspec
from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings

from devices.inventory.dra import DeviceClass, Offer, Selector
from devices.inventory.quantity import parse_quantity
from devices.sources.dra.attributes import values_of
from devices.text.redaction import REDACTED

MAX_LENGTH = 10 * 1024  # Kubernetes' own limit
MAX_BINDINGS = 12  # each can double a string, and the runtime counts only loops' steps

# A quantity or a version reaches CEL as a map with one of these keys. No attribute is a map, and
# maps have `==` but no `<`, just like Kubernetes' own two types.
Tagged = dict[str, str]
_QUANTITY, _VERSION = "quantity", "version"
_SEMVER = re.compile(r"(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(?:-([-\w.]+))?(?:\+[-\w.]+)?", re.A)
_TEXT = r"""['"]([^'"\\]*)['"]"""
_DOMAIN = re.compile(rf"device\.(?:attributes|capacity)\[\??{_TEXT}\]")
_LOOKUP = re.compile(rf"{_DOMAIN.pattern}(?:\.\??(\w+)\b(?!\s*\()|\[\??{_TEXT}\])")
_DEVICE = re.compile(r"\bdevice\b(?!\.(?:driver|allowMultipleAllocations)\b)")


class SelectorFailed(Exception):
    """The scheduler would fail too, or we cannot tell what it would find."""

    def __init__(self, expression: str, problem: str) -> None:
        super().__init__(f"the selector `{shortened(expression)}` fails: {problem}")
        self.lacks_attribute = problem.startswith(("Key not found", "no_such_field", "No such key"))


def is_of_class(device_class: DeviceClass, driver: str, offer: Offer) -> bool | None:
    """None if that cannot be told. No claim gets a device that lacks what its class reads."""
    try:
        return selects(device_class.spec.selectors, driver, offer)
    except SelectorFailed as error:
        return False if error.lacks_attribute else None


def selects(selectors: Iterable[Selector], driver: str, offer: Offer) -> bool:
    """Whether all of them choose it. Raises SelectorFailed."""
    for selector in selectors:
        expression = selector.cel.expression
        answer = _evaluate(expression, driver, _relevant(offer, _names_in(expression)))
        if isinstance(answer, str):
            raise SelectorFailed(expression, answer)
        if not answer:
            return False
    return True


def shortened(expression: str) -> str:
    """`memory >= 40Gi` for `device.capacity['x'].memory.compareTo(quantity('40Gi')) >= 0`."""
    text = _LOOKUP.sub(lambda found: found[2] or found[3], " ".join(expression.split()))
    text = re.sub(rf"\.compareTo\(\w+\({_TEXT}\)\) ?([<>=!]=?) ?0", r" \2 \1", text)
    return text if len(text) <= 120 else f"{text[:119]}…"


def _relevant(offer: Offer, names: frozenset[str] | None) -> bytes:
    """Devices differ in their serial numbers, which most selectors never look at."""
    attributes, capacity = offer.attributes, offer.capacity
    if names:
        attributes = {k: v for k, v in attributes.items() if k.rpartition("/")[2] in names}
        capacity = {k: v for k, v in capacity.items() if k.rpartition("/")[2] in names}
    elif names is not None:
        attributes, capacity = {}, {}
    shareable = offer.allow_multiple_allocations
    return msgspec.json.encode(
        Offer(attributes=attributes, capacity=capacity, allow_multiple_allocations=shareable)
    )


@lru_cache(maxsize=1024)
def _names_in(expression: str) -> frozenset[str] | None:
    """The attributes and capacities that it reads; None unless it names each outright."""
    if _DEVICE.search(_LOOKUP.sub("", expression)):
        return None
    return frozenset(name or quoted for _, name, quoted in _LOOKUP.findall(expression))


@lru_cache(maxsize=16_384)
def _evaluate(expression: str, driver: str, encoded: bytes) -> bool | str:
    """The answer, or why there is none."""
    if REDACTED.encode() in encoded:
        return "it may read an attribute that looks like a secret, and is not stored"
    offer = msgspec.json.decode(encoded, type=Offer)
    try:
        program = _compile(expression)
        # A domain that the device lacks reads as empty, but is not `in` the map. So it is added
        # only once the expression has stumbled over it.
        for domains in ((), _DOMAIN.findall(expression)):
            result = program.eval(data={"device": _device(driver, offer, domains)})
            if result.type() == cel.Type.BOOL:
                return bool(result.value())
        problem = str(result.value()) if result.type() == cel.Type.ERROR else "it gives no boolean"
    except (RuntimeError, ValueError) as error:
        problem = "it is too costly" if "budget exceeded" in str(error) else str(error)
    return re.sub(r"^(?:[A-Z_]+: )+(?:<input>:\S+ )?", "", problem.splitlines()[0])[:200]


@lru_cache(maxsize=256)
def _compile(expression: str) -> cel.Expression:
    growing = len(re.findall(r"\b(?:bind|replace|join|format|map)\s*\(", expression))
    if len(expression) > MAX_LENGTH or growing > MAX_BINDINGS:
        raise ValueError("it is too costly")
    return _environment().compile(expression)


def _device(driver: str, offer: Offer, domains: Iterable[str]) -> dict[str, Any]:
    def by_domain(named: dict[str, Any], read: Callable[[Any], Any]) -> dict[str, Any]:
        found: dict[str, dict[str, Any]] = {domain: {} for domain in domains}
        for qualified, value in named.items():
            domain, _, name = qualified.rpartition("/")
            found.setdefault(domain or driver, {})[name] = read(value)
        return found

    return {
        "driver": driver,
        "allowMultipleAllocations": offer.allow_multiple_allocations,
        "attributes": by_domain(offer.attributes, _attribute),
        "capacity": by_domain(offer.capacity, lambda amount: _quantity(str(amount.value))),
    }


def _attribute(attribute: Any) -> Any:
    values: list[Any] = values_of(attribute)
    (kind,) = attribute
    if kind.startswith("version"):
        values = [_semver(each) for each in values]
    return values if kind.endswith("s") else values[0]


def _quantity(text: str) -> Tagged:
    return _tagged(parse_quantity(text))


def _tagged(number: Fraction) -> Tagged:
    return {_QUANTITY: str(number)}


def _number(value: Tagged | int) -> Fraction:
    if isinstance(value, int):
        return Fraction(value)
    if _QUANTITY not in value:
        raise ValueError("that is not a quantity")
    return Fraction(value[_QUANTITY])


def _semver(text: str, normalise: bool = False) -> Tagged:
    if normalise:
        core, dash, rest = re.sub(r"\+.*", "", text.removeprefix("v")).partition("-")
        parts = [part.lstrip("0") or "0" for part in core.split(".")]
        text = ".".join([*parts, *["0"] * (3 - len(parts))]) + dash + rest
    if not _SEMVER.fullmatch(text):
        raise ValueError(f"{text[:40]!r} is not a semantic version")
    return {_VERSION: text.partition("+")[0]}


def _precedence(value: Tagged) -> tuple[Any, ...]:
    found = _SEMVER.fullmatch(value.get(_VERSION, ""))
    if found is None:
        raise ValueError("that is not a semantic version")
    *core, early = found.groups()
    parts = [(0, int(p), "") if p.isdecimal() else (1, 0, p) for p in (early or "").split(".")]
    return *map(int, core), early is None, parts


def _compare(left: Tagged, right: Tagged) -> int:
    read: Callable[[Tagged], Any] = _number if _QUANTITY in left else _precedence
    return int(read(left) > read(right)) - int(read(left) < read(right))


def _as_integer(value: Tagged) -> int:
    if _number(value).denominator != 1:
        raise ValueError("that quantity is not a whole number")
    return int(_number(value))


def _is(parse: Callable[..., Tagged]) -> Callable[..., bool]:
    def valid(*arguments: Any) -> bool:
        try:
            return bool(parse(*arguments))
        except ValueError:
            return False

    return valid


@cache
def _environment() -> cel.Env:
    """With Kubernetes' functions for quantities and versions."""
    text, whole, truth = cel.Type.STRING, cel.Type.INT, cel.Type.BOOL
    tagged = cel.Type.Map(text, text)
    functions: dict[str, tuple[Callable[..., Any], cel.Type, list[list[cel.Type]]]] = {
        "quantity": (_quantity, tagged, [[text]]),
        "isQuantity": (_is(_quantity), truth, [[text]]),
        "semver": (_semver, tagged, [[text], [text, truth]]),
        "isSemver": (_is(_semver), truth, [[text], [text, truth]]),
    }
    one, two, sums = [[tagged]], [[tagged, tagged]], [[tagged, tagged], [tagged, whole]]
    methods: dict[str, tuple[Callable[..., Any], cel.Type, list[list[cel.Type]]]] = {
        "compareTo": (_compare, whole, two),
        "isGreaterThan": (lambda a, b: _compare(a, b) > 0, truth, two),
        "isLessThan": (lambda a, b: _compare(a, b) < 0, truth, two),
        "add": (lambda a, b: _tagged(_number(a) + _number(b)), tagged, sums),
        "sub": (lambda a, b: _tagged(_number(a) - _number(b)), tagged, sums),
        "sign": (lambda a: _compare(a, _tagged(Fraction())), whole, one),
        "isInteger": (lambda a: _number(a).denominator == 1, truth, one),
        "asInteger": (_as_integer, whole, one),
        "asApproximateFloat": (lambda a: float(_number(a)), cel.Type.DOUBLE, one),
        "major": (lambda a: _precedence(a)[0], whole, one),
        "minor": (lambda a: _precedence(a)[1], whole, one),
        "patch": (lambda a: _precedence(a)[2], whole, one),
    }
    declared = [
        cel.FunctionDecl(
            name,
            [
                cel.Overload(f"{name}_{n}", returns, parameters, name in methods, implementation)
                for n, parameters in enumerate(overloads)
            ],
        )
        for name, (implementation, returns, overloads) in (functions | methods).items()
    ]
    extensions = [ext_bindings.ExtBindings(), ext_optional.ExtOptional(), ext_strings.ExtStrings()]
    return cel.NewEnv(variables={"device": cel.Type.DYN}, extensions=extensions, functions=declared)
