"""Why a service or a query said no. The API and the forms both translate these."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

MAX_FAULTS = 20  # that an error lists; it counts the rest
MAX_NAME, MAX_MESSAGE = 300, 2000


class Refusal(Exception):
    """`detail` is a sentence for people; `code` and `extra` are for programs."""

    code = "refused"
    status = 400

    def __init__(self, detail: str, **extra: Any) -> None:
        super().__init__(detail)
        self.detail = detail
        self.extra = extra


class Invalid(Refusal):
    """Bad input: `Invalid("...")`, or by field, `Invalid(fields={"name": "..."})`.

    `unlisted` counts further faults, of which the caller has kept nothing.
    """

    code = "invalid"

    def __init__(
        self,
        detail: str = "",
        *,
        fields: Mapping[str, str | Sequence[str]] | None = None,
        unlisted: int = 0,
    ) -> None:
        every = {
            name[:MAX_NAME]: _first([messages] if isinstance(messages, str) else list(messages))
            for name, messages in (fields or {}).items()
        }
        self.fields = dict(islice(every.items(), MAX_FAULTS))
        self.rest = _and_more(len(every) - len(self.fields) + unlisted)  # a sentence, or none
        by_field = [f"{name}: {' '.join(messages)}" for name, messages in self.fields.items()]
        super().__init__(detail or " ".join(by_field + self.rest), fields=self.fields)


def _and_more(count: int) -> list[str]:
    return [f"And {count:,} more."] if count > 0 else []


def _first(messages: list[str]) -> list[str]:
    first = [m if len(m) <= MAX_MESSAGE else f"{m[:MAX_MESSAGE]}…" for m in messages[:MAX_FAULTS]]
    return first + _and_more(len(messages) - MAX_FAULTS)


class Ambiguous(Refusal):
    """A name that several objects have. `candidates` are their ids."""

    code = "ambiguous"

    def __init__(self, detail: str, *, candidates: Iterable[str], field: str = "") -> None:
        self.candidates = list(candidates)
        self.field = field
        super().__init__(detail, candidates=self.candidates, field=field)


class Unauthenticated(Refusal):
    """Nobody is signed in, or the token is unknown, expired or revoked."""

    code = "unauthenticated"
    status = 401


class Forbidden(Refusal):
    """The viewer may see the object, but lacks the role to do this."""

    code = "forbidden"
    status = 403


class NotFound(Refusal):
    """There is no such object, or none that the viewer may know of."""

    code = "not_found"
    status = 404


class Conflict(Refusal):
    """A sound request that the present state rules out: `Conflict("...", code="in_use")`."""

    status = 409

    def __init__(self, detail: str, *, code: str = "conflict", **extra: Any) -> None:
        super().__init__(detail, **extra)
        self.code = code


class PreconditionFailed(Refusal):
    """The object has changed since the version that the edit was based on."""

    code = "precondition_failed"
    status = 412


class TooLarge(Refusal):
    """The request's body is longer than its route takes."""

    code = "too_large"
    status = 413


class Unavailable(Refusal):
    """Nothing is wrong with the request, and it may succeed later."""

    code = "unavailable"
    status = 503
