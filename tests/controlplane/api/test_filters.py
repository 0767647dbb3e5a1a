"""Filters take what rows show, and refuse what they do not know."""

from datetime import UTC, datetime, timedelta

import pytest

from devices import models
from devices.core.times import read_time, zone_named
from tests.support.fleet import GPU, configuration, instance, pod

BERLIN = zone_named("europe/berlin")
LONG_ID = "GPU-6f1c2a9e-1111-2222-3333-0123456789ab"


def names(api, address, field="name"):
    answer = api.get(address)
    assert answer.status_code == 200, answer.content
    return [row[field] for row in answer.json()["results"]]


@pytest.mark.parametrize(
    "route", ["nodes/", "overview/", "search/", "device-hours/", "bindings/export/", "audit/"]
)
def test_an_unknown_parameter_is_refused(api, fleet, route):
    answer = api.get(f"{route}?label=x")

    assert (answer.status_code, list(answer.json()["fields"])) == (400, ["label"])


def test_a_misspelt_nested_field_is_refused(api, fleet):
    workload = {"kind": "Deployment", "name": "arm", "contianer": "app"}
    binding = {"name": "b", "cluster": "lab", "namespace": "default", "workload": workload}
    binding["roles"] = {"left": {"device": "cam-1", "devise": "cam-2"}}
    team = {"name": "t", "namespaces": [{"cluster": "lab", "name": "a", "nmae": "b"}]}

    assert list(api.post("bindings/", binding).json()["fields"]) == [
        "roles.left.devise",
        "workload.contianer",
    ]
    assert list(api.post("teams/", team).json()["fields"]) == ["namespaces.0.nmae"]


@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("2026-07-01 14:30", "2026-07-01T12:30"),
        (" 2026-07-01t14:30z ", "2026-07-01T14:30"),
        ("2026-07-01T14:30:00 03:00", "2026-07-01T11:30"),
        ("2026-07-01 14:30:00 UTC", "2026-07-01T14:30"),
        ("2026-07-01 14:30:00 +04", "2026-07-01T10:30"),
        ("2026-07-01", "2026-06-30T22:00"),
        ("2026-10-25 02:30:00 CEST", "2026-10-25T00:30"),
        ("2026-10-25 02:30:00 CET", "2026-10-25T01:30"),
    ],
)
def test_times_are_read_as_people_type_them(text, utc):
    assert read_time(text, BERLIN) == datetime.fromisoformat(utc).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2026-10-25 02:30", "came twice"),
        ("2026-03-29 02:30", "never came"),
        ("2026-07-01 14:30 PST", "not on PST"),
        ("01/07/2026", "such as"),
    ],
)
def test_an_ambiguous_time_names_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        read_time(text, BERLIN)


def test_filters_take_what_rows_show(api, fleet):
    fleet.add_node("gpu-a", {GPU: {LONG_ID: 0, "gpu-1": 0}})
    fleet.run(pod("train", namespace="vision", gpus=1), "gpu-a", devices={GPU: [LONG_ID]})
    fleet.run(pod("train", namespace="speech", gpus=1), "gpu-a", devices={GPU: ["gpu-1"]})
    fleet.put(configuration("cam"), instance("cam-1", ["gpu-a"]))
    (gpu,) = names(api, f"devices/?name={LONG_ID}", "id")
    assert api.patch(f"devices/{gpu}/", {"alias": "Left Card", "note": ""}).status_code == 200
    api.post("teams/", {"name": "vision", "namespaces": [{"cluster": "lab", "name": "vision"}]})

    for route in (
        "slots/?pod=vision/train",
        "devices/?pod=Vision/train",
        "slots/?state=Held&device=left card",
    ):
        assert names(api, route) == [LONG_ID]
    for slot in (LONG_ID, "GPU-6f1c…789ab", "left card"):
        assert names(api, f"holdings/?slot={slot}", "slot") == [LONG_ID]
    assert names(api, "holdings/?pod=vision/train&node=GPU-A", "slot") == [LONG_ID]
    assert names(api, f"pods/?q={LONG_ID}", "namespace") == ["vision"]
    assert names(api, "pods/?name=vision/train", "namespace") == ["vision"]
    assert names(api, "charges/?team=Vision") == ["train"]
    assert names(api, "configurations/?q=akri.sh/cam") == ["cam"]
    assert names(api, "devices/?q=akri.sh/cam") == ["cam-1"]


def test_findings_are_found_by_their_title_and_by_a_note_in_any_case(api, fleet):
    models.Finding.objects.create(
        id="f",
        cluster=fleet.cluster,
        kind="double_use",
        subject="s",
        severity=3,
        evidence={},
        note="Überhitzt",
        opened_at=datetime.now(UTC),
    )

    for query in ("kind=Double use", "q=Überhitzt", "q=ÜBERHITZT", "acknowledged=No"):
        assert names(api, f"findings/?{query}", "id") == ["f"]


def test_a_holding_is_found_at_its_own_shown_times_and_never_in_the_future(api, fleet):
    fleet.add_node("a")
    fleet.run(pod("train", gpus=1), "a", devices={GPU: ["gpu-0"]})
    since = datetime(2026, 7, 1, 12, 30, 7, 600_000, UTC)
    models.Holding.objects.update(since=since)

    assert names(api, "holdings/?at=2026-07-01 14:30:07&tz=Europe/Berlin", "slot") == ["gpu-0"]
    assert names(api, "holdings/?at=2026-07-01 14:30:06&tz=Europe/Berlin", "slot") == []
    tomorrow = f"{datetime.now(UTC) + timedelta(days=1):%F %T}"
    assert "has not come yet" in api.get(f"holdings/?at={tomorrow}").json()["fields"]["at"][0]


def test_only_other_pods_placement_strands_devices(api, fleet):
    for name in ("idle", "packed", "scattered"):
        fleet.add_node(name)
    fleet.run(pod("pair", gpus=2), "packed", devices={GPU: ["gpu-0", "gpu-1"]})
    for n in (0, 2):
        fleet.run(pod(f"one-{n}", gpus=1), "scattered", devices={GPU: [f"gpu-{n}"]})

    totals = {row["resource"]: row["stranded"] for row in api.get("overview/").json()["resources"]}

    assert totals == {GPU: 1, "pinned-cpus": 0}
    assert names(api, "nodes/?stranded=true") == ["scattered"]
    assert names(api, "nodes/?stranded=true&resource=pinned-cpus") == []


def test_a_slot_that_another_node_has_booked_is_not_free_here(api, fleet):
    camera = {"akri.sh/cam-1": {"cam-1-0": None, "cam-1-1": None}}
    fleet.add_node("a", camera)
    fleet.add_node("b", camera)
    fleet.put(instance("cam-1", ["a", "b"], {"cam-1-0": "a"}, capacity=2))

    counts = names(api, "nodes/?name=b", "resources")[0]["akri.sh/cam-1"]

    assert (counts["free"], counts["largest_request"]) == (1, 1)


def test_a_name_with_its_namespace_never_overrides_the_namespace_filter(api, fleet):
    fleet.add_node("a")
    fleet.run(pod("train", namespace="vision", gpus=1), "a", devices={GPU: ["gpu-0"]})

    assert names(api, "pods/?name=vision/train&namespace=Vision") == ["train"]
    for query in ("name=vision/train&namespace=speech", "name=vision/", "name=/train"):
        answer = api.get(f"pods/?{query}")
        assert (answer.status_code, list(answer.json().get("fields", ()))) == (400, ["name"])


def test_pinned_cpus_are_found_as_rows_show_them(api, fleet):
    fleet.add_node("a")
    fleet.run(pod("train", limits={"cpu": 2, "memory": "1Gi"}), "a", cpus=[8, 9])

    assert names(api, "nodes/?resource=pinned CPUs") == ["a"]
    assert names(api, "holdings/?cpu=cpus 8-9", "slot") == ["cpus 8-9"]
    assert api.get("holdings/?since=2026-02-01&until=2026-01-01").status_code == 400
