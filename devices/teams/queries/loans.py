"""Loans. The members of a team on either side see one, but not the other team's name."""

from datetime import datetime

from django.db.models import Q, QuerySet

from devices import models
from devices.access.teams import in_teams
from devices.core.filters import Filters, Flag, Text, whether
from devices.core.listing import Listing, Row
from devices.core.reading import Reading

HIDDEN = "another team"


class Loan(Row, frozen=True):
    """`state` is `scheduled`, `active` or `ended`. `lender`'s limit is lower while it is active.

    A team that you may not see is `another team`, and `note`, which may name it, is then empty.
    """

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
        gets = Q(team__name__iexact=team) & in_teams(self.reading.viewer)
        lends = Q(lender__name__iexact=team) & in_teams(self.reading.viewer, "lender")
        return rows.filter(gets | lends)

    def over(self, rows: QuerySet, _: str, wanted: bool) -> QuerySet:
        return whether(rows, wanted, Q(until__lte=self.reading.now))


def _visible(reading: Reading) -> QuerySet:
    seen = in_teams(reading.viewer) | in_teams(reading.viewer, "lender")
    return models.Loan.objects.filter(seen).select_related("team", "lender")


def _describe(reading: Reading, loans: list[models.Loan]) -> list[Loan]:
    everything, own = reading.viewer.can(models.Role.VIEWER), dict(reading.viewer.teams)

    def sees(team: models.Team | None) -> bool:
        return everything or team is None or team.pk in own

    return [
        Loan(
            id=loan.pk,
            team=loan.team.name if sees(loan.team) else HIDDEN,
            lender=(loan.lender.name if sees(loan.lender) else HIDDEN) if loan.lender else None,
            resource=loan.resource,
            amount=loan.amount,
            since=loan.since,
            until=loan.until,
            state=loan.state_at(reading.now),
            note=loan.note if sees(loan.team) and sees(loan.lender) else "",
            author=loan.author,
        )
        for loan in loans
    ]


LOANS = Listing("loan", Loan, LoanFilters, ("-until", "id"), _visible, _describe)
