import base64

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from devices.access import SYSTEM
from devices.core.jobs.queries import JOBS
from devices.errors import Invalid
from devices.fleet.queries.slots import SLOTS
from tests.support.fleet import GPU, Fleet, configuration, pod
from tests.support.listings import LISTINGS


def grow(name):
    other = Fleet(name)
    other.put(configuration("ipcam"), pod("broken", limits={"cpu": "lots"}))
    for node in ("gpu-a", "gpu-b"):
        other.add_node(node)
        other.run(pod(f"on-{node}", gpus=1), node, devices={GPU: ["gpu-1"]})


def test_pages_add_up_to_the_whole_list(busy):
    grow("second")
    grow("third")
    for listing in LISTINGS:
        rows, params = [], {"limit": "2"}
        while params.get("cursor", "") is not None:
            page = listing.page(SYSTEM, params)
            rows += page.results
            params["cursor"] = page.next
        assert rows == list(listing.each(SYSTEM)), listing.noun
        assert len(rows) >= 2


def test_a_deleted_row_does_not_shift_the_next_page(fleet):
    gone = fleet.add_node("a", {GPU: {f"gpu-{n}": 0 for n in range(2)}})
    fleet.add_node("b", {GPU: {f"gpu-{n}": 0 for n in (10, 9)}})
    first = SLOTS.page(SYSTEM, limit=2)
    fleet.delete(gone)

    second = SLOTS.page(SYSTEM, {"cursor": first.next})

    assert [slot.name for slot in second.results] == ["gpu-9", "gpu-10"]


def test_the_number_of_queries_does_not_grow_with_the_fleet(busy):
    def queries():
        counts = {}
        for listing in LISTINGS:
            with CaptureQueriesContext(connection) as made:
                listing.page(SYSTEM)
            counts[listing.noun] = len(made)
        return counts

    grow("second")
    before = queries()
    grow("third")

    assert queries() == before
    assert max(before.values()) <= 12


@pytest.mark.parametrize(
    "position", [b"{}", b'["a"]', b'["soon","a"]', b'[1,"a"]', rb'["2026-01-01","\u0000"]', b"\xff"]
)
def test_a_foreign_cursor_is_refused(db, position):
    with pytest.raises(Invalid, match="cursor"):
        JOBS.page(SYSTEM, {"cursor": base64.urlsafe_b64encode(position).decode()})
