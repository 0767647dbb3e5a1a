"""Edits of limits and of the hierarchy."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.db import transaction

from quotas import consumers
from quotas.family import Amounts, Extra, Family, Member
from quotas.models import Consumer

MAX_AMOUNT = 1_000_000_000
MAX_RESOURCES = 200
MAX_DEPTH = 8

_PATTERN = re.compile(r"[A-Za-z0-9*][A-Za-z0-9*._/-]{0,316}")


class BadAmounts(ValueError):
    pass


class BadHierarchy(ValueError):
    pass


def validate(amounts: Amounts, *, least: int = 0) -> None:
    """Raise BadAmounts unless these are names or patterns, each with a sane whole number."""
    if len(amounts) > MAX_RESOURCES:
        raise BadAmounts(f"Name at most {MAX_RESOURCES} resources.")
    for name, amount in amounts.items():
        if not _PATTERN.fullmatch(name):
            raise BadAmounts(f"{name[:80]!r} is not a resource name, or a pattern with *.")
        if type(amount) is not int or not least <= amount <= MAX_AMOUNT:
            raise BadAmounts(f"{name} needs a whole number from {least} to {MAX_AMOUNT:,}.")


def hold_all() -> Family:
    """Lock every consumer until the transaction ends, and return them as they are.

    Edits are rare, and taking turns is what keeps two of them from closing a cycle together.
    """
    list(Consumer.objects.select_for_update(no_key=True).order_by("pk").values_list("pk"))
    return consumers.read(Consumer.objects.all())


@contextmanager
def editing() -> Iterator["Editor"]:
    """A transaction for any number of edits, which locks and reads the consumers once."""
    with transaction.atomic():
        editor = Editor(hold_all())
        yield editor
        editor.finish()


class Editor:
    """An edit that it refuses has changed nothing, so others may follow."""

    def __init__(self, everyone: Family) -> None:
        self._everyone = everyone
        self._stale: set[int] = set()  # a member of each family that has changed
        self._deleted: list[int] = []

    def save(self, consumer: Consumer) -> None:
        """Create the consumer, or store its `parent` and `limits`. A limit may go below usage."""
        validate(consumer.limits)
        ancestors = _ancestors(self._everyone, consumer)
        before = self._everyone.members.get(consumer.pk)
        if before:
            consumer.save(update_fields=["parent", "limits"])
        else:
            consumer.family = 0
            consumer.save()
        pk, parent_id = consumer.pk, consumer.parent_id
        self._everyone.put(Member(pk, consumer.name, parent_id, consumer.limits, 0))
        consumer.family = ancestors[-1].id if ancestors else pk
        if not before or before.parent_id != parent_id:
            moved = list(self._everyone.subtree(pk))
            Consumer.objects.filter(pk__in=moved).update(family=consumer.family)
        self._stale.update(filter(None, [pk, before and before.parent_id]))

    def delete(self, consumer: Consumer) -> None:
        """Its row goes when the editing ends."""
        if children := [child.name for child in self._everyone.children(consumer.pk)]:
            first = min(children)
            raise BadHierarchy(f"{consumer} is the parent of {first}. Move or delete that first.")
        self._everyone.remove(consumer.pk)
        self._deleted.append(consumer.pk)
        self._stale.add(consumer.pk)

    def finish(self) -> None:
        consumers.advance(self._stale, raised=True)
        if self._deleted:
            deleted = Consumer.objects.filter(pk__in=self._deleted)
            deleted.update(parent=None)  # Or a child would protect a parent that goes with it.
            deleted.delete()


def set_extras(consumer_id: int, extras: Iterable[Extra]) -> None:
    """Call it after `hold_all`. They take effect and lapse by the clock, with no further call."""
    Consumer.objects.filter(pk=consumer_id).update(extras=list(extras))
    consumers.advance([consumer_id], raised=True)


def _ancestors(everyone: Family, consumer: Consumer) -> list[Member]:
    if consumer.parent_id is not None and consumer.parent_id not in everyone.members:
        raise BadHierarchy("The parent no longer exists.")
    ancestors = list(everyone.lineage(consumer.parent_id))
    ids = [member.id for member in ancestors]
    if consumer.pk in ids:
        names = [member.name for member in ancestors[: ids.index(consumer.pk) + 1]]
        raise BadHierarchy(f"That would make a cycle: {' → '.join([consumer.name, *names])}.")
    height = 1 if consumer.pk is None else everyone.height(consumer.pk)
    if len(ancestors) + height > MAX_DEPTH:
        raise BadHierarchy(f"A hierarchy can have at most {MAX_DEPTH} levels.")
    return ancestors
