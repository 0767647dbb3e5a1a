"""One reader against a scripted server: what reaches the inbox, and what the server is asked."""

import json
import threading
from contextlib import ExitStack, closing

import pytest

from controlplane import kube
from controlplane.sync.endpoint import Discovery
from controlplane.sync.inbox import BATCH, Identified, Inbox
from controlplane.sync.reader import Pace, Reader
from controlplane.sync.resources import RESOURCES, Resource
from devices.inventory.events import Changed, Heard, Kind, Listed, SourceState
from tests.support.akri import INSTANCES
from tests.support.polling import eventually
from tests.support.stand_in import IDENTITY, LEASES, NODES, silence, status, stream

from .conftest import QUICK

EXPIRED = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old"}}


def named(name):
    return {"metadata": {"name": name}}


class Mirror:
    """Keeps names as the Observer keeps rows."""

    def __init__(self, inbox):
        self.inbox, self.messages, self.names, self._listing = inbox, [], set(), set()

    def until(self, condition):
        eventually(lambda: self._drain() or condition())

    def until_state(self, state):
        self.until(lambda: self.heard and self.heard[-1].state == state)
        return self.heard[-1]

    @property
    def heard(self):
        return [message for message in self.messages if isinstance(message, Heard)]

    @property
    def states(self):
        return {heard.state for heard in self.heard}

    def _drain(self):
        for message in self.inbox.take():
            self.messages.append(message)
            if isinstance(message, Listed):
                page = set(map(_name, message.items))
                self._listing = page if message.first else self._listing | page
                self.names = self._listing if message.last else self.names
            elif isinstance(message, Changed):
                (self.names.discard if message.deleted else self.names.add)(_name(message.item))


def _name(item):
    return json.loads(bytes(item))["metadata"]["name"]


@pytest.fixture
def read(remote, tmp_path):
    with ExitStack() as stack:

        def start(kind=Kind.NODES, cursor="", pace=QUICK):
            client = stack.enter_context(kube.connect(remote.kubeconfig(tmp_path)))
            inbox = stack.enter_context(closing(Inbox()))
            reader = Reader(Discovery(client, pace.poll), kind, cursor, inbox, pace)
            threading.Thread(target=reader.run, daemon=True).start()
            return Mirror(inbox)

        yield start


def lists(remote, path=NODES):
    return [r for r in remote.asked(path, limit=str(BATCH)) if "continue" not in r.query]


def fill(remote, count):
    for number in range(count):
        remote.put(NODES, named(f"n{number}"))


def test_lists_in_pages_then_watches_from_the_lists_version(remote, read):
    fill(remote, BATCH + 1)
    listed_at = str(remote.version)
    mirror = read()
    mirror.until_state(SourceState.WATCHING)
    remote.put(NODES, named("new"))
    remote.put(NODES, named("n0"), deleted=True)

    mirror.until(lambda: "new" in mirror.names and "n0" not in mirror.names)
    assert len(mirror.names) == BATCH + 1
    assert mirror.messages[0] == Identified(remote.uid)
    assert remote.asked(NODES, watch="true")[0].query["resourceVersion"] == listed_at


def test_waits_for_the_writer_instead_of_piling_up_pages(remote, read):
    fill(remote, 4 * BATCH)
    mirror = read()
    eventually(lambda: len(remote.asked(NODES, limit=str(BATCH))) == 2)
    assert sum(len(m.items) for m in mirror.inbox.take() if isinstance(m, Listed)) == BATCH


def test_resumes_from_a_cursor_and_counts_as_in_sync_only_once_caught_up(remote, read):
    cursor = str(remote.version)
    remote.put(NODES, named("missed"))
    mirror = read(cursor=cursor)

    mirror.until_state(SourceState.WATCHING)
    assert [type(message) for message in mirror.messages[:3]] == [Identified, Changed, Heard]
    assert not lists(remote)


@pytest.mark.parametrize(
    ("kind", "path", "cursor"),
    [(Kind.LEASES, LEASES, "100"), (Kind.NODES, NODES, "1000")],
    ids=["leases", "restored-from-backup"],
)
def test_some_cursors_are_never_resumed(remote, read, kind, path, cursor):
    read(kind, cursor).until_state(SourceState.WATCHING)
    assert len(lists(remote, path)) == 1


def test_a_bookmark_moves_the_cursor(remote, read):
    bookmark = {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "777"}}}
    remote.script(NODES, stream(bookmark), having="watch")
    mirror = read()
    mirror.until(lambda: remote.asked(NODES, resourceVersion="777") and mirror.heard[1:])
    assert mirror.heard[1].cursor == "777"


@pytest.mark.parametrize(
    "answer", [stream(EXPIRED), status(410), stream(b"<html>\n")], ids=["event", "http", "garbled"]
)
def test_a_lost_position_brings_a_new_list_and_no_alarm(remote, read, answer):
    remote.put(NODES, named("old"))
    mirror = read()
    mirror.until(lambda: mirror.names == {"old"})
    remote.put(NODES, named("old"), deleted=True, silently=True)
    remote.script(NODES, answer, having="watch")

    mirror.until(lambda: not mirror.names)
    assert mirror.states == {SourceState.WATCHING}


def expired_with_a_way_on(request):
    request.answer({"code": 410, "metadata": {"continue": str(BATCH)}}, 410)


@pytest.mark.parametrize(
    ("answer", "starts"),
    [
        (status(410), 2),
        (expired_with_a_way_on, 1),
        (status(429, Retry_After=0), 1),
        (status(503), 1),
    ],
)
def test_an_interrupted_list_starts_over_only_if_it_must(remote, read, answer, starts):
    fill(remote, BATCH + 1)
    remote.script(NODES, answer, having="continue")
    mirror = read()
    mirror.until(lambda: len(mirror.names) == BATCH + 1)
    assert len(lists(remote)) == starts


def test_waits_as_long_as_a_429_asks(remote, read):
    remote.script(NODES, status(429, Retry_After=1))
    read().until_state(SourceState.WATCHING)
    refused, retried, *_ = remote.asked(NODES)
    assert retried.at - refused.at >= 1


def test_a_server_that_never_lets_a_watch_through_is_listed_again(remote, read):
    remote.script(NODES, silence, having="watch", times=100)
    mirror = read(pace=Pace(watch=1, grace=0.1, retry=0.01))
    mirror.until_state(SourceState.WATCHING)
    remote.put(NODES, named("new"))
    mirror.until(lambda: mirror.names == {"new"})
    assert len(lists(remote)) > 1


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b"{}", b'{"metadata": {}}'])
def test_an_answer_that_is_no_list_never_empties_the_source(remote, read, body):
    remote.script(NODES, lambda request: request.answer(body), times=1000)
    mirror = read()
    assert "does not answer like" in mirror.until_state(SourceState.FAILING).detail
    assert mirror.messages == mirror.heard

    remote.forget_scripts()
    mirror.until_state(SourceState.WATCHING)


def test_a_malformed_object_is_passed_on_and_keeps_the_cursor(remote, read):
    odd = {"type": "ADDED", "object": {"metadata": {"name": "odd", "resourceVersion": 7}}}
    remote.script(NODES, stream(odd), having="watch")
    mirror = read()
    mirror.until(lambda: mirror.names == {"odd"})
    assert {m.cursor for m in mirror.messages if isinstance(m, Changed)} == {"100"}


def test_forbidden_means_absent_only_where_the_group_is_not_served(remote, read):
    remote.script(INSTANCES, status(403, "no"), times=10_000)
    mirror = read(Kind.INSTANCES)
    mirror.until_state(SourceState.ABSENT)

    remote.put(INSTANCES, named("cam"))
    rule = 'apiGroups: ["akri.sh"], resources: ["instances"], verbs: [list, watch]'
    assert rule in mirror.until_state(SourceState.FORBIDDEN).detail

    remote.forget_scripts()
    mirror.until(lambda: mirror.names == {"cam"})


def test_an_absent_group_is_awaited_by_discovery_alone(remote, read):
    mirror = read(Kind.INSTANCES)
    mirror.until(lambda: len(remote.asked("/apis")) > 2)
    assert len(remote.asked(INSTANCES)) == 1

    remote.put(INSTANCES, named("cam"))
    mirror.until(lambda: mirror.names == {"cam"})


def test_one_404_does_not_make_a_known_resource_absent(remote, read):
    remote.put(INSTANCES, named("cam"))
    remote.script(INSTANCES, status(404))
    mirror = read(Kind.INSTANCES, str(remote.version))
    mirror.until_state(SourceState.WATCHING)
    assert SourceState.ABSENT not in mirror.states


def test_nodes_are_never_taken_for_absent(remote, read):
    del remote.served[NODES]
    assert "404" in read().until_state(SourceState.FAILING).detail


def test_an_older_version_is_used_where_the_newer_is_not_served(remote, read, monkeypatch):
    monkeypatch.setitem(RESOURCES, Kind.INSTANCES, Resource("akri.sh", "instances", ("v1", "v0")))
    remote.put(INSTANCES, named("cam"))
    mirror = read(Kind.INSTANCES)
    mirror.until(lambda: mirror.names == {"cam"})


def test_goes_on_without_the_clusters_identity_and_says_so(remote, read):
    remote.script(IDENTITY, status(403))
    assert "resourceNames: [kube-system]" in read().until_state(SourceState.WATCHING).detail
