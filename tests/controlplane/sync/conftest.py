import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from controlplane.sync.reader import Pace
from controlplane.sync.turn import run_turn

QUICK = Pace(watch=1, grace=30, poll=0.2, retry=0.02, longest_retry=0.2)


@pytest.fixture
def sync(transactional_db):
    """`sync(cluster)` runs turn after turn in a thread, as a worker would, until the test ends."""
    stop, workers = threading.Event(), []

    def work(cluster_id, pace):
        try:
            while not stop.wait(0.02):
                run_turn(cluster_id, stop, pace)
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        yield lambda cluster, pace=QUICK: workers.append(pool.submit(work, cluster.pk, pace))
        stop.set()
        for worker in workers:
            worker.result()
