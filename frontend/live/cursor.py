"""A reader's place in the feed."""

import time

from django.utils import timezone

from devices.core.feed import EVERYTHING, stream_of
from devices.models import Change, FeedHead, SyncSource

MAX_BACKLOG = 200
LOOK_EVERY = 1.0  # seconds


class Cursor:
    def __init__(self) -> None:
        self._read: dict[str, int] = {}
        self._lapsed: set[tuple[int, str]] = set()
        self._looked_at = 0.0

    def advance(self) -> dict[str, set[str]]:
        """The topics that each stream has published since the last call."""
        heads = dict(FeedHead.objects.values_list("stream", "sequence"))
        news = {
            stream: _topics_between(stream, self._read.get(stream, 0), head)
            for stream, head in heads.items()
            if head != self._read.get(stream, 0)
        }
        self._read = heads
        return news | {stream_of(pk): {EVERYTHING} for pk in self._newly_lapsed()}

    def _newly_lapsed(self) -> set[int]:
        """A cluster goes stale with nothing in the feed when no worker syncs it."""
        if time.monotonic() - self._looked_at < LOOK_EVERY:
            return set()
        sources = SyncSource.objects.filter(SyncSource.lapsed(timezone.now()))
        before, self._lapsed = self._lapsed, set(sources.values_list("cluster", "kind"))
        self._looked_at = time.monotonic()
        return {cluster_id for cluster_id, _ in self._lapsed - before}


def _topics_between(stream: str, read: int, head: int) -> set[str]:
    """Everything, if the changes are too many, pruned, or undone by restoring a backup."""
    if not 0 < head - read <= MAX_BACKLOG:
        return {EVERYTHING}
    changes = Change.objects.filter(stream=stream, sequence__gt=read, sequence__lte=head)
    published = list(changes.values_list("topics", flat=True))
    return set().union(*published) if len(published) == head - read else {EVERYTHING}
