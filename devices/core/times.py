"""Times as people type them, and as pages show them. Every route reads times through here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from django.conf import settings
from django.utils import timezone
from django.utils.dateparse import parse_datetime

from devices.errors import Invalid
from devices.inventory.durations import DAY, start_of

HINT = "Give a date or time, such as 2026-03-01, 2026-03-01 14:30 or 2026-03-01T14:30Z."

# An offset's `+` arrives as a space unless it was escaped.
_LOST_PLUS = re.compile(r"(:\d\d(?:\.\d{1,9})?) +(\d\d(?::?\d\d)?)$")
_ABBREVIATED = re.compile(r"(.*\d) +([A-Za-z]{3,5})")


@dataclass(frozen=True)
class Period:
    since: datetime
    until: datetime


def period_in(params: Mapping[str, Any]) -> Period:
    """`since` and `until`, as dates or times. It ends now at the latest.

    By default it starts at midnight in UTC, 30 days before its end.
    """
    now = timezone.now()
    until = min(time_in(params, "until") or now, now)
    first_day = start_of(until, DAY) - 30 * DAY
    since = time_in(params, "since") or first_day
    if since > until:
        raise Invalid(fields={"since": "The period must start before it ends, and before now."})
    return Period(since, until)


def history_cutoff(now: datetime) -> datetime:
    """What ended before this is pruned."""
    return now - timedelta(days=settings.HISTORY_DAYS or 0)


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def zone_named(name: str) -> ZoneInfo | None:
    known = _zone_names().get(name.strip().lower())
    return ZoneInfo(known) if known else None


def zone_in(params: Mapping[str, Any]) -> tzinfo:
    """The zone that `tz` names; without one, the reader's on a page and UTC in the API."""
    if not (name := params.get("tz")):
        return timezone.get_current_timezone()
    if zone := zone_named(name):
        return zone
    raise Invalid(fields={"tz": "Give a time zone's name, such as Europe/Berlin."})


def shown(moment: datetime) -> str:
    """In the reader's zone, and in a form that `read_time` takes back."""
    return f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S %Z}"


def time_in(params: Mapping[str, Any], name: str) -> datetime | None:
    """One parameter, in UTC. Raises Invalid."""
    text = str(params.get(name) or "").strip()
    try:
        return read_time(text, zone_in(params)) if text else None
    except ValueError as error:
        raise Invalid(fields={name: str(error)}) from None


def read_time(text: str, zone: tzinfo) -> datetime:
    """In UTC. `zone` applies unless the text has an offset. Raises ValueError."""
    text, abbreviation = text.strip().upper(), ""
    if named := _ABBREVIATED.fullmatch(text):
        text, abbreviation = named.groups()
    try:
        moment = parse_datetime(_LOST_PLUS.sub(r"\1+\2", text))
    except ValueError:
        moment = None
    if moment is None:
        raise ValueError(HINT)
    if not 1970 <= moment.year < 9999:
        raise ValueError("Give a time between 1970 and 9998.")
    if moment.tzinfo is None:
        moment = _placed(moment, UTC if abbreviation == "UTC" else zone, abbreviation)
    return moment.astimezone(UTC)


def _placed(local: datetime, zone: tzinfo, abbreviation: str) -> datetime:
    first, second = (local.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if abbreviation:
        for reading in (first, second):
            if (reading.tzname() or "").upper() == abbreviation:
                return reading
        raise ValueError(f"{zone} is not on {abbreviation} then. Give an offset, such as +02:00.")
    if first.utcoffset() == second.utcoffset():
        return first
    if first.astimezone(UTC) < second.astimezone(UTC):
        raise ValueError(
            f"That time came twice in {zone}, as the clocks went back. "
            f"Add {first.tzname()} or {second.tzname()}."
        )
    if local.time() == datetime.min.time():  # A date, where the day began an hour late.
        return first
    raise ValueError(f"That time never came in {zone}, as the clocks went forward.")
