import json
from contextlib import ExitStack

import pytest
from django.test import Client
from websockets.exceptions import ConnectionClosed, InvalidStatus

from devices.access import SYSTEM
from devices.models import Role, SyncSource
from devices.people.services import grants, tokens, users
from frontend.live import subscription
from tests.support.api import Api
from tests.support.fleet import GPU, Fleet, pod
from tests.support.site import make_token, make_user, session_of
from tests.support.slotboard import Watch


@pytest.fixture
def ada(site, fleet):
    for name in ("gpu-a", "gpu-b"):
        fleet.add_node(name)
    return make_user("ada", Role.VIEWER)


@pytest.fixture
def watch(site, monkeypatch):
    monkeypatch.setattr(subscription, "REFRESH_SECONDS", 600)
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


def test_slots_stop_being_free_when_sync_falls_silent(watch, ada, monkeypatch):
    monkeypatch.setattr(subscription, "REFRESH_SECONDS", 0.1)
    slots = watch(token=make_token(ada))
    SyncSource.objects.update(heard_at="2020-01-01T00:00Z")
    slots.until(lambda items: {slot["state"] for slot in items} == {"unknown"})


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
