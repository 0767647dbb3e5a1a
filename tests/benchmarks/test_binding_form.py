"""The binding form and its searches, with 5,000 devices and with 50,000."""

import math
import time

import msgspec
from django.db import connection

from devices.access import SYSTEM
from devices.fleet import services as labels
from devices.inventory.events import Heard, Kind, SourceState
from devices.inventory.report import Report
from devices.models import Device, Role
from tests.support.bindings import pod_of
from tests.support.fleet import GPU, instance, lease, node, report
from tests.support.site import make_user

from .fleet import scaled
from .measure import YARDSTICK, cost

FORM = "/bindings/new/lab/default/Deployment/drive/"
CAMERAS, GPUS = 6, 4  # on each node
# PostgreSQL works in another process, whose CPU time we would not see.
CLOCK = time.process_time if connection.vendor == "sqlite" else time.perf_counter
LABELS = {f"example.com/feature-{n}": "true" for n in range(12)}
GUARDS = {"the nodes of a rare label": 2.6}


def robot(number):
    name = f"robot-{number}"
    content = report({GPU: {f"GPU-{number:08x}-{n}": 0 for n in range(GPUS)}}, numa_nodes=1, cpus=4)
    digest = msgspec.convert(content, Report).digest()
    yield node(name, labels=LABELS | {"model": f"m{number % 5}"}, resources={GPU: GPUS})
    yield {"kind": "NodeReport", "metadata": {"name": name}, "digest": digest, "report": content}
    yield lease(name, digest, seconds=3600)
    for port in range(CAMERAS):
        properties = {
            "ID_SERIAL": f"SN{number:06}{port}",
            "UDEV_DEVNODE": f"/dev/video{port}",
            "UDEV_DEVPATH": f"/devices/platform/usb1/1-{port}/video4linux/video{port}",
        }
        yield instance(f"cam-{number:05x}{port}", [name], properties=properties)


def grow(fleet, start, end):
    """A hundredth of the devices have an alias."""
    for first in range(start, end, 100):
        fleet.put(*(each for n in range(first, min(first + 100, end)) for each in robot(n)))
    named = Device.objects.filter(name__in=[f"cam-{n:05x}0" for n in range(start, end, 10)])
    for device in named:
        labels.relabel(SYSTEM, device.pk, alias=f"front of {device.node}")
    if connection.vendor == "postgresql":  # as autovacuum would, outside a test's transaction
        connection.cursor().execute("SELECT gin_clean_pending_list('device_search_text'); ANALYZE")


def costs(fleet, client, last):
    chosen = Device.objects.get(name=f"cam-{last:05x}1").pk
    row = {"name": "drive", "role-0": "left", "row": "0"}

    def search(words):
        return row | {"action": "devices", "search-0": words}

    def nodes(selector):
        return row | {"action": "nodes", "node_selector": selector}

    asked = {
        "opening it": (None, "cam-000000"),
        "a search for a serial": (search(f"sn{last:06}3"), f"cam-{last:05x}3"),
        "a search for an alias": (search("front robot-10"), "front of robot-10"),
        "a search for a common path": (search("/dev/video2"), "cam-000002"),
        "a search for a kind that sorts last": (search(GPU), "GPU-0"),
        "a search in vain": (search("zebra"), "No device matches"),
        "the nodes of a common label": (nodes("model=m1"), "robot-1"),
        "the nodes of a rare label": (nodes(f"kubernetes.io/hostname=robot-{last}"), "1 node"),
        "the preview": (row | {"action": "preview-only", "choice-0": chosen}, "The patch"),
    }
    measured, yardstick = dict.fromkeys(asked, math.inf), math.inf
    for name, (data, shown) in 7 * list(asked.items()):  # in turns, to outlast a slow spell

        def request(data=data, shown=shown, name=name):
            response = client.post(FORM, data) if data else client.get(FORM)
            assert shown in response.content.decode(), name

        fleet.apply(*(Heard(kind, SourceState.WATCHING) for kind in Kind))
        measured[name] = min(measured[name], cost(request, runs=2, clock=CLOCK))
        yardstick = min(yardstick, cost(lambda: client.get(YARDSTICK), runs=1, clock=CLOCK))
    return {name: seconds / yardstick for name, seconds in measured.items()}


def test_the_form_costs_little_more_with_ten_times_the_devices(fleet, client, figures):
    client.force_login(make_user("ada", Role.OPERATOR))
    fleet.put(pod_of())
    small = scaled(500)

    grow(fleet, 0, small)
    before = costs(fleet, client, small - 1)
    grow(fleet, small, 10 * small)
    after = costs(fleet, client, 10 * small - 1)

    assert Device.objects.count() == 10 * small * (CAMERAS + GPUS)
    for name in before:
        target = {"at_most": 2, "guard": GUARDS.get(name)}
        figures.ratio(f"binding form, {name}", after[name], before[name], "pages", **target)
