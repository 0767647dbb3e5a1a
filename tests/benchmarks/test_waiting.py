"""The Waiting list, and what waiting pods cost sync, on replayed list pages."""

import time

from django.test import Client

from devices.clusters.services import registry as clusters
from devices.models import Cluster, Diagnosis, Role, WorkloadWait
from devices.waiting import services as waits
from tests.support.fleet import event, pod
from tests.support.site import make_user
from tests.support.waiting import unschedulable

from .fleet import Fleet, scaled, settle
from .fleet_machines import GPU
from .measure import cost

SHAPES, CHANGES = 50, 1000


def waiting_pod(number):
    shape = number % SHAPES
    limits = {GPU: 5 + shape % 5, "cpu": 1 + shape // 5, "memory": "8Gi"}
    made = pod(f"job-{number}", namespace=f"team-{number % 97}", limits=limits)
    made["metadata"]["labels"] = {"job-name": f"job-{number}"}
    return unschedulable(made)


def churn(observer, nodes):
    """Pods that come unscheduled, are bound and end, in batches of 50."""
    for start in range(0, CHANGES // 3, 50):
        pods = [pod(f"churn-{n}", gpus=1) for n in range(start, start + 50)]
        settle(observer, (event(each, False) for each in pods))
        for number, each in enumerate(pods, start):
            each["spec"]["nodeName"] = f"node-{number % nodes:05}"
        for deleted in (False, True):
            settle(observer, (event(each, deleted) for each in pods))


def measure(size, browser):
    cluster = clusters.register("fleet")
    observer = Fleet(size, pods_per_node=10).replay(cluster)
    calm = cost(lambda: churn(observer, size), runs=3)
    settle(observer, (event(waiting_pod(number), False) for number in range(size)))

    def check():
        settle(observer)
        waits.check(cluster.pk, None)

    began, checks = time.process_time(), 0
    while Diagnosis.objects.count() < min(SHAPES, size):
        check()
        checks += 1
    explaining = time.process_time() - began
    assert WorkloadWait.objects.filter(until=None).count() == size
    assert Diagnosis.objects.count() == min(SHAPES, size)
    assert not WorkloadWait.objects.filter(cause__in=["", "unknown"]).exists()

    def read():
        assert b"job-" in browser.get("/waiting/").content

    found = {"list": cost(read, runs=15), "calm": calm, "check": cost(check, runs=2)}
    return found | {
        "busy": cost(lambda: churn(observer, size), runs=3),
        "all": (explaining, checks),
    }


def test_the_waiting_list_and_sync_beside_it(figures, db):
    browser = Client()
    browser.force_login(make_user("reader", Role.VIEWER))
    small = measure(scaled(500), browser)
    Cluster.objects.all().delete()
    full = measure(scaled(5000), browser)

    figures.ratio(
        "Waiting list, ten times the pods and nodes", full["list"], small["list"], at_most=2
    )
    figures.ratio(
        "sync's CPU under churn, with waiting pods", full["busy"], full["calm"], at_most=1.2
    )
    seconds, checks = full["all"]
    figures.value(
        "seconds of CPU to explain every shape, from cold", seconds, f"in {checks} checks"
    )
    figures.value("seconds of CPU for one check", full["check"])
