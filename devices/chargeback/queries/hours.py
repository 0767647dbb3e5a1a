"""The device-hours that teams have held, and what they cost."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from itertools import chain

from django.db.models import Q

from devices.access import Viewer
from devices.access.teams import team_names, with_teams_below
from devices.chargeback.queries.held import held_now
from devices.chargeback.queries.ledger import Hours, hours_in
from devices.chargeback.queries.rates import PriceList
from devices.core.listing import Params, Row
from devices.core.times import Period, period_in
from devices.errors import Invalid, NotFound
from devices.fleet.queries.gpus import by_model
from devices.history.queries.holdings import lasting_past
from devices.models import Account, Gap, Role, Team
from devices.models.hours import CAPACITY
from devices.sources.gpus import meant


class DeviceHours(Row, frozen=True):
    """`hours` counts units of the resource, and `uncertain_hours` is the part that is an estimate.

    With `gaps`, the cluster went unobserved for a part of the period, so pods may be missing.

    `model` is empty unless it is a GPU. `gpu_hours` counts a slice or share as a part of one.
    `cost` is a decimal, and null with no rate. It leaves out the `unpriced_gpu_hours`.
    """

    team: str
    organisation: str
    cluster: str
    namespace: str
    resource: str
    hours: float
    uncertain_hours: float
    gaps: bool
    model: str
    gpu_hours: float
    cost: str | None
    unpriced_gpu_hours: float


class HeldGpus(Row, frozen=True):
    model: str
    gpus: float


@dataclass
class Priced(Hours):
    unpriced_gpu_hours: float = 0.0
    cost: Decimal | None = None

    def charge(self, held: Hours, per_hour: Decimal | None) -> None:
        self.add(held.hours, held.gpu_hours, held.uncertain_hours)
        if per_hour is None:
            self.unpriced_gpu_hours += held.gpu_hours
        else:
            self.cost = (self.cost or 0) + Decimal(f"{held.gpu_hours:.8f}") * per_hour


def money(amount: Decimal | None, places: str = "0.01") -> str | None:
    return None if amount is None else f"{amount.quantize(Decimal(places), ROUND_HALF_UP):f}"


def device_hours(viewer: Viewer, params: Params) -> list[DeviceHours]:
    """Held time only. Takes a period, `cluster`, `model`, and `team`, with those below it.

    With `unowned`, it gives the GPUs of namespaces that had no team instead.
    """
    period, prices, parents = period_in(params), PriceList(), parents_of_teams()
    wanted = teams_asked_for(viewer, params.get("team", ""), parents)
    totals: defaultdict[Account, Priced] = defaultdict(Priced)
    for part in prices.steady(period):
        for account, held in hours_in(part, of_teams(wanted)).items():
            totals[account].charge(held, prices.at(account.model, part.since))
    cluster, model = params.get("cluster", "").strip().lower(), params.get("model", "").strip()
    model = model and meant(model, {account.model for account in totals}).lower()
    unobserved, unowned = unobserved_in(period), _is_unowned(params)
    rows = [
        DeviceHours(
            team=account.team,
            organisation=parents.get(account.team, ""),
            cluster=account.cluster,
            namespace=account.namespace,
            resource=account.resource,
            hours=round(total.hours, 4),
            uncertain_hours=round(total.uncertain_hours, 4),
            gaps=account.cluster in unobserved,
            model=account.model,
            gpu_hours=round(total.gpu_hours, 4),
            cost=money(total.cost, "0.0001"),
            unpriced_gpu_hours=round(total.unpriced_gpu_hours, 4),
        )
        for account, total in totals.items()
        if bool(account.team) != unowned and account.resource != CAPACITY
        if cluster in ("", account.cluster.lower()) and model in ("", account.model.lower())
    ]
    return sorted(rows, key=lambda r: (r.team, r.cluster, r.namespace, r.resource, r.model))


def _is_unowned(params: Params) -> bool:
    if (word := str(params.get("unowned", "")).strip().lower()) not in ("", "true", "false"):
        raise Invalid(fields={"unowned": "Give true or false."})
    return word == "true"


def gpus_of_team(viewer: Viewer, team: str) -> list[HeldGpus]:
    held = held_now(of_teams(teams_asked_for(viewer, team, parents_of_teams())))
    sums = by_model((account.model, gpus) for account, gpus in held)
    return [HeldGpus(model, gpus) for model, gpus in sums.items()]


def unobserved_in(period: Period) -> set[str]:
    """The names of the clusters that have a gap."""
    gaps = Gap.objects.filter(lasting_past(period.since), node="", since__lt=period.until)
    return set(chain(*gaps.values_list("cluster__name", "removed__name").distinct()))


def parents_of_teams() -> dict[str, str]:
    """By name, of all teams that exist or have hours. It is empty for one that has none."""
    deleted = Account.objects.exclude(team="").values_list("team", "organisation").distinct()
    present = Team.objects.values_list("name", "parent__name")
    parents = {name: parent or "" for name, parent in (*deleted, *present)}
    return dict.fromkeys(filter(None, parents.values()), "") | parents


def teams_asked_for(viewer: Viewer, name: str, parents: dict[str, str]) -> set[str] | None:
    """None for all. Those who see every team also see the deleted ones. Raises NotFound."""
    seen = None if viewer.can(Role.VIEWER) else set(team_names(viewer))
    if not (name := name.strip()):
        return seen
    known = parents.keys() if seen is None else seen
    if name not in known:
        name = next((each for each in sorted(known) if each.lower() == name.lower()), "")
    if not name:
        raise NotFound("There is no such team.")
    wanted = with_teams_below([name], parents)
    return wanted if seen is None else wanted & seen


def of_teams(teams: set[str] | None) -> Q:
    return Q() if teams is None else Q(account__in=Account.objects.filter(team__in=teams))
