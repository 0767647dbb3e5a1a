"""Which teams a viewer sees, and which namespaces they own."""

from collections.abc import Iterable, Mapping

from django.db.models import Q

from devices import models
from devices.access.viewer import Viewer
from devices.models import Role


def in_teams(viewer: Viewer, team: str = "team") -> Q:
    """A filter for rows of the teams that it sees."""
    return Q() if viewer.can(Role.VIEWER) else Q((f"{team}__in", [pk for pk, _ in viewer.teams]))


def team_names(viewer: Viewer) -> list[str]:
    teams = models.Team.objects.filter(in_teams(viewer, "pk"))
    return list(teams.order_by("name").values_list("name", flat=True))


def with_teams_below(names: Iterable[str], parents: Mapping[str, str | None]) -> set[str]:
    found = set(names)
    while below := {team for team, parent in parents.items() if parent in found} - found:
        found |= below
    return found


def owning_teams(namespaces: Iterable[str] | None = None) -> dict[tuple[int, str], str]:
    """By cluster and namespace, for all namespaces unless some are named. Nothing is masked."""
    owners = models.NamespaceOwner.objects.filter(
        Q() if namespaces is None else Q(name__in=set(namespaces))
    )
    rows = owners.values_list("cluster", "name", "team__name")
    return {(cluster_id, namespace): team for cluster_id, namespace, team in rows}


def owning_teams_in(cluster_id: int) -> dict[str, str]:
    """By namespace. Nothing is masked."""
    owners = models.NamespaceOwner.objects.filter(cluster=cluster_id)
    return dict(owners.values_list("name", "team__name"))
