"""Setting rates, and closing months so that no rate changes them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from difflib import get_close_matches

import msgspec
from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from devices.access import Viewer, require
from devices.chargeback.queries import statements
from devices.chunks import chunks
from devices.core import audit, feed
from devices.errors import Conflict, Invalid, NotFound
from devices.fleet.queries.gpus import models_ever
from devices.models import AuditEntry, Checkpoint, ClosedMonth, Rate, Role
from devices.sources.gpus import meant, without_vendor
from devices.text.wording import listing

TOPIC = "chargeback"
MAX_RATES = 2000
_PRICE = re.compile(r"[0-9]{1,9}(\.[0-9]{0,6})?|\.[0-9]{1,6}")


class Models:
    """The names of GPUs' models, as clusters and earlier rates spell them."""

    def __init__(self) -> None:
        self._known = sorted(models_ever())
        self._priced = {name.lower(): name for name in Rate.objects.values_list("model", flat=True)}

    def cleaned(self, model: str, per_hour: str) -> tuple[str, str]:
        """Both as they are stored. The first spelling of a new model stands. Raises Invalid."""
        if not any(letter.isalnum() for letter in model):
            raise Invalid(fields={"model": "Name a model, such as NVIDIA-H100-80GB-HBM3."})
        if not _PRICE.fullmatch(per_hour.strip()):
            advice = "Give a number such as 2.40, with a point, up to six decimals and no currency."
            raise Invalid(fields={"per_hour": advice})
        model = meant(model, self._known)
        return self._priced.setdefault(model.lower(), model), f"{Decimal(per_hour.strip()):f}"

    def doubt_about(self, model: str) -> str:
        """A rate may be set before its GPUs arrive. More often, the name is not quite theirs."""
        if not self._known or model.lower() in map(str.lower, self._known):
            return ""
        near = [each for each in self._known if without_vendor(model).lower() in each.lower()]
        near = near or get_close_matches(model, self._known, 1, 0.8)
        hint = f" Did you mean {listing(near[:3], 'or')}?" if near else ""
        return f"No GPU is of the model {model}, so this rate prices nothing yet.{hint}"


def add(viewer: Viewer, model: str, per_hour: str, since: datetime | None = None) -> Rate:
    """From now, unless `since` is given. It replaces a rate of the same model and start."""
    with editing(viewer) as editor:
        return editor.add(model, per_hour, since or timezone.now())


def delete(viewer: Viewer, rate_id: str) -> None:
    """Its hours go back to the rate before it."""
    with editing(viewer) as editor:
        editor.delete(rate_id)


@contextmanager
def editing(viewer: Viewer) -> Iterator["Editor"]:
    """A transaction for any number of edits."""
    require(viewer, Role.ADMINISTRATOR)
    with transaction.atomic():
        _take_turn()
        editor = Editor(viewer)
        yield editor
        editor.finish()


class Editor:
    """It checks each edit as it comes, and writes them all at the end."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer, self._models = viewer, Models()
        self._closed = ClosedMonth.objects.order_by("pk").values_list("pk", flat=True).last()
        self._by_id = Rate.objects.in_bulk()
        self._rates = {(rate.model, rate.since): rate for rate in self._by_id.values()}
        self._set: dict[str, Rate] = {}
        self._deleted: list[str] = []
        self._entries: list[AuditEntry] = []

    def add(self, model: str, per_hour: str, since: datetime) -> Rate:
        model, per_hour = self._models.cleaned(model, per_hour)
        self._require_open(since)
        key = model, since.astimezone(UTC)
        if key not in self._rates and len(self._rates) >= MAX_RATES:
            raise Conflict(f"There can be at most {MAX_RATES:,} rates.", code="too_many")
        rate = self._rates.setdefault(key, Rate(model=model, since=since))
        before = _audited(rate) if rate.per_hour else None
        rate.per_hour, rate.author = per_hour, self._viewer.name
        self._set[rate.pk] = rate
        self._record("rate.set", model, before, _audited(rate))
        return rate

    def delete(self, rate_id: str) -> None:
        if not (rate := self._by_id.get(rate_id)):
            raise NotFound("There is no such rate.")
        self._require_open(rate.since)
        del self._by_id[rate_id], self._rates[rate.model, rate.since]
        self._deleted.append(rate_id)
        self._record("rate.delete", rate.model, _audited(rate), None)

    def finish(self) -> None:
        for some in chunks([*self._deleted, *self._set]):
            Rate.objects.filter(pk__in=some).delete()
        Rate.objects.bulk_create(self._set.values())
        audit.store(self._entries)
        feed.publish(None, [TOPIC])

    def _require_open(self, since: datetime) -> None:
        if (last := self._closed) and since < (end := statements.month_named(last).until):
            why = f"Only rates from {end:%Y-%m-%d} can change, unless you reopen it."
            raise Conflict(f"{last} is closed. {why}", code="month_closed")

    def _record(self, action: str, model: str, before: object, after: object) -> None:
        self._entries.append(audit.entry(self._viewer, action, model, before=before, after=after))


@transaction.atomic
def close(viewer: Viewer, month: str) -> None:
    require(viewer, Role.ADMINISTRATOR)
    _take_turn()
    drawn, now = statements.statement(viewer, month), timezone.now()
    if drawn.closed_at:
        raise Conflict(f"{drawn.month} is closed already.", code="month_closed")
    if now < statements.month_named(month).until:
        raise Conflict(f"{drawn.month} is not over yet. Months end in UTC.", code="month_running")
    frozen = replace(drawn, closed_at=now, closed_by=viewer.name)
    ClosedMonth.objects.create(month=drawn.month, body=msgspec.json.encode(frozen).decode())
    _announce(viewer, "statement.close", drawn.month, None, msgspec.to_builtins(drawn.total))


@transaction.atomic
def reopen(viewer: Viewer, month: str) -> None:
    """The audit log keeps the statement as it was closed."""
    require(viewer, Role.ADMINISTRATOR)
    _take_turn()
    frozen = statements.statement(viewer, month)
    if not ClosedMonth.objects.filter(pk=frozen.month).delete()[0]:
        raise Conflict(f"{frozen.month} is not closed.", code="month_open")
    _announce(viewer, "statement.reopen", frozen.month, msgspec.to_builtins(frozen), None)


def _take_turn() -> None:
    """So that no rate slips into a month while it is being closed."""
    Checkpoint.objects.update_or_create(pk="rates edited", defaults={"at": timezone.now()})


def _audited(rate: Rate) -> dict[str, object]:
    return {"per_hour": rate.per_hour, "since": rate.since}


def _announce(viewer: Viewer, action: str, subject: str, before: object, after: object) -> None:
    audit.record(viewer, action, subject, before=before, after=after)
    feed.publish(None, [TOPIC])
