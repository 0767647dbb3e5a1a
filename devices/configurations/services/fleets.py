"""One binding for a fleet: from one robot's devices, a Configuration for each role."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from django.db import transaction
from msgspec.structs import replace

from devices import models
from devices.access import Viewer
from devices.bindings.queries import robots
from devices.bindings.rules.intent import Choice, Draft, Reference, RoleKind
from devices.bindings.services import edits as bindings
from devices.bindings.services.preview import exported_patch
from devices.bindings.services.validation import validate
from devices.bindings.services.workloads import cluster_named
from devices.configurations.queries.impact import impact_of
from devices.configurations.rules import ports
from devices.configurations.rules.edits import NAME, Edit
from devices.configurations.services import edits as configurations
from devices.core import feed
from devices.core.listing import Row
from devices.core.reading import Reading
from devices.core.writes import require_writes, why_no_writes
from devices.errors import Invalid, Unavailable
from devices.inventory.akri import RESOURCE_PREFIX
from devices.text.wording import few
from devices.text.writing import as_yaml

MARKER = "BOUND_ROLE"  # the property by which a container tells its roles' devices apart
MAX_CLUSTERS = 50


class RoleRule(Row, frozen=True):
    """`place` is where the chosen device is plugged in."""

    role: str
    device: str
    place: str
    configuration: str
    udev_rules: list[str]


class ClusterFiles(Row, frozen=True):
    """One cluster's YAML: objects for kubectl, and the workload's strategic merge patch."""

    cluster: str
    configurations: str
    patch: str


class FleetPlan(Row, frozen=True):
    """`bindings` is YAML for `slotboard apply`. `blocked` says why it can only be exported."""

    rules: list[RoleRule]
    grid: robots.Grid
    files: list[ClusterFiles]
    bindings: str
    warnings: list[str]
    blocked: str | None


class _Role(NamedTuple):
    example: Choice
    place: ports.Place
    name: str  # its Configuration's
    namespace: str  # that of the Configuration which found the example
    general: dict[str, Any]  # the details of that one
    capacity: int

    @property
    def details(self) -> dict[str, Any]:
        return ports.narrowed(self.general, self.place)

    @property
    def edit(self) -> Edit:
        marker = {MARKER: self.example.role}
        return Edit("udev", as_yaml(self.details), None, self.capacity, marker)

    @property
    def choice(self) -> Choice:
        role, name, marker = self.example.role, self.name, {MARKER: self.example.role}
        resource = RESOURCE_PREFIX + name
        return Choice(role, RoleKind.CONFIGURATION, name, resource, "", name, properties=marker)


@dataclass
class _Site:
    """What one cluster would get."""

    cluster: models.Cluster
    proposed: models.Binding
    existing: models.Binding | None
    missing: list[tuple[str, _Role]]  # the Configurations to create, each with its namespace
    present: list[tuple[str, _Role]]
    robots: list[robots.Robot]


class Fleet:
    """`draft` names one robot's devices. Raises what saving that draft would."""

    def __init__(
        self, viewer: Viewer, draft: Draft, clusters: Sequence[str] = (), prefix: str = ""
    ) -> None:
        self._viewer, self._reading = viewer, Reading(viewer)
        names = list(dict.fromkeys(clusters)) or [draft.cluster]
        if len(names) > MAX_CLUSTERS:
            raise Invalid(fields={"clusters": f"Choose at most {MAX_CLUSTERS}."})
        if not draft.node_selector.strip():
            raise Invalid(fields={"node_selector": "Give the labels that all the robots have."})
        if not draft.roles:
            raise Invalid(fields={"roles": "Choose one robot's device for each role."})
        self._home = cluster_named(viewer, draft.cluster)
        example, self._controller = validate(viewer, *self._continuing(self._home, draft))
        self._roles = [self._role(each, prefix or draft.name) for each in example.intent.choices]
        roles = {each.example.role: Reference(configuration=each.name) for each in self._roles}
        self._sites = [self._site(replace(draft, cluster=name, roles=roles)) for name in names]

    def plan(self) -> FleetPlan:
        rules = [
            RoleRule(r.example.role, r.example.name, str(r.place), r.name, r.details["udevRules"])
            for r in self._roles
        ]
        rows = [robot for site in self._sites for robot in site.robots]
        documents = [
            {"kind": "DeviceBinding"} | msgspec.to_builtins(each.proposed.draft)
            for each in self._sites
        ]
        return FleetPlan(
            rules=rules,
            grid=robots.grid((each.role for each in rules), rows),
            files=[self._files(site) for site in self._sites],
            bindings=as_yaml(*documents),
            warnings=list(self._warnings()),
            blocked=next(filter(None, map(self._obstacle, self._sites)), None),
        )

    def create(self, reason: str = "") -> list[models.Binding]:
        """Every cluster is asked first. After a failure midway, calling it again does the rest."""
        viewer = self._viewer
        for site in self._sites:
            require_writes(site.cluster)
        for dry_run in (True, False):
            request = configurations.Request(viewer, dry_run, reason=reason)
            for site in self._sites:
                for namespace, role in site.missing:
                    name = site.cluster.name
                    configurations.create(request, name, namespace, role.name, role.edit)
        with transaction.atomic():
            stored = [bindings.store(viewer, s.proposed, s.existing, reason) for s in self._sites]
            for binding, topics in sorted(stored, key=lambda pair: pair[0].cluster_id):
                feed.publish(binding.cluster_id, topics)
        for binding, _ in stored:
            bindings.apply(viewer, binding)
        return [binding for binding, _ in stored]

    def _continuing(
        self, cluster: models.Cluster, draft: Draft
    ) -> tuple[Draft, models.Binding | None]:
        """A workload has only one binding, so one that it has is changed, and keeps its name."""
        existing = models.Binding.objects.filter(
            self._viewer.in_namespaces(),
            cluster=cluster,
            namespace=draft.namespace,
            workload_kind=draft.workload.kind,
            workload_name=draft.workload.name,
        ).first()
        return replace(draft, name=existing.name if existing else draft.name), existing

    def _role(self, chosen: Choice, prefix: str) -> _Role:
        field, path = f"roles.{chosen.role}", chosen.properties.get(ports.PATH)
        if chosen.kind != RoleKind.AKRI or chosen.shared or not (path and chosen.nodes):
            raise Invalid(fields={field: "Choose a device that Akri's udev handler found."})
        stored = _udev_configurations(self._home).get(chosen.configuration)
        if stored is None:
            why = f"The rules of Configuration {chosen.configuration} cannot be copied."
            raise Invalid(fields={field: why})
        beside = robots.discovered(self._home.pk, [chosen.configuration]).get(chosen.nodes[0], [])
        try:
            place = ports.place_of(path, {each.path for each in beside})
        except ValueError as error:
            raise Invalid(fields={field: f"No rule finds {chosen.name}: {error}."}) from None
        name = f"{prefix.strip()}-{chosen.role}".lower().replace("_", "-")
        if not NAME.fullmatch(name):
            why = f"{name[:80]} cannot name a Configuration. Use up to 51 letters, digits and -."
            raise Invalid(fields={"prefix": why})
        return _Role(chosen, place, name, stored.namespace, stored.details, stored.capacity)

    def _site(self, draft: Draft) -> _Site:
        cluster = cluster_named(self._viewer, draft.cluster)
        draft, existing = self._continuing(cluster, draft)
        try:
            proposed, _ = validate(self._viewer, draft, existing, [r.choice for r in self._roles])
        except (Invalid, Unavailable) as refusal:
            raise Invalid(fields={"clusters": f"In {cluster.name}: {refusal.detail}"}) from None
        stored = _udev_configurations(cluster)
        taken = models.DeviceConfiguration.objects.filter(cluster=cluster)
        site = _Site(cluster, proposed, existing, [], [], [])
        found: dict[str, robots.ByNode | None] = {}
        for role in self._roles:
            general = [name for name, each in stored.items() if each.details == role.general]
            if (own := stored.get(role.name)) and own.details == role.details:
                site.present.append((own.namespace, role))
                found[role.example.role] = robots.discovered(cluster.pk, [role.name])
            elif taken.filter(name=role.name).exists():
                why = f"{cluster.name} has a Configuration {role.name} with other rules."
                raise Invalid(fields={"prefix": why})
            else:
                site.missing.append(
                    (stored[general[0]].namespace if general else role.namespace, role)
                )
                found[role.example.role] = _foreseen(cluster, general[:1], role.place)
        site.robots = robots.robots(self._reading, cluster.pk, draft.node_selector, found)
        return site

    def _files(self, site: _Site) -> ClusterFiles:
        wholes = (
            configurations.drafted(namespace, role.name, role.edit)
            for namespace, role in (*site.present, *site.missing)
        )
        return ClusterFiles(site.cluster.name, as_yaml(*wholes), exported_patch(site.proposed))

    def _obstacle(self, site: _Site) -> str:
        if site.missing and not self._viewer.can(models.Role.ADMINISTRATOR, site.cluster.pk):
            return f"Only an administrator of {site.cluster.name} can create Configurations."
        return why_no_writes(site.cluster)

    def _warnings(self) -> Iterator[str]:
        general = {each.example.configuration: each.namespace for each in self._roles}
        yield (
            f"Configuration {few(general)} goes on offering the same devices, and Akri would let "
            "two pods open one. Delete it once nothing else asks for it."
        )
        if any(impact_of(self._home.pk, space, name).old_format for name, space in general.items()):
            yield "Before Akri 0.13, a container cannot tell which device fills which role."
        if tool := self._controller.managed_by:
            yield f"The workload is managed by {tool}, which may undo a direct change. Export it."
        for site in self._sites:
            if not site.robots:
                yield f"No node of {site.cluster.name} matches the selector."
            if site.existing and site.existing.draft != site.proposed.draft:
                yield f"This replaces the roles of binding {site.existing} in {site.cluster.name}."


class _Stored(NamedTuple):
    namespace: str
    details: dict[str, Any]
    capacity: int


def _udev_configurations(cluster: models.Cluster) -> dict[str, _Stored]:
    rows = models.DeviceConfiguration.objects.filter(cluster=cluster, handler="udev")
    return {
        row.name: _Stored(row.namespace, details, row.parsed.spec.capacity)
        for row in rows.order_by("name")
        if (details := ports.udev_details(row.parsed.spec.discovery_handler.discovery_details))
    }


def _foreseen(
    cluster: models.Cluster, general: Sequence[str], place: ports.Place
) -> robots.ByNode | None:
    """What the narrowed rule would find. That shows only where the general rule is in use."""
    if not general:
        return None
    found = {}
    for node, devices in robots.discovered(cluster.pk, general).items():
        matching = place.among({each.path for each in devices})
        found[node] = [each for each in devices if each.path in matching]
    return found
