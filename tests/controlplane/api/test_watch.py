import json
from contextlib import ExitStack
from urllib.parse import quote

import pytest
from django.test import Client
from websockets.exceptions import ConnectionClosed, InvalidStatus

from controlplane.api.fleet.watch import SlotList
from devices.access import SYSTEM
from devices.fleet.services import relabel
from devices.models import Device, Role, SyncSource
from devices.people.services import grants, tokens, users
from tests.support.api import Api
from tests.support.fleet import GPU, Fleet, instance, pod
from tests.support.site import make_token, make_user, session_of
from tests.support.slotboard import Watch


@pytest.fixture
def ada(site, fleet):
    for name in ("gpu-a", "gpu-b"):
        fleet.add_node(name)
    return make_user("ada", Role.VIEWER)


@pytest.fixture
def watch(site):
    with ExitStack() as stack:

        def connect(query="", **how):
            watch = Watch(stack.enter_context(site.socket(f"/api/v1/watch/slots/?{query}", **how)))
            assert watch.receive()["type"] == "snapshot"
            return watch

        yield connect


def holders(slots):
    return [holder["pod"] for slot in slots for holder in slot["holders"]]


def test_it_agrees_with_the_list_and_sends_only_what_changed(watch, fleet, ada):
    token = make_token(ada)
    api, slots = Api(headers={"Authorization": f"Bearer {token}"}), watch("node=gpu-a", token=token)
    assert list(slots.items.values()) == api.results("slots/", node="gpu-a")

    fleet.run(pod("elsewhere", gpus=1), "gpu-b", devices={GPU: ["gpu-0"]})
    # It requests nothing, so no other slot is reserved for it on the way.
    fleet.run(pod("train"), "gpu-a", devices={GPU: ["gpu-2"]})

    frame = slots.receive()
    assert (frame["type"], frame["removed"]) == ("changes", [])
    assert [slot["name"] for slot in frame["items"]] == ["gpu-2"]
    slots.until(lambda items: holders(items) == ["train"])
    listed = {slot["id"]: slot for slot in api.results("slots/", node="gpu-a")}
    slots.until(lambda _: slots.items == listed)


def test_slots_come_and_go_with_the_filter(watch, fleet, ada):
    held = watch("state=held", token=make_token(ada))
    assert held.items == {}
    train = fleet.run(pod("train", gpus=1), "gpu-a", devices={GPU: ["gpu-2"]})
    assert [slot["name"] for slot in held.receive()["items"]] == ["gpu-2"]
    fleet.end(train)
    while held.items:
        assert held.receive()["type"] == "changes"


def test_a_newcomer_gets_the_present(watch, fleet, ada):
    token = make_token(ada)
    watch(token=token)
    fleet.run(pod("train", gpus=1), "gpu-a", devices={GPU: ["gpu-2"]})
    assert holders(watch(token=token).items.values()) == ["train"]


def test_others_pods_and_clusters_stay_hidden(watch, fleet, ada):
    tenant = make_user("tenant", Role.VIEWER, cluster=fleet.cluster, namespace="mine")
    mine, everything = watch(token=make_token(tenant)), watch(token=make_token(ada))
    Fleet("other").add_node("far-away")
    for number, space in enumerate(("mine", "theirs")):
        fleet.run(pod(space, namespace=space, gpus=1), "gpu-a", devices={GPU: [f"gpu-{number}"]})
    everything.until(lambda items: set(holders(items)) == {"mine", "theirs"})
    mine.until(lambda items: set(holders(items)) == {"mine", None})
    assert "theirs" not in str(mine.items)
    assert (len(mine.items), len(everything.items)) == (8, 12)


def test_slots_stop_being_free_when_sync_falls_silent(watch, ada):
    slots = watch(token=make_token(ada))
    SyncSource.objects.update(heard_at="2020-01-01T00:00Z")
    slots.until(lambda items: {slot["state"] for slot in items} == {"unknown"})


FILTERS = [
    *("node=GPU-A", "name=gpu-1", "device=gpu-1", "device=Left+One", "q=left+gpu", "cluster=lab"),
    *("state=Held", "state=unknown", "source=akri", "resource=akri.sh/cam", f"resource={GPU}"),
    *("namespace=ml", "pod=ml/train", "pod=train&state=held&limit=5", "device=cam…3fa2c1"),
]


def test_every_filter_hears_of_the_slots_that_enter_and_leave_it(watch, fleet, ada):
    token = make_token(ada)
    api = Api(headers={"Authorization": f"Bearer {token}"})
    watches = {query: watch(quote(query, "=&+/"), token=token) for query in FILTERS}

    def agree():
        for query, slots in watches.items():
            listed = {s["id"]: s for s in api.results(f"slots/?{quote(query, '=&+/')}")}
            slots.until(lambda items, listed=listed: {s["id"]: s for s in items} == listed)

    train = fleet.run(pod("train", namespace="ml", gpus=1), "gpu-a", devices={GPU: ["gpu-1"]})
    camera = fleet.put(instance("cam-3fa2c1", ["gpu-b"]))
    relabel(SYSTEM, Device.objects.get(name="gpu-1", node="gpu-b").pk, alias="left one")
    agree()
    fleet.end(train)
    fleet.delete(camera)
    fleet.silence("gpu-b")
    relabel(SYSTEM, Device.objects.get(name="gpu-1", node="gpu-b").pk, alias="")
    agree()


def test_a_watch_is_not_read_again_for_slots_that_it_cannot_show(watch, fleet, ada, monkeypatch):
    token, rendered, render = make_token(ada), [], SlotList.render
    fleet.add_node("zebra")
    monkeypatch.setattr(
        SlotList, "render", lambda self, *rest: rendered.append(self.query) or render(self, *rest)
    )
    everything = watch(token=token)
    for query in ("node=zebra", "pod=embed", "state=leaked", "q=camera"):
        watch(query, token=token)
    rendered.clear()

    fleet.run(pod("train", gpus=1), "gpu-a", devices={GPU: ["gpu-1"]})

    everything.until(lambda items: holders(items) == ["train"])
    assert set(rendered) == {""}


def test_a_bad_filter_is_refused_as_in_the_list(watch, ada):
    with pytest.raises(InvalidStatus) as refused:
        watch("state=busy", token=make_token(ada))
    assert refused.value.response.status_code == 400
    assert list(json.loads(refused.value.response.body)["fields"]) == ["state"]


def _sign_out(session):
    client = Client()
    client.cookies["slotboard_session"] = session
    client.post("/sign-out/")


@pytest.mark.parametrize(
    ("credential", "revoke", "code"),
    [
        ("token", lambda ada, _: tokens.revoke(SYSTEM, str(ada.tokens.get().pk)), 4401),
        ("token", lambda ada, _: grants.delete(SYSTEM, str(ada.grants.get().pk)), 4403),
        ("token", lambda *_: users.delete(SYSTEM, "ada"), 4401),
        ("session", lambda *_: users.set_active(SYSTEM, "ada", False), 4401),
        ("session", lambda _, session: _sign_out(session), 4401),
    ],
    ids=["token", "grant", "deleted", "deactivated", "signed-out"],
)
def test_revoking_closes_the_socket(watch, ada, credential, revoke, code):
    secret = make_token(ada) if credential == "token" else session_of(ada)
    slots = watch(**{credential: secret})
    revoke(ada, secret)
    with pytest.raises(ConnectionClosed) as closed:
        slots.receive(timeout=20)
    assert closed.value.rcvd.code == code
