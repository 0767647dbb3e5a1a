"""Finding devices by what people know of them."""

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from devices.models import Device, DeviceLabel
from devices.queries.filters import or_few, words_of


def devices_matching(text: str) -> Q:
    """A filter for the devices that have every word of `text`, in their own text or label."""
    words = words_of(text)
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
