"""Taking from a team's quota, counted for Prometheus."""

from collections.abc import Callable
from typing import Any

from prometheus_client import Counter

from devices.models import Team
from devices.teams.queries.usage import Meter
from quotas import consumers
from quotas.family import Amounts, Standing

CLAIMS = Counter("slotboard_quota_claims", "Pods and reservations checked.", ["outcome"])
RETRIES = Counter("slotboard_quota_retries", "Checks repeated because a rival came first.")


def within_limits(
    team: Team, request: Amounts, meter: Meter, write: Callable[[], None], **options: Any
) -> list[Standing]:
    """The limits that it would pass, or with `force` did. Options are `consume`'s."""
    outcome: consumers.Granted | consumers.OverLimit
    try:
        outcome = consumers.consume(
            team, request, count=meter.count, covers=meter.covers, write=write, **options
        )
    except consumers.OverLimit as refusal:
        outcome = refusal
    CLAIMS.labels("exceeded" if outcome.exceeded else "granted").inc()
    RETRIES.inc(outcome.retries)
    return outcome.exceeded
