"""Importing and applying many documents, against only parsing them, and against fewer."""

import time
from datetime import date, timedelta

import pytest
import yaml
from django.db import transaction

from devices.access import SYSTEM
from devices.files.services import transfer
from devices.models import Binding, Device, DeviceLabel
from devices.text.writing import as_yaml
from tests.support.bindings import body
from tests.support.fleet import instance

from .fleet import scaled
from .measure import cost


@pytest.fixture
def began(monkeypatch):
    """The CPU time at which each import or apply began to write."""
    write, times = transfer._Plan.write, []

    def timed(plan, **options):
        times.append(time.process_time())
        write(plan, **options)

    monkeypatch.setattr(transfer._Plan, "write", timed)
    return times


@pytest.mark.parametrize("how", ["import", "apply"])
def test_many_aliases(fleet, figures, began, collecting_as_a_server, how):
    """An export names devices by key; people name them by name."""
    fleet.put(*(instance(f"cam-{n:06x}", [f"robot-{n // 4}"]) for n in range(scaled(10_000))))
    devices = Device.objects.values("name", "key")
    named = (
        {"source": "akri", "key": d["key"]} if how == "import" else {"device": d["name"]}
        for d in devices
    )
    head = {"kind": "DeviceAlias", "cluster": "lab"}
    text = as_yaml(*(head | each | {"alias": f"camera {n}"} for n, each in enumerate(named)))
    held = []

    def load():
        with transaction.atomic():
            if how == "import":
                transfer.import_documents(SYSTEM, text)
            else:
                transfer.apply(SYSTEM, [transfer.File("aliases.yaml", text)])
            held.append(time.process_time() - began[-1])
            assert DeviceLabel.objects.count() == len(devices)
            transaction.set_rollback(True)

    parsing = cost(lambda: list(yaml.load_all(text, yaml.CSafeLoader)), runs=3)
    figures.ratio(f"{how} of aliases, CPU", cost(load, runs=3), parsing, at_most=5)
    figures.ratio(f"{how} of aliases, in its transaction", min(held), parsing, at_most=2)


def teams(count, edition):
    """One organisation's. The second edition passes each namespace on to the next team."""
    yield {"kind": "Team", "name": "all"}
    for n in range(count - 1):
        places = [{"cluster": "lab", "name": f"n{(n + edition) % (count - 1)}"}]
        own = {"namespaces": places, "limits": {"example.com/gpu": 1 + edition}}
        yield {"kind": "Team", "name": f"t{n}", "parent": "all"} | own


def grants(count, edition):
    """Half are to users who do not exist yet. A grant cannot be edited."""
    for n in range(count):
        holder = {"user" if n % 2 else "group": f"holder-{n}"}
        yield {"kind": "Grant", "role": "viewer", "cluster": "lab", "namespace": f"n{n}"} | holder


def rates(count, edition):
    for n in range(count):
        since = str(date(2026, 1, 1) + timedelta(days=n // 10))
        yield {"kind": "Rate", "model": f"m{n % 10}", "per_hour": 1 + edition, "since": since}


def bindings(count, edition):
    """As an export has them, so that no workload is needed."""
    transfer.import_documents(SYSTEM, as_yaml({"kind": "DeviceBinding"} | body()))
    exported = transfer.export_bindings(SYSTEM).replace("left", f"left{edition}")
    Binding.objects.filter(name="drive").delete()
    return [yaml.load(exported.replace("drive", f"w{n}"), yaml.CSafeLoader) for n in range(count)]


@pytest.mark.parametrize(
    ("documents", "few", "most", "times_parsing"),
    [
        (teams, 200, 1000, 120),
        (grants, 1000, 5000, 20),
        (rates, 400, 2000, 20),
        (bindings, 100, 500, 20),
    ],
    ids=["teams", "grants", "rates", "bindings"],
)
def test_time_in_the_transaction(
    robot, figures, began, collecting_as_a_server, documents, few, most, times_parsing
):
    """On SQLite, every other writer waits for that long."""
    other = as_yaml({"kind": "ClusterSettings", "name": "lab"})

    def held(count, runs):
        first, second = (as_yaml(*documents(count, edition)) for edition in (0, 1))
        steps = {"creating": first, "editing": second, "pruning": other}
        if first == second:
            del steps["editing"]
        times = {step: [] for step in steps}
        for _ in range(runs):
            with transaction.atomic():
                for step, text in steps.items():
                    applied = transfer.apply(SYSTEM, [transfer.File("f", text)], prune=True)
                    times[step].append(time.process_time() - began[-1])
                    assert count - 1 <= len(applied.changes) <= count
                transaction.set_rollback(True)
        return first, {step: min(own) for step, own in times.items()}

    (text, small), (_, large) = held(few, runs=2), held(most, runs=2)
    parsing = cost(lambda: list(yaml.load_all(text, yaml.CSafeLoader)), runs=3)
    for step in small:
        name = f"{step} {few:,} {documents.__name__}, in the transaction"
        figures.ratio(f"{name}, against parsing", small[step], parsing, at_most=times_parsing)
        name = f"{step} {most:,} {documents.__name__}, against {few:,}"
        figures.ratio(name, large[step], small[step], at_most=1.6 * most / few)
