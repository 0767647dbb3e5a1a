"""Importing 10,000 aliases, against only parsing that file."""

import time

import pytest
import yaml
from django.db import transaction

from devices.access import SYSTEM
from devices.files.services import transfer
from devices.models import Device, DeviceLabel
from devices.text.writing import as_yaml
from tests.support.fleet import instance

from .fleet import scaled
from .measure import cost


@pytest.mark.parametrize("how", ["import", "apply"])
def test_many_aliases(fleet, figures, monkeypatch, collecting_as_a_server, how):
    """An export names devices by key; people name them by name."""
    fleet.put(*(instance(f"cam-{n:06x}", [f"robot-{n // 4}"]) for n in range(scaled(10_000))))
    devices = Device.objects.values("name", "key")
    named = (
        {"source": "akri", "key": d["key"]} if how == "import" else {"device": d["name"]}
        for d in devices
    )
    head = {"kind": "DeviceAlias", "cluster": "lab"}
    text = as_yaml(*(head | each | {"alias": f"camera {n}"} for n, each in enumerate(named)))
    write, began, held = transfer._Plan.write, [], []

    def timed(plan, **options):
        began.append(time.process_time())
        write(plan, **options)

    def load():
        with transaction.atomic():
            if how == "import":
                transfer.import_documents(SYSTEM, text)
            else:
                transfer.apply(SYSTEM, [transfer.File("aliases.yaml", text)])
            held.append(time.process_time() - began[-1])
            assert DeviceLabel.objects.count() == len(devices)
            transaction.set_rollback(True)

    monkeypatch.setattr(transfer._Plan, "write", timed)
    parsing = cost(lambda: list(yaml.load_all(text, yaml.CSafeLoader)), runs=3)
    figures.ratio(f"{how} of aliases, CPU", cost(load, runs=3), parsing, at_most=5)
    figures.ratio(f"{how} of aliases, in its transaction", min(held), parsing, at_most=2)
