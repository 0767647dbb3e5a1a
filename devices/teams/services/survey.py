"""Following usage from outside the claims, which would all queue if they wrote to the feed.

Each team whose generation has moved is sampled for its chart and judged against its limits.
"""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from devices.chunks import grouped
from devices.core import feed
from devices.findings import services as findings
from devices.findings.rules import FindingKind, Found
from devices.inventory.warnings import DENIALS_LAPSE
from devices.models import Denial, Finding, Team, UsageSample
from devices.teams.queries.tallies import Tallies, Tally
from devices.teams.services import charges

SAMPLE_SECONDS = 300
OVER_LIMIT = "quota.limits"
DENIALS = "quota.denials"
REPEATED = 3


def run() -> None:
    if Team.objects.exclude(surveyed=F("generation")).exists():
        with transaction.atomic():
            feed.publish(None, changed_teams(timezone.now()))


def hold(teams: QuerySet[Team]) -> list[tuple[int, int, int]]:
    """Keep other surveys off these teams, and give each one's id, family and generation.

    Their consumers' rows are not locked, so claims go on.
    """
    locked = teams.select_for_update(of=["self"], no_key=True).order_by("pk")
    return list(locked.values_list("pk", "family", "generation"))


def changed_teams(now: datetime) -> set[str]:
    """Survey the teams that changed, and their ancestors. Returns the topics to publish."""
    changed = hold(Team.objects.exclude(surveyed=F("generation")))
    tallies = Tallies({family for _, family, _ in changed})
    teams = {member.id: member for pk, *_ in changed for member in tallies.family.lineage(pk)}
    found = [
        _over_limit(member.name, tally)
        for member in teams.values()
        for tally in tallies.of(member.id)
        if tally.over
    ]
    _sample({pk: tallies.of(pk) for pk in teams}, now)
    for generation, same in grouped(changed, lambda row: row[2]).items():
        Team.objects.filter(pk__in=[pk for pk, *_ in same]).update(surveyed=generation)
    standing = Finding.objects.filter(origin=OVER_LIMIT, closed_at=None)
    deleted = standing.exclude(scope__in=Team.objects.values("name"))
    scopes = {*(member.name for member in teams.values()), *deleted.values_list("scope", flat=True)}
    # Reservations leave it to us to publish their audit entries.
    return {charges.TOPIC, "audit", *findings.settle(None, OVER_LIMIT, scopes, found)}


def judge_denials(now: datetime) -> None:
    Denial.objects.filter(last_at__lt=now - DENIALS_LAPSE).delete()
    repeated = list(Denial.objects.filter(count__gte=REPEATED))
    standing = Finding.objects.filter(origin=DENIALS, closed_at=None)
    for cluster_id in {
        *standing.values_list("cluster", flat=True),
        *(d.cluster_id for d in repeated),
    }:
        found = [_denied(denial) for denial in repeated if denial.cluster_id == cluster_id]
        with transaction.atomic():
            feed.publish(cluster_id, findings.settle(cluster_id, DENIALS, None, found))


def _sample(tallies: dict[int, list[Tally]], now: datetime) -> None:
    at = now - timedelta(
        seconds=now.timestamp() % SAMPLE_SECONDS // 1, microseconds=now.microsecond
    )
    # What is no longer in use needs a last sample of zero.
    known = UsageSample.objects.filter(team__in=tallies).values_list("team", "resource").distinct()
    values = dict.fromkeys(known, (0, 0))
    for team_id, own in tallies.items():
        values.update(((team_id, tally.resource), (tally.used, tally.held)) for tally in own)
    UsageSample.objects.bulk_create(
        (
            UsageSample(team_id=team_id, resource=resource, at=at, used=used, held=held)
            for (team_id, resource), (used, held) in sorted(values.items())
        ),
        update_conflicts=True,
        unique_fields=["team", "resource", "at"],
        update_fields=["used", "held"],
    )


def _over_limit(team: str, tally: Tally) -> Found:
    return Found(
        scope=team,
        key=tally.resource,
        kind=FindingKind.OVER_QUOTA,
        subject=team,
        message=f"Team {team} is using {tally.used} {tally.resource}; its limit is {tally.limit}.",
        evidence={
            "team": team,
            "resource": tally.resource,
            "limit": tally.limit,
            "used": tally.used,
        },
    )


def _denied(denial: Denial) -> Found:
    return Found(
        scope=str(denial),
        kind=FindingKind.QUOTA_DENIALS,
        subject=f"{denial.namespace}/{denial.owner_name}",
        message=f"{denial} has been denied a pod {denial.count} times in a row. {denial.message}",
        evidence={"denials": denial.count, "last_denied_at": denial.last_at},
        namespace=denial.namespace,
    )
