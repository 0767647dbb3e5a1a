"""A wait's life: its length, its finding, and whether the scheduler agrees."""

from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from devices.inventory.events import Heard, Kind, SourceState
from devices.models import Diagnosis, WaitCheck, WorkloadWait
from devices.waiting import services as waits
from devices.waiting.rules import placement
from tests.support.fleet import GPU, pod
from tests.support.waiting import check, condition, queued, queues, unschedulable, why


def created(manifest, **ago):
    moment = (timezone.now() - timedelta(**ago)).isoformat()
    return manifest | {"metadata": manifest["metadata"] | {"creationTimestamp": moment}}


def let_pass(**time):
    WorkloadWait.objects.update(cause_since=F("cause_since") - timedelta(**time))


def findings(api):
    return api.results("findings/", kind="cannot_start")


def test_only_a_device_workload_that_can_never_start_opens_a_finding(api, fleet):
    fleet.add_node("gpu-a")
    fleet.run(pod("holder", gpus=2), "gpu-a", devices={GPU: ["gpu-0", "gpu-2"]})
    huge = [created(pod(f"huge-{n}", gpus=8, owner=("Job", "huge")), seconds=1) for n in range(3)]
    fleet.put(*huge, pod("queueing", gpus=2), pod("no-devices", limits={"cpu": 99}))
    check(fleet)
    assert findings(api) == []

    let_pass(minutes=6)
    check(fleet)
    (finding,) = findings(api)
    assert finding["message"].startswith(
        "Job huge cannot start as things are set up. It asks for 8"
    )
    assert finding["next_step"] == "To start it, ask for 1 example.com/gpu in app."

    fleet.delete(*huge)
    check(fleet)
    assert findings(api) == []


def test_a_plugins_restart_does_not_flag_those_who_have_long_queued(api, fleet):
    whole = fleet.add_node("gpu-a")
    fleet.run(pod("holder", gpus=4), "gpu-a", devices={GPU: [f"gpu-{n}" for n in range(4)]})
    fleet.put(created(pod("patient", gpus=1), hours=5))
    check(fleet)
    whole["status"]["allocatable"][GPU] = "0"
    fleet.put(whole)
    assert (why(api, fleet, "patient")["outlook"], findings(api)) == ("never", [])


def test_a_disagreement_counts_once_the_scheduler_has_had_time(api, client, fleet):
    fleet.add_node("gpu-a")
    fleet.put(unschedulable(pod("fits", gpus=1), "0/1: no"), unschedulable(pod("huge", gpus=8)))
    assert [why(api, fleet, name)["agrees"] for name in ("fits", "huge")] == [None, True]

    let_pass(minutes=1)
    wait = why(api, fleet, "fits")
    assert (wait["agrees"], wait["message"]) == (False, "0/1: no")
    metrics = client.get("/metrics", HTTP_HOST="localhost").content.decode()
    assert 'outlook="not_now",stage="scheduler",verdict="disagrees"} 1.0' in metrics


def test_a_wait_keeps_its_length_through_its_stages(api, fleet):
    fleet.add_node("gpu-a")
    waiting = fleet.put(created(pod("p", gpus=1, schedulingGates=[{"name": "g"}]), minutes=10))
    first = why(api, fleet, "p")
    waiting["spec"]["schedulingGates"] = []
    fleet.put(waiting)
    assert why(api, fleet, "p")["id"] == first["id"]

    fleet.run(waiting, "gpu-a", devices={GPU: ["gpu-0"]})
    check(fleet)

    (over,) = api.results("waiting/", state="ended")
    assert (over["seconds"] // 60, over["exact"], api.results("waiting/")) == (10, True, [])
    assert api.results("workloads/")[0]["wait"] == {
        "id": over["id"],
        "stage": None,
        "seconds": over["seconds"],
    }
    assert not Diagnosis.objects.exists()


def test_a_job_keeps_its_wait_between_its_admission_and_its_pods(api, fleet):
    fleet.put(*queues(), queued("w", owner=("Job", "train")))
    first = why(api, fleet, "train")
    fleet.put(queued("w", conditions=[condition("Admitted", "True", "Admitted")]))
    check(fleet)
    fleet.put(pod("train-1", gpus=2, owner=("Job", "train")))
    check(fleet)
    (wait,) = api.results("waiting/", state="all")
    assert (wait["id"], wait["stage"], wait["until"]) == (first["id"], "scheduler", None)


def test_a_finding_stays_open_while_kueue_cannot_be_read(api, fleet):
    fleet.put(*queues(), created(queued("w", 8), hours=1))
    check(fleet)
    (finding,) = findings(api)
    fleet.apply(Heard(Kind.QUEUED, SourceState.FAILING))
    check(fleet)
    assert [each["id"] for each in findings(api)] == [finding["id"]]


def test_a_finding_stays_open_until_a_changed_shape_is_explained(api, fleet, monkeypatch):
    fleet.add_node("gpu-a")
    huge = fleet.put(pod("huge", gpus=8))
    check(fleet)
    (finding,) = findings(api)
    monkeypatch.setattr(waits, "EXPLAINING", -1)
    huge["spec"]["tolerations"] = [{"key": "a", "operator": "Exists"}]
    fleet.put(huge, created(pod("older", limits={"cpu": 1}), days=3650))
    for _ in range(2):
        assert why(api, fleet, "huge")["summary"].startswith("It asks for 8")
        assert [each["id"] for each in findings(api)] == [finding["id"]]
    assert Diagnosis.objects.count() == 2


def test_a_wait_that_ended_unseen_is_not_counted_to_the_end_of_the_outage(api, fleet):
    waiting = fleet.put(created(pod("p", gpus=1), hours=3))
    check(fleet)
    WaitCheck.objects.update(checked_at=F("checked_at") - timedelta(hours=2))
    fleet.delete(waiting)
    check(fleet)
    (over,) = api.results("waiting/", state="ended")
    assert (over["seconds"] // 3600, over["exact"]) == (1, False)


def test_an_unreachable_clusters_waits_stay_and_are_stale(api, fleet):
    fleet.put(pod("p", gpus=1))
    before = why(api, fleet, "p")
    fleet.disconnect()
    after = why(api, fleet, "p")
    assert (after["stale"], after["explained_at"]) == (True, before["explained_at"])


def test_a_check_that_runs_out_of_time_goes_on_with_the_rest(api, fleet, monkeypatch):
    monkeypatch.setattr(waits, "EXPLAINING", -1)
    fleet.put(pod("a", gpus=1), pod("b", gpus=2))
    for explained in (1, 2):
        check(fleet)
        assert sum(bool(each["explained_at"]) for each in api.results("waiting/")) == explained


def test_a_failure_to_explain_one_spares_the_others(api, fleet, monkeypatch):
    monkeypatch.setattr(placement, "diagnose", lambda *_: 1 / 0)
    fleet.put(pod("a", gpus=1), pod("b", schedulingGates=[{"name": "g"}]))
    assert [why(api, fleet, name)["cause"] for name in "ab"] == ["unknown", "gated"]


def test_one_process_at_a_time_takes_a_turn(api, fleet):
    assert waits.clusters_due() == []
    fleet.put(pod("p", gpus=1))
    assert waits.clusters_due() == [fleet.cluster.pk]
    WaitCheck.objects.create(cluster=fleet.cluster, due_at=timezone.now() + timedelta(minutes=1))
    waits.take_turn(fleet.cluster.pk, None)
    assert (waits.clusters_due(), api.results("waiting/")) == ([], [])

    WaitCheck.objects.update(due_at=timezone.now())
    waits.take_turn(fleet.cluster.pk, None)
    assert len(api.results("waiting/")) == 1


def test_a_clusters_waits_go_with_it(fleet):
    fleet.put(pod("p", gpus=1))
    check(fleet)
    fleet.cluster.delete()
    assert not any(each.objects.exists() for each in (Diagnosis, WaitCheck, WorkloadWait))


def test_old_waits_are_pruned_and_open_ones_never(fleet, settings):
    fleet.put(pod("stays"), gone := pod("gone"))
    check(fleet), fleet.delete(gone), check(fleet)
    waits.prune()
    assert WorkloadWait.objects.count() == 2
    WorkloadWait.objects.update(until=F("until") - timedelta(days=settings.HISTORY_DAYS + 1))
    waits.prune()
    assert [each.owner_name for each in WorkloadWait.objects.all()] == ["stays"]
