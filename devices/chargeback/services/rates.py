"""Setting rates, and closing months so that no rate changes them."""

import re
from datetime import datetime
from decimal import Decimal
from difflib import get_close_matches

import msgspec
from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from devices.access import Viewer, require
from devices.chargeback.queries import statements
from devices.core import audit, feed
from devices.errors import Conflict, Invalid, NotFound
from devices.fleet.queries.gpus import models_ever
from devices.models import Checkpoint, ClosedMonth, Rate, Role
from devices.sources.gpus import meant, without_vendor
from devices.text.wording import listing

TOPIC = "chargeback"
MAX_RATES = 2000
_PRICE = re.compile(r"[0-9]{1,9}(\.[0-9]{0,6})?|\.[0-9]{1,6}")


def cleaned(model: str, per_hour: str) -> tuple[str, str]:
    """Both as they are stored. Raises Invalid."""
    if not any(letter.isalnum() for letter in model):
        raise Invalid(fields={"model": "Name a model, such as NVIDIA-H100-80GB-HBM3."})
    if not _PRICE.fullmatch(per_hour.strip()):
        advice = "Give a number such as 2.40, with a point, up to six decimals and no currency."
        raise Invalid(fields={"per_hour": advice})
    model = meant(model, models_ever())
    namesake = Rate.objects.filter(model__iexact=model).first()
    return namesake.model if namesake else model, f"{Decimal(per_hour.strip()):f}"


def doubt_about(model: str) -> str:
    """A rate may be set before its GPUs arrive. More often, the name is not quite theirs."""
    known = sorted(models_ever())
    if not known or model.lower() in map(str.lower, known):
        return ""
    near = [each for each in known if without_vendor(model).lower() in each.lower()]
    near = near or get_close_matches(model, known, 1, 0.8)
    hint = f" Did you mean {listing(near[:3], 'or')}?" if near else ""
    return f"No GPU is of the model {model}, so this rate prices nothing yet.{hint}"


@transaction.atomic
def add(viewer: Viewer, model: str, per_hour: str, since: datetime | None = None) -> Rate:
    """From now, unless `since` is given. It replaces a rate of the same model and start."""
    require(viewer, Role.ADMINISTRATOR)
    _take_turn()
    model, per_hour = cleaned(model, per_hour)
    since = since or timezone.now()
    _require_open(since)
    rate = Rate.objects.filter(model=model, since=since).first() or Rate(model=model, since=since)
    before = _audited(rate) if rate.per_hour else None
    if not before and Rate.objects.count() >= MAX_RATES:
        raise Conflict(f"There can be at most {MAX_RATES:,} rates.", code="too_many")
    rate.per_hour, rate.author = per_hour, viewer.name
    rate.save()
    _announce(viewer, "rate.set", model, before, _audited(rate))
    return rate


@transaction.atomic
def delete(viewer: Viewer, rate_id: str) -> None:
    """Its hours go back to the rate before it."""
    require(viewer, Role.ADMINISTRATOR)
    _take_turn()
    if not (rate := Rate.objects.filter(pk=rate_id).first()):
        raise NotFound("There is no such rate.")
    _require_open(rate.since)
    _announce(viewer, "rate.delete", rate.model, _audited(rate), None)
    rate.delete()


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


def _require_open(since: datetime) -> None:
    last = ClosedMonth.objects.order_by("pk").values_list("pk", flat=True).last()
    if last and since < (end := statements.month_named(last).until):
        why = f"{last} is closed. Only rates from {end:%Y-%m-%d} can change, unless you reopen it."
        raise Conflict(why, code="month_closed")


def _audited(rate: Rate) -> dict[str, object]:
    return {"per_hour": rate.per_hour, "since": rate.since}


def _announce(viewer: Viewer, action: str, subject: str, before: object, after: object) -> None:
    audit.record(viewer, action, subject, before=before, after=after)
    feed.publish(None, [TOPIC])
