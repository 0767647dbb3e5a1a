"""Simulations take turns, and nothing else waits for them."""

from dataclasses import replace

from devices.access import SYSTEM
from devices.core.jobs import services as jobs
from devices.core.jobs import turns
from devices.models import Job
from tests.support.fleet import pod
from tests.support.simulations import finish


def submit(author, count=1, kind="sum"):
    return [jobs.submit(replace(SYSTEM, name=author), kind, {"n": n}) for n in range(count)]


def test_one_authors_pile_does_not_hold_up_the_others(db):
    submit("ada", 4)
    submit("max", 2)
    order = []

    def handler(run):
        order.append(f"{run.job.author}{run.job.parameters['n']}")
        if len(order) == 3:
            submit("olga")

    turns.run_queued("sum", {"sum": handler})

    assert order == ["ada0", "max0", "ada1", "olga0", "max1", "ada2", "ada3"]


def test_two_run_at_once_and_only_one_of_each_author(db):
    for author in ("ada", "max", "olga"):
        submit(author, 2)
    [apply] = submit("ada", kind="apply")
    together = []

    def handler(run):
        together.append(
            sorted(Job.objects.filter(state="running").values_list("author", flat=True))
        )
        jobs.run(apply.pk, {"apply": lambda run: None})
        turns.run_queued("sum", {"sum": handler})  # as another message would

    turns.run_queued("sum", {"sum": handler})

    assert max(map(len, together)) == 2
    assert all(len(set(authors)) == len(authors) for authors in together)
    assert set(Job.objects.values_list("state", flat=True)) == {"done"}


def test_a_simulation_that_costs_too_much_stops_between_verdicts(fleet, api, monkeypatch):
    fleet.add_node("gpu-a")
    question = {"kind": "fit", "cluster": "lab", "pod": pod("train", gpus=1)}
    first, second = (api.post("simulations/", question).json()["id"] for _ in range(2))
    finish(first)  # Now no node needs reading.
    monkeypatch.setattr(turns, "MAX_SECONDS", 0)

    finish(second)

    assert Job.objects.get(pk=first).state == "done"
    assert "Ask about fewer nodes" in Job.objects.get(pk=second).error
