"""Teams, with their limits and usage. Members see their own; roles everywhere see all."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from devices import models
from devices.access.teams import in_teams
from devices.chunks import grouped
from devices.core.filters import Filters, Text, containing
from devices.core.listing import Listing, Row
from devices.core.reading import Reading
from devices.inventory.events import Kind
from devices.models import Mode, NamespaceOwner
from devices.teams.queries.tallies import Tallies, Tally


class TeamNamespace(Row, frozen=True):
    cluster: str
    name: str


class Guard(Row, frozen=True):
    """Whether a namespace's pods pass through the webhook, as the last dry run showed."""

    team: str
    cluster: str
    namespace: str
    mode: str
    reached: bool
    checked_at: datetime | None
    problem: str


class Team(Row, frozen=True):
    """Usage includes the teams below it. `version` is its ETag, which claims do not change.

    `limits` are as they were set; those in `tallies` include the loans that are active.
    """

    name: str
    parent: str | None
    children: list[str]
    namespaces: list[TeamNamespace]
    limits: dict[str, int]
    mode: str
    usage: dict[str, int]
    tallies: list[Tally]
    inherited: dict[str, list[Tally]]  # the limits of the organisations above it
    limited: bool  # it, or a team above or below it, has a limit
    enforced: bool
    guards: list[Guard]
    stale: bool  # one of its clusters is out of reach, so usage is as last seen
    generation: int
    version: int


class TeamFilters(Filters):
    sorts = {"name": "name", "parent": "parent__name"}
    q = Text("Words in the name.", method="search")
    parent = Text("The organisation's name.", field_name="parent__name")
    cluster = Text("Teams that own a namespace in this cluster.", method="owning")
    namespace = Text("Teams that own a namespace of this name.", method="owning")

    def search(self, rows: QuerySet, _: str, text: str) -> QuerySet:
        return rows.filter(containing(text, "name"))

    def owning(self, rows: QuerySet, name: str, value: str) -> QuerySet:
        field = "cluster__name" if name == "cluster" else "name"
        return rows.filter(pk__in=NamespaceOwner.objects.filter(**{field: value}).values("team"))


def _describe(reading: Reading, teams: list[Any]) -> list[Team]:
    tallies = Tallies({team.family for team in teams})
    owners = NamespaceOwner.objects.filter(team__in=tallies.family.members)
    owned = grouped(owners.select_related("cluster", "team"), lambda owner: owner.team_id)
    # A team that has just been moved or deleted is not in the family that we read.
    present = (team for team in teams if team.pk in tallies.family.members)
    return [_team(reading, team, tallies, owned) for team in present]


def _team(
    reading: Reading, team: models.Team, tallies: Tallies, owned: dict[int, list[NamespaceOwner]]
) -> Team:
    member, *above = tallies.family.lineage(team.pk)
    subtree = list(tallies.family.subtree(team.pk))
    below = [owner for pk in subtree for owner in owned.get(pk, [])]
    guards = [_guard(owner, reading.now) for owner in below]
    own = tallies.of(team.pk)
    return Team(
        name=team.name,
        parent=above[0].name if above else None,
        children=sorted(child.name for child in tallies.family.children(team.pk)),
        namespaces=[TeamNamespace(o.cluster.name, o.name) for o in owned.get(team.pk, [])],
        limits=dict(sorted(team.limits.items())),
        mode=team.mode,
        usage={tally.resource: tally.used for tally in own},
        tallies=own,
        inherited={
            ancestor.name: [tally for tally in tallies.of(ancestor.id) if tally.limit is not None]
            for ancestor in above
        },
        limited=any(
            each.limits for each in (*above, *map(tallies.family.members.__getitem__, subtree))
        ),
        enforced=bool(guards) and all(g.reached and g.mode == Mode.ENFORCE for g in guards),
        guards=guards,
        stale=any(reading.lapses(owner.cluster_id, [Kind.PODS]) for owner in below),
        generation=member.generation,
        version=team.version,
    )


def _guard(owner: NamespaceOwner, now: datetime) -> Guard:
    reached = owner.team.mode != Mode.OFF and owner.is_guarded(now) and not owner.cluster.paused
    if reached or owner.team.mode == Mode.OFF:
        problem = ""
    elif owner.cluster.demo:
        problem = "A demo cluster has no API server to call the webhook."
    elif owner.cluster.paused:
        problem = "The cluster is paused, so its pods do not count towards a refusal. Resume it."
    else:
        problem = owner.probe_error or "No dry run has been answered in the last minute."
    team, cluster = owner.team, owner.cluster
    return Guard(team.name, cluster.name, owner.name, team.mode, reached, owner.probed_at, problem)


TEAMS = Listing(
    "team",
    Team,
    TeamFilters,
    order=("name",),
    visible=lambda reading: models.Team.objects.filter(in_teams(reading.viewer, "pk")),
    describe=_describe,
    key="name",
)
