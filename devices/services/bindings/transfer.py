"""Bindings and aliases as YAML. An import only saves: it deletes nothing, and applies nothing."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from django.db import transaction

from devices.access import Viewer
from devices.bindings.intent import Draft, Reference
from devices.errors import Ambiguous, Invalid
from devices.inventory.base import Value
from devices.inventory.slots import DeviceSource
from devices.models import Binding, Cluster, Device, DeviceLabel
from devices.queries import choices
from devices.queries.bindings import BINDINGS
from devices.queries.filters import ClusterFilters
from devices.queries.listing import NO_PARAMS, Params, Row
from devices.queries.reading import Reading
from devices.services import feed, labels
from devices.services.bindings import edits
from devices.services.bindings.review import Reviewed, review
from devices.services.bindings.workloads import cluster_named
from devices.sources.documents import load_documents
from devices.sources.writing import as_yaml, is_storable

MAX_DOCUMENTS = 10_000
MAX_CHANGED_BINDINGS = 500  # The cluster is asked for the workload of each.
MAX_KEY = 1000
REASON = "Imported."


class DeviceBinding(Draft, frozen=True, tag=True, tag_field="kind", forbid_unknown_fields=True):
    pass


class DeviceAlias(Value, frozen=True, tag=True, tag_field="kind", forbid_unknown_fields=True):
    """Names a device that is present by `device`, or any by `source` and `key`."""

    cluster: str
    source: DeviceSource | None = None
    key: str = ""
    device: str = ""
    node: str = ""
    alias: str = ""
    note: str = ""


class Imported(Row, frozen=True):
    changed: list[str]
    unchanged: list[str]


def export(viewer: Viewer, params: Params = NO_PARAMS) -> str:
    """The bindings that match the list's filters, and the aliases of their cluster or of all."""
    reading = Reading(viewer)
    bindings = BINDINGS.matching(reading, params).select_related("cluster")
    stored = DeviceLabel.objects.filter(viewer.in_clusters()).exclude(alias="", note="")
    aliases = ClusterFilters(params, stored, reading).narrowed().select_related("cluster")
    return as_yaml(
        *(
            DeviceBinding(**msgspec.structs.asdict(each.draft))
            for each in bindings.order_by("cluster__name", "namespace", "name")
        ),
        *(
            DeviceAlias(each.cluster.name, each.source, each.key, alias=each.alias, note=each.note)
            for each in aliases.order_by("cluster__name", "source", "key")
        ),
    )


def import_documents(viewer: Viewer, text: str | bytes, *, dry_run: bool = False) -> Imported:
    """All or nothing. Raises Invalid with every document's problems, under its number."""
    problems: dict[str, list[str]] = {}
    prepared = _prepare(viewer, _documents(text), problems)
    outcome = Imported([], [])
    topics: defaultdict[int, set[str]] = defaultdict(set)
    with transaction.atomic():
        for title, (place, cluster, item) in prepared.items():
            with _collecting(problems, place):
                touched = _store(viewer, cluster, item)
                (outcome.changed if touched else outcome.unchanged).append(title)
                topics[cluster.pk] |= touched
        if problems:
            raise Invalid(f"Nothing was imported. {Invalid(fields=problems)}", fields=problems)
        for cluster_id in sorted(topics):
            feed.publish(cluster_id, topics[cluster_id])
        transaction.set_rollback(dry_run)
    return outcome


def _documents(text: str | bytes) -> list[Any]:
    loaded = load_documents(text)
    documents = [each for one in loaded for each in (one if isinstance(one, list) else [one])]
    if len(documents) > MAX_DOCUMENTS:
        raise Invalid(f"An import has at most {MAX_DOCUMENTS:,} documents.")
    return documents


Item = Reviewed | DeviceAlias | None  # None is a binding that is as stated already


def _prepare(
    viewer: Viewer, documents: list[Any], problems: dict[str, list[str]]
) -> dict[str, tuple[str, Cluster, Item]]:
    """All that needs the network, before the transaction. By title: place, cluster and item."""
    prepared: dict[str, tuple[str, Cluster, Item]] = {}
    workloads: set[tuple[str, str, str]] = set()
    for number, raw in enumerate(documents, 1):
        place = f"document {number}"
        with _collecting(problems, place):
            document = _parsed(raw)
            cluster = cluster_named(viewer, document.cluster)
            item: Item
            if isinstance(document, DeviceAlias):
                item = keyed = _keyed(cluster, document)
                title = f"alias of {keyed.key} in {cluster.name}"
            else:
                item = _reviewed(viewer, cluster, document, workloads)
                title = f"binding {document.namespace}/{document.name} in {cluster.name}"
            if title in prepared:
                raise Invalid(f"The {title} is in {prepared[title][0]} too.")
            prepared[title] = place, cluster, item
    return prepared


def _parsed(raw: Any) -> DeviceBinding | DeviceAlias:
    if not is_storable(raw):
        raise Invalid("It contains a NUL, or is not valid Unicode.")
    try:
        document: DeviceBinding | DeviceAlias = msgspec.convert(raw, DeviceBinding | DeviceAlias)
    except msgspec.ValidationError as error:
        raise Invalid(f"{str(error).replace('$.', '')}.") from None
    return document


def _keyed(cluster: Cluster, alias: DeviceAlias) -> DeviceAlias:
    if alias.source and 0 < len(alias.key.encode()) <= MAX_KEY and not alias.device:
        return alias
    if not alias.device or alias.source or alias.key:
        raise Invalid("Give either `device`, or `source` and `key`.")
    device: Device = choices.device_named(
        cluster, Reference(alias.device, node=alias.node), "device"
    )
    return msgspec.structs.replace(alias, source=DeviceSource(device.source), key=device.key)


def _reviewed(
    viewer: Viewer, cluster: Cluster, document: DeviceBinding, workloads: set[tuple[str, str, str]]
) -> Reviewed | None:
    draft = Draft(**msgspec.structs.asdict(document))
    its = {"cluster": cluster, "namespace": draft.namespace, "name": draft.name}
    existing = Binding.objects.filter(viewer.in_namespaces(), **its).first()
    if existing and existing.draft == draft:
        return None
    workload = draft.cluster, draft.namespace, str(draft.workload)
    if workload in workloads:
        raise Invalid(fields={"workload": f"An earlier document binds {draft.workload} too."})
    if len(workloads) >= MAX_CHANGED_BINDINGS:
        raise Invalid(f"An import changes at most {MAX_CHANGED_BINDINGS} bindings.")
    workloads.add(workload)
    return review(viewer, draft, existing)


def _store(viewer: Viewer, cluster: Cluster, item: Item) -> set[str]:
    if isinstance(item, DeviceAlias):
        return labels.store(viewer, cluster, str(item.source), item.key, item.alias, item.note)
    return edits.store(viewer, item, REASON)[1] if item else set()


@contextmanager
def _collecting(problems: dict[str, list[str]], place: str) -> Iterator[None]:
    try:
        yield
    except Invalid as refusal:
        by_field = {f"{place}: {field}": said for field, said in refusal.fields.items()}
        problems |= by_field or {place: [refusal.detail]}
    except Ambiguous as refusal:
        problems[f"{place}: {refusal.field}"] = [refusal.detail]
