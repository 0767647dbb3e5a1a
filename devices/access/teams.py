"""Which teams a viewer sees."""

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
