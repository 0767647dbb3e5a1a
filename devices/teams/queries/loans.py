"""Loans, as the members of the teams on either side see them."""

from datetime import datetime

from django.db.models import Q, QuerySet

from devices import models
from devices.access.teams import in_teams
from devices.core.filters import Filters, Flag, Text, whether
from devices.core.listing import Listing, Row
from devices.core.reading import Reading


class Loan(Row, frozen=True):
    """`state` is `scheduled`, `active` or `ended`. `lender`'s limit is lower while it is active."""

    id: str
    team: str
    lender: str | None
    resource: str
    amount: int
    since: datetime
    until: datetime
    state: str
    note: str
    author: str


class LoanFilters(Filters):
    team = Text("The team that gets it, or the one that lends it.", method="involving")
    ended = Flag("Whether it is over.", method="over")

    def involving(self, rows: QuerySet, _: str, team: str) -> QuerySet:
        return rows.filter(Q(team__name__iexact=team) | Q(lender__name__iexact=team))

    def over(self, rows: QuerySet, _: str, wanted: bool) -> QuerySet:
        return whether(rows, wanted, Q(until__lte=self.reading.now))


def _visible(reading: Reading) -> QuerySet:
    seen = in_teams(reading.viewer) | in_teams(reading.viewer, "lender")
    return models.Loan.objects.filter(seen).select_related("team", "lender")


def _describe(reading: Reading, loans: list[models.Loan]) -> list[Loan]:
    return [
        Loan(
            id=loan.pk,
            team=loan.team.name,
            lender=loan.lender.name if loan.lender else None,
            resource=loan.resource,
            amount=loan.amount,
            since=loan.since,
            until=loan.until,
            state=loan.state_at(reading.now),
            note=loan.note,
            author=loan.author,
        )
        for loan in loans
    ]


LOANS = Listing("loan", Loan, LoanFilters, ("-until", "id"), _visible, _describe)
