"""Lengths of time, and the hours and days of UTC."""

from datetime import UTC, datetime, timedelta

SECOND, HOUR, DAY = timedelta(seconds=1), timedelta(hours=1), timedelta(days=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def start_of(moment: datetime, step: timedelta) -> datetime:
    """In UTC: `start_of(now, DAY)` is its last midnight."""
    return _EPOCH + (moment - _EPOCH) // step * step
