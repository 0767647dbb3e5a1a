"""Raising a team's limit for a time, perhaps at another team's cost. Its end evicts nothing."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from devices.access import Viewer, require
from devices.core import audit, feed
from devices.errors import Conflict, Invalid, NotFound
from devices.models import Loan, Role, Team
from devices.teams.services import charges
from devices.teams.services.names import check_amounts
from devices.text.notes import check_note
from quotas import limits
from quotas.family import Extra, Family

MAX_LOANS = 100  # of one team, that have not ended
MAX_LENGTH = timedelta(days=366)


@transaction.atomic
def lend(
    viewer: Viewer,
    *,
    team: str,
    resource: str,
    amount: int,
    until: datetime,
    since: datetime | None = None,
    lender: str | None = None,
    note: str = "",
) -> Loan:
    """A start that is past or left out is now."""
    require(viewer, Role.ADMINISTRATOR)
    everyone, now = limits.hold_all(), timezone.now()
    loan = Loan(
        team=_with_limit("team", team, resource),
        lender=_with_limit("lender", lender, resource) if lender else None,
        resource=resource,
        amount=amount,
        since=max(since or now, now),
        until=until,
        note=note,
        author=viewer.name,
    )
    _check(loan, everyone)
    loan.due_at = loan.since if loan.since > now else loan.until
    loan.save()
    _apply([loan])
    audit.record(viewer, "loan.create", loan.team.name, after=_audited(loan), reason=note)
    feed.publish(None, [charges.TOPIC])
    return loan


@transaction.atomic
def end(viewer: Viewer, loan_id: str) -> None:
    """Repeating it is harmless."""
    require(viewer, Role.ADMINISTRATOR)
    limits.hold_all()
    if not (loan := Loan.objects.filter(pk=loan_id).first()):
        raise NotFound("There is no such loan.")
    if loan.until > (now := timezone.now()):
        before = _audited(loan)
        loan.since, loan.until, loan.due_at = min(loan.since, now), now, None
        loan.save()
        _apply([loan])
        audit.record(viewer, "loan.end", loan.team.name, before=before, after=_audited(loan))
        feed.publish(None, [charges.TOPIC])


def announce_due() -> None:
    """Limits follow the clock by themselves. This has pages and findings look at them again."""
    due = Loan.objects.filter(due_at__lte=(now := timezone.now()))
    if due.exists():
        with transaction.atomic():
            limits.hold_all()
            loans = list(due)
            for loan in loans:
                loan.due_at = loan.until if loan.until > now else None
                loan.save(update_fields=["due_at"])
            _apply(loans)


def forget(team_ids: Collection[int]) -> None:
    """Before they are deleted: what they lent, and what they were lent, goes back."""
    loans = list(_of(*team_ids))
    _of(*team_ids).delete()
    _apply(loans)


def _of(*team_ids: int) -> QuerySet[Loan]:
    return Loan.objects.filter(Q(team__in=team_ids) | Q(lender__in=team_ids), due_at__isnull=False)


def _apply(changed: Iterable[Loan]) -> None:
    for pk in {pk for loan in changed for pk in (loan.team_id, loan.lender_id) if pk}:
        extras = (
            Extra(
                loan.resource,
                loan.amount if loan.team_id == pk else -loan.amount,
                loan.since.timestamp(),
                loan.until.timestamp(),
            )
            for loan in _of(pk)
        )
        limits.set_extras(pk, extras)


def _with_limit(field: str, name: str, resource: str) -> Team:
    if not (team := Team.objects.filter(name=name).first()):
        raise Invalid(fields={field: f"There is no team named {name[:100]!r}."})
    if resource not in team.limits:
        has = f"Its limits are on {', '.join(sorted(team.limits))}." if team.limits else ""
        raise Invalid(fields={field: f"{name} has no limit on {resource[:100]}. {has}".strip()})
    return team


def _check(loan: Loan, everyone: Family) -> None:
    check_amounts("amount", {loan.resource: loan.amount}, least=1)
    if not loan.since < loan.until <= loan.since + MAX_LENGTH:
        problem = "It must end in the future, after its start, and within 366 days of that."
        raise Invalid(fields={"until": problem})
    check_note("note", loan.note)
    for team in filter(None, (loan.team, loan.lender)):
        if _of(team.pk).count() >= MAX_LOANS:
            raise Conflict(f"{team} has {MAX_LOANS} loans that have not ended.", code="too_many")
    if not (lender := loan.lender):
        return
    if lender.pk in {member.id for member in everyone.lineage(loan.team_id)}:
        problem = f"{lender}'s limit covers {loan.team} too, so taking from it gives nothing."
        raise Invalid(fields={"lender": problem})
    lent = list(lender.lent.filter(resource=loan.resource, since__lt=loan.until))
    starts = {max(each.since, loan.since) for each in (loan, *lent)}
    most = max(sum(each.amount for each in lent if each.since <= at < each.until) for at in starts)
    if (left := max(lender.limits[loan.resource] - most, 0)) < loan.amount:
        raise Invalid(fields={"amount": f"{lender} has only {left} to lend for all of that time."})


def _audited(loan: Loan) -> dict[str, object]:
    terms = {name: getattr(loan, name) for name in ("resource", "amount", "since", "until")}
    return terms | {"lender": loan.lender.name if loan.lender else None}
