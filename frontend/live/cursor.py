"""A reader's place in the feed."""

from devices.core.feed import EVERYTHING
from devices.models import Change, FeedHead

MAX_BACKLOG = 200


class Cursor:
    def __init__(self) -> None:
        self._read: dict[str, int] = {}

    def advance(self) -> dict[str, set[str]]:
        """The topics that each stream has published since the last call."""
        heads = dict(FeedHead.objects.values_list("stream", "sequence"))
        news = {
            stream: _topics_between(stream, self._read.get(stream, 0), head)
            for stream, head in heads.items()
            if head != self._read.get(stream, 0)
        }
        self._read = heads
        return news


def _topics_between(stream: str, read: int, head: int) -> set[str]:
    """Everything, if the changes are too many, pruned, or undone by restoring a backup."""
    if not 0 < head - read <= MAX_BACKLOG:
        return {EVERYTHING}
    changes = Change.objects.filter(stream=stream, sequence__gt=read, sequence__lte=head)
    published = list(changes.values_list("topics", flat=True))
    return set().union(*published) if len(published) == head - read else {EVERYTHING}
