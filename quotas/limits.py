"""Edits of limits and of the hierarchy."""

import re
from collections.abc import Iterable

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


@transaction.atomic
def save(consumer: Consumer) -> None:
    """Create the consumer, or store its `parent` and `limits`. A limit may go below usage."""
    validate(consumer.limits)
    everyone = hold_all()
    ancestors = [member.id for member in _ancestors(everyone, consumer)]
    if consumer.pk is None:
        consumer.family = 0
        consumer.save()
        moved = [consumer.pk]
    else:
        consumers.advance([consumer.pk], raised=True)
        consumer.save(update_fields=["parent", "limits"])
        moved = list(everyone.subtree(consumer.pk))
    family = ancestors[-1] if ancestors else consumer.pk
    Consumer.objects.filter(pk__in=moved).update(family=family)
    consumers.advance([consumer.pk], raised=True)
    consumer.refresh_from_db(fields=["family", "generation"])


def set_extras(consumer_id: int, extras: Iterable[Extra]) -> None:
    """Call it after `hold_all`. They take effect and lapse by the clock, with no further call."""
    Consumer.objects.filter(pk=consumer_id).update(extras=list(extras))
    consumers.advance([consumer_id], raised=True)


@transaction.atomic
def delete(consumer: Consumer) -> None:
    hold_all()
    if child := consumer.children.order_by("name").first():
        raise BadHierarchy(f"{consumer} is the parent of {child}. Move or delete that first.")
    consumers.advance([consumer.pk], raised=True)
    consumer.delete()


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
