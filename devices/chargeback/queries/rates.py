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
from devices.sources.gpus import model_name


class Rate(Row, frozen=True):
    """The price of one whole GPU for one hour. `until` is when the model's next rate starts."""

    id: str
    model: str
    per_hour: str
    currency: str
    since: datetime
    until: datetime | None
    author: str


class RateFilters(Filters):
    model = Text("The GPU's model.", method="of_model")

    def of_model(self, rows: QuerySet, _: str, model: str) -> QuerySet:
        return rows.filter(model__iexact=model_name(model))


def _visible(reading: Reading) -> QuerySet:
    if not (reading.viewer.scopes or reading.viewer.teams):
        return models.Rate.objects.none()
    later = models.Rate.objects.filter(model=OuterRef("model"), since__gt=OuterRef("since"))
    return models.Rate.objects.annotate(until=Subquery(later.order_by("since").values("since")[:1]))


RATES = Listing(
    noun="rate",
    row=Rate,
    filters=RateFilters,
    order=("model", "-since"),
    visible=_visible,
    describe=lambda _, rates: [
        Rate(r.pk, r.model, r.per_hour, settings.CURRENCY, r.since, r.until, r.author)
        for r in rates
    ],
)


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
