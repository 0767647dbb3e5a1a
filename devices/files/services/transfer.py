"""Exporting, importing and applying. An apply also remembers its files, and can prune."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal, NamedTuple

from django.db import transaction
from django.utils import timezone
from msgspec import to_builtins
from msgspec.structs import asdict

from devices.access import Viewer, require
from devices.bindings.queries.listings import BINDINGS
from devices.chunks import chunks
from devices.core import audit, bulk, feed
from devices.core.listing import NO_PARAMS, Params, Row
from devices.core.reading import Reading
from devices.errors import Conflict, Forbidden, Invalid
from devices.files.rules.documents import MAX_BYTES, DeviceBinding, Team, documents_in, parsed
from devices.files.rules.problems import Problems
from devices.files.services.devices import Aliases, Bindings
from devices.files.services.people import Grants, Teams
from devices.files.services.sections import Change, Section, pruned, stated
from devices.files.services.settings import Clusters, Rates
from devices.models import AppliedObject, Role
from devices.teams.services import edits as teams
from devices.text.documents import decoded
from devices.text.wording import few
from devices.text.writing import as_yaml

# In the order of writing: grants name teams, and those that publish at once come last, as the
# order of locks requires. Pruning goes the other way.
SECTIONS: tuple[type[Section], ...] = (Bindings, Aliases, Rates, Teams, Grants, Clusters)
DEFAULT_SET = "default"
SET_NAME = re.compile(r"[\w.-]{1,100}", re.ASCII)
MAX_FILES = 5000
MAX_FILE_NAME = 500
MAX_PLACE = 200  # of a file's name in an error, which must have room for the document's number


class File(NamedTuple):
    name: str
    text: str | bytes


class Imported(Row, frozen=True):
    changed: list[str]
    unchanged: list[str]
    warnings: list[str]


class Difference(Row, frozen=True):
    """`before` and `after` are documents, or null."""

    id: str
    action: Literal["create", "update", "prune"]
    title: str
    before: Any
    after: Any


class Applied(Row, frozen=True):
    """What was done or, for a dry run, would be."""

    changes: list[Difference]
    unchanged: int
    warnings: list[str]


def export(viewer: Viewer) -> str:
    """All that the viewer sees."""
    sections = (each(viewer) for each in (Clusters, Teams, Grants, Rates))
    stored = (each.document for section in sections for each in section.read())
    return as_yaml(*stored, *_of_devices(viewer, NO_PARAMS))


def export_bindings(viewer: Viewer, params: Params = NO_PARAMS) -> str:
    """The bindings that match the list's filters, and the aliases of their cluster or of all."""
    return as_yaml(*_of_devices(viewer, params))


def _of_devices(viewer: Viewer, params: Params) -> Iterator[Any]:
    bindings = BINDINGS.matching(Reading(viewer), params).select_related("cluster")
    for each in bindings.order_by("cluster__name", "namespace", "name"):
        yield DeviceBinding(**asdict(each.draft), saved=each.intent)
    cluster = str(params.get("cluster") or "").strip().lower()
    aliases = (each.document for each in Aliases(viewer).read())
    yield from (each for each in aliases if cluster in ("", each.cluster))


def import_documents(viewer: Viewer, text: str | bytes, *, dry_run: bool = False) -> Imported:
    """All or nothing. It deletes nothing, and leaves the objects to whoever edits them next."""
    plan = _Plan(viewer, [File("", text)])
    plan.review()
    if plan.writes(dry_run=dry_run):
        with transaction.atomic():
            plan.write(dry_run=dry_run)
    return Imported(
        changed=[each.title for each in plan.stated.values() if each.is_needed],
        unchanged=[each.title for each in plan.stated.values() if not each.is_needed],
        warnings=plan.warnings,
    )


def apply(
    viewer: Viewer,
    files: Sequence[File],
    *,
    set_name: str = DEFAULT_SET,
    prune: bool = False,
    listed: Collection[str] | None = None,
    dry_run: bool = False,
) -> Applied:
    """All or nothing. `listed` are the ids that a dry run would prune; no other is then pruned."""
    if not SET_NAME.fullmatch(set_name):
        raise Invalid(fields={"set": "Use up to 100 letters, digits and ._-."})
    if prune:
        require(viewer, Role.ADMINISTRATOR)
    plan = _Plan(viewer, files)
    if not plan.stated:  # A template that came out empty must not prune everything.
        raise Invalid(f"There are no documents in {few(each.name for each in files) or 'no file'}.")
    records = AppliedObject.objects.in_bulk()
    dropped = [
        r for r in records.values() if prune and r.set == set_name and r.pk not in plan.stated
    ]
    plan.add_pruning(dropped)
    plan.note_moves(records, set_name)
    plan.review()
    needed = [each for changes in plan.changes.values() for each in changes if each.is_needed]
    if listed is not None and not {c.id for c in needed if c.after is None} <= set(listed):
        raise Conflict("There is more to prune than was listed. Run it again.", code="changed")
    differences = [_difference(each) for each in needed]
    with transaction.atomic():
        plan.write(dry_run=dry_run)
        if not dry_run and (plan.remember(records, dropped, set_name) or needed):
            counts = {"files": len(files), **Counter[str](each.action for each in differences)}
            audit.record(viewer, "files.apply", set_name, after=counts)
    return Applied(
        differences, sum(not each.is_needed for each in plan.stated.values()), plan.warnings
    )


def _difference(change: Change) -> Difference:
    before, after = _shown(change.before), _shown(change.after)
    if after is None:
        return Difference(change.id, "prune", change.title, before, None)
    return Difference(change.id, "update" if before else "create", change.title, before, after)


def _shown(document: Any) -> Any:
    """Defaults are left out, except a team's mode: that one turns enforcement on."""
    if not isinstance(document, Team):
        return document
    return {"kind": "Team", "name": document.name, "mode": document.mode} | to_builtins(document)


def _too_many(section: Section) -> Invalid:
    limit = f"{section.max_changes:,} {section.plural}"
    return Invalid(f"Nothing was changed. At most {limit} can change at once. Do it in parts.")


class _Plan:
    """What some files would change. Making it reads and checks them, and writes nothing."""

    def __init__(self, viewer: Viewer, files: Sequence[File]) -> None:
        if not any(scope.role >= Role.OPERATOR for scope in viewer.scopes):
            raise Forbidden("Comparing or applying files needs the operator role.")
        if len(files) > MAX_FILES or sum(len(each.text) for each in files) > MAX_BYTES:
            limit = f"{MAX_BYTES >> 20} MiB in {MAX_FILES:,} files"
            raise Invalid(f"The import is larger than the limit of {limit}.")
        self._viewer, self._problems, self._kept = viewer, Problems(), list[str]()
        self._sections = {each.kind.__name__: each(viewer) for each in SECTIONS}
        self.changes: dict[Section, list[Change]] = {each: [] for each in self._sections.values()}
        self.stated: dict[str, Change] = {}  # by id, in the order of the documents
        self._moves: list[str] = []
        self._counts = Counter[Section]()  # of changes that are needed
        self._count_new_bindings(files)
        for file in files:
            self._add_file(file.name[-MAX_FILE_NAME:], file.text)
        self._problems.refuse()

    @property
    def warnings(self) -> list[str]:
        kept = f"Not in the files any more, but kept, as no apply made it: {few(self._kept)}."
        own = [text for section in self.changes for text in section.warnings] + self._moves
        return [*own, kept] if self._kept else own

    def add_pruning(self, records: Sequence[AppliedObject]) -> None:
        for record in records:
            section = self._sections[record.kind]
            if (stored := section.stored.get(record.pk)) is None:
                continue
            if record.made and record.made == stored.identity:
                change = Change(record.pk, record.title, stored.document, None, record.title)
                self._note(section, change)
            else:
                self._kept.append(record.title)
        self._refuse_too_many()

    def note_moves(self, records: dict[str, AppliedObject], set_name: str) -> None:
        """Another set's files may still state them, as when somebody forgets `--set`."""
        moved = [
            f"{change.title} (from {records[change.id].set})"
            for section, changes in self.changes.items()
            for change, document in stated(changes)
            if change.before and change.id in records and records[change.id].set != set_name
            if self._viewer.can(*section.scope(document))
        ]
        if moved:
            taken = (
                f"Applying moves these into set {set_name}, which never prunes them: {few(moved)}."
            )
            self._moves.append(taken)

    def review(self) -> None:
        """Raises Forbidden."""
        for section in self.changes:
            needed = self._needed(section)
            for scope in {section.scope(each.after or each.before) for each in needed}:
                require(self._viewer, *scope)
            section.review(needed)

    def writes(self, *, dry_run: bool) -> dict[Section, list[Change]]:
        """What needs a transaction. Pruning, whose changes come last, is always tried."""
        return {
            section: needed
            for section in self.changes
            if (needed := self._needed(section))
            if not dry_run or section.is_checked_by_writing or needed[-1].after is None
        }

    def write(self, *, dry_run: bool) -> None:
        """Within a transaction, which a dry run marks for rolling back."""
        due = self.writes(dry_run=dry_run)
        if any(isinstance(section, Teams | Clusters) for section in due):
            teams.lock_all()
        topics: dict[int, set[str]] = defaultdict(set)
        for section, changes in due.items():
            if not dry_run or section.is_checked_by_writing:
                for cluster_id, own in (section.write(changes, self._blaming) or {}).items():
                    topics[cluster_id] |= own
            self._problems.refuse()  # Later sections would only repeat them.
        for section, changes in reversed(due.items()):
            if pruned(changes):
                section.prune(changes, self._blaming)
        self._problems.refuse()
        for cluster_id in sorted(topics):
            feed.publish(cluster_id, topics[cluster_id])
        if dry_run:
            transaction.set_rollback(True)

    def remember(
        self, records: dict[str, AppliedObject], dropped: Sequence[AppliedObject], set_name: str
    ) -> bool:
        """Note where each object comes from. Returns whether that is any news."""
        rows = []
        for section, changes in self.changes.items():
            written = section.identities(changes) if self._needed(section) else {}
            for change, document in stated(changes):
                old, stored = records.get(change.id), section.stored.get(change.id)
                made_here = old and stored and (old.set, old.made) == (set_name, stored.identity)
                ours = change.before is None or made_here
                made = written.get(change.id, stored.identity if stored else "") if ours else ""
                news = not old or (old.file, old.set, old.made) != (change.file, set_name, made)
                if change.is_needed or (news and self._viewer.can(*section.scope(document))):
                    row = {"id": change.id, "kind": section.kind.__name__, "title": change.title}
                    rows.append(row | {"file": change.file, "set": set_name, "made": made})
        bulk.upsert(AppliedObject, rows, applied_by=self._viewer.name, applied_at=timezone.now())
        for ids in chunks(each.pk for each in dropped):
            AppliedObject.objects.filter(pk__in=ids).delete()
        return bool(rows or dropped)

    def _count_new_bindings(self, files: Sequence[File]) -> None:
        """Checking thousands takes minutes, so if there may be too many, they are counted first."""
        section, new = self._sections[DeviceBinding.__name__], set[str]()
        with suppress(Invalid):  # The reading that follows says what is wrong, and where.
            mentions = sum(decoded(each.text).count(DeviceBinding.__name__) for each in files)
            for file in files if mentions > section.max_changes else ():
                for raw in documents_in(file.text):
                    with suppress(Invalid):
                        if isinstance(document := parsed(raw), DeviceBinding):
                            new.add(section.id_of(document))
        if new and len(new - section.stored.keys()) > section.max_changes:
            raise _too_many(section)

    def _add_file(self, name: str, text: str | bytes) -> None:
        try:
            for number, raw in enumerate(documents_in(text), 1):
                place = f"{name[-MAX_PLACE:]}, document {number}" if name else f"document {number}"
                with self._problems.at(place):
                    self._add(name, place, parsed(raw))
                self._refuse_too_many()
        except Invalid as error:  # of the whole file
            raise Invalid(f"{name}: {error.detail}" if name else error.detail) from None

    def _add(self, file: str, place: str, document: Any) -> None:
        section = self._sections[type(document).__name__]
        change = section.change_for(document)
        change.file, change.place = file, place
        if (first := self.stated.setdefault(change.id, change)) is not change:
            raise Invalid(f"The {change.title} is in {first.place} too.")
        self._note(section, change)

    def _note(self, section: Section, change: Change) -> None:
        self.changes[section].append(change)
        self._counts[section] += change.is_needed

    def _refuse_too_many(self) -> None:
        for section, count in self._counts.items():
            if count > section.max_changes:
                raise _too_many(section)

    def _needed(self, section: Section) -> list[Change]:
        return [each for each in self.changes[section] if each.is_needed]

    @contextmanager
    def _blaming(self, change: Change) -> Iterator[None]:
        """A refused write is undone alone, so that the others' faults can still be found."""
        with self._problems.at(change.place), transaction.atomic():
            yield
