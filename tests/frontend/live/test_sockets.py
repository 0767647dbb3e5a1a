import json
import socket as sockets
from contextlib import ExitStack
from datetime import UTC, timedelta

import pytest
from channels.layers import channel_layers
from django.contrib.sessions.models import Session
from django.db import OperationalError
from django.utils import timezone
from django.utils.safestring import SafeString
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed, InvalidStatus

from devices.core import feed
from devices.models import Change, Cluster, FeedHead, Role
from frontend.live import credentials, hub, subscription
from frontend.live.cursor import MAX_BACKLOG, Cursor
from frontend.live.page_socket import PageAt, line_edits
from tests.support.polling import eventually
from tests.support.site import make_token, make_user, session_of

BOARD = "/live/board/"


def apply_edits(old, edits):
    lines = (old or "").split("\n")
    runs = (lines[slice(*edit)] if isinstance(edit, list) else [edit] for edit in edits)
    return "\n".join(line for run in runs for line in run)


class Reader:
    def __init__(self, socket):
        self.socket, self.fragments, self.frames = socket, {}, []
        self.receive()

    def receive(self):
        self.frames.append(json.loads(self.socket.recv(30))["fragments"])
        for name, edits in self.frames[-1].items():
            self.fragments[name] = apply_edits(self.fragments.get(name), edits)

    def until(self, text):
        while text not in self.fragments["rows"]:
            self.receive()

    def close_code(self):
        """The next thing to arrive must be the end."""
        with pytest.raises(ConnectionClosed) as closed:
            self.receive()
        return closed.value.rcvd.code


@pytest.fixture
def read(site, board, monkeypatch):
    monkeypatch.setattr(subscription, "REFRESH_SECONDS", 600)
    monkeypatch.setattr(PageAt, "interval", 0.05)
    with ExitStack() as stack:
        yield lambda path=BOARD, **how: Reader(stack.enter_context(site.socket(path, **how)))


def refusal(read, path=BOARD, **how):
    with pytest.raises(InvalidStatus) as refused:
        read(path, **how)
    response = refused.value.response
    assert json.loads(response.body)["detail"]
    return response.status_code


@settings(derandomize=True, deadline=None)
@given(st.none() | st.text("ab\n"), st.text("abc\n\r"))
def test_edits_rebuild_the_new_text(old, new):
    assert apply_edits(old, line_edits(old, new)) == new


def test_a_change_sends_only_what_differs(read, board, ada):
    reader = read(session=session_of(ada))
    board.show({"a": "one", "b": "2nd"})
    reader.until("2nd")
    assert list(reader.frames[-1]) == ["rows"]
    assert "one" in reader.fragments["rows"]
    assert "one" not in str(reader.frames[-1])


def test_fragments_hold_nothing_personal_and_equal_the_page(read, client, ada):
    client.force_login(ada)
    page = client.get("/board/?title=<x>").text
    reader = read(f"{BOARD}?title=<x>", session=session_of(ada))
    assert reader.fragments["heading"] == "<h1>Board &lt;x&gt;</h1>\n"
    assert all(html in page for html in reader.fragments.values())


def test_equal_permissions_share_one_rendering(read, board):
    users = [make_user(f"viewer-{n}", Role.VIEWER) for n in range(4)]
    users.append(make_user("operator", Role.OPERATOR))
    readers = [read(session=session_of(user)) for user in users]
    board.renderings.clear()
    board.show({"a": "news"})
    for reader in readers:
        reader.until("news")
    assert list(board.renderings.values()) == [1, 1]


def test_other_topics_and_unseen_clusters_cause_no_rendering(read, board):
    mine, other = (Cluster.objects.create(name=name) for name in ("mine", "other"))
    token = make_token(make_user("local", Role.VIEWER, cluster=mine))
    read(token=token)
    board.renderings.clear()
    feed.publish(mine.pk, ["nodes"])
    feed.publish(other.pk, ["board"])
    read(token=token)  # A newcomer waits for any rendering that is due.
    assert not board.renderings
    feed.publish(mine.pk, ["board"])
    read(token=token)
    assert board.renderings.total() == 1


def test_changes_made_during_a_rendering_become_one_more(read, board, ada):
    reader = read(session=session_of(ada))
    board.renderings.clear()
    burst = iter(range(20))
    board.while_rendering = lambda: [feed.publish(None, ["board"]) for _ in burst]
    board.show({"a": "news"})
    reader.until("news")
    read(session=session_of(ada))
    assert board.renderings.total() == 2


def test_polling_makes_up_for_a_lost_wake_up(read, board, ada, monkeypatch):
    reader = read(session=session_of(ada))
    monkeypatch.setattr(feed, "_wake", lambda: None)
    board.show({"a": "news"})
    reader.until("news")


@pytest.mark.parametrize("layer", ["memory", pytest.param("redis", marks=pytest.mark.slow)])
def test_the_layer_wakes_the_hub(read, board, ada, monkeypatch, settings, request, layer):
    if layer == "redis":
        hosts = [request.getfixturevalue("redis").url]
        backend = "channels_redis.pubsub.RedisPubSubChannelLayer"
        settings.CHANNEL_LAYERS = {"default": {"BACKEND": backend, "CONFIG": {"hosts": hosts}}}
    monkeypatch.setattr(channel_layers, "backends", {})
    monkeypatch.setattr(hub, "POLL_SECONDS", 600)
    reader = read(session=session_of(ada))
    # The hub may still be subscribing.
    eventually(lambda: board.show({"a": "news"}) or board.renderings.total() > 1)
    reader.until("news")


def test_pages_are_refreshed_without_news(read, board, ada, monkeypatch):
    monkeypatch.setattr(subscription, "REFRESH_SECONDS", 0.1)
    reader = read(session=session_of(ada))
    board.rows = {"a": "gone stale"}
    reader.until("gone stale")


def test_a_viewer_who_stops_reading_delays_nobody_and_skips_ahead(site, read, board, ada):
    narrow = sockets.socket()
    narrow.setsockopt(sockets.SOL_SOCKET, sockets.SO_RCVBUF, 65536)
    narrow.connect(("127.0.0.1", site.port))
    stalled = read(session=session_of(ada), sock=narrow, max_queue=0)
    reader = read(session=session_of(ada))
    for version in range(12):
        board.show({"a": f"version {version}." + "x" * 2_000_000})
        reader.until(f"version {version}.")
    stalled.until("version 11.")
    assert len(stalled.frames) < len(reader.frames) - 3


@pytest.mark.parametrize("origin", [None, "null", "https://example.com", "http://127.0.0.1:1"])
def test_a_cookie_needs_this_sites_origin(read, ada, origin):
    assert refusal(read, session=session_of(ada), origin=origin) == 403


def test_the_public_url_is_an_origin_too(read, ada, settings):
    settings.CSRF_TRUSTED_ORIGINS = ["https://slots.example.com"]
    assert (
        "one" in read(session=session_of(ada), origin="https://slots.example.com").fragments["rows"]
    )


def test_handshakes_are_refused_with_a_reason(read, ada):
    token = make_token(ada)
    assert refusal(read) == refusal(read, token="wrong") == refusal(read, session="a" * 32) == 401
    assert refusal(read, "/live/nowhere/", token=token) == 404
    assert refusal(read, "/live/sign-in/", token=token) == 404
    assert refusal(read, "/elsewhere/", token=token) == 404
    assert refusal(read, f"{BOARD}?q=%00", token=token) == 400
    assert refusal(read, f"{BOARD}?" + "a&" * 1100, token=token) == 400


def test_sockets_and_views_are_limited(read, ada, monkeypatch):
    monkeypatch.setattr(hub, "MAX_SUBSCRIPTIONS", 1)
    monkeypatch.setattr(hub, "MAX_SOCKETS", 2)
    token = make_token(ada)
    first = read(token=token)
    assert refusal(read, f"{BOARD}?title=another", token=token) == 503
    read(token=token)
    assert refusal(read, token=token) == 503
    first.socket.close()
    eventually(lambda: read(token=token), retry_on=[InvalidStatus])


def test_nothing_written_after_a_revocation_is_sent(read, board, ada, monkeypatch):
    monkeypatch.setattr(hub, "POLL_SECONDS", 600)
    revoked = read(session=session_of(ada))
    kept = read(session=session_of(make_user("bob", Role.VIEWER)))

    def revoke_unannounced():
        board.while_rendering = lambda: None
        monkeypatch.setattr(feed, "_wake", lambda: None)
        ada.grants.all().delete()
        feed.publish(None, ["access"])
        board.rows = {"a": "secret"}

    board.while_rendering = revoke_unannounced
    feed.publish(None, ["board"])
    kept.until("secret")
    assert revoked.close_code() == 4403


def test_a_socket_ends_with_its_token(read, ada):
    reader = read(token=make_token(ada, expires_at=timezone.now() + timedelta(seconds=3)))
    assert reader.close_code() == 4401


def test_an_edit_in_the_database_is_noticed_in_time(read, ada, monkeypatch):
    monkeypatch.setattr(credentials, "TRUSTED_FOR", timedelta(0))
    reader = read(session=session_of(ada))
    Session.objects.all().delete()
    assert reader.close_code() == 4401


def test_a_page_that_goes_closes_its_socket_and_can_come_back(read, board, ada):
    reader = read(session=session_of(ada))
    board.show(None)
    assert reader.close_code() == 4404
    board.show({"a": "back"})
    assert "back" in read(session=session_of(ada)).fragments["rows"]


def test_sockets_close_while_the_database_is_away(read, ada, monkeypatch):
    def fail(_):
        raise OperationalError("the server closed the connection")

    reader = read(session=session_of(ada))
    with monkeypatch.context() as patch:
        patch.setattr(Cursor, "advance", fail)
        assert reader.close_code() == 4503
    assert "one" in read(session=session_of(ada)).fragments["rows"]


def test_the_cursor_reads_each_change_once(db):
    cursor = Cursor()
    feed.publish(None, ["a"])
    feed.publish(None, ["b"])
    feed.publish(7, ["c"])
    assert cursor.advance() == {"global": {"a", "b"}, "7": {"c"}}
    assert cursor.advance() == {}


@pytest.mark.parametrize(
    "mishap",
    [
        lambda: Change.objects.all().delete(),
        lambda: FeedHead.objects.update(sequence=0),
        lambda: [feed.publish(None, ["c"]) for _ in range(MAX_BACKLOG)],
    ],
    ids=["pruned", "restored", "backlog"],
)
def test_a_cursor_that_loses_its_place_reports_everything(db, mishap):
    cursor = Cursor()
    feed.publish(None, ["a"])
    cursor.advance()
    feed.publish(None, ["b"])
    mishap()
    assert cursor.advance() == {"global": {"*"}}


def test_a_fragment_of_one_line_can_be_sent():
    frame = PageAt("/", "", UTC).frame(None, {"note": SafeString("<p>One line</p>")})

    assert json.loads(frame) == {"fragments": {"note": ["<p>One line</p>"]}}
