"""What an hour of each model costs."""

from datetime import datetime
from decimal import Decimal
from operator import attrgetter

from django.conf import settings
from django.db.models import OuterRef, QuerySet, Subquery

from devices import models
from devices.chunks import grouped
from devices.core.filters import Filters, Text
from devices.core.listing import Listing, Row
from devices.core.reading import Reading
from devices.core.times import Period
from devices.fleet.queries.gpus import models_ever
from devices.sources.gpus import meant


class Rate(Row, frozen=True):
    """The price of one whole GPU for one hour. `until` is when the model's next rate starts.

    Unless it is `matched`, no GPU has yet been of its model.
    """

    id: str
    model: str
    per_hour: str
    currency: str
    since: datetime
    until: datetime | None
    author: str
    matched: bool


class RateFilters(Filters):
    model = Text("The GPU's model.", method="of_model")

    def of_model(self, rows: QuerySet, _: str, model: str) -> QuerySet:
        return rows.filter(model__iexact=meant(model, models_ever()))


def _visible(reading: Reading) -> QuerySet:
    if not (reading.viewer.scopes or reading.viewer.teams):
        return models.Rate.objects.none()
    later = models.Rate.objects.filter(model=OuterRef("model"), since__gt=OuterRef("since"))
    return models.Rate.objects.annotate(until=Subquery(later.order_by("since").values("since")[:1]))


def _describe(_: Reading, rates: list[models.Rate]) -> list[Rate]:
    known = set(map(str.lower, models_ever()))
    return [
        Rate(
            id=rate.pk,
            model=rate.model,
            per_hour=rate.per_hour,
            currency=settings.CURRENCY,
            since=rate.since,
            until=rate.until,  # type: ignore[attr-defined]
            author=rate.author,
            matched=rate.model.lower() in known,
        )
        for rate in rates
    ]


RATES = Listing("rate", Rate, RateFilters, ("model", "-since"), _visible, _describe)


class PriceList:
    def __init__(self) -> None:
        self._rates = list(models.Rate.objects.order_by("since"))
        self._by_model = grouped(self._rates, lambda rate: rate.model.lower())

    def at(self, model: str, moment: datetime) -> Decimal | None:
        begun = [rate for rate in self._by_model.get(model.lower(), []) if rate.since <= moment]
        return Decimal(begun[-1].per_hour) if begun else None

    def steady(self, period: Period, *cuts: datetime) -> list[Period]:
        """The period in parts, within each of which no rate changes."""
        moments = {*map(attrgetter("since"), self._rates), *cuts}
        inside = sorted(each for each in moments if period.since < each < period.until)
        return list(map(Period, [period.since, *inside], [*inside, period.until]))
