import threading

import pytest

from controlplane import celery
from controlplane.celery import do_chores, every

PERIOD = 86_400


@pytest.fixture(autouse=True)
def own_period(monkeypatch):
    monkeypatch.setitem(celery._chores, PERIOD, {})


def test_a_failing_chore_is_logged_and_stops_no_other(caplog):
    done = []

    @every(PERIOD)
    def broken():
        raise RuntimeError

    every(PERIOD)(lambda: done.append(1))
    do_chores(PERIOD)
    do_chores(PERIOD)

    assert done == [1, 1]
    assert caplog.text.count("The periodic task broken failed") == 2


def test_the_next_message_passes_a_slow_chore_by():
    begun, let_go, done = threading.Event(), threading.Event(), []

    @every(PERIOD)
    def slow():
        done.append("slow")
        begun.set()
        let_go.wait(60)

    every(PERIOD)(lambda: done.append("quick"))
    first = threading.Thread(target=do_chores, args=[PERIOD])
    first.start()
    assert begun.wait(60)
    do_chores(PERIOD)
    meanwhile = done.copy()
    let_go.set()
    first.join()

    assert meanwhile == ["slow", "quick"]
