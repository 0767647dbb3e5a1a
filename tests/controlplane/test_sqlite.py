"""The queue in which this process's threads wait for SQLite's lock."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import OperationalError
from django.db.utils import ConnectionHandler

from controlplane.sqlite.queue import Queue
from tests.support.polling import eventually


def test_turns_come_in_order_of_arrival_even_if_the_holder_asks_again():
    queue, order = Queue(), []

    def take_a_turn(name):
        assert queue.enter(60)
        order.append(name)
        queue.leave()

    queue.enter(0)
    with ThreadPoolExecutor(3) as pool:
        for ahead, name in enumerate("abc", 1):
            pool.submit(take_a_turn, name)
            eventually(lambda ahead=ahead: len(queue._line) > ahead)
        queue.leave()
        take_a_turn("holder")

    assert order == ["a", "b", "c", "holder"]


@pytest.mark.parametrize("ending", ["commit", "rollback", "close"])
def test_a_transaction_keeps_writers_but_not_readers_waiting(db, tmp_path, ending):
    options = {"timeout": 0.05, "transaction_mode": "IMMEDIATE"}
    described = {"ENGINE": "controlplane.sqlite", "NAME": tmp_path / "db", "OPTIONS": options}
    first, second = (ConnectionHandler({"default": described})["default"] for _ in range(2))
    with closing(first), closing(second):
        second.cursor().execute("CREATE TABLE t (n UNIQUE)")
        first.set_autocommit(False, force_begin_transaction_with_broken_autocommit=True)

        assert second.cursor().execute("SELECT count(*) FROM t").fetchone() == (0,)
        with pytest.raises(OperationalError, match="locked"):
            second.cursor().execute("INSERT INTO t VALUES (1)")
        getattr(first, ending)()
        with pytest.raises(OperationalError, match="no such table"):
            second.cursor().execute("INSERT INTO missing VALUES (1)")

        assert first.cursor().execute("INSERT INTO t VALUES (1)").rowcount == 1
