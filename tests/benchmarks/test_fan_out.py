"""What one change costs the server with 200 viewers, against one. Each is a user of their own."""

import asyncio
import itertools
import time
from contextlib import AsyncExitStack

import httpx
import psutil
from websockets.asyncio.client import connect

from tests.support import akri
from tests.support.control_plane import ControlPlane
from tests.support.fleet import instance
from tests.support.manifests import manifests
from tests.support.slotboard import Server

from .fleet import Fleet, scaled

VIEWERS = 200
CHANGES = 20
NODE = "node-00000"
_numbers = itertools.count(100_000)


def cpu_of(server):
    return sum(psutil.Process(server.pid).cpu_times()[:2])


def idle_rate(server, seconds=10):
    before = cpu_of(server)
    time.sleep(seconds)
    return (cpu_of(server) - before) / seconds


def new_session(server, name):
    server.api.post("users/", json={"name": name}).raise_for_status()
    server.api.post("grants/", json={"user": name, "role": "viewer"}).raise_for_status()
    link = server.api.post(f"users/{name}/sign-in-link/").json()["url"]
    return httpx.get(link, trust_env=False, timeout=60).cookies["slotboard_session"]


async def until_shown(socket, name):
    async with asyncio.timeout(60):
        while name not in await socket.recv():
            pass


async def cost_of_a_change(server, control_plane, path, sessions, idle):
    """CPU seconds from a new Akri Instance to the last viewer, less what an idle server spends."""
    async with AsyncExitStack() as stack:
        sockets = []
        for session in sessions:
            options = {"origin": server.url, "proxy": None, "max_size": None, "open_timeout": 60}
            headers = {"Cookie": f"slotboard_session={session}"}
            address = f"ws://127.0.0.1:{server.port}{path}"
            opening = connect(address, additional_headers=headers, **options)
            sockets.append(await stack.enter_async_context(opening))
            await sockets[-1].recv()

        cameras, before, began = [], cpu_of(server), time.monotonic()
        for name in (f"cam-{next(_numbers)}" for _ in range(CHANGES)):
            cameras.append(control_plane.create(instance(name, [NODE], namespace="default")))
            await asyncio.gather(*(until_shown(socket, name) for socket in sockets))
        spent = cpu_of(server) - before - idle * (time.monotonic() - began)
    for camera in cameras:
        control_plane.delete(camera)
    server.process.wait_for("no cameras", lambda: not server.results("slots/", source="akri"))
    return spent / CHANGES


def test_fan_out(figures):
    with ControlPlane() as control_plane:
        control_plane.apply([*manifests("agent"), *akri.crds()])
        Fleet(scaled(500), pods_per_node=20).load(control_plane)
        with Server(kubeconfig=control_plane.kubeconfig) as server:
            (cluster,) = server.wait_synced(timeout=600)
            sessions = [new_session(server, f"viewer-{number}") for number in range(VIEWERS)]
            idle = idle_rate(server)
            for name, path in {
                "a node's page": f"/live/nodes/{cluster['name']}/{NODE}/",
                "a node's slots": f"/api/v1/watch/slots/?node={NODE}",
                "all slots": "/api/v1/watch/slots/",
            }.items():
                one, many = (
                    asyncio.run(cost_of_a_change(server, control_plane, path, some, idle))
                    for some in (sessions[:1], sessions)
                )
                figures.ratio(f"{VIEWERS} viewers of {name}, CPU a change", many, one, at_most=5)
