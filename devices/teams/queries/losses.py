"""What goes when a cluster or a team is deleted, for the confirmation and the audit log."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from django.db.models import Count, QuerySet

from devices import models
from devices.chunks import grouped

MAX_NAMED = 10


@dataclass(frozen=True)
class Loss:
    what: str
    count: int
    names: tuple[str, ...] = ()

    def __str__(self) -> str:
        if not self.names:
            return f"{self.what}: {self.count:,}"
        more = f" and {self.count - MAX_NAMED:,} more" if self.count > MAX_NAMED else ""
        return f"{self.what}: {', '.join(self.names[:MAX_NAMED])}{more}"


def of_cluster(cluster: models.Cluster) -> list[Loss]:
    owned = models.NamespaceOwner.objects.filter(cluster=cluster).select_related("team")
    tokens = models.Token.objects.filter(cluster=cluster).select_related("user")
    labels = models.DeviceLabel.objects.filter(cluster=cluster).exclude(alias="", note="")
    losses = [
        _named(
            "Teams' namespaces, until it is added again",
            (f"{o.name} (team {o.team})" for o in owned),
        ),
        _roles(models.RoleGrant.objects.filter(cluster=cluster).select_related("user")),
        _named("Tokens", (f"{token.name} ({token.user})" for token in tokens)),
        _named("Bindings", cluster.bindings.all()),
        Loss("Aliases and notes of devices", labels.count()),
        _named("Prometheus connection", models.Prometheus.objects.filter(cluster=cluster)),
        Loss("Findings, with their notes and repairs", cluster.findings.count()),
        Loss("Claims", models.Claim.objects.filter(cluster=cluster).count()),
        Loss("Refused pods", models.Rejection.objects.filter(cluster=cluster).count()),
        Loss("Waits", models.WorkloadWait.objects.filter(cluster=cluster).count()),
        Loss("Simulations and other jobs", cluster.jobs.count()),
    ]
    return [loss for loss in losses if loss.count]


def of_team(team: models.Team) -> list[Loss]:
    return of_teams([team])[team.name]


def of_teams(teams: Sequence[models.Team]) -> dict[str, list[Loss]]:
    """By name."""
    ids = [team.pk for team in teams]

    def by_team(rows: QuerySet, field: str = "team_id") -> dict[int, list[Any]]:
        return grouped(rows.filter(**{f"{field}__in": ids}), attrgetter(field))

    def counts(rows: QuerySet) -> dict[int, int]:
        return dict(rows.filter(team__in=ids).values_list("team").annotate(Count("pk")))

    owned = by_team(models.NamespaceOwner.objects.select_related("cluster"))
    grants = by_team(models.RoleGrant.objects.select_related("user", "team"))
    loans = models.Loan.objects.exclude(due_at=None).select_related("team")
    borrowed, lent = by_team(loans), by_team(loans, "lender_id")
    active = by_team(models.Reservation.objects.filter(closed_at=None))
    past = counts(models.Reservation.objects.exclude(closed_at=None))
    samples = counts(models.UsageSample.objects.all())

    def of(team: models.Team) -> list[Loss]:
        losses = [
            _named("Limits", (f"{count} {name}" for name, count in team.limits.items())),
            _named("Ownership of namespaces", owned.get(team.pk, ())),
            _roles(grants.get(team.pk, ())),
            _named("Loans to it", borrowed.get(team.pk, ())),
            _named("Loans from it", lent.get(team.pk, ())),
            _named("Active reservations", active.get(team.pk, ())),
            Loss("Past reservations", past.get(team.pk, 0)),
            Loss("Points of its usage chart", samples.get(team.pk, 0)),
        ]
        return [loss for loss in losses if loss.count]

    return {team.name: of(team) for team in teams}


def _roles(grants: Iterable[models.RoleGrant]) -> Loss:
    return _named(
        "Roles", (f"{grant.user or grant.group} ({str(grant).lower()})" for grant in grants)
    )


def _named(what: str, things: Iterable[object]) -> Loss:
    names = tuple(sorted(map(str, things)))
    return Loss(what, len(names), names)
