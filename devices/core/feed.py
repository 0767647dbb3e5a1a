"""Telling open pages and sockets what changed."""

import asyncio
import logging
import threading
from collections.abc import Iterable
from datetime import timedelta

from channels.layers import get_channel_layer
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from devices.models import Change, FeedHead

logger = logging.getLogger(__name__)

GROUP = "feed"
GLOBAL = "global"
EVERYTHING = "*"
MAX_TOPICS = 2000  # past this, starting afresh is cheaper for readers than catching up
KEPT_FOR = timedelta(minutes=10)

_waker_started = threading.Lock()
_unsent = threading.Event()


def stream_of(cluster_id: int | None) -> str:
    return GLOBAL if cluster_id is None else str(cluster_id)


def publish(cluster_id: int | None, topics: Iterable[str]) -> None:
    """Record a change. Call it last in the transaction that made the change.

    Raising the head locks it until commit, so changes commit in the order of their numbers.
    """
    names = sorted(set(topics))
    if not names:
        return
    if len(names) > MAX_TOPICS:
        names = [EVERYTHING]
    stream = stream_of(cluster_id)
    head = FeedHead.objects.filter(stream=stream)
    with transaction.atomic(savepoint=False):
        if not head.update(sequence=F("sequence") + 1):
            FeedHead.objects.get_or_create(stream=stream)
            head.update(sequence=F("sequence") + 1)
        Change.objects.create(stream=stream, sequence=head.get().sequence, topics=names)
        transaction.on_commit(_wake)


def _wake() -> None:
    if _waker_started.acquire(blocking=False):
        threading.Thread(target=_send_wakes, name="feed waker", daemon=True).start()
    _unsent.set()


def _send_wakes() -> None:
    """In one lasting loop, since the layer keeps a connection for each. No writer waits for it."""
    with asyncio.Runner() as runner:
        while _unsent.wait():
            _unsent.clear()
            try:
                runner.run(get_channel_layer().group_send(GROUP, {"type": "feed.wake"}))
            except Exception as error:  # Readers also poll, so they are only later without it.
                logger.warning("Could not wake the feed's readers: %s", error)


def prune() -> None:
    Change.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()
