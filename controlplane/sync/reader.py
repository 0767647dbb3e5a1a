"""Following one Kind: a paged list, then watches, through whatever goes wrong."""

import logging
import random
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace

from controlplane import kube
from controlplane.kube.errors import refusal
from controlplane.sync import wire
from controlplane.sync.endpoint import Discovery, Endpoint
from controlplane.sync.inbox import BATCH, Closed, Identified, Inbox
from controlplane.sync.resources import RESOURCES, UNIDENTIFIED
from devices.inventory.events import Changed, Heard, Kind, Listed, SourceState
from devices.inventory.scheduling import OPTIONAL_KINDS

logger = logging.getLogger(__name__)

PAGE_RETRIES = 3


@dataclass(frozen=True)
class Pace:
    """How long things take, in seconds."""

    turn: float = 300
    watch: int = 10  # the server ends each watch after this, which shows that it was alive
    grace: float = 7  # how late an answer may be before the connection counts as dead
    poll: float = 2  # between looks at an absent or forbidden resource
    retry: float = 0.25  # after a failure; it doubles
    longest_retry: float = 8
    longest_throttle: float = 120

    def of(self, kind: Kind) -> "Pace":
        """The many kinds that only predictions need are asked about less often.

        Their changes still come at once, and each is heard from well within SOURCE_TTL.
        """
        slow = 2 * self.watch
        return replace(self, watch=slow, poll=slow) if kind in OPTIONAL_KINDS else self


class Reader:
    """Runs in a thread of its own until the inbox closes, and never touches the database."""

    def __init__(
        self, discovery: Discovery, kind: Kind, cursor: str, inbox: Inbox, pace: Pace
    ) -> None:
        self.kind = kind
        self.state = SourceState.PENDING
        self._endpoint = Endpoint(discovery, RESOURCES[kind])
        self._cursor = cursor
        self._reached = ""  # by the watch that runs beside a long list
        self._discovery = discovery
        self._inbox = inbox
        self._pace = pace.of(kind)
        self._failures = 0  # since a watch last ended well
        self._watching = False
        self._caveat = ""

    def run(self) -> None:
        with suppress(Closed):
            while True:
                try:
                    self._follow()
                except kube.KubeError as error:
                    self._inbox.sleep(self._recover(error))
                except Closed:
                    raise
                except Exception:
                    self._inbox.sleep(0)  # Closing the client under a read may raise anything.
                    logger.exception("Reading %s failed", self.kind)
                    self._say(SourceState.FAILING, "An internal error; see Slotboard's log.")
                    self._inbox.sleep(self._pace.longest_retry)

    def _follow(self) -> None:
        self._watching = False
        resource = RESOURCES[self.kind]
        while self.state == SourceState.ABSENT and self._discovery.lacks(resource.group):
            self._say(SourceState.ABSENT, resource.absence())
            self._inbox.sleep(max(self._discovery.max_age, self._pace.poll))
        newest = self._endpoint.locate(self._pace.watch + self._pace.grace)
        self._identify()
        # After a restore from backup our cursor lies in the future, where a watch is silent.
        if self._cursor and resource.resumable and not _is_before(newest, self._cursor):
            self._watch(1)  # Short, to learn soon that we have caught up.
        else:
            self._list()
        while True:
            self._watch(self._pace.watch)

    def _identify(self) -> None:
        """Asked after every break, since another cluster may have taken over the address."""
        try:
            self._inbox.put(Identified(self._discovery.client.cluster_uid()), urgent=False)
            self._caveat = ""
        except (kube.Forbidden, kube.NotFound):
            self._caveat = UNIDENTIFIED if self.kind == Kind.NODES else ""

    def _list(self) -> None:
        self._cursor = self._reached = ""
        page, began, count, first = self._page(None), time.monotonic(), 0, True
        version = page.metadata.version
        with ExitStack() as watching:
            while token := page.metadata.next_page:
                self._say(SourceState.LISTING, _progress(count, page))
                self._inbox.put(Listed(self.kind, page.items or [], first, False, version))
                count, first = count + len(page.items or []), False
                if began and time.monotonic() - began > self._pace.watch:
                    watching.enter_context(self._watching_meanwhile(version))
                    began = 0
                page = self._page(token)
            self._inbox.put(Listed(self.kind, page.items or [], first, True, version))
        self._cursor = self._reached or version
        self._say(SourceState.WATCHING, self._caveat)

    @contextmanager
    def _watching_meanwhile(self, version: str) -> Iterator[None]:
        """A watch cache keeps about 75 seconds of changes, and a list may take minutes.

        The Observer lets these changes overrule later pages. They also mend a list whose pages
        are of several versions.
        """
        over = threading.Event()

        def watch() -> None:
            while not over.is_set():
                try:
                    for reached in self._events(self._reached or version, 1):
                        self._reached = reached
                except (Closed, kube.Gone):
                    return
                except Exception:  # The list's own requests will say what is wrong.
                    over.wait(self._pace.poll)

        watcher = threading.Thread(target=watch, name=f"watch {self.kind}", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()

    def _page(self, token: str | None) -> wire.Page:
        """Starting over would add to the load, and on a poor connection might never end."""
        failures = 0
        while True:
            try:
                return self._endpoint.page(BATCH, token, kube.READ_TIMEOUT)
            except kube.KubeError as error:
                throttled = isinstance(error, kube.Throttled)
                passing = isinstance(error, kube.Unreachable) or error.status >= 500
                failures += not throttled
                if not (token and (throttled or passing)) or failures > PAGE_RETRIES:
                    raise
                if isinstance(error, kube.Throttled):
                    self._inbox.sleep(self._throttle(error))
                else:
                    self._inbox.sleep(self._pace.retry)

    def _watch(self, seconds: int) -> None:
        self._watching = True
        for reached in self._events(self._cursor, seconds):
            self._cursor = reached
        self._failures = 0
        self._say(SourceState.WATCHING, self._caveat)

    def _events(self, cursor: str, seconds: int) -> Iterator[str]:
        """One watch. It passes each event on, and then yields the version that it has reached."""
        began = time.monotonic()
        with self._endpoint.watch(cursor, seconds, self._pace.grace) as lines:
            for line in lines:
                event = wire.decode(line, wire.WatchEvent)
                if event.type == "ERROR":
                    raise refusal(bytes(event.object))
                cursor = event.version or cursor
                if event.type in ("ADDED", "MODIFIED", "DELETED"):
                    self._inbox.put(
                        Changed(self.kind, event.object, event.type == "DELETED", cursor)
                    )
                yield cursor
        # A proxy that ends every watch at once must not make us spin.
        self._inbox.sleep(began + self._pace.retry - time.monotonic())

    def _recover(self, error: kube.KubeError) -> float:
        """Say what the error means for the source, and return how long to wait."""
        state, detail = self._endpoint.diagnose(error)
        if state == SourceState.ABSENT and self._cursor:
            # Absence deletes rows, and a server that is starting may not know its CRDs yet.
            self._cursor = ""
            return self._pace.poll
        if state != SourceState.FAILING:
            self._say(state, detail)
            return self._pace.poll

        self._failures += 1
        again = self._failures > 1
        # Where watches never get through, as behind a buffering proxy, lists keep us current.
        cut_off = self._watching and isinstance(error, kube.Unreachable)
        if isinstance(error, kube.Gone | kube.Garbled) or (cut_off and again):
            self._cursor = ""
        routine = self._watching or isinstance(error, kube.Gone | kube.Throttled)
        if not cut_off and (again or not routine):
            self._say(state, detail)
        if isinstance(error, kube.Throttled):
            return self._throttle(error)
        doubled = self._pace.retry * (1 << min(self._failures - 1, 10))
        return min(doubled, self._pace.longest_retry) * random.uniform(0.75, 1)

    def _throttle(self, error: kube.Throttled) -> float:
        return min(max(error.retry_after, self._pace.retry), self._pace.longest_throttle)

    def _say(self, state: SourceState, detail: str = "") -> None:
        self._inbox.put(Heard(self.kind, state, detail, self._cursor), urgent=state != self.state)
        self.state = state


def _progress(before: int, page: wire.Page) -> str:
    read, remaining = before + len(page.items or []), page.metadata.remaining
    return f"Read {read:,}" + (f" of about {read + remaining:,}." if remaining else " so far.")


def _is_before(version: str, other: str) -> bool:
    """Versions that are not numbers have no order."""
    numbers = version.isdecimal() and other.isdecimal()
    return numbers and (len(version), version) < (len(other), other)
