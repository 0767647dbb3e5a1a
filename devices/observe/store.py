"""One source's objects, from raw JSON to rows. A malformed one becomes a Problem."""

import re
from collections.abc import Container, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec
from django.db.models import QuerySet
from msgspec import Raw

from devices.chunks import chunks
from devices.core import bulk, mirror
from devices.core.batch import Batch
from devices.core.bulk import Row
from devices.inventory.base import Value
from devices.inventory.events import Kind
from devices.inventory.objects import Metadata, namespaced_name
from devices.models import Cluster, Problem
from devices.models.observed import stable_id
from devices.observe.kinds import TABLES

MAX_PROBLEMS = 20  # for one object
MAX_MESSAGE = 500
_UNREADABLE = (ValueError, OverflowError, RecursionError)
_NUL = re.compile(rb"(\\\\)|\\u0000")


class _Identity(Value, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""


class _Envelope(Value, frozen=True):
    metadata: _Identity


class Store:
    def __init__(self, cluster: Cluster, kind: Kind) -> None:
        self._cluster, self._kind, self._table = cluster, kind, TABLES[kind]
        self._decoder = msgspec.json.Decoder(self._table.shape)
        self._seen: set[str] = set()
        self._watched: set[str] | None = None  # while a list goes on, what a watch has brought

    @property
    def _rows(self) -> QuerySet[Any]:
        return self._table.model._default_manager.filter(**self._table.scope)

    @property
    def _problems(self) -> QuerySet[Problem]:
        return Problem.objects.filter(cluster=self._cluster, kind=self._kind)

    @cached_property
    def _troubled(self) -> set[str]:
        return set(self._problems.values_list("key", flat=True))

    @property
    def listing(self) -> bool:
        return self._watched is not None

    def apply(self, batch: Batch, items: Iterable[tuple[Raw, bool]]) -> None:
        """Store or, where the flag is set, delete each object."""
        ids = self._apply(batch, items, ())
        if self._watched is not None:
            self._watched.update(ids)

    def _apply(
        self, batch: Batch, items: Iterable[tuple[Raw, bool]], overruled: Container[str]
    ) -> list[str]:
        """Returns the ids of all of them."""
        latest: dict[str, tuple[Any, Row | None]] = {}
        ids = []
        for raw, deleted in items:
            text = _without_nul(bytes(raw))
            try:
                whole = self._table.slim(self._decoder.decode(text))
                row = self._row(whole)
            except _UNREADABLE as error:
                metadata = _identify(text)
                ids.append(row_id := self._id(metadata))
                if deleted:
                    latest[row_id] = None, None
                else:  # Its last good row stays.
                    self._report(batch, row_id, metadata, [f"Skipped: {error}"])
                continue
            ids.append(row["id"])
            if row["id"] in overruled:
                continue
            latest[row["id"]] = whole, None if deleted or not self._table.keeps(whole) else row
            self._report(batch, row["id"], whole.metadata, self._table.problems(whole))
        self._write(batch, {key: pair for key, pair in latest.items() if pair[1] is not None})
        self._remove(batch, {key: whole for key, (whole, row) in latest.items() if row is None})
        return ids

    def apply_page(self, batch: Batch, items: list[Raw], *, first: bool, last: bool) -> None:
        """Absence means deletion only once the last page of a list has come."""
        if first or self._watched is None:
            self._seen, self._watched = set(), set()
        self._seen.update(self._apply(batch, ((item, False) for item in items), self._watched))
        if last:
            stored = self._rows.filter(cluster=self._cluster).values_list("id", flat=True)
            absent = {*stored, *self._troubled} - self._seen - self._watched
            self._remove(batch, dict.fromkeys(absent))
            self._seen, self._watched = set(), None
            batch.listed.add(self._kind)

    def _id(self, metadata: Metadata) -> str:
        return stable_id(self._cluster.name, self._kind, self._table.key(metadata))

    def _row(self, whole: Any) -> Row:
        if not whole.metadata.name:
            raise ValueError("it has no name")
        return {
            "id": self._id(whole.metadata),
            "cluster_id": self._cluster.pk,
            "name": whole.metadata.name,
            "body": msgspec.json.encode(self._table.body(whole)).decode(),
            **self._table.scope,
            **self._table.columns(whole),
        }

    def _write(self, batch: Batch, present: dict[str, tuple[Any, Any]]) -> None:
        stamps = {self._table.stamp: batch.now} if self._table.stamp else {}
        for chunk in chunks(present):
            digests = mirror.digests(self._table.model, {"pk__in": chunk})
            written = mirror.differing((present[key][1] for key in chunk), digests)
            bulk.upsert(self._table.model, written, **stamps)
            batch.changed[self._kind] += (present[row["id"]][0] for row in written)

    def _remove(self, batch: Batch, last_seen: dict[str, Any]) -> None:
        """Delete rows by id. Where the cluster gave no last state, the stored one stands in."""
        if not last_seen:
            return
        for chunk in chunks([key for key, whole in last_seen.items() if whole is None]):
            last_seen |= {row.pk: row.whole for row in self._rows.filter(pk__in=chunk)}
        batch.removed[self._kind] += filter(None, last_seen.values())
        for row_id in last_seen.keys() & self._troubled:
            self._report(batch, row_id, Metadata(), [])
        mirror.delete(self._table.model, last_seen)

    def _report(self, batch: Batch, row_id: str, metadata: Metadata, messages: list[str]) -> None:
        if not messages and row_id not in self._troubled:
            return
        messages = [message[:MAX_MESSAGE] for message in messages[:MAX_PROBLEMS]]
        standing = self._problems.filter(key=row_id)
        if list(standing.values_list("message", flat=True)) == messages:
            return
        standing.delete()
        subject = namespaced_name(metadata) or "(no name)"
        Problem.objects.bulk_create(
            Problem(cluster=self._cluster, kind=self._kind, key=row_id, subject=subject, message=m)
            for m in messages
        )
        (self._troubled.add if messages else self._troubled.discard)(row_id)
        batch.topics |= {"sources", f"node:{metadata.name}"}


def _without_nul(text: bytes) -> bytes:
    """PostgreSQL cannot store NUL, and skipping the object would let a pod go uncounted."""
    return _NUL.sub(lambda found: found[1] or rb"\ufffd", text) if rb"\u0000" in text else text


def _identify(text: bytes) -> Metadata:
    with suppress(*_UNREADABLE):
        identity = msgspec.json.decode(text, type=_Envelope).metadata
        return Metadata(identity.name, identity.namespace, identity.uid)
    return Metadata()
