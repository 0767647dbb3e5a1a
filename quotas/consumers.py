"""Check-and-consume.

It reads generations, then usage; checks; and then, in one transaction, swaps the generations
and consumes. Whatever raises usage also raises a generation, so a successful swap proves that the
check still holds. Only the consumer's own generation is swapped, unless it shares a limit that
its siblings could exhaust: a shared cap cannot be both exact and free of contention.
"""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakValueDictionary

from django.db import connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from quotas.family import Amounts, Covers, Extra, Family, Member, Standing, Usage, matches
from quotas.models import Consumer

Count = Callable[[list[int]], Usage]

SWAP = "UPDATE quotas_consumer SET generation = generation + 1 WHERE id = %s AND generation = %s"

_turns: "WeakValueDictionary[int, threading.Lock]" = WeakValueDictionary()
_turns_guard = threading.Lock()


class OverLimit(Exception):
    def __init__(self, exceeded: list[Standing], retries: int) -> None:
        super().__init__(exceeded)
        self.retries = retries
        self.exceeded = exceeded


@dataclass(frozen=True)
class Granted:
    retries: int
    exceeded: list[Standing]  # empty unless it was forced


@dataclass(frozen=True)
class _Check:
    family: Family
    standings: list[Standing]
    guards: set[int]  # the consumers whose generations guard it

    @property
    def exceeded(self) -> list[Standing]:
        return [standing for standing in self.standings if standing.exceeded]


def consume(
    consumer: Consumer,
    request: Amounts,
    *,
    count: Count,
    write: Callable[[], object],
    credit: Callable[[], Amounts] = dict,
    covers: Covers = matches,
    force: bool = False,
) -> Granted:
    """Call `write` exactly once if the whole request fits; otherwise raise OverLimit.

    `count` gives the present usage of some consumers. `credit` gives the part of it that consuming
    will replace. Both may be called repeatedly. `write` runs in a transaction, while no rival
    request can. With `force` it runs even beyond the limits.

    Raises Consumer.DoesNotExist if the consumer has been deleted.
    """

    def check() -> _Check:
        checked = _check(consumer, request, count, credit, covers)
        # An overrun may oversubscribe an ancestor, and so spoil the check of any relative.
        overruns = force and checked.exceeded
        return replace(checked, guards=set(checked.family.members)) if overruns else checked

    with _turn(consumer.pk):
        return _attempt(consumer.pk, check, write, force)


def preview(
    consumer: Consumer,
    request: Amounts,
    *,
    count: Count,
    credit: Callable[[], Amounts] = dict,
    covers: Covers = matches,
) -> list[Standing]:
    """Each limit that `consume` would check. It writes nothing, and reserves nothing."""
    return _check(consumer, request, count, credit, covers).standings


def hold(consumer_ids: Collection[int]) -> None:
    """Keep requests in these consumers' families waiting until the caller's transaction ends."""
    _lock(families(consumer_ids))


def advance(consumer_ids: Collection[int], *, raised: bool = False) -> None:
    """Note that usage changed outside `consume`. Call it in that transaction, after `hold`.

    Usage that was `raised` unchecked may have oversubscribed an ancestor, so that the checks of
    the whole family go stale.
    """
    stale = families(consumer_ids) if raised else Consumer.objects.filter(pk__in=consumer_ids)
    stale.update(generation=F("generation") + 1)


def families(consumer_ids: Collection[int]) -> QuerySet[Consumer]:
    named = Consumer.objects.filter(pk__in=consumer_ids)
    return Consumer.objects.filter(family__in=named.values("family"))


def read(consumers: QuerySet[Consumer], covers: Covers = matches) -> Family:
    """A snapshot of some consumers, which must include their ancestors."""
    rows: Iterable[Any] = consumers.values_list(
        "id", "name", "parent_id", "limits", "generation", "extras"
    )
    now = timezone.now().timestamp()
    members = (
        Member(*row).at(now, map(Extra._make, extras)) if extras else Member(*row)
        for *row, extras in rows
    )
    return Family(members, covers)


def _turn(consumer_id: int) -> AbstractContextManager[object]:
    """Spares this process's threads racing each other. Only the swap makes a request safe."""
    if connection.in_atomic_block:  # The caller may hold the row that the turn's holder waits for.
        return nullcontext()
    with _turns_guard:
        return _turns.setdefault(consumer_id, threading.Lock())


def _attempt(
    consumer_id: int, check: Callable[[], _Check], write: Callable[[], object], force: bool
) -> Granted:
    checked, retries = check(), 0
    while True:
        with transaction.atomic():
            foreseen = checked.guards
            if retries:
                # A busy consumer queues on its row, where swapping again and again would starve.
                _lock(Consumer.objects.filter(pk__in=foreseen))
                checked = check()
            if checked.exceeded and not force:
                if _unchanged(checked.family, consumer_id):
                    raise OverLimit(checked.exceeded, retries)
            # Taking further rows now would break the order of locks.
            elif checked.guards <= foreseen and _swap(checked.family, checked.guards):
                write()
                return Granted(retries, checked.exceeded)
            transaction.set_rollback(True)
        retries += 1


def _check(
    consumer: Consumer,
    request: Amounts,
    count: Count,
    credit: Callable[[], Amounts],
    covers: Covers,
) -> _Check:
    family = read(Consumer.objects.filter(family=consumer.family), covers)
    if consumer.pk not in family.members:  # It has moved to another parent, or is gone.
        return _check(Consumer.objects.get(pk=consumer.pk), request, count, credit, covers)
    net = Counter(request)
    net.subtract(credit())
    limits = family.limits_on(consumer.pk, net)
    usage = count(list(family.subtree(limits[-1][0].id))) if limits else {}
    # A parent's own use shrinks the room that its children's requests rely on.
    guards = set(family.subtree(consumer.pk))
    guards.update(
        owner.id for owner, pattern in limits if family.oversubscribed(owner, pattern, usage)
    )
    return _Check(family, [family.standing(*limit, usage, net) for limit in limits], guards)


def _swap(family: Family, consumer_ids: Iterable[int]) -> bool:
    with connection.cursor() as cursor:
        for consumer_id in sorted(consumer_ids):
            cursor.execute(SWAP, [consumer_id, family.members[consumer_id].generation])
            if not cursor.rowcount:
                return False
    return True


def _unchanged(family: Family, consumer_id: int) -> bool:
    """Limits and usage are read apart, so a refusal too must show that they belong together."""
    generation = family.members[consumer_id].generation
    return Consumer.objects.filter(pk=consumer_id, generation=generation).exists()


def _lock(consumers: QuerySet[Consumer]) -> None:
    # Always in order of id. SQLite has no row locks, but its transactions exclude each other.
    list(consumers.select_for_update(no_key=True).order_by("pk").values_list("pk"))
