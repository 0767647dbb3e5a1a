"""Bindings and aliases as YAML. An import only saves: it deletes nothing, and applies nothing."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from django.db import transaction

from devices.access import Viewer, require
from devices.bindings.queries import choices
from devices.bindings.queries.listings import BINDINGS
from devices.bindings.rules.intent import Draft, Intent, Reference
from devices.bindings.services import edits, restoring
from devices.bindings.services.validation import accept, changes_nothing, validate
from devices.bindings.services.workloads import cluster_named
from devices.core import feed
from devices.core.filters import ClusterFilters
from devices.core.listing import NO_PARAMS, Params, Row
from devices.core.reading import Reading
from devices.errors import Ambiguous, Forbidden, Invalid
from devices.fleet import services as labels
from devices.inventory.base import Value
from devices.inventory.slots import DeviceSource
from devices.models import Binding, Cluster, DeviceLabel, Role
from devices.text import documents
from devices.text.documents import decoded, load_documents
from devices.text.writing import as_yaml, is_storable

MAX_BYTES = 64 << 20
PARSED_AT_ONCE = 100_000  # characters
JSON_GROWTH = 3  # Quotes and escapes can make JSON this much longer than the same YAML.
MAX_VALIDATED_BINDINGS = 500  # The cluster is asked for the workload of each.
MOST_PROBLEMS = 100
MAX_KEY = 1000
REASON = "Imported."


class DeviceBinding(Draft, frozen=True, tag=True, tag_field="kind", forbid_unknown_fields=True):
    """An export adds `saved`, which restores the binding without its devices or its workload."""

    saved: Intent | None = None


class DeviceAlias(Value, frozen=True, tag=True, tag_field="kind", forbid_unknown_fields=True):
    """Names a device that is present by `device`, or any by `source` and `key`."""

    cluster: str
    source: DeviceSource | None = None
    key: str = ""
    device: str = ""
    node: str = ""
    alias: str | None = None  # None leaves it as it is
    note: str | None = None


class Imported(Row, frozen=True):
    changed: list[str]
    unchanged: list[str]
    warnings: list[str]


def export(viewer: Viewer, params: Params = NO_PARAMS) -> str:
    """The bindings that match the list's filters, and the aliases of their cluster or of all."""
    reading = Reading(viewer)
    bindings = BINDINGS.matching(reading, params).select_related("cluster")
    stored = DeviceLabel.objects.filter(viewer.in_clusters()).exclude(alias="", note="")
    aliases = ClusterFilters(params, stored, reading).narrowed().select_related("cluster")
    return as_yaml(
        *(
            DeviceBinding(**msgspec.structs.asdict(each.draft), saved=each.intent)
            for each in bindings.order_by("cluster__name", "namespace", "name")
        ),
        *(
            DeviceAlias(each.cluster.name, each.source, each.key, alias=each.alias, note=each.note)
            for each in aliases.order_by("cluster__name", "source", "key")
        ),
    )


def import_documents(viewer: Viewer, text: str | bytes, *, dry_run: bool = False) -> Imported:
    """All or nothing. Raises Invalid with the documents' problems, each under its number."""
    if not any(scope.role >= Role.OPERATOR for scope in viewer.scopes):
        raise Forbidden("Importing needs the operator role.")
    plan = _Plan(viewer)
    problems: dict[str, list[str]] = {}
    for number, raw in enumerate(_documents(text), 1):
        with _collecting(problems, f"document {number}"):
            plan.add(number, _parsed(raw))
        if len(problems) >= MOST_PROBLEMS:
            break
    if problems:
        raise Invalid(f"Nothing was imported. {Invalid(fields=problems)}", fields=problems)
    outcome = plan.settle()
    if not dry_run:
        plan.write()
    return outcome


class _Plan:
    """What an import would change. All is checked, and the clusters asked, before any write."""

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer
        self._clusters: dict[str, Cluster] = {}
        self._numbers: dict[str, int] = {}  # of the documents, by title
        # Those that change, by title: each as proposed, and as it is stored if it is.
        self._bindings: dict[str, tuple[Binding, Binding | None]] = {}
        self._aliases: defaultdict[Cluster, dict[labels.Key, labels.Edit]] = defaultdict(dict)
        self._workloads: set[tuple[str, str, str]] = set()
        self._validated = 0

    def add(self, number: int, document: DeviceBinding | DeviceAlias) -> None:
        if document.cluster not in self._clusters:
            self._clusters[document.cluster] = cluster_named(self._viewer, document.cluster)
        cluster = self._clusters[document.cluster]
        if isinstance(document, DeviceAlias):
            key = _key_of(cluster, document)
            self._name(number, _alias_title(cluster, key))
            self._aliases[cluster][key] = labels.tidied(document.alias, document.note)
        else:
            title = f"binding {document.namespace}/{document.name} in {cluster.name}"
            self._name(number, title)
            its = {"cluster": cluster, "namespace": document.namespace, "name": document.name}
            existing = Binding.objects.filter(self._viewer.in_namespaces(), **its).first()
            if proposed := self._proposed(cluster, document, existing):
                self._bindings[title] = proposed, existing

    def settle(self) -> Imported:
        """Drop the aliases that are as stated already. Raises Forbidden if the rest need a role."""
        changed, warnings = set(self._bindings), []
        for cluster, stated in self._aliases.items():
            self._aliases[cluster] = changes = labels.changes(cluster, stated)
            if changes:
                require(self._viewer, Role.OPERATOR, cluster.pk)
                changed |= {_alias_title(cluster, key) for key in changes}
                warnings += labels.duplicates(cluster, changes)
        return Imported(
            changed=[title for title in self._numbers if title in changed],
            unchanged=[title for title in self._numbers if title not in changed],
            warnings=warnings,
        )

    @transaction.atomic
    def write(self) -> None:
        topics: defaultdict[int, set[str]] = defaultdict(set)
        for proposed, existing in self._bindings.values():
            topics[proposed.cluster_id] |= edits.store(self._viewer, proposed, existing, REASON)[1]
        for cluster, changes in self._aliases.items():
            if changes:
                topics[cluster.pk] |= labels.store(self._viewer, cluster, changes)
        for cluster_id in sorted(topics):
            feed.publish(cluster_id, topics[cluster_id])

    def _name(self, number: int, title: str) -> None:
        if self._numbers.setdefault(title, number) != number:
            raise Invalid(f"The {title} is in document {self._numbers[title]} too.")

    def _proposed(
        self, cluster: Cluster, document: DeviceBinding, existing: Binding | None
    ) -> Binding | None:
        """None if the binding is as stated already."""
        draft = Draft(*(getattr(document, field) for field in Draft.__struct_fields__))
        if existing and existing.draft == draft:
            return None
        require(self._viewer, Role.OPERATOR, cluster.pk, draft.namespace)
        workload = draft.cluster, draft.namespace, str(draft.workload)
        if workload in self._workloads:
            raise Invalid(fields={"workload": f"An earlier document binds {draft.workload} too."})
        self._workloads.add(workload)
        known = restoring.recalled(cluster, document.saved) if document.saved else []
        if document.saved and (intent := restoring.restored(draft, document.saved, known)):
            return accept(self._viewer, draft, intent, existing)
        self._validated += 1
        if self._validated > MAX_VALIDATED_BINDINGS:
            raise Invalid(f"An import takes at most {MAX_VALIDATED_BINDINGS} edited bindings.")
        proposed, _ = validate(self._viewer, draft, existing, known)
        return None if existing and changes_nothing(proposed, existing) else proposed


def _alias_title(cluster: Cluster, key: labels.Key) -> str:
    return f"alias of {key[1]} in {cluster.name}"


def _documents(source: str | bytes) -> Iterator[Any]:
    """An export can be far larger than other YAML, so it is parsed a few documents at a time."""
    if len(source) > MAX_BYTES:
        raise Invalid(f"The import is larger than the limit of {MAX_BYTES >> 20} MiB.")
    text, start, expanded = decoded(source), 0, 0
    while start < len(text):
        end = text.find("\n---", start + PARSED_AT_ONCE) + 1 or len(text)
        try:
            loaded = load_documents(text[start:end])
        except Invalid:  # Again, so that the error counts its line from the top of the file.
            loaded = load_documents("\n" * text.count("\n", 0, start) + text[start:end])
        expanded += len(json.dumps(loaded, ensure_ascii=False))
        # Each part has its own limit on aliases, which many parts would multiply.
        if expanded > documents.MAX_BYTES + JSON_GROWTH * len(text):
            raise Invalid("The import is larger than the limit, with YAML's aliases written out.")
        yield from (each for one in loaded for each in (one if isinstance(one, list) else [one]))
        start = end


def _parsed(raw: Any) -> DeviceBinding | DeviceAlias:
    if not is_storable(raw):
        raise Invalid("It contains a NUL, or is not valid Unicode.")
    try:
        document: DeviceBinding | DeviceAlias = msgspec.convert(raw, DeviceBinding | DeviceAlias)
    except msgspec.ValidationError as error:
        raise Invalid(f"{str(error).replace('$.', '')}.") from None
    return document


def _key_of(cluster: Cluster, alias: DeviceAlias) -> labels.Key:
    if alias.source and 0 < len(alias.key.encode()) <= MAX_KEY and not alias.device:
        return alias.source.value, alias.key
    if not alias.device or alias.source or alias.key:
        raise Invalid("Give either `device`, or `source` and `key`.")
    device = choices.device_named(cluster, Reference(alias.device, node=alias.node), "device")
    return device.source, device.key


@contextmanager
def _collecting(problems: dict[str, list[str]], place: str) -> Iterator[None]:
    try:
        yield
    except Invalid as refusal:
        by_field = {f"{place}: {field}": said for field, said in refusal.fields.items()}
        problems |= by_field or {place: [refusal.detail]}
    except Ambiguous as refusal:
        problems[f"{place}: {refusal.field}"] = [refusal.detail]
