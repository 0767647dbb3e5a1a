"""An hour of pages, API calls, sockets and simulations on the demo must not make it grow."""

import itertools
import statistics
import time

import httpx
import psutil
from websockets.sync.client import connect

from controlplane.api.urls import ROUTES
from frontend.navigation import TABS
from tests.benchmarks.fit_fleet import workload
from tests.support.slotboard import Server

SETTLED, END = 10, 60  # minutes
LISTS = [name for name, routes in ROUTES.items() if hasattr(routes, "listing")]


def test_memory_after_an_hour_is_that_after_ten_minutes():
    with Server(demo=True) as server, httpx.Client(base_url=server.url, trust_env=False) as browser:
        server.wait_synced()
        browser.get(server.sign_in_link)
        cookie = {"Cookie": f"slotboard_session={browser.cookies['slotboard_session']}"}
        options = {"origin": server.url, "additional_headers": cookie, "proxy": None}
        began, sizes = time.monotonic(), {}
        for turn in itertools.count():
            if (minute := int(time.monotonic() - began) // 60) >= END:
                break
            browser.get(TABS[turn % len(TABS)][1].path, timeout=60).raise_for_status()
            server.api.get(f"{LISTS[turn % len(LISTS)]}/").raise_for_status()
            if turn % 10 == 0:
                question = {"kind": "fit", "cluster": "demo-gpu", "pod": workload(turn % 7 + 1)}
                server.api.post("simulations/", json=question).raise_for_status()
                with connect(
                    f"ws://127.0.0.1:{server.port}/live/nodes/?q={turn}", **options
                ) as live:
                    live.recv(60)
            sizes.setdefault(minute, []).append(
                psutil.Process(server.pid).memory_info().rss / 2**20
            )
            time.sleep(1)

    medians = {minute: round(statistics.median(own)) for minute, own in sizes.items()}
    print(f"Resident MB by minute, in {turn} turns: {medians}")
    assert medians[END - 1] <= 1.1 * medians[SETTLED]
