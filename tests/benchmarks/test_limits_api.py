"""The limits on what people send to the API."""

import json
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from django.utils import timezone

from devices.models import Device, DeviceLabel, Rate
from tests.devices.configurations.test_fleets import add_robot
from tests.support.bindings import LEFT, body, camera, pod_of
from tests.support.fleet import GPU, Fleet, node, pod
from tests.support.stand_in import kubeconfig
from tests.support.teams import add_team

from .limits import (
    LONGEST_REFUSAL,
    MIB,
    Limit,
    capped,
    commented,
    each_of,
    names,
    refusal_in,
    resources,
)

NOWHERE = "https://cluster.invalid"  # It is stored, and never called.
KUBECONFIG = yaml.safe_dump(kubeconfig(NOWHERE))
LENT_FROM = datetime(2100, 1, 1, tzinfo=UTC)


@pytest.fixture(autouse=True)
def ml(robot, api):
    api.get("teams/")  # The first request imports the views.
    return add_team("ml", {GPU: 10**9})


def team(api, **fields):
    return refusal_in(api.post("teams/", {"name": "web"} | fields))


def namespaces(api, count):
    return team(api, namespaces=[{"cluster": "lab", "name": name} for name in names(count)])


def padded_body(api, size):
    return refusal_in(api.post("teams/", '{"name": "web"}'.ljust(size)))


def cluster(api, text=KUBECONFIG, **fields):
    return refusal_in(api.post("clusters/", {"kubeconfig": text} | fields))


def prometheus_labels(api, count):
    source = {"url": NOWHERE, "labels": dict.fromkeys(names(count), "a")}
    return refusal_in(api.put("prometheus/lab/", source))


def nodes(api, **filters):
    return refusal_in(api.get("nodes/", filters))


def long_selector(api, length):
    return nodes(api, selector=f"a in ({','.join(names(800))}".ljust(length - 1) + ")")


def token(api, **fields):
    return refusal_in(api.post("tokens/", {"name": "ci"} | fields))


def group_name(api, length):
    return refusal_in(api.post("grants/", {"group": "g" * length, "role": "viewer"}))


def reservation(api, **fields):
    usual = {"team": "ml", "key": "nightly", "resources": {GPU: 1}, "ttl_seconds": 60}
    return refusal_in(api.post("reservations/", usual | fields))


def loan(api, days=1, **fields):
    span = {"since": LENT_FROM, "until": LENT_FROM + timedelta(days)}
    return refusal_in(
        api.post("loans/", {"team": "ml", "resource": GPU, "amount": 1} | span | fields)
    )


def label(api, **fields):
    return refusal_in(api.patch(f"devices/{Device.objects.get(name=LEFT).pk}/", fields))


def ticket(api, length):
    link = "https://tickets.example.com/".ljust(length, "1")
    record = {"device": LEFT, "state": "suspect", "ticket": link}
    return refusal_in(api.post("service-records/", record))


def fit(api, **fields):
    return refusal_in(api.post("simulations/", {"kind": "fit", "pod": pod("p", gpus=1)} | fields))


def nested_body(api, depth):
    """The body and the pod are two of the levels."""
    extra = json.loads("[" * (depth - 2) + "0" + "]" * (depth - 2))
    return fit(api, pod=pod("p", gpus=1) | {"extra": extra})


def entries(api, count):
    """Every such list has a lower limit of its own, which is checked next."""
    said = namespaces(api, count)
    return "" if "2,000" in said else said


def faults(api, count):
    said = team(api, namespaces=[{"cluster": "lab"}] * count)
    assert len(json.loads(said)["fields"]) == 20, said
    return said if " more." in said else ""


@each_of(
    Limit("Its nesting", 64, nested_body, "64", far=500),
    Limit("Entries in a list or map", 5000, entries, "5,000", far=40_000),
    Limit("Faults listed in an error", 20, faults, " more.", far=5000),
    Limit(
        "Uploaded kubeconfig", MIB, lambda api, n: cluster(api, commented(KUBECONFIG, n)), "1 MiB"
    ),
    Limit("Cluster name", 100, lambda api, n: cluster(api, name="c" * n), "100", far=MIB),
    Limit("Prometheus labels", 10, prometheus_labels, "up to 10,", far=5000),
    Limit("Request body", 2 * MIB, padded_body, "2 MiB", far=32 * MIB),
    Limit("Filter value", 500, lambda api, n: nodes(api, q="x" * n), "500", far=60_000),
    Limit("Search words", 10, lambda api, n: nodes(api, q=" ".join(names(n))), "10 words"),
    Limit("Label selector", 4096, long_selector, "4096", far=60_000),
    Limit("Selector terms", 20, lambda api, n: nodes(api, selector=",".join(names(n))), "20 terms"),
    Limit("Token lifetime", 3650, lambda api, n: token(api, expires_in_days=n), "3650"),
    Limit("Group name", 255, group_name, "255", far=MIB),
    Limit("Replicas per fit", 10**6, lambda api, n: fit(api, replicas=n), "1000000"),
    Limit("Limits per team", 200, lambda api, n: team(api, limits=resources(n)), "200", far=5000),
    Limit("Namespaces per team", 2000, namespaces, "2,000", far=5000),
    Limit("Limit amount", 10**9, lambda api, n: team(api, limits={GPU: n}), "1,000,000,000"),
    Limit("Reserved amount", 10**9, lambda api, n: reservation(api, resources={GPU: n}), "1,000,"),
    Limit("Reservation key", 253, lambda api, n: reservation(api, key="k" * n), "253", far=MIB),
    Limit(
        "Reservation lifetime", 30 * 86400, lambda api, n: reservation(api, ttl_seconds=n), "2,592"
    ),
    Limit("Loan length", 366, loan, "366"),
    Limit("Note of a loan", 2000, lambda api, n: loan(api, note="n" * n), "2,000", far=MIB),
    Limit("Alias", 100, lambda api, n: label(api, alias="a" * n), "100", far=MIB),
    Limit("Note", 2000, lambda api, n: label(api, note="n" * n), "2,000", far=MIB),
    Limit("Ticket link", 500, ticket, "500", far=MIB),
)
def test_one_request(figures, api, limit):
    limit.check(figures, api)


def level(api, number):
    return team(api, name=f"t{number}", parent=f"t{number - 1}" if number else None)


@pytest.mark.parametrize(
    ("row", "room", "add", "refusal"),
    [
        ("Unfinished jobs per user", 100, lambda api, _: fit(api), "100 unfinished jobs"),
        # The client has one already.
        ("Tokens per user", 99, lambda api, n: token(api, name=f"t{n}"), "100 tokens"),
        ("Levels of teams", 8, level, "8 levels"),
        ("Loans of a team", 100, lambda api, _: loan(api), "100 loans"),
    ],
)
def test_one_more_than_there_is_room_for(figures, api, row, room, add, refusal):
    with capped(figures, f"{row}: filled, and refused", seconds=10):
        assert not any(add(api, number) for number in range(room))
        assert refusal in add(api, room)


def test_rates(figures, api):
    since = timezone.now()
    Rate.objects.bulk_create(Rate(model=name, per_hour="1", since=since) for name in names(1999))

    def rate(model, price):
        return refusal_in(
            api.post("rates/", {"model": model, "per_hour": price, "since": since.isoformat()})
        )

    with capped(figures, "Rates: at 2,000, and refused"):
        assert not rate("last", "1")
        assert "2,000 rates" in rate("further", "1")
        assert not rate("last", "2")
        assert len(api.results("rates/", limit=1000)) == 2000


def test_results_per_page(figures, api, robot):
    robot.put(*map(node, names(1000)))
    with capped(figures, "Results per page: at 1,000, and past it"):
        for limit in 1000, 1001, 10**9:
            page = api.get("nodes/", {"limit": limit}).json()
            assert (len(page["results"]), bool(page["next"])) == (1000, True)


def test_the_map(figures, api, robot):
    def drawn(count):
        robot.put(*(node(name, labels={"rack": name}) for name in names(count)))
        shown = api.get("map/", {"by": "rack", "selector": "rack"}).json()
        return shown["summed"], len(shown["groups"]), shown["more_groups"]

    with capped(figures, "The map: at 250 nodes and 300 groups, and past them", seconds=10):
        assert drawn(250) == (False, 250, 0)
        assert drawn(251) == (True, 251, 0)
        assert drawn(300) == (True, 300, 0)
        assert drawn(301) == (True, 300, 1)


def test_roles_per_binding(figures, api, robot):
    cameras = [f"cam-{number:06}" for number in range(33)]
    robot.put(*(camera(name, 10 + port) for port, name in enumerate(cameras)))

    def bind(count):
        roles = {role: {"device": cameras[n % 33]} for n, role in enumerate(names(count))}
        return refusal_in(api.post("bindings/", body(roles)))

    Limit("Roles per binding", 32, bind, "32", far=5000).check(figures)


@pytest.mark.parametrize(
    ("path", "field", "value"),
    [
        ("teams/", "namespaces", lambda: [{}] * 500_000),
        ("teams/", "limits", lambda: dict.fromkeys(names(130_000), "")),
        ("bindings/", "roles", lambda: dict.fromkeys(names(130_000), 0)),
        ("bindings/fleet/", "clusters", lambda: [""] * 500_000),
        ("configurations/", "discovery_properties", lambda: [0] * 600_000),
        ("teams/", "namespaces", lambda: [{}] * 5000),
        ("files/apply/", "files", lambda: [{}] * 200_000),
        ("files/apply/", "files", lambda: [{}] * 10_000_000),
    ],
)
def test_a_body_full_of_faults(figures, api, path, field, value):
    text = json.dumps({field: value()})
    with capped(figures, f"{len(text) / MIB:.0f} MiB of faults in {field}", seconds=3):
        assert 0 < len(refusal_in(api.post(path, text))) < LONGEST_REFUSAL


def imported(api, text):
    return refusal_in(api.post("bindings/import/", text, "application/yaml"))


def alias(key, **fields):
    return json.dumps(
        {"kind": "DeviceAlias", "cluster": "lab", "source": "akri", "key": key} | fields
    )


def large_import(api, size):
    text = "\n---\n".join(alias(key, note="n" * 2000) for key in names(31_500, "akri/cam-"))
    refusal = imported(api, commented(text, size))
    assert refusal or DeviceLabel.objects.count() == 31_500
    return refusal


def many_files(api, count):
    files = [{"name": key, "text": alias(key, note="a")} for key in names(count, "akri/cam-")]
    refusal = refusal_in(api.post("files/apply/", {"files": files}))
    assert refusal or DeviceLabel.objects.count() == count
    return refusal


def after_another(api, document):
    """Its neighbours must not count towards a document's limits."""
    others = "\n---\n".join(alias(key, note="a") for key in names(100, "akri/door-"))
    return imported(api, f"{others}\n{document}---\n{alias('akri/last', note='a')}")


def large_document(api, size):
    return after_another(api, commented(f"---\n{alias('akri/cam', note='a')}", size - 1) + "\n")


def long_document(api, count):
    """A list of aliases, each of 11 values with its keys: 22,727 make 249,998."""
    listed = "".join(f"- {alias(key, note='a')}\n" for key in names(count, "akri/cam-"))
    return after_another(api, f"---\n{listed}")


def test_values_in_the_request_of_an_apply(figures, api):
    def applied(listed):
        files = [{"name": "a", "text": alias("akri/cam", note="a")}]
        asked = {"files": files, "prune": True, "listed": names(listed)}
        return refusal_in(api.post("files/apply/", asked))

    with capped(figures, "Values in its request: at 250,000, and refused", seconds=10):
        assert "250,000 values" in applied(250_001 - 3 - 3)  # its fields, and the file
        assert not applied(250_000 - 3 - 3)


@each_of(
    Limit("One document in them", 4 * MIB, large_document, "4 MiB", far=60 * MIB, mib=768),
    Limit("Its values", 22_727, long_document, "250,000 values", seconds=20),
    Limit("Import", 64 * MIB, large_import, "64 MiB", seconds=60, mib=768),
    Limit("Files of one apply", 5000, many_files, "5,000", far=50_000, seconds=15),
)
def test_files(figures, api, limit):
    limit.check(figures, api)


def test_faults_of_an_import(figures, api):
    text = "\n---\n".join(alias(key, alias="a" * 101) for key in names(10_000, "akri/cam-"))
    with capped(figures, "An import with 10,000 faults"):
        refusal = imported(api, text)
    assert "And 9,980 more." in refusal and len(refusal) < LONGEST_REFUSAL


def test_new_bindings_in_an_import(figures, api, robot):
    robot.put(*map(pod_of, names(501)))

    def bind(count):
        bindings = (
            body({"left": {"configuration": "cam"}}, workload=name) for name in names(count)
        )
        return imported(api, yaml.safe_dump_all({"kind": "DeviceBinding"} | b for b in bindings))

    with capped(figures, "New bindings in an import: refused, and at 500", seconds=40):
        assert "at most 500" in bind(501)
        assert not bind(500)
    assert len(api.results("bindings/", limit=1000)) == 500


def test_a_fleet_binding(figures, api):
    for name in names(50):
        left, _ = add_robot(site := Fleet(name), "a", "1-1", "1-2")
        site.run(pod_of(), "a")
    asked = body({"left": {"device": left}}, cluster="n0", node_selector="model=picker")

    def plan(**fields):
        return refusal_in(api.post("bindings/fleet/?dry_run=true", asked | fields))

    def named(length):
        return plan(prefix="c" * (length - len("-left")))

    Limit("Clusters of a binding", 50, lambda n: plan(clusters=names(n)), "50").check(figures)
    Limit("Configuration name", 51, named, "up to 51").check(figures)
