"""One transaction for each batch of events: rows, what follows from them, cursors and the feed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from devices.claims import follow as claims
from devices.core import feed, leases
from devices.core.batch import Batch
from devices.core.bulk import upsert
from devices.inventory.events import Changed, Event, Heard, Kind, Listed, SourceState
from devices.models import SyncLease, SyncSource
from devices.observe import agents, outdated, pools
from devices.observe.followers import FOLLOWERS
from devices.observe.kinds import TABLES
from devices.observe.store import Store

STARTING = (SourceState.PENDING, SourceState.LISTING)
BREAK = timedelta(seconds=20)  # A live source is heard from about every ten seconds.
CATCHING_UP = timedelta(seconds=10)  # for a resumed watch to bring all that it missed
_COLUMNS = [field.attname for field in SyncSource._meta.concrete_fields]


class Observer:
    """Writes one cluster's rows for as long as it holds the lease. Discard it after any error."""

    def __init__(self, lease: SyncLease) -> None:
        self._lease, self._cluster = lease, lease.cluster
        self._sources = {Kind(row.kind): row for row in self._cluster.sources.all()}
        self._stores = {kind: Store(self._cluster, kind) for kind in Kind}
        # Stored whole, but not yet reflected in every derived row.
        self._unannounced = {k for k, s in self._sources.items() if s.cursor and not s.listed_at}
        self._breaks: dict[Kind, tuple[datetime, datetime]] = {}  # each source's latest
        self.busy = False
        self.extender_writes = 0  # on how many nodes, between the last two batches

    def cursors(self) -> dict[Kind, str]:
        """Where each watch can resume. Empty if the kind must be listed."""
        return {kind: source.cursor for kind, source in self._sources.items()}

    @transaction.atomic
    def apply(self, events: Iterable[Event], *, behind: bool = False) -> None:
        """Raises LeaseLost. If `busy` is set afterwards, derived rows are still being rebuilt.

        While more events wait (`behind`), less is rebuilt. Storing an event is cheap, and one
        rebuild serves all that have come by then, so the lag stays bounded however fast they come.
        """
        leases.renew(self._lease)
        batch = Batch(self._cluster, timezone.now())
        by_kind: defaultdict[Kind, list[Event]] = defaultdict(list)
        for event in events:
            by_kind[event.kind].append(event)
        for kind, own in by_kind.items():
            self._apply_source(batch, self._sources[kind], own)
        heard = (vars(self._sources[kind]) for kind in by_kind)
        upsert(SyncSource, [{column: source[column] for column in _COLUMNS} for source in heard])

        flagged = claims.flagged_nodes(batch)
        self.extender_writes = len(flagged)
        outdated.mark(batch, [(Kind.NODES, name) for name in (*agents.refresh(batch), *flagged)])
        outdated.mark(batch, pools.affected(batch))
        for kind in by_kind:
            table, touched = TABLES[kind], batch.changed[kind] + batch.removed[kind]
            outdated.mark(batch, (each for whole in touched for each in table.dependents(whole)))
            if touched and table.topic:
                batch.topics.add(table.topic)
        # Rebuilding a node before all its pods have come would be wasted, and briefly wrong.
        if not any(map(self._awaited, self._sources)):
            self.busy = outdated.rebuild(batch, briefly=behind)
            if not self.busy:
                self._announce(batch)
        if not batch.empty:
            for follow in FOLLOWERS:
                follow(batch)
        feed.publish(self._cluster.pk, batch.topics)

    def _apply_source(self, batch: Batch, source: SyncSource, events: Sequence[Event]) -> None:
        kind, was = Kind(source.kind), (source.state, source.detail, source.is_current(batch.now))
        self._note_break(batch, source, events)
        changes: list[Changed] = []
        for event in events:
            if isinstance(event, Changed):
                changes.append(event)
                continue
            self._apply_changes(batch, source, changes)
            changes = []
            if isinstance(event, Listed):
                self._apply_page(batch, source, event)
            else:
                self._apply_news(batch, source, event)
        self._apply_changes(batch, source, changes)
        if kind in batch.listed:
            self._unannounced.add(kind)
        if was[2] != source.is_current(batch.now):
            batch.topics.add(feed.EVERYTHING)
        elif was[:2] != (source.state, source.detail):
            batch.topics.add("sources")

    def _note_break(self, batch: Batch, source: SyncSource, events: Sequence[Event]) -> None:
        """Say in the batch if these events may have happened some time ago."""
        kind, heard_at = Kind(source.kind), source.heard_at or source.listed_at
        if heard_at is None:
            return
        since, until = self._breaks.get(kind, (heard_at, None))
        listing = source.state == SourceState.LISTING
        if until and not listing and batch.now - until > CATCHING_UP:
            since, until = heard_at, None
        relisted = listing or any(isinstance(event, Listed) for event in events)
        if relisted or source.failed or batch.now - heard_at > BREAK:
            until = batch.now
        if until:
            self._breaks[kind], batch.unseen_since[kind] = (since, until), since

    def _apply_changes(self, batch: Batch, source: SyncSource, changes: list[Changed]) -> None:
        if not changes:
            return
        kind = changes[0].kind
        before = len(batch.changed[kind])
        self._stores[kind].apply(batch, ((each.item, each.deleted) for each in changes))
        if kind == Kind.LEASES:
            agents.note_renewals(batch, batch.changed[kind][before:])
        if not self._stores[kind].listing:
            source.state, source.detail = SourceState.WATCHING, ""
            source.cursor, source.heard_at = changes[-1].cursor, batch.now

    def _apply_page(self, batch: Batch, source: SyncSource, page: Listed) -> None:
        self._stores[page.kind].apply_page(batch, page.items, first=page.first, last=page.last)
        if page.last or source.state != SourceState.LISTING:
            source.detail = ""
        if page.last:
            source.state, source.cursor = SourceState.WATCHING, page.cursor
            source.heard_at = batch.now
        else:
            if source.failed:
                source.heard_at = None  # Its rows are as old as the failure until the list ends.
            source.state, source.cursor = SourceState.LISTING, ""

    def _apply_news(self, batch: Batch, source: SyncSource, news: Heard) -> None:
        if news.state == SourceState.ABSENT and source.state != SourceState.ABSENT:
            self._stores[news.kind].apply_page(batch, [], first=True, last=True)
            source.cursor = ""
        if news.state == SourceState.ABSENT and not source.listed_at:
            self._unannounced.add(news.kind)
        if news.state in STARTING and source.failed:
            return  # Trying again is no recovery yet.
        source.state, source.detail = news.state, news.detail
        if news.cursor is not None:
            source.cursor = news.cursor
        if news.state in (SourceState.WATCHING, SourceState.ABSENT):
            source.heard_at = batch.now

    def _awaited(self, kind: Kind) -> bool:
        source = self._sources[kind]
        return source.state in STARTING and not source.listed_at

    def _announce(self, batch: Batch) -> None:
        """A source counts as listed only once all that follows from its list is stored too."""
        if not self._unannounced:
            return
        for kind in self._unannounced:
            source = self._sources[kind]
            batch.topics.add("sources" if source.listed_at else feed.EVERYTHING)
            source.listed_at = batch.now
        self._cluster.sources.filter(kind__in=self._unannounced).update(listed_at=batch.now)
        self._unannounced.clear()
