"""Creating, editing and deleting teams."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Max, Q
from django.utils import timezone

from devices.access import SYSTEM, Viewer, require
from devices.chargeback.services import records
from devices.core import audit, feed
from devices.core.listing import grouped
from devices.errors import Conflict, Invalid, NotFound, PreconditionFailed
from devices.inventory.names import DNS_LABEL
from devices.models import AuditEntry, Cluster, Mode, NamespaceOwner, Role, SyncLease, Team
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
    require(viewer, Role.ADMINISTRATOR)
    taken = Conflict(f"There is already a team named {draft.name}.", code="name_taken")
    try:
        with transaction.atomic():
            _lock(cluster for cluster, _ in draft.namespaces)
            if Team.objects.filter(name=draft.name).exists():
                raise taken
            # Above every version of a deleted namesake, whose forms and ETags may still be about.
            deleted = AuditEntry.objects.filter(action="team.delete", subject=draft.name)
            team = Team(name=draft.name, version=(deleted.aggregate(n=Max("pk"))["n"] or 0) + 1)
            _store(team, draft)
            _announce(viewer, "create", None, draft)
    except IntegrityError:  # The very first teams find no row to take turns on.
        raise taken from None
    return team


@transaction.atomic
def update(viewer: Viewer, name: str, version: str | None = None, **changes: Any) -> Team:
    """Replace some of a Draft's fields, provided that the team is still at `version`."""
    require(viewer, Role.ADMINISTRATOR)
    _lock((cluster for cluster, _ in changes.get("namespaces", ())), name)
    team = _current(name)
    before = _draft_of(team)
    draft = replace(before, **changes)
    _require_version(team, version, before, draft)
    team.version += 1
    _store(team, draft)
    _announce(viewer, "update", before, draft)
    return team


@transaction.atomic
def delete(viewer: Viewer, name: str, version: str | None = None) -> None:
    """Its reservations and grants go with it. Its device-hours stay, and its pods keep running."""
    require(viewer, Role.ADMINISTRATOR)
    _lock((), name)
    team = _current(name)
    before = _draft_of(team)
    _require_version(team, version, before, None)
    lost = [str(loss) for loss in losses.of_team(team)]
    _disown(team, {(owner.cluster_id, owner.name) for owner in team.namespaces.all()})
    loans.forget(team)
    try:
        limits.delete(team)
    except limits.BadHierarchy as error:
        raise Conflict(str(error), code="has_children") from None
    _announce(viewer, "delete", before, None, f"Deleted with it: {'; '.join(lost) or 'nothing'}.")


def give_back(cluster: Cluster, owners: Mapping[str, str]) -> None:
    """Return a cluster's namespaces to the teams, by name, that owned them when it was removed."""
    _lock([cluster.name])
    taken = set(NamespaceOwner.objects.filter(cluster=cluster).values_list("name", flat=True))
    free = grouped(sorted(owners.keys() - taken), owners.__getitem__)
    for team in Team.objects.filter(name__in=free):
        before = _draft_of(team)
        team.version += 1
        team.save(update_fields=["version"])
        _own(team, cluster.pk, free[team.name])
        _announce(SYSTEM, "update", before, _draft_of(team), f"Cluster {cluster} was added again.")


def validate(draft: Draft) -> set[Place]:
    """What can be told without looking at other teams. Raises Invalid."""
    if not NAME.fullmatch(draft.name):
        advice = "Use up to 100 letters, digits and ._-, starting with a letter or digit."
        raise Invalid(fields={"name": advice})
    if draft.mode not in Mode.values:
        raise Invalid(fields={"mode": "Choose off, warn or enforce."})
    check_amounts("limits", draft.limits)
    if len(draft.namespaces) > MAX_NAMESPACES:
        raise Invalid(fields={"namespaces": f"A team can own at most {MAX_NAMESPACES:,}."})
    clusters = dict(Cluster.objects.values_list("name", "pk"))
    places: set[Place] = set()
    for cluster, name in draft.namespaces:
        if cluster not in clusters:
            raise Invalid(fields={"namespaces": f"There is no cluster named {cluster[:100]!r}."})
        if not DNS_LABEL.fullmatch(name):
            raise Invalid(fields={"namespaces": f"{name[:100]!r} is not a namespace's name."})
        if (clusters[cluster], name) in places:
            raise Invalid(fields={"namespaces": f"{cluster}/{name} is listed twice."})
        places.add((clusters[cluster], name))
    return places


def lock_all() -> None:
    """First in a transaction that edits several teams, which would otherwise lock out of order."""
    _lock(Cluster.objects.values_list("name", flat=True))


def _lock(clusters: Iterable[str], team: str = "") -> None:
    """Wait out sync's batch in these clusters and the team's, so that no owner misses a pod."""
    its = NamespaceOwner.objects.filter(team__name=team).values("cluster")
    named = Cluster.objects.filter(Q(name__in=list(set(clusters))[:MAX_NAMESPACES]) | Q(pk__in=its))
    list(SyncLease.objects.filter(pk__in=named).order_by("pk").select_for_update())
    limits.hold_all()
    survey.hold(Team.objects.all())


def _current(name: str) -> Team:
    team = Team.objects.filter(name=name).first()
    if team is None:
        raise NotFound("There is no such team.")
    return team


def _require_version(team: Team, version: str | None, theirs: Draft, ours: Draft | None) -> None:
    if version not in (None, str(team.version)):
        raise PreconditionFailed(
            f"Somebody has changed {team.name} since you opened it.",
            version=team.version,
            difference=difference(_audited(theirs), _audited(ours)),
        )


def _store(team: Team, draft: Draft) -> None:
    places = validate(draft)
    team.parent, team.limits, team.mode = _parent(draft), dict(draft.limits), draft.mode
    try:
        limits.save(team)
    except limits.BadHierarchy as error:
        raise Invalid(fields={"parent": str(error)}) from None
    team.save(update_fields=["mode", "version"])
    owned = {(owner.cluster_id, owner.name) for owner in team.namespaces.all()}
    records.note_organisation(team)
    _disown(team, owned - places)
    for cluster_id, names in _by_cluster(places - owned):
        if other := NamespaceOwner.objects.filter(cluster=cluster_id, name__in=names).first():
            detail = f"{other} already belongs to team {other.team}. Take it from there first."
            raise Conflict(detail, code="namespace_owned")
        _own(team, cluster_id, names)


def _own(team: Team, cluster_id: int, names: list[str]) -> None:
    new = (NamespaceOwner(team=team, cluster_id=cluster_id, name=name) for name in names)
    NamespaceOwner.objects.bulk_create(new)
    demands, now = charges.demands_in(cluster_id, names), timezone.now()
    charges.settle(cluster_id, demands, now)
    records.reassign(Cluster.objects.get(pk=cluster_id), demands, now)


def _disown(team: Team, places: set[Place]) -> None:
    now = timezone.now()
    for cluster_id, names in _by_cluster(places):
        charges.give_up(team.charges.filter(cluster=cluster_id, namespace__in=names), now)
        team.namespaces.filter(cluster=cluster_id, name__in=names).delete()
        demands = charges.demands_in(cluster_id, names)
        records.reassign(Cluster.objects.get(pk=cluster_id), demands, now)


def _parent(draft: Draft) -> Team | None:
    if not draft.parent:
        return None
    if draft.parent == draft.name:
        raise Invalid(
            fields={"parent": "That would make a cycle: a team cannot be its own parent."}
        )
    if NAME.fullmatch(draft.parent) and (parent := Team.objects.filter(name=draft.parent).first()):
        return parent
    raise Invalid(fields={"parent": f"There is no team named {draft.parent[:100]!r}."})


def _by_cluster(places: set[Place]) -> list[tuple[int, list[str]]]:
    groups = grouped(sorted(places), lambda place: place[0])
    return [(cluster_id, [name for _, name in own]) for cluster_id, own in groups.items()]


def _draft_of(team: Team) -> Draft:
    namespaces = list(team.namespaces.values_list("cluster__name", "name"))
    parent = team.parent.name if team.parent else None
    return Draft(team.name, parent, namespaces, team.limits, team.mode)


def _announce(
    viewer: Viewer, verb: str, before: Draft | None, after: Draft | None, reason: str = ""
) -> None:
    name = next(draft.name for draft in (before, after) if draft)
    audit.record(
        viewer, f"team.{verb}", name, before=_audited(before), after=_audited(after), reason=reason
    )
    # A team's namespaces and children decide what its members may see.
    feed.publish(None, {"access", *survey.changed_teams(timezone.now())})


def _audited(draft: Draft | None) -> dict[str, Any] | None:
    if draft is None:
        return None
    return asdict(draft) | {"namespaces": sorted(map("/".join, draft.namespaces))}
