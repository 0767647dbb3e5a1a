import random
from datetime import timedelta

import pytest
from django.utils import timezone

from devices.core.times import Period
from devices.models import GpuUsage, Prometheus, Role, Slot, WorkloadWait
from devices.trends.rules import bucket_of, percentile
from devices.trends.services import rollups
from tests.support import gpus
from tests.support.fleet import Fleet, pod
from tests.support.gpus import H100, L4, NVIDIA
from tests.support.teams import add_team, member_of


@pytest.fixture
def look(fleet, go_to):
    go_to("2026-03-02 09:00")
    gpus.add_whole(fleet, count=4, labels={"pool": "big"})
    add_team("org", {}, "nothing")
    add_team("ml", parent="org")

    def at(time, minutes=1):
        now = go_to(f"2026-03-02 {time}")
        rollups.sample(Period(now - timedelta(minutes=minutes), now))

    return at


def trend(api, **filters):
    return {row["model"]: row for row in api.results("trends/", **filters)}


def test_a_step_is_the_mean_of_what_was_observed_and_a_gap_is_null(fleet, api, look):
    look("09:30", 30)
    gpus.hold(fleet, "ml", "h100", NVIDIA, "gpu-0", "gpu-1")
    look("09:40", 10)
    look("11:59", 59)

    nine, ten, eleven = trend(api)[H100]["points"][-3:]
    assert (nine["capacity"], nine["held"], nine["busy"], nine["partial"]) == (4, 0.5, None, False)
    assert (ten["capacity"], ten["held"], ten["waiting"]) == (None, None, None)
    assert eleven["held"] == 2
    today = trend(api, period="year", team="org")[H100]["points"][-1]
    assert (today["held"], today["capacity"]) == (round(2 * 69 / 99, 3), None)


def test_a_cluster_out_of_reach_makes_a_step_partial(fleet, api, look, go_to):
    other = Fleet("other")
    gpus.add_whole(other)
    now = go_to("2026-03-02 10:50")
    other.disconnect()

    rollups.sample(Period(now - timedelta(minutes=50), now))

    point = trend(api)[H100]["points"][-1]
    assert (point["capacity"], point["partial"]) == (4, True)
    assert trend(api, cluster="other")[""]["points"][-1]["capacity"] is None


def test_idle_hours_reach_the_statement(fleet, api, look, go_to):
    gpus.hold(fleet, "ml", "h100", NVIDIA, "gpu-0", "gpu-1")
    now = go_to("2026-03-02 09:05")
    Prometheus.objects.create(cluster=fleet.cluster, labels={}, read_at=now)
    for name, since in (("gpu-0", now), ("gpu-1", None)):
        device = Slot.objects.get(name=name).device_id
        GpuUsage.objects.create(pk=device, cluster=fleet.cluster, percent=0, idle_since=since)

    look("09:06", 6)

    point = trend(api, team="ml")[H100]["points"][-1]
    assert (point["held"], point["busy"], point["idle"]) == (2, 1, 1)
    (line,) = api.get("statements/2026-03/", {"team": "ml"}).json()["lines"]
    assert (line["gpu_hours"], line["idle_hours"]) == (0.2, 0.1)


def test_waiting_gpus_have_the_model_that_would_suit(fleet, api, look):
    gpus.add_whole(fleet, "small", L4)
    fleet.put(
        pod("picky", namespace="ml", limits={NVIDIA: 8}, nodeSelector={"pool": "big"}),
        pod("easy", limits={NVIDIA: 3}),
    )

    look("09:01")

    waiting = {model: row["points"][-1]["waiting"] for model, row in trend(api).items()}
    assert waiting == {"": 11, H100: 8, L4: 0, "any": 3}


def test_workloads_that_start_at_once_count_among_the_waits(fleet, api, look):
    now = timezone.now()
    for number in range(3):
        manifest = pod(f"job-{number}", namespace="ml", limits={NVIDIA: 1})
        manifest["metadata"]["creationTimestamp"] = now.isoformat()
        fleet.run(manifest, "h100", devices={NVIDIA: [f"gpu-{number}"]})
    owner = {"namespace": "ml", "owner_kind": "Pod", "owner_name": "job-2", "wants_devices": True}
    times = {"since": now - timedelta(hours=1), "until": now, "cause_since": now}
    WorkloadWait.objects.create(pk="w", cluster=fleet.cluster, **owner, **times)

    for minute in range(1, 4):
        look(f"09:0{minute}")

    seen = trend(api, team="ml")[H100]
    assert (seen["waits"], seen["median_wait"]) == (3, 0)
    assert seen["p95_wait"] == pytest.approx(3600, rel=0.025)


def test_percentiles_are_within_a_fortieth():
    draw = random.Random(0)
    waits = sorted(draw.lognormvariate(6, 2) for _ in range(1000))
    buckets = [bucket_of(seconds) for seconds in waits]
    histogram = {bucket: buckets.count(bucket) for bucket in set(buckets)}

    assert percentile(histogram, 0.5) == pytest.approx(waits[499], rel=0.025)
    assert percentile(histogram, 0.95) == pytest.approx(waits[949], rel=0.025)


def test_only_one_process_takes_each_sample(api, look, go_to):
    for time in ("09:00:10", "09:00:10", "09:00:40", "09:01:20", "09:50:00"):
        go_to(f"2026-03-02 {time}")
        rollups.sample_if_due()

    assert rollups.Rollup.objects.get(step=3600).observed == 60 + 70 + 60


def test_a_teams_trend_is_for_those_who_see_the_team(api_as, look):
    look("09:01")
    outsider = member_of(add_team("web"), Role.VIEWER, api_as)

    assert outsider.get("trends/", {"team": "ml"}).status_code == 404
    assert trend(outsider)[H100]["points"][-1]["capacity"] == 4
    assert list(trend(api_as(Role.VIEWER, Fleet("other").cluster))) == [""]
