"""Aliases and bindings. They are checked, and their clusters asked, before any write."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from msgspec.structs import asdict

from devices.access import Viewer, require
from devices.bindings.queries import choices
from devices.bindings.rules.intent import Draft, Reference
from devices.bindings.services import edits, restoring
from devices.bindings.services.validation import accept, changes_nothing, validate
from devices.core.jobs.services import MAX_UNFINISHED
from devices.errors import Invalid
from devices.files.rules.documents import DeviceAlias, DeviceBinding
from devices.files.services.sections import Blame, Change, Section, Stored, pruned, stated
from devices.fleet import services as labels
from devices.inventory.slots import DeviceSource
from devices.models import Binding, Cluster, Device, DeviceLabel, Role

MAX_EDITED_BINDINGS = 500  # For each, the cluster is asked, or a row is locked and compared.
MAX_KEY = 1000
REASON = "Imported."


class Aliases(Section[DeviceAlias]):
    kind = DeviceAlias
    plural, max_changes = "aliases", 50_000
    is_checked_by_writing = False

    def __init__(self, viewer: Viewer) -> None:
        super().__init__(viewer)
        self._named = cache(_keys_by_name)
        self._due: dict[Cluster, dict[labels.Key, labels.Edit]] = {}

    def read(self) -> Iterator[Stored]:
        rows = DeviceLabel.objects.filter(self.viewer.in_clusters()).exclude(alias="", note="")
        name = "cluster__name", "source", "key"
        for cluster, source, key, alias, note in rows.order_by(*name).values_list(
            *name, "alias", "note"
        ):
            document = DeviceAlias(cluster, DeviceSource(source), key, alias=alias, note=note)
            yield Stored(document, _identity(document))

    def name(self, document: DeviceAlias) -> Sequence[str]:
        return document.cluster, str(document.source), document.key

    def title(self, document: DeviceAlias) -> str:
        return f"alias of {document.key} in {document.cluster}"

    def scope(self, document: DeviceAlias) -> tuple[Any, ...]:
        return Role.OPERATOR, self.cluster(document.cluster).pk

    def change_for(self, document: DeviceAlias) -> Change[DeviceAlias]:
        source, key = self._key_of(self.cluster(document.cluster), document)
        named = DeviceAlias(document.cluster, DeviceSource(source), key)
        change, edit = self.change_to(named), labels.tidied(document.alias, document.note)
        before = change.before or named
        alias = before.alias or "" if edit.alias is None else edit.alias
        note = before.note or "" if edit.note is None else edit.note
        change.after = DeviceAlias(named.cluster, named.source, key, alias=alias, note=note)
        if not (change.before or alias or note):
            change.before = change.after  # There is nothing to clear.
        return change

    def review(self, changes: Sequence[Change[DeviceAlias]]) -> None:
        self._due = self._edits(changes)
        for cluster, own in self._due.items():
            self.warnings += labels.duplicates(cluster, own)

    def write(self, changes: Sequence[Change[DeviceAlias]], blame: Blame) -> dict[int, set[str]]:
        every = self._due.items()
        return {cluster.pk: labels.store(self.viewer, cluster, own) for cluster, own in every}

    def identities(self, changes: Sequence[Change[DeviceAlias]]) -> dict[str, str]:
        return {change.id: _identity(after) for change, after in stated(changes)}

    def _edits(
        self, changes: Sequence[Change[DeviceAlias]]
    ) -> dict[Cluster, dict[labels.Key, labels.Edit]]:
        """Pruning an alias clears it. A field that does not change is left to whoever edits it."""
        found: dict[str, dict[labels.Key, labels.Edit]] = defaultdict(dict)
        for _, gone in pruned(changes):
            found[gone.cluster][str(gone.source), gone.key] = labels.Edit("", "")
        for change, new in stated(changes):
            old = change.before or new
            found[new.cluster][str(new.source), new.key] = labels.Edit(
                None if change.before and old.alias == new.alias else new.alias,
                None if change.before and old.note == new.note else new.note,
            )
        return {self.cluster(name): own for name, own in found.items()}

    def _key_of(self, cluster: Cluster, alias: DeviceAlias) -> labels.Key:
        if alias.source and 0 < len(alias.key.encode()) <= MAX_KEY and not alias.device:
            return alias.source.value, alias.key
        if not alias.device or alias.source or alias.key:
            raise Invalid("Give either `device`, or `source` and `key`.")
        if len(keys := self._named(cluster.pk).get((alias.device, alias.node), [])) == 1:
            return keys[0]
        device = choices.device_named(cluster, Reference(alias.device, node=alias.node), "device")
        return device.source, device.key


def _identity(alias: DeviceAlias) -> str:
    """A label's row outlives its clearing, so one that was edited since counts as another."""
    return f"{alias.alias}\n{alias.note}"


def _keys_by_name(cluster_id: int) -> dict[tuple[str, str], list[labels.Key]]:
    """By a device's name or id, with its node and without."""
    found = defaultdict(list)
    rows = Device.objects.filter(cluster=cluster_id)
    for pk, name, node, source, key in rows.values_list("pk", "name", "node", "source", "key"):
        for spelling in {(pk, ""), (name, ""), (name, node)}:
            found[spelling].append((source, key))
    return dict(found)


class Bindings(Section[DeviceBinding]):
    """They are only saved. A change's documents leave out `saved`, which is not compared."""

    kind = DeviceBinding
    plural, max_changes = "bindings", 5000
    is_checked_by_writing = False

    def __init__(self, viewer: Viewer) -> None:
        super().__init__(viewer)
        self._rows: dict[str, Binding] = {}
        self._proposed: dict[str, Binding] = {}
        self._workloads: set[tuple[str, str, str]] = set()
        self._edits = 0

    def read(self) -> Iterator[Stored]:
        rows = Binding.objects.filter(self.viewer.in_namespaces()).select_related("cluster")
        for row in rows.order_by("cluster__name", "namespace", "name"):
            document = DeviceBinding(**asdict(row.draft))
            self._rows[self.id_of(document)] = row
            yield Stored(document, row.pk)

    def name(self, document: DeviceBinding) -> Sequence[str]:
        return document.cluster, document.namespace, document.name

    def title(self, document: DeviceBinding) -> str:
        return f"binding {document.namespace}/{document.name} in {document.cluster}"

    def scope(self, document: DeviceBinding) -> tuple[Any, ...]:
        return Role.OPERATOR, self.cluster(document.cluster).pk, document.namespace

    def change_for(self, document: DeviceBinding) -> Change[DeviceBinding]:
        change = self.change_to(document)
        if proposed := self._validated_as(document, self._rows.get(change.id)):
            self._proposed[change.id] = proposed
            change.after = DeviceBinding(**asdict(proposed.draft))
            if not change.is_needed:  # Another DRA device has taken the name of the one it had.
                change.after = DeviceBinding(**asdict(proposed.draft), saved=proposed.intent)
        else:
            change.after = change.before
        return change

    def review(self, changes: Sequence[Change[DeviceBinding]]) -> None:
        written = [(c, gone) for c, gone in pruned(changes) if self._rows[c.id].written]
        if len(written) > MAX_UNFINISHED:  # Each takes a job.
            limit = f"An apply prunes at most {MAX_UNFINISHED} bindings that were written"
            raise Invalid(f"{limit} to their workloads. Take them out of the files in parts.")
        self.warnings += (f"Pruning {c.title} restarts {gone.workload}." for c, gone in written)

    def write(self, changes: Sequence[Change[DeviceBinding]], blame: Blame) -> dict[int, set[str]]:
        topics: dict[int, set[str]] = defaultdict(set)
        for change, _ in stated(changes):
            with blame(change):
                proposed, existing = self._proposed[change.id], self._rows.get(change.id)
                _, own = edits.store(self.viewer, proposed, existing, REASON)
                topics[proposed.cluster_id] |= own
        return topics

    def prune(self, changes: Sequence[Change[DeviceBinding]], blame: Blame) -> None:
        gone = [(change, self._rows[change.id]) for change, _ in pruned(changes)]
        discarded = edits.discard(self.viewer, [row for _, row in gone])
        for change, row in gone:
            if row.pk not in discarded:
                with blame(change):
                    edits.remove(self.viewer, row)

    def _validated_as(self, document: DeviceBinding, existing: Binding | None) -> Binding | None:
        """None if the binding is as stated already."""
        cluster = self.cluster(document.cluster)
        draft = Draft(*(getattr(document, field) for field in Draft.__struct_fields__))
        if existing and existing.draft == draft:
            return None
        require(self.viewer, *self.scope(document))
        workload = draft.cluster, draft.namespace, str(draft.workload)
        if workload in self._workloads:
            raise Invalid(fields={"workload": f"An earlier document binds {draft.workload} too."})
        self._workloads.add(workload)
        known = restoring.recalled(cluster, document.saved) if document.saved else []
        if document.saved and (intent := restoring.restored(draft, document.saved, known)):
            if existing:
                self._count_edit()
            proposed = accept(self.viewer, draft, intent, existing)
        else:
            self._count_edit()
            proposed, _ = validate(self.viewer, draft, existing, known)
        return None if existing and changes_nothing(proposed, existing) else proposed

    def _count_edit(self) -> None:
        self._edits += 1
        if self._edits > MAX_EDITED_BINDINGS:
            raise Invalid(f"An import takes at most {MAX_EDITED_BINDINGS} edited bindings.")
