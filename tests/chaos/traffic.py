"""Load that goes on through every fault, and remembers what it was promised."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from tests.support.fleet import GPU
from tests.support.kube import ApiError

LIMIT = 5
NODES = [f"node-{number}" for number in range(4)]
CAMERA = "/apis/akri.sh/v0/namespaces/default/instances/cam-abc123"
SLOTS = [f"cam-abc123-{number}" for number in range(4)]
FAULTS = (httpx.TransportError, ApiError)


class Traffic:
    def __init__(self, cluster, webs):
        self._cluster, self._webs = cluster, webs
        self._stop, self._lock = threading.Event(), threading.Lock()
        self._numbers = itertools.count()
        self._held = set()  # granted, and not yet asked to be released
        self.most_held = self.granted = self.refused = 0
        self.edits = {}  # each acknowledged team's limit

    def __enter__(self):
        loops = [self._churn_pods, self._book_slots, self._edit, self._reserve, self._reserve]
        self._pool = ThreadPoolExecutor(len(loops))
        self._loops = [self._pool.submit(loop, random.Random(n)) for n, loop in enumerate(loops)]
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()
        for loop in self._loops:
            loop.result()

    def _churn_pods(self, chance):
        living = []
        while not self._stop.wait(0.1):
            container = {"name": "app", "image": "app", "resources": {"limits": {GPU: 1}}}
            metadata = {"name": f"pod-{next(self._numbers)}", "namespace": "churn"}
            spec = {"nodeName": chance.choice(NODES), "containers": [container]}
            with suppress(*FAULTS):
                pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
                living.append(self._cluster.create(pod))
                if len(living) > 20:
                    self._cluster.delete(living.pop(chance.randrange(len(living))))

    def _book_slots(self, chance):
        while not self._stop.wait(0.3):
            usage = {chance.choice(SLOTS): chance.choice([None, *NODES[:2]])}
            with suppress(*FAULTS):
                self._cluster.patch(CAMERA, {"spec": {"deviceUsage": usage}})

    def _edit(self, chance):
        while not self._stop.wait(2):
            team = {"name": f"team-{next(self._numbers)}", "limits": {GPU: chance.randrange(9)}}
            with suppress(*FAULTS):
                if chance.choice(self._webs).api.post("teams/", json=team).status_code == 201:
                    self.edits[team["name"]] = team["limits"]

    def _reserve(self, chance):
        """Each of these alone wants more than the limit."""
        mine = []
        while not self._stop.wait(0.2):
            key, api = f"key-{next(self._numbers)}", chance.choice(self._webs).api
            wish = {"team": "racers", "key": key, "resources": {GPU: 1}, "ttl_seconds": 3600}
            answer = self._insist(api.post, "reservations/", json=wish)
            with self._lock:
                if answer.is_success:
                    mine.append(answer.json()["id"])
                    self._held.add(mine[-1])
                    self.granted += 1
                    self.most_held = max(self.most_held, len(self._held))
                else:
                    assert answer.json()["code"] == "quota_exceeded"
                    self.refused += 1
            if mine and not answer.is_success:
                self._release(api, mine.pop(0))
        for reservation in mine:
            self._release(self._webs[0].api, reservation)

    def _release(self, api, reservation):
        with self._lock:
            self._held.remove(reservation)
        assert self._insist(api.delete, f"reservations/{reservation}/").status_code == 204

    def _insist(self, send, path, **body):
        """Repeat an idempotent request until it is answered, as a careful client would."""
        for _ in range(600):
            with suppress(httpx.TransportError):
                if (answer := send(path, **body)).status_code != 503:
                    assert not answer.is_server_error, answer.text
                    return answer
            threading.Event().wait(0.3)
        raise AssertionError(f"{path} was never answered")
