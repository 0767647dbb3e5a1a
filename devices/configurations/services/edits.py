"""Creating, editing and deleting Akri Configurations.

The cluster is their only store, and each write happens within the request: what is typed may hold
secrets, which a Job would have to keep.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from devices import models
from devices.access import Viewer, require
from devices.bindings.services.workloads import cluster_named
from devices.configurations.queries.impact import Impact, impact_of
from devices.configurations.queries.listings import CONFIGURATIONS, Configuration
from devices.configurations.rules.edits import NAME, Edit, editable, edited, redacted, version_of
from devices.core import audit
from devices.core.gateway import Json, Verb, gateway_to
from devices.core.listing import Row
from devices.core.reading import Reading
from devices.core.writes import require_writes
from devices.errors import Conflict, Invalid, NotFound, PreconditionFailed
from devices.inventory.events import Kind
from devices.inventory.names import DNS_LABEL
from devices.models.observed import stable_id
from devices.text.wording import several
from devices.text.writing import difference

ACTIONS = {"POST": "create", "PUT": "update", "DELETE": "delete"}
ATTEMPTS = 5


class ConfigurationChange(Row, frozen=True):
    """What was done or, for a dry run, would be. `configuration` is null after a deletion."""

    configuration: Configuration | None
    difference: str
    warnings: list[str]
    impact: Impact


@dataclass(frozen=True)
class Request:
    viewer: Viewer
    dry_run: bool = False
    version: str | None = None
    reason: str = ""


def create(
    request: Request, cluster_name: str, namespace: str, name: str, edit: Edit
) -> ConfigurationChange:
    cluster = cluster_named(request.viewer, cluster_name)
    require(request.viewer, models.Role.ADMINISTRATOR, cluster.pk)
    if not DNS_LABEL.fullmatch(namespace):
        raise Invalid(fields={"namespace": "This is not a namespace's name."})
    if not NAME.fullmatch(name):
        raise Invalid(fields={"name": "Use up to 51 lower-case letters, digits and hyphens."})
    if other := models.DeviceConfiguration.objects.filter(cluster=cluster, name=name).first():
        why = f"{other.namespace}/{name} exists, and resource names carry no namespace."
        raise Invalid(fields={"name": why})
    return _write(request, cluster, "POST", None, drafted(namespace, name, edit))


def drafted(namespace: str, name: str, edit: Edit) -> Json:
    metadata = {"name": name, "namespace": namespace}
    return edited({"apiVersion": "akri.sh/v0", "kind": "Configuration", "metadata": metadata}, edit)


def change(request: Request, configuration_id: str, edit: Edit | None) -> ConfigurationChange:
    """Make an edit, or with None, delete it."""
    row: models.DeviceConfiguration = CONFIGURATIONS.record(
        Reading(request.viewer), configuration_id
    )
    require(request.viewer, models.Role.ADMINISTRATOR, row.cluster_id)
    require_writes(row.cluster)
    for _ in range(ATTEMPTS - 1):
        try:
            return _change(request, row, edit)
        except Conflict as refusal:
            if refusal.code != "changed":  # between our read and our write
                raise
    return _change(request, row, edit)


def read_afresh(viewer: Viewer, configuration_id: str) -> Configuration:
    """As the cluster has it now, which sync may not have seen yet."""
    row: models.DeviceConfiguration = CONFIGURATIONS.record(Reading(viewer), configuration_id)
    return _described(viewer, row.cluster, _live(row))


def _live(row: models.DeviceConfiguration) -> Json:
    with gateway_to(row.cluster) as gateway:
        live = gateway.configuration(row.namespace, row.name)
    if live is None:
        raise NotFound(f"Configuration {row.name} has been deleted.")
    return live


def _change(
    request: Request, row: models.DeviceConfiguration, edit: Edit | None
) -> ConfigurationChange:
    live = _live(row)
    current = redacted(live)
    if request.version not in (None, version_of(current)):
        given = {k: v for k, v in msgspec.structs.asdict(edit or Edit()).items() if v is not None}
        theirs = editable(current)
        raise PreconditionFailed(
            "Someone changed this Configuration in the meantime.",
            version=version_of(current),
            difference=difference(theirs, msgspec.structs.replace(theirs, **given)),
        )
    if edit is None:
        return _write(request, row.cluster, "DELETE", live, live)
    return _write(request, row.cluster, "PUT", live, edited(live, edit))


def _write(
    request: Request, cluster: models.Cluster, verb: Verb, live: Json | None, whole: Json
) -> ConfigurationChange:
    require_writes(cluster)
    namespace, name = whole["metadata"]["namespace"], whole["metadata"]["name"]
    impact = impact_of(cluster.pk, namespace, name)
    with gateway_to(cluster) as gateway:
        answer = gateway.write_configuration(verb, whole, dry_run=request.dry_run)
    result = None if verb == "DELETE" else answer
    before, after = (each and editable(redacted(each)) for each in (live, result))
    if not request.dry_run:
        audit.record(
            request.viewer,
            f"configuration.{ACTIONS[verb]}",
            f"{namespace}/{name}",
            cluster=cluster,
            reason=request.reason,
            **msgspec.to_builtins({"before": before, "after": after}),
        )
    return ConfigurationChange(
        configuration=_described(request.viewer, cluster, result) if result else None,
        difference=difference(before, after),
        warnings=list(_warnings(live, result, impact)),
        impact=impact,
    )


def _described(viewer: Viewer, cluster: models.Cluster, whole: Json) -> Configuration:
    """As the list will have it, once sync has caught up."""
    safe = redacted(whole)
    namespace, name = safe.metadata.namespace, safe.metadata.name
    row = models.DeviceConfiguration(
        id=stable_id(cluster.name, Kind.CONFIGURATIONS, f"{namespace}/{name}"),
        cluster=cluster,
        name=name,
        namespace=namespace,
        handler=safe.spec.discovery_handler.name,
        capacity=safe.spec.capacity,
        body=msgspec.json.encode(safe).decode(),
    )
    return CONFIGURATIONS.describe(Reading(viewer), [row])[0]


def _warnings(live: Json | None, result: Json | None, impact: Impact) -> Iterator[str]:
    if live is None or (result and result["spec"] == live["spec"]):
        return
    if result and editable(redacted(live)) == editable(redacted(result)):
        yield "A secret changes, which the difference does not show."
    if not impact.devices:
        return
    its = f"its {several(impact.devices, 'Instance')}"
    held = f"{several(impact.held, 'slot')} in use"
    if result is None:
        yield f"Akri deletes {its}, and their brokers. With {held}, holders cannot start again."
        if impact.bindings:
            yield f"This breaks {several(len(impact.bindings), 'binding')}."
    elif impact.old_format:
        yield f"Akri up to 0.12 deletes and recreates {its} on any edit, and forgets the {held}."
    else:
        yield from _edit_warnings(live["spec"], result["spec"], impact, its)


def _edit_warnings(before: Json, after: Json, impact: Impact, its: str) -> Iterator[str]:
    changed = {key for key in before | after if before.get(key) != after.get(key)}
    if "discoveryHandler" in changed:
        yield (
            f"Akri 0.13 may keep the old discovery rule until its agents restart. Any of {its} "
            "that the new one does not match is then removed, even if pods are using it."
        )
    if changed & {"capacity", "brokerProperties"}:
        yield f"Akri copies this into {its}, but running plugins and pods keep the old values."
        if impact.shared:
            yield f"It cannot update the {impact.shared} that several nodes share."
    if "capacity" in changed and after["capacity"] < impact.slots_needed:
        yield (
            f"Slot {impact.slots_needed - 1} of an Instance is in use. Akri cannot handle an "
            "Instance with a booked slot beyond its capacity, so stop that holder first."
        )
