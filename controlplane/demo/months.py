"""Months of invented history, which lead up to the fleet as it is: trends, hours and rates."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from controlplane.demo.gpu_fleet import GPU
from controlplane.demo.site import Scene
from devices.access import SYSTEM
from devices.chargeback.queries.held import held_now
from devices.chargeback.queries.ledger import PRUNED
from devices.chargeback.services import rates, records
from devices.core.bulk import Row, upsert
from devices.inventory.durations import DAY, HOUR, SECOND, start_of
from devices.models import Account, Checkpoint, DailyHours, GpuCount, Rollup
from devices.models.hours import CAPACITY
from devices.models.observed import stable_id
from devices.models.trends import LEVELS
from devices.teams.services import loans
from devices.trends.rules import TEN_MINUTES, bucket_of

PAST = {DAY: 125, HOUR: 168, TEN_MINUTES: 144}  # how many of each step
OUTAGE = timedelta(days=4), timedelta(days=4, hours=7)  # Slotboard was stopped so long ago.
NEWEST = "NVIDIA-GB200", timedelta(days=45)  # This model has been there only so long.
PRICES = {
    "H100": "2.40",
    "H200": "3.10",
    "GB200": "5.50",
    "A100": "1.10",
    "L4": "0.45",
    "T4": "0.20",
}


class Months(Scene):
    @transaction.atomic
    def declare(self) -> None:
        if DailyHours.objects.exists():
            return  # It is there from an earlier start.
        self._now, self._cluster = timezone.now(), self.site.cluster.name
        records.record_capacity(self.site.cluster, self._now)
        self._capacity: defaultdict[str, float] = defaultdict(float)
        for model, total in GpuCount.objects.values_list("model", "total"):
            self._capacity[model] += total
        self._held = sorted(held_now(Q()), key=lambda each: each[0].pk)
        for step, count in PAST.items():
            last = start_of(self._now, step)
            times = [last - back * step for back in range(count)]
            upsert(Rollup, [row for at in times for row in self._rollups(at, step)])
            if step == DAY:
                upsert(DailyHours, [row for at in times for row in self._hours(at)])
        # These totals have no records behind them, as if those had been pruned.
        Checkpoint.objects.update_or_create(pk=PRUNED, defaults={"at": self._now})
        self._price()
        until = start_of(self._now, DAY) + timedelta(days=3)
        terms = {"resource": GPU, "note": "For a paper's deadline"}
        loans.lend(SYSTEM, team="research", lender="vision", amount=4, until=until, **terms)  # type: ignore[arg-type]

    def _exists(self, model: str, at: datetime) -> bool:
        return model != NEWEST[0] or self._now - at < NEWEST[1]

    def _levels(self, at: datetime, step: timedelta) -> Iterator[tuple[Account, float]]:
        """Use has grown, and follows the working day and week."""
        days = (self._now - at) / DAY
        for number, (account, gpus) in enumerate(self._held):
            rhythm = 0 if step == DAY else 0.12 * (math.cos(days * math.tau) - 1)
            swing = 0.12 * (math.cos(days / (2 + number % 5)) - 1) - 0.15 * (at.weekday() > 4)
            if self._exists(account.model, at):
                yield account, gpus * max(1 + rhythm + swing - days / 500, 0.1)

    def _rollups(self, at: datetime, step: timedelta) -> Iterator[Row]:
        if step != DAY and OUTAGE[0] < self._now - at < OUTAGE[1]:
            return
        levels: defaultdict[tuple[str, str], dict[str, float]] = defaultdict(
            lambda: dict.fromkeys(LEVELS, 0.0)
        )
        waits: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        random, days = self.site.random, (self._now - at).days
        for account, gpus in self._levels(at, step):
            idle, queue = gpus * random.uniform(0.05, 0.2), max(math.sin(days + gpus) - 0.6, 0)
            measured = "T4" not in account.model  # Its node has no agent.
            for key in {("", account.model), (account.team, account.model)}:
                levels[key]["held"] += gpus
                levels[key]["idle"] += idle * measured
                levels[key]["busy"] += (gpus - idle) * measured
                levels[key]["waiting"] += gpus * queue
            if random.random() < step / DAY * 8:
                wait = bucket_of(random.lognormvariate(3 + 8 * queue, 1.5))
                for key in {("", account.model), (account.team, account.model)}:
                    waits[key][wait] += 1
        for model, total in self._capacity.items():
            if self._exists(model, at):
                fleet = levels["", model]
                fleet["capacity"], fleet["out_of_service"] = total, total > 30 and 9 < days < 21
                fleet["stranded"] = (total - fleet["held"]) * 0.15 * (total > 20)
        seconds, observed = step // SECOND, min(step, self._now - at).total_seconds()
        for (team, model), own in levels.items():
            place = {
                "step": seconds,
                "at": at,
                "cluster": self._cluster,
                "team": team,
                "model": model,
            }
            row = {"id": stable_id(seconds, at.isoformat(), self._cluster, team, model), **place}
            means = {name: float(value) for name, value in own.items()}
            yield row | means | {"observed": observed, "waits": waits[team, model]}

    def _hours(self, day: datetime) -> Iterator[Row]:
        until = min(day + DAY, self._now)
        hours = (until - day) / HOUR
        capacity = [
            (stable_id("", self._cluster, "", CAPACITY, model), 1, total)
            for model, total in self._capacity.items()
            if self._exists(model, day)
        ]
        held = [(a.pk, gpus * _units_per_gpu(a), gpus) for a, gpus in self._levels(day, DAY)]
        for account_id, units, gpus in (*capacity, *held):
            row = {"id": stable_id(account_id, day.isoformat()), "account_id": account_id}
            sums = {"hours": units * hours, "gpu_hours": gpus * hours, "uncertain_hours": 0}
            yield row | {"since": day, "until": until} | sums

    def _price(self) -> None:
        """The H100 became cheaper last month, and the month before that is closed."""
        last_month = (self._now.replace(day=1) - DAY).replace(day=15)
        first = start_of(self._now, DAY) - timedelta(days=PAST[DAY])
        for model in self._capacity:
            price = next((PRICES[name] for name in PRICES if name in model.split("-")), "0.90")
            rates.add(SYSTEM, model, price, first)
            if "H100" in model:
                rates.add(SYSTEM, model, "2.10", start_of(last_month, DAY))
        rates.close(SYSTEM, f"{last_month - timedelta(days=30):%Y-%m}")


def _units_per_gpu(account: Account) -> int:
    return 4 if account.resource.endswith(".shared") else 7 if "/mig-" in account.resource else 1
