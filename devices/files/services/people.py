"""Teams and grants."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

from django.contrib.auth.models import User
from django.utils import timezone
from msgspec.structs import asdict, replace

from devices import models
from devices.access.teams import in_teams
from devices.chunks import chunks, grouped
from devices.errors import Conflict
from devices.files.rules.documents import Grant, Namespace, Team
from devices.files.services.sections import Blame, Change, Section, Stored, pruned, stated
from devices.models import Role
from devices.people.services import grants
from devices.teams.queries import losses
from devices.teams.services import edits as teams
from devices.text.wording import few


class Teams(Section[Team]):
    kind = Team
    plural, max_changes = "teams", 1000

    def read(self) -> Iterator[Stored]:
        owners = models.NamespaceOwner.objects.values_list("team", "cluster__name", "name")
        owned = grouped(owners, lambda row: row[0])
        rows = models.Team.objects.filter(in_teams(self.viewer, "pk")).order_by("name")
        for pk, name, parent, mode, limits in rows.values_list(
            "pk", "name", "parent__name", "mode", "limits"
        ):
            namespaces = tuple(sorted(Namespace(*row[1:]) for row in owned.get(pk, ())))
            team = Team(name, parent, cast(Any, mode), namespaces, dict(sorted(limits.items())))
            yield Stored(team, str(pk))

    def name(self, document: Team) -> Sequence[str]:
        return [document.name]

    def title(self, document: Team) -> str:
        return f"team {document.name}"

    def scope(self, document: Team) -> tuple[Any, ...]:
        return (Role.ADMINISTRATOR,)

    def change_for(self, document: Team) -> Change[Team]:
        team = replace(
            document,
            parent=document.parent or None,
            namespaces=tuple(sorted(document.namespaces)),
            limits=dict(sorted(document.limits.items())),
        )
        change = self.change_to(team)
        if change.is_needed and self.viewer.can(Role.ADMINISTRATOR):
            teams.validate(teams.Draft(team.name, **_fields(team)), self._cluster_ids)
        return change

    def review(self, changes: Sequence[Change[Team]]) -> None:
        if not (gone := {team.name: change for change, team in pruned(changes)}):
            return
        for name, lost in losses.of_teams(
            list(models.Team.objects.filter(name__in=gone).order_by("name"))
        ).items():
            if lost:
                self.warnings.append(f"With {gone[name].title} go: {'; '.join(map(str, lost))}.")

    def write(self, changes: Sequence[Change[Team]], blame: Blame) -> None:
        wanted = {place: team.name for _, team in stated(changes) for place in team.namespaces}
        edited = [change.before for change, _ in stated(changes) if change.before]
        moving = {
            (each.cluster, each.name): old.name
            for old in edited
            for each in old.namespaces
            if wanted.get(each, old.name) != old.name
        }
        parents = self._parents() | {team.name: team.parent for _, team in stated(changes)}
        with teams.editing(self.viewer) as editor:
            # A namespace that moves must leave its team before another can have it.
            editor.release(moving)
            for change, old in pruned(changes):
                if (kept := [n for n in old.namespaces if n not in wanted]) != [*old.namespaces]:
                    with blame(change):
                        editor.update(old.name, namespaces=_places(kept))
            for change, team in sorted(stated(changes), key=lambda pair: _depth(pair[1], parents)):
                with blame(change):
                    if change.before:
                        editor.update(team.name, **_fields(team))
                    else:
                        editor.create(teams.Draft(team.name, **_fields(team)))

    def prune(self, changes: Sequence[Change[Team]], blame: Blame) -> None:
        parents = self._parents()
        held = models.Reservation.objects.filter(closed_at=None, expires_at__gt=timezone.now())
        with teams.editing(self.viewer) as editor:
            in_use = {
                *models.RoleGrant.objects.values_list("team__name", flat=True),
                *held.values_list("team__name", flat=True),
            }
            for change, team in sorted(pruned(changes), key=lambda pair: -_depth(pair[1], parents)):
                with blame(change):
                    if team.name in in_use:
                        why = "It has grants or reservations that would go with it. End those."
                        raise Conflict(why)
                    editor.delete(team.name)

    @cached_property
    def _cluster_ids(self) -> dict[str, int]:
        return teams.cluster_ids()

    def _parents(self) -> dict[str, str | None]:
        return {each.document.name: each.document.parent for each in self.stored.values()}


def _fields(team: Team) -> dict[str, Any]:
    fields = asdict(team) | {"namespaces": _places(team.namespaces)}
    del fields["name"]
    return fields


def _places(namespaces: Sequence[Namespace]) -> list[tuple[str, str]]:
    return [(each.cluster, each.name) for each in namespaces]


def _depth(team: Team, parents: Mapping[str, str | None]) -> int:
    """A cycle ends the count, and is refused when it is written."""
    seen, name = set(), team.parent
    while name and name not in seen:
        seen.add(name)
        name = parents.get(name)
    return len(seen)


class Grants(Section[Grant]):
    """A grant is all name, so it is created or pruned, and never changed."""

    kind = Grant
    plural, max_changes = "grants", 5000

    def read(self) -> Iterator[Stored]:
        if not self.viewer.can(Role.ADMINISTRATOR):
            return
        fields = "user__username", "group", "cluster__name", "namespace", "team__name"
        rows = models.RoleGrant.objects.values_list("pk", "role", *fields)
        found = (
            Stored(Grant(Role(role).name.lower(), *(each or "" for each in rest)), str(pk))  # type: ignore[arg-type]
            for pk, role, *rest in rows
        )
        yield from sorted(found, key=lambda each: self.title(each.document))

    def name(self, document: Grant) -> Sequence[str]:
        return list(asdict(document).values())

    def title(self, document: Grant) -> str:
        who = document.user or f"group {document.group}"
        place = "/".join(filter(None, (document.cluster, document.namespace)))
        place = f"team {document.team}" if document.team else place
        where = f"in {place}" if place else "everywhere"
        return f"grant of {document.role} to {who} {where}"

    def scope(self, document: Grant) -> tuple[Any, ...]:
        return (Role.ADMINISTRATOR,)

    def change_for(self, document: Grant) -> Change[Grant]:
        return self.change_to(replace(document, user=document.user.strip().lower()))

    def review(self, changes: Sequence[Change[Grant]]) -> None:
        if new := self._new_users(changes):
            self.warnings.append(
                f"New users, who cannot sign in until they are given a link: {few(sorted(new))}. "
                "Single sign-on never leads to them, so give its people roles by `group`."
            )

    def write(self, changes: Sequence[Change[Grant]], blame: Blame) -> None:
        with grants.editing(self.viewer) as editor:
            for change, grant in stated(changes):
                with blame(change):
                    if grant.user:
                        editor.create_user(grant.user)
                    editor.create(**asdict(grant))

    def prune(self, changes: Sequence[Change[Grant]], blame: Blame) -> None:
        rows = models.RoleGrant.objects.select_related("user", "team", "cluster")
        with grants.editing(self.viewer) as editor:
            for ids in chunks(self.stored[change.id].identity for change, _ in pruned(changes)):
                for grant in rows.filter(pk__in=ids):
                    editor.delete(grant)

    def _new_users(self, changes: Sequence[Change[Grant]]) -> set[str]:
        named = {grant.user for _, grant in stated(changes) if grant.user}
        return named.difference(User.objects.values_list("username", flat=True))
