"""The limits on websockets, against `slotboard serve`."""

import asyncio
import resource
import socket
import time

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from tests.support import akri
from tests.support.fleet import instance, node
from tests.support.slotboard import Server
from tests.support.stand_in import NODES

from .limits import allow_many_files, names
from .measure import spent_by, wait_until_quiet


@pytest.fixture
def server(remote, tmp_path):
    """Its slots make a frame that is larger than the kernel's buffers."""
    remote.served[akri.CONFIGURATIONS] = {}
    remote.put(NODES, node("a"))
    for name in names(3, "bus-00000"):
        remote.put(akri.INSTANCES, instance(name, ["a"], capacity=4096))
    # It starts with the 1,024 open files that most shells and service managers allow.
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, allow_many_files()))
    with Server(kubeconfig=remote.kubeconfig(tmp_path)) as server:
        allow_many_files()
        server.wait_synced()
        wait_until_quiet(server)
        yield server


class Watchers(list):
    def __init__(self, server):
        self.server = server

    async def connect(self, query, **options):
        address = f"ws://127.0.0.1:{self.server.port}/api/v1/watch/slots/?{query}"
        headers = {"Authorization": f"Bearer {self.server.token}"}
        options |= {"proxy": None, "ping_interval": None, "open_timeout": 60}
        self.append(watcher := await connect(address, additional_headers=headers, **options))
        return watcher

    async def stall(self, query):
        """Connect, and read nothing."""
        narrow = socket.socket()
        narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        narrow.connect(("127.0.0.1", self.server.port))
        (await self.connect(query, sock=narrow, max_size=None)).transport.pause_reading()

    async def refusal(self, view):
        try:
            assert "snapshot" in await (await self.connect(f"node=n{view}")).recv()
        except InvalidStatus as refused:
            return refused.response.body.decode()

    async def grow_to(self, count):
        """On 498 views. Returns the server's CPU seconds."""
        before, _ = spent_by(self.server)
        while batch := range(len(self), min(len(self) + 50, count)):
            assert not any(await asyncio.gather(*(self.refusal(n % 498) for n in batch)))
        return spent_by(self.server)[0] - before

    async def replace_first(self, view):
        """With a new view, for which there is room once the server has dropped that watcher."""
        while await self.refusal(view):
            await asyncio.sleep(0.5)
        self.pop(0).transport.abort()
        return time.monotonic()


def test_websockets(figures, server, remote):
    """Websockets per process; Distinct views among them; Unanswered ping; Unread frame."""
    watchers = Watchers(server)

    async def drop_times():
        return [await watchers.replace_first(view) for view in (498, 499)]

    async def fill():
        pinged_from = time.monotonic()
        await watchers.stall("node=quiet")
        await watchers.stall("source=akri")
        unread_from = time.monotonic()
        remote.put(akri.INSTANCES, instance("cam-000000", ["a"]))

        views = await watchers.grow_to(500)
        assert "500 different views" in await watchers.refusal(498)
        dropping = asyncio.create_task(drop_times())
        early, middle, late = [await watchers.grow_to(count) for count in (1500, 4000, 5000)]
        unanswered, unread = await asyncio.wait_for(dropping, 90)
        await watchers.grow_to(5000)
        assert "5000 sockets" in await watchers.refusal(0)
        for watcher in watchers:
            watcher.transport.abort()

        spent = views + early + middle + late
        figures.value("Websockets per process: at 5,000, CPU seconds", spent, at_most=45)
        figures.ratio("The last 1,000 websockets, against an early 1,000", late, early, at_most=2)
        figures.value("The server with them, peak MB", spent_by(server)[1], at_most=600)
        figures.value("Unanswered ping, seconds", unanswered - pinged_from, at_least=40, at_most=50)
        figures.value("Unread frame, seconds", unread - unread_from, at_least=60, at_most=70)

    asyncio.run(fill())
