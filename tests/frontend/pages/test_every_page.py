"""What must hold on all of the inventory's pages."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from devices.inventory.events import Heard, Kind, SourceState
from devices.models import Cluster, Role
from tests.support.fleet import GPU, Fleet, configuration, instance, pod

from .reading import EXPORTS, LISTS, device_page, every_page, read, states, words

MARKUP = '<img src=x>"><script>x</script>'


def count_queries(client, url):
    with CaptureQueriesContext(connection) as queries:
        read(client, url)
    return len(queries)


def test_a_lists_queries_do_not_grow_with_the_fleet(busy, admin):
    before = {url: count_queries(admin, url) for url in LISTS}
    for n in range(12):
        busy.add_node(f"extra-{n}")
        busy.run(pod(f"a-{n}", gpus=1), f"extra-{n}", devices={GPU: ["gpu-1"]}, cpus=[2])
        busy.put(configuration(f"a{n}"), instance(f"a{n}-0000aa", [f"extra-{n}"]))

    assert {url: count_queries(admin, url) for url in LISTS} == before
    assert max(before.values()) <= 45, before  # A search reads seven lists.


def test_signing_in_is_needed(busy, client):
    for url in [*every_page(), *EXPORTS, "/search/suggestions/?q=a", "/search/resources/"]:
        assert client.get(url).headers["Location"].startswith("/sign-in/"), url


def test_another_teams_pods_are_never_named(busy, client_as):
    client = client_as(Role.VIEWER, cluster=busy.cluster, namespace="research")

    for url in [*every_page(), *EXPORTS, "/search/?q=shop", "/devices/?namespace=shop"]:
        response = client.get(url)
        assert response.status_code == 200, url
        assert b"shop/" not in response.getvalue(), url
        assert b"render" not in response.getvalue(), url

    node = read(client, "/nodes/lab/gpu-a/")
    assert words(node.select_one("[data-slot=gpu-0]")) == "gpu-0 another team"
    assert states(node, "data-cpu")["1"] == "held"
    assert words(node.select_one("[data-slot=gpu-2]")) == "gpu-2 train-0"
    read(client, "/workloads/lab/shop/serve/", 404)


def test_a_cluster_without_a_role_does_not_exist(busy, client_as):
    client = client_as(Role.VIEWER, cluster=Fleet("edge").cluster)

    for url in [*LISTS, *EXPORTS, "/search/resources/"]:
        content = client.get(url).getvalue()
        assert not any(name in content for name in (b"gpu-a", b"=lab", GPU.encode())), url
    read(client, "/nodes/lab/gpu-a/", 404)
    read(client, device_page("gpu-0"), 404)


def test_a_clusters_text_stays_text(busy, admin):
    busy.add_node("odd", {GPU: {MARKUP: 0}}, labels={"items": MARKUP})
    busy.run(pod("a", gpus=1, owner=("Job", MARKUP)), "odd", devices={GPU: [MARKUP]})
    busy.put(
        configuration("odd", handler=MARKUP, details=MARKUP),
        instance("odd-0000aa", [MARKUP, "a/b"], properties={MARKUP: MARKUP}),
    )
    busy.apply(Heard(Kind.LEASES, SourceState.FAILING, MARKUP))
    showing = ["/nodes/lab/odd/?tab=settings", "/configurations/", "/clusters/", "/workloads/"]
    showing += [device_page(MARKUP), device_page("odd-0000aa"), f"/search/?q={MARKUP}"]

    for url in [*every_page(), *showing, "/nodes/lab/odd/", f"/nodes/?cluster={MARKUP}"]:
        page = read(admin, url)
        assert not page.select("body script, img[src=x], [style], style"), url
        assert url not in showing or MARKUP in words(page.main), url


def test_nothing_is_free_in_a_cluster_out_of_reach(busy, admin):
    busy.disconnect()

    for url in every_page():
        page = read(admin, url)
        assert not page.select("[data-state=free]"), url
        assert "search" in url or "lab stale, seen" in words(page.select_one(".topbar")), url
    node = read(admin, "/nodes/lab/gpu-a/")
    assert states(node.select_one(".numa-map.stale"), "data-slot")["gpu-2"] == "held"
    assert node.select_one(".notice time")


def test_only_a_demo_is_labelled_as_one(busy, admin, client):
    assert not read(admin, "/").select(".demo-label")
    Cluster.objects.update(demo=True)

    assert all(read(admin, url).select(".demo-label") for url in every_page())
    assert read(admin, "/no-such-page/", 404).select(".demo-label")
    assert "Demo" in words(read(client, "/sign-in/"))


def test_every_api_call_that_a_page_offers_works(busy, admin, api):
    for url in every_page():
        address = re.search(r"http://[^\s']+", read(admin, url).select_one("#api-call code").text)[
            0
        ]
        assert api.get(address.partition("/api/v1/")[2]).status_code == 200, address


def test_every_link_leads_somewhere(busy, admin):
    pages = [read(admin, url) for url in every_page()]
    links = {link["href"].partition("#")[0] for page in pages for link in page.select("main a")}

    for link in links - {""}:
        if "sort=" not in link:
            assert admin.get(link).status_code in (200, 302), link


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("page=0&view=nonsense", 200),
        (f"page={'9' * 5000}", 200),
        ("page=99999999999999999999", 200),
        ("page=-1", 200),
        (f"cluster={'x' * 600}", 400),
        ("q=%00", 400),
    ],
    ids=lambda value: str(value)[:20],
)
def test_odd_addresses_get_a_page_or_a_reason(busy, admin, query, status):
    for path in ("/", "/nodes/", "/devices/", "/workloads/", "/configurations/", "/clusters/"):
        read(admin, f"{path}?{query}", status)


def test_empty_pages_say_what_to_do(db, admin, client_as):
    lists = [url for url in LISTS if "search" not in url]
    assert all("slotboard serve" in words(read(admin, url).main) for url in lists)
    assert "no role yet" in words(read(client_as(None), "/").main)

    Fleet()
    assert "slotboard manifests agent" in words(read(admin, "/devices/").main)
    assert "once Akri is installed" in words(read(admin, "/configurations/").main)
    assert "Clear the filters" in words(read(admin, "/nodes/?q=x").main)
    assert "no cluster named gone" in words(read(admin, "/nodes/?cluster=gone").main)
