"""Finding devices by what people know of them."""

from django.db.models import Q

from devices.queries.filters import words_of


def devices_matching(text: str) -> Q:
    """A filter for the devices that have every word of `text`."""
    return Q(*(("search__contains", word) for word in words_of(text)))
