"""Creating, editing and deleting teams."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Max, Q
from django.utils import timezone

from devices.access import SYSTEM, Viewer, require
from devices.chargeback.services import records
from devices.chunks import chunks, grouped
from devices.core import audit, feed
from devices.errors import Conflict, Invalid, NotFound, PreconditionFailed
from devices.inventory.names import DNS_LABEL
from devices.models import AuditEntry, Charge, Cluster, Mode, NamespaceOwner, Role, SyncLease, Team
from devices.teams.queries import losses
from devices.teams.services import charges, loans, survey
from devices.teams.services.names import NAME, check_amounts
from devices.text.writing import difference
from quotas import limits
from quotas.family import Amounts

MAX_NAMESPACES = 2000

Place = tuple[int, str]  # a cluster's id and a namespace


@dataclass(frozen=True)
class Draft:
    name: str
    parent: str | None = None
    namespaces: Sequence[tuple[str, str]] = ()  # each with its cluster's name first
    limits: Amounts = field(default_factory=dict)
    mode: str = Mode.ENFORCE


def create(viewer: Viewer, draft: Draft) -> Team:
    with editing(viewer, [cluster for cluster, _ in draft.namespaces]) as editor:
        return editor.create(draft)


def update(viewer: Viewer, name: str, version: str | None = None, **changes: Any) -> Team:
    """Replace some of a Draft's fields, provided that the team is still at `version`."""
    clusters = [cluster for cluster, _ in changes.get("namespaces", ())]
    with editing(viewer, clusters, name) as editor:
        return editor.update(name, version, **changes)


def delete(viewer: Viewer, name: str, version: str | None = None) -> None:
    """Its reservations and grants go with it. Its device-hours stay, and its pods keep running."""
    with editing(viewer, [], name) as editor:
        editor.delete(name, version)


def give_back(cluster: Cluster, owners: Mapping[str, str]) -> None:
    """Return a cluster's namespaces to the teams, by name, that owned them when it was removed."""
    with editing(SYSTEM, [cluster.name]) as editor:
        taken = set(NamespaceOwner.objects.filter(cluster=cluster).values_list("name", flat=True))
        free = grouped(sorted(owners.keys() - taken), owners.__getitem__)
        for team, namespaces in free.items():
            editor.give_back(team, cluster, namespaces)


@contextmanager
def editing(
    viewer: Viewer, clusters: Iterable[str] | None = None, team: str = ""
) -> Iterator["Editor"]:
    """A transaction for edits in these clusters and the team's, or by default in all."""
    require(viewer, Role.ADMINISTRATOR)
    with transaction.atomic():
        _lock_leases(clusters, team)
        with limits.editing() as hierarchy:
            survey.hold(Team.objects.all())
            editor = Editor(viewer, hierarchy)
            yield editor
            editor.note_deletions()
        editor.finish()


def lock_all() -> None:
    """First in a transaction that takes other locks before it edits teams or clusters."""
    _lock_leases(None)
    limits.hold_all()
    survey.hold(Team.objects.all())


class Editor:
    """Each edit is checked before it writes. What follows from them is done once, at the end."""

    def __init__(self, viewer: Viewer, hierarchy: limits.Editor) -> None:
        self._viewer, self._hierarchy = viewer, hierarchy
        self._clusters = cluster_ids()
        self._teams = {team.name: team for team in Team.objects.all()}
        self._drafts = _drafts_of(self._teams.values())
        self._moved: set[Place] = set()  # They have gained or lost an owner.
        self._released: set[Place] = set()
        self._deleted: list[tuple[Team, AuditEntry]] = []
        self._entries: list[AuditEntry] = []

    def create(self, draft: Draft) -> Team:
        taken = Conflict(f"There is already a team named {draft.name}.", code="name_taken")
        if draft.name in self._teams:
            raise taken
        team = Team(name=draft.name, version=self._last_deletions.get(draft.name, 0) + 1)
        try:
            self._store(team, None, draft)
        except IntegrityError:  # The very first teams find no row to take turns on.
            raise taken from None
        return team

    def update(self, name: str, version: str | None = None, **changes: Any) -> Team:
        team, before = copy(self._current(name)), self._drafts[name]
        draft = replace(before, **changes)
        _require_version(team, version, before, draft)
        team.version += 1
        self._store(team, before, draft)
        return team

    def release(self, owners: Mapping[tuple[str, str], str]) -> None:
        """Free these namespaces for other teams, unless they have changed hands meanwhile.

        The updates of their owners must follow, and are audited.
        """
        places = {
            (self._clusters[cluster], name)
            for draft in self._drafts.values()
            for cluster, name in draft.namespaces
            if owners.get((cluster, name)) == draft.name
        }
        self._disown(places)
        self._released |= places

    def delete(self, name: str, version: str | None = None) -> None:
        team, before = self._current(name), self._drafts[name]
        _require_version(team, version, before, None)
        try:
            self._hierarchy.delete(team)
        except limits.BadHierarchy as error:
            raise Conflict(str(error), code="has_children") from None
        del self._teams[name], self._drafts[name]
        self._moved |= self._places(before)
        self._deleted.append((team, self._record("delete", name, before, None)))

    def give_back(self, name: str, cluster: Cluster, namespaces: Sequence[str]) -> None:
        """Unlike `update`, it cannot be refused."""
        if team := self._teams.get(name):
            team.version += 1
            team.save(update_fields=["version"])
            self._own(team, {(cluster.pk, each) for each in namespaces})
            before, returned = self._drafts[name], [(cluster.name, each) for each in namespaces]
            after = self._drafts[name] = replace(before, namespaces=[*before.namespaces, *returned])
            entry = self._record("update", name, before, after)
            entry.reason = f"Cluster {cluster} was added again."

    def note_deletions(self) -> None:
        """While the teams' rows are still there."""
        if not self._deleted:
            return
        lost = losses.of_teams([team for team, _ in self._deleted])
        for team, entry in self._deleted:
            entry.reason = f"Deleted with it: {'; '.join(map(str, lost[team.name])) or 'nothing'}."
        loans.forget([team.pk for team, _ in self._deleted])

    def finish(self) -> None:
        now = timezone.now()
        for cluster_id, names in _by_cluster(self._moved):
            cluster = Cluster.objects.get(pk=cluster_id)
            for some in chunks(names):
                demands = charges.demands_in(cluster_id, some)
                charges.settle(cluster_id, demands, now)
                records.reassign(cluster, demands, now)
        if self._entries:
            audit.store(self._entries)
            # A team's namespaces and children decide what its members may see.
            feed.publish(None, {"access", *survey.changed_teams(now)})

    @cached_property
    def _last_deletions(self) -> dict[str, int]:
        """Above every version of a deleted team, whose forms and ETags may still be about."""
        deleted = AuditEntry.objects.filter(action="team.delete")
        return dict(deleted.values_list("subject").annotate(Max("pk")))

    def _current(self, name: str) -> Team:
        if name not in self._teams:
            raise NotFound("There is no such team.")
        return self._teams[name]

    def _parent(self, draft: Draft) -> Team | None:
        if draft.parent == draft.name:
            problem = "That would make a cycle: a team cannot be its own parent."
            raise Invalid(fields={"parent": problem})
        if draft.parent and draft.parent not in self._teams:
            raise Invalid(fields={"parent": f"There is no team named {draft.parent[:100]!r}."})
        return self._teams[draft.parent] if draft.parent else None

    def _places(self, draft: Draft) -> set[Place]:
        return {(self._clusters[cluster], name) for cluster, name in draft.namespaces}

    def _store(self, team: Team, before: Draft | None, draft: Draft) -> None:
        validate(draft, self._clusters)
        team.parent, team.limits, team.mode = self._parent(draft), dict(draft.limits), draft.mode
        places = self._places(draft)
        owned = self._places(before) - self._released if before else set()
        _require_free(places - owned)
        try:
            self._hierarchy.save(team)
        except limits.BadHierarchy as error:
            raise Invalid(fields={"parent": str(error)}) from None
        if before:
            team.save(update_fields=["mode", "version"])
        if not before or before.parent != draft.parent:
            records.note_organisation(team)
        self._disown(owned - places)
        self._own(team, places - owned)
        self._teams[team.name], self._drafts[team.name] = team, draft
        self._record("update" if before else "create", team.name, before, draft)

    def _own(self, team: Team, places: set[Place]) -> None:
        NamespaceOwner.objects.bulk_create(
            NamespaceOwner(team=team, cluster_id=pk, name=name) for pk, name in sorted(places)
        )
        self._moved |= places

    def _disown(self, places: set[Place]) -> None:
        now = timezone.now()
        for cluster_id, names in _by_cluster(places):
            for some in chunks(names):
                charges.give_up(Charge.objects.filter(cluster=cluster_id, namespace__in=some), now)
                NamespaceOwner.objects.filter(cluster=cluster_id, name__in=some).delete()
        self._moved |= places

    def _record(
        self, verb: str, name: str, before: Draft | None, after: Draft | None
    ) -> AuditEntry:
        sides: dict[str, Any] = {"before": _audited(before), "after": _audited(after)}
        self._entries.append(audit.entry(self._viewer, f"team.{verb}", name, **sides))
        return self._entries[-1]


def cluster_ids() -> dict[str, int]:
    return dict(Cluster.objects.values_list("name", "pk"))


def validate(draft: Draft, clusters: Mapping[str, int]) -> None:
    """What can be told without looking at other teams. Raises Invalid."""
    if not NAME.fullmatch(draft.name):
        advice = "Use up to 100 letters, digits and ._-, starting with a letter or digit."
        raise Invalid(fields={"name": advice})
    if draft.mode not in Mode.values:
        raise Invalid(fields={"mode": "Choose off, warn or enforce."})
    check_amounts("limits", draft.limits)
    if len(draft.namespaces) > MAX_NAMESPACES:
        raise Invalid(fields={"namespaces": f"A team can own at most {MAX_NAMESPACES:,}."})
    places: set[Place] = set()
    for cluster, name in draft.namespaces:
        if cluster not in clusters:
            raise Invalid(fields={"namespaces": f"There is no cluster named {cluster[:100]!r}."})
        if not DNS_LABEL.fullmatch(name):
            raise Invalid(fields={"namespaces": f"{name[:100]!r} is not a namespace's name."})
        if (clusters[cluster], name) in places:
            raise Invalid(fields={"namespaces": f"{cluster}/{name} is listed twice."})
        places.add((clusters[cluster], name))


def _lock_leases(clusters: Iterable[str] | None, team: str = "") -> None:
    """Wait out sync's batch in these clusters and the team's, so that no owner misses a pod."""
    named = Cluster.objects.all()
    if clusters is not None:
        its = NamespaceOwner.objects.filter(team__name=team).values("cluster")
        named = named.filter(Q(name__in=list(set(clusters))[:MAX_NAMESPACES]) | Q(pk__in=its))
    list(SyncLease.objects.filter(pk__in=named).order_by("pk").select_for_update())


def _require_version(team: Team, version: str | None, theirs: Draft, ours: Draft | None) -> None:
    if version not in (None, str(team.version)):
        raise PreconditionFailed(
            f"Somebody has changed {team.name} since you opened it.",
            version=team.version,
            difference=difference(_audited(theirs), _audited(ours)),
        )


def _require_free(places: set[Place]) -> None:
    for cluster_id, names in _by_cluster(places):
        if other := NamespaceOwner.objects.filter(cluster=cluster_id, name__in=names).first():
            detail = f"{other} already belongs to team {other.team}. Take it from there first."
            raise Conflict(detail, code="namespace_owned")


def _by_cluster(places: set[Place]) -> list[tuple[int, list[str]]]:
    groups = grouped(sorted(places), lambda place: place[0])
    return [(cluster_id, [name for _, name in own]) for cluster_id, own in groups.items()]


def _drafts_of(everyone: Collection[Team]) -> dict[str, Draft]:
    names: dict[int | None, str] = {team.pk: team.name for team in everyone}
    rows = NamespaceOwner.objects.values_list("team", "cluster__name", "name")
    owned = grouped(rows, lambda row: row[0])
    return {
        team.name: Draft(
            team.name,
            names.get(team.parent_id),
            [row[1:] for row in owned.get(team.pk, ())],
            team.limits,
            team.mode,
        )
        for team in everyone
    }


def _audited(draft: Draft | None) -> dict[str, Any] | None:
    if draft is None:
        return None
    return asdict(draft) | {"namespaces": sorted(map("/".join, draft.namespaces))}
