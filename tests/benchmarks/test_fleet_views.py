"""The Overview, the map, trends and statements, with 40 teams and a year of history.

The fleet is replayed list pages. Its history is generated: daily totals and rollups as booking and
sampling would leave them, and a month of ended usage records, three a day for each node.
"""

import time
from datetime import timedelta

from django.db.models import Q
from django.test import Client
from django.utils import timezone

from devices.access import SYSTEM
from devices.chargeback.queries.held import held_now
from devices.chargeback.services import booking, rates
from devices.clusters.services import registry as clusters
from devices.core.bulk import upsert
from devices.core.times import Period
from devices.inventory.durations import DAY, HOUR, SECOND, start_of
from devices.models import Account, Cluster, DailyHours, Role, Rollup, Team, UsageRecord
from devices.trends.services import rollups
from frontend.live.page import LivePage
from frontend.live.page_socket import line_edits
from tests.support.fleet import event, pod
from tests.support.site import make_user
from tests.support.teams import add_team

from .fleet import Fleet, scaled, settle
from .fleet_machines import GPU, TEAMS
from .measure import YARDSTICK, cost

PAGES = ["/", "/trends/?period=year", "/trends/?period=year&team=team-01", "/statements/"]
PAGES += ["/teams/-/hours/"]
MAPS = [f"/map/?by=rack&colour={colour}" for colour in ("state", "team", "use", "health")]


def add_history(size):
    now = timezone.now()
    today, accounts = start_of(now, DAY), list(Account.objects.values_list("pk", flat=True))
    sums = {"hours": 24.0, "gpu_hours": 24.0, "uncertain_hours": 0.0}
    for back in range(1, 366):
        day = {"since": today - timedelta(days=back), "until": today - timedelta(days=back - 1)}
        upsert(
            DailyHours, [{"id": f"{pk}{back}", "account_id": pk, **day, **sums} for pk in accounts]
        )
        if back <= 30:
            ended = {"node_id": "", "workload": "", "amount": 1, "gpus": 1, **day}
            owners = enumerate(accounts * (3 * size // len(accounts)))
            upsert(
                UsageRecord, [{"key": f"{back}/{n}", "account_id": pk, **ended} for n, pk in owners]
            )
    for step, count in ((DAY, 366), (HOUR, 168)):
        latest = list(Rollup.objects.filter(step=step // SECOND).values())
        for back in range(1, count):
            at, waits = start_of(now, step) - back * step, {"1": 9, "90": 2}
            older = {"at": at, "observed": step // SECOND, "waits": waits}
            upsert(Rollup, [row | older | {"id": f"{row['id']}{back}"} for row in latest])


def measure(size, browser):
    cluster = clusters.register("fleet")
    for number in range(TEAMS):
        add_team(f"team-{number:02}", cluster="fleet", mode="off")
    observer = Fleet(size, pods_per_node=10).replay(cluster)
    now = timezone.now()
    hours_ago = now - timedelta(hours=2)
    UsageRecord.objects.update(since=hours_ago, unbooked_since=hours_ago)
    costs = {"booking": cost(lambda: booking.book(now), runs=1)}
    settle(observer)
    costs["sampling"] = cost(lambda: rollups.sample(Period(hours_ago, now)), runs=1)
    rates.add(SYSTEM, next(a.model for a, _ in held_now(Q())), "2.40", now - timedelta(days=400))
    add_history(size)
    sizes = {}

    def wait(path):
        return cost(lambda: browser.get(path), runs=1, clock=time.perf_counter)

    for path in PAGES + MAPS:
        settle(observer)
        turns = [(wait(path), wait(YARDSTICK)) for _ in range(11)]
        costs[path] = min(own for own, _ in turns) / min(other for _, other in turns)
        response = browser.get(path)
        assert response.status_code == 200 and b"stale" not in response.content
        sizes[path] = len(response.content)

    def rendered():
        return LivePage.at("/map/", "by=rack", SYSTEM).render_fragments()["map"]

    before = rendered()
    settle(observer, [event(pod("new", limits={GPU: 1}, node="node-00002"), False)])
    sent = [edit for edit in line_edits(before, rendered()) if 'class="group"' in str(edit)]
    Cluster.objects.all().delete()
    for model in (UsageRecord, DailyHours, Rollup, Account, rates.Rate):
        model.objects.all().delete()
    Team.objects.all().delete()
    return costs, sizes, sent


def test_fleet_views_at_ten_times_the_fleet(transactional_db, figures, collecting_as_a_server):
    browser = Client()
    browser.force_login(make_user("ada", Role.VIEWER))
    small, _, _ = measure(scaled(500), browser)
    large, sizes, sent = measure(scaled(5000), browser)

    for path in PAGES:
        figures.ratio(path, large[path], small[path], "pages", at_most=1.5)
    for path in MAPS:
        figures.ratio(path, large[path], small[path], "pages", at_most=1.5, guard=5.5)
        figures.value(f"{path}, kB", sizes[path] / 1000, at_most=500)
    figures.value("groups sent for one change", len(sent), f"{len(sent[0])} bytes", at_most=1)
    for work in ("booking", "sampling"):
        figures.ratio(work, large[work], small[work])
