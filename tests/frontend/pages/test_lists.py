import csv

import pytest

from devices.inventory.events import Heard, Kind, SourceState
from devices.models import NodeResource
from tests.support.fleet import GPU, Fleet, instance, node, pod

from .reading import device_page, read, row_names, states, words


def download(client, url):
    return list(csv.DictReader(client.get(url).getvalue().decode().splitlines()))


def test_the_overview_adds_up_each_model(busy, admin):
    row = read(admin, "/").select_one('tr[data-key="unknown"]')

    held, free, *_, total = (words(cell) for cell in row.select("td.number"))
    assert (held, free, total) == ("5", "3", "8")


def test_nodes_show_each_numa_nodes_fill(busy, admin):
    page = read(admin, "/nodes/?q=gpu")

    assert row_names(page) == ["gpu-a"]
    bars = page.select(".zone-bars .meter")
    assert [bar["aria-label"] for bar in bars] == ["1 of 2", "1 of 2"]


def test_nodes_sort_by_stranded_devices_with_unknown_last(fleet, admin):
    for name, stranded in {"a": None, "b": 0, "c": 3}.items():
        fleet.add_node(name)
        NodeResource.objects.filter(node__name=name).update(stranded=stranded)

    by_stranded = read(admin, "/nodes/").find("a", string="Stranded")["href"]
    page = read(admin, by_stranded)
    assert row_names(page) == ["c", "b", "a"]
    assert row_names(read(admin, page.select_one("[aria-sort] a")["href"])) == ["b", "c", "a"]


@pytest.mark.parametrize(
    "url", ["/workloads/?view=pods&sort={}phase", "/claims/?sort={}assumed", "/claims/?sort={}node"]
)
def test_descending_order_is_the_exact_reverse(busy, admin, url):
    ascending, descending = (row_names(read(admin, url.format(sign))) for sign in ("", "-"))

    assert len(set(ascending)) > 1
    assert descending == ascending[::-1]


def test_paging_keeps_the_filters_and_misses_nothing(fleet, admin):
    names = [f"edge-{n:02}" for n in range(65)]
    fleet.put(node("other"), *map(node, names))

    seen, url = [], "/nodes/?q=edge&sort=-name"
    while url:
        page = read(admin, url)
        seen += row_names(page)
        url = (page.select_one("a[rel=next]") or {}).get("href")

    assert seen == names[::-1]
    assert words(page.select_one(".pager span")) == "61\N{EN DASH}65 of 65"


def test_a_filter_that_only_the_url_sets_is_shown_in_the_bar(busy, admin):
    page = read(admin, "/devices/?pod=train-0")

    assert states(page, "data-slot") == {"gpu-2": "held"}
    assert page.select_one(".filters [name=pod]")["value"] == "train-0"


def test_the_cluster_picker_narrows_lists_and_follows_along(busy, admin):
    Fleet("edge").add_node("gateway")

    choice = read(admin, "/nodes/?q=ga").select_one(".topbar").find("a", string="edge")
    page = read(admin, choice["href"])

    assert row_names(page) == ["gateway"]
    assert page.select_one(".filters [name=q]")["value"] == "ga"
    assert page.select_one('.sidebar a[href="/devices/?cluster=edge"]')


def test_a_device_with_many_slots_gets_small_cells_and_a_count(fleet, admin):
    fleet.add_node("gw", {"akri.sh/bus-0000aa": {f"bus-0000aa-{n}": None for n in range(300)}})
    fleet.put(instance("bus-0000aa", ["gw"], capacity=300))

    page = read(admin, "/devices/?source=akri")

    assert len(page.select(".dense [data-slot]")) == 256
    assert "300 free" in words(page.main)
    assert "and 44 more" in words(page.main)
    assert len(read(admin, device_page("bus-0000aa") + "?page=2").select("[data-slot]")) == 44


def test_a_devices_page_leads_to_its_holder_and_its_node(busy, admin):
    slot = read(admin, device_page("gpu-2")).select_one("[data-slot=gpu-2]")

    assert [link["href"] for link in slot.select("a")] == [
        "/workloads/lab/research/train-0/",
        "/nodes/lab/gpu-a/#pod=research/train-0",
    ]
    assert slot.select_one("time")


def test_rejected_pods_of_one_owner_are_one_row(fleet, admin):
    status = {"status": {"phase": "Failed", "reason": "TopologyAffinityError"}}
    fleet.put(*(pod(f"job-{n}", gpus=4, owner=("Job", "job")) | status for n in range(400)))
    fleet.put(pod("plain"))

    page = read(admin, "/workloads/")

    assert row_names(page) == ["job"]
    assert "400 Failed 400 \N{MULTIPLICATION SIGN} TopologyAffinityError" in words(page.main)
    assert row_names(read(admin, "/workloads/?view=all")) == ["job", "plain"]
    pods = read(admin, page.select_one("tbody th a")["href"])
    assert words(pods.select_one(".pager span")).endswith("of 400")


def test_clusters_show_the_missing_rule_and_what_was_skipped(fleet, admin):
    rule = "Needs list and watch on instances.akri.sh."
    fleet.apply(Heard(Kind.INSTANCES, SourceState.FORBIDDEN, rule))
    fleet.put(pod("broken") | {"spec": {"containers": 7}})

    page = read(admin, "/clusters/")

    forbidden = page.select_one("tr[data-key=instances]")
    assert words(forbidden.select_one(".badge.fault")) == "forbidden"
    assert rule in words(forbidden)
    assert forbidden.select_one("time")
    assert "default/broken" in words(page.select_one("#problems"))


def test_among_several_clusters_the_troubled_come_first_and_unfolded(fleet, admin):
    Fleet("edge")
    fleet.disconnect()

    cards = read(admin, "/clusters/").select("section[data-key]")

    unfolded = [(card["data-key"], card.details.has_attr("open")) for card in cards]
    assert unfolded == [("lab", True), ("edge", False)]
    assert words(cards[1].summary) == f"Sources: {len(Kind)} watching"


def test_search_finds_a_device_by_its_serial_number(busy, admin):
    assert list(states(read(admin, "/search/?q=+sn-4471+"), "data-slot")) == [
        "cam-3fa2c1-0",
        "cam-3fa2c1-1",
    ]
    assert read(admin, "/search/suggestions/?q=sn-4471").a["href"] == device_page("cam-3fa2c1")


def test_an_export_follows_the_filters(busy, admin):
    link = read(admin, "/devices/?state=held").select_one("a[download]")["href"]

    rows = download(admin, link)

    assert [(row["slot"], row["namespace"], row["pod"], row["numa_nodes"]) for row in rows] == [
        ("gpu-0", "shop", "serve", "0"),
        ("gpu-2", "research", "train-0", "1"),
    ]


def test_an_export_leaves_unknown_counts_empty(busy, admin):
    busy.silence("gpu-a")

    rows = {row["name"]: row for row in download(admin, "/nodes.csv") if row["resource"] == GPU}

    assert (rows["gpu-a"]["free"], rows["gpu-a"]["stale"]) == ("", "true")
    assert rows["bare"]["free"] == "1"


def test_no_exported_cell_runs_as_a_formula(fleet, admin):
    ids = ["=1+1", "+1", "-1", "@SUM(A1)", '\t=HYPERLINK("x")']
    fleet.add_node("odd", {GPU: dict.fromkeys([*ids, 'a,"b"'], 0)})

    exported = {row["slot"] for row in download(admin, "/devices.csv")}

    assert exported == {'a,"b"', *(f"'{name}" for name in ids)}
