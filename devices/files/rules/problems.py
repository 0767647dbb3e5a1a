"""The faults of many documents as one refusal: the first few, and a count of the rest."""

from collections.abc import Iterator
from contextlib import contextmanager

from devices.errors import MAX_FAULTS, Ambiguous, Conflict, Invalid, NotFound, Unavailable

MAX_TEXT = 400  # of a field's name, and of a message: both may quote the file


class Problems:
    def __init__(self) -> None:
        self._listed: dict[str, list[str]] = {}
        self._others = 0

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Note a refusal as that of this document, and carry on."""
        try:
            yield
        except Invalid as refusal:
            for field, messages in (refusal.fields or {"": [refusal.detail]}).items():
                self._add(place, field, messages)
        except Ambiguous as refusal:
            self._add(place, refusal.field, [refusal.detail])
        except (Conflict, NotFound) as refusal:
            self._add(place, "", [refusal.detail])
        except Unavailable as refusal:
            raise Unavailable(f"Nothing was changed. {place}: {refusal.detail}") from None

    def refuse(self) -> None:
        """Raise Invalid if there are any."""
        if self._listed:
            faults = Invalid(fields=self._listed, unlisted=self._others)
            detail = f"Nothing was changed. {faults}"
            raise Invalid(detail, fields=self._listed, unlisted=self._others)

    def _add(self, place: str, field: str, messages: list[str]) -> None:
        if len(self._listed) < MAX_FAULTS:
            where = f"{place}: {field[:MAX_TEXT]}" if field else place
            self._listed[where] = [" ".join(messages)[:MAX_TEXT]]
        else:
            self._others += 1
