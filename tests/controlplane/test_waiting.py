"""The worker's rounds over the clusters, and its questions to their API servers."""

from contextlib import contextmanager

import pytest
from django.core.cache import cache

from controlplane.tasks import waiting as tasks
from devices.errors import Unavailable
from tests.support.clusters import deployment
from tests.support.fleet import Fleet, pod


class Server:
    """An API server, and the clock that its hanging moves."""

    def __init__(self):
        self.now, self.asked, self.hangs = 1e9, 0, False

    @contextmanager
    def open(self, _):
        yield self

    def workload(self, *_):
        self.asked += 1
        if self.hangs:
            self.now += 10
            raise Unavailable("It timed out.")
        return deployment(3)


@pytest.fixture
def server(monkeypatch):
    server = Server()
    monkeypatch.setattr(tasks, "gateway_to", server.open)
    monkeypatch.setattr(tasks, "time", lambda: server.now)
    yield server
    cache.clear()


def test_each_cluster_has_a_task_of_its_own(api, fleet, monkeypatch):
    fleet.put(pod("a"))
    Fleet("edge").put(pod("b"))
    sent = []
    monkeypatch.setattr(tasks.check_waits, "apply_async", lambda args, **_: sent.append(args))
    tasks.explain_waits()
    _, second = sent
    tasks.check_waits(*second)
    assert [each["name"] for each in api.results("waiting/")] == ["b"]


def test_a_server_that_hangs_is_asked_once_and_then_left_alone(fleet, server):
    server.hangs = True
    for turn in range(2):
        controllers = tasks.Controllers(fleet.cluster)
        for n in range(5):
            with pytest.raises(Unavailable):
                controllers.read("default", "Deployment", f"web-{turn}-{n}")
    assert server.asked == 1


def test_the_last_answer_stands_through_a_short_outage(fleet, server):
    def read():
        return tasks.Controllers(fleet.cluster).read("default", "Deployment", "web")

    assert (read().missing, read().missing, server.asked) == (3, 3, 1)
    server.now, server.hangs = server.now + 20, True
    assert (read().missing, server.asked) == (3, 2)
    server.now += tasks.KEPT_FOR
    with pytest.raises(Unavailable):
        read()
