"""What goes when a cluster or a team is deleted, for the confirmation and the audit log."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet

from devices import models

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
        _roles(models.RoleGrant.objects.filter(cluster=cluster)),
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
    losses = [
        _named("Limits", (f"{count} {name}" for name, count in team.limits.items())),
        _named("Ownership of namespaces", team.namespaces.select_related("cluster")),
        _roles(team.grants.all()),
        _named("Loans to it", team.loans.exclude(due_at=None)),
        _named("Loans from it", team.lent.exclude(due_at=None)),
        _named("Active reservations", team.reservations.filter(closed_at=None)),
        Loss("Past reservations", team.reservations.exclude(closed_at=None).count()),
        Loss("Points of its usage chart", team.samples.count()),
    ]
    return [loss for loss in losses if loss.count]


def _roles(grants: QuerySet[models.RoleGrant]) -> Loss:
    held = grants.select_related("user")
    return _named(
        "Roles", (f"{grant.user or grant.group} ({str(grant).lower()})" for grant in held)
    )


def _named(what: str, things: Iterable[object]) -> Loss:
    names = tuple(sorted(map(str, things)))
    return Loss(what, len(names), names)
