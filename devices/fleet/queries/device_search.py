"""Finding devices by what people know of them."""

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from devices.core.filters import named, or_few, words_of
from devices.inventory.akri import RESOURCE_PREFIX
from devices.models import Device, DeviceLabel, FormerDevice


def devices_called(name: str) -> list[str]:
    """The ids of the devices with this name or id or, if there is none, this alias.

    Those that have left count only if no present device answers to it.
    """
    return _called(Device.objects.all(), name) or former_called(name)


def former_called(name: str) -> list[str]:
    return _called(FormerDevice.objects.all(), name)


def _called(devices: QuerySet, name: str) -> list[str]:
    own = devices.filter(named("name", name) | Q(pk=name)).values_list("pk", flat=True)
    if found := list(own):
        return found
    labels = DeviceLabel.objects.filter(search__contains=name.lower())
    keys = {(x.cluster_id, x.source, x.key) for x in labels if x.alias.lower() == name.lower()}
    labelled = devices.filter(key__in={key for *_, key in keys})
    return [each.pk for each in labelled if (each.cluster_id, each.source, each.key) in keys]


def devices_matching(text: str) -> Q:
    """A filter for the devices that have every word of `text`, in their own text or label."""
    # Akri's resources are named after a device or its Configuration, which the name starts with.
    words = [word.removeprefix(RESOURCE_PREFIX) or word for word in words_of(text)]
    if not words:
        return Q()
    own = Q(*(("search__contains", word) for word in words))
    found, labelled = Device.objects.filter(own).values_list("pk", flat=True), _labelled(words)
    return or_few(own, found) | or_few(Q(pk__in=labelled), labelled)


def _labelled(words: list[str]) -> QuerySet:
    """The ids of the devices whose label has some of the words, and that have the rest."""
    its = Device.objects.filter(**{key: OuterRef(key) for key in ("cluster", "source", "key")})
    each = [Q(search__contains=word) for word in words]
    labels = DeviceLabel.objects.filter(
        Q(*each, _connector=Q.OR), *(has | Q(Exists(its.filter(has))) for has in each)
    )
    return labels.values_list(Subquery(its.values("pk")), flat=True)
