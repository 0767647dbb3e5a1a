import pytest

from devices.access import SYSTEM
from devices.models import Role
from devices.overview.queries import fleet_map
from tests.support import dra, gpus
from tests.support.fleet import pod
from tests.support.gpus import H100, LARGE, NVIDIA
from tests.support.teams import add_team, member_of


@pytest.fixture(autouse=True)
def racks(fleet):
    for name, rack in (("a", "r10"), ("b", "r2"), ("c", "r2")):
        gpus.add_whole(fleet, name, count=4, labels={"example.com/rack": rack}, agent=name != "c")
    gpus.add_mig(fleet)
    gpus.add_dra(fleet)
    add_team("ml")
    add_team("web")
    gpus.hold(fleet, "ml", "a", NVIDIA, "gpu-1", "gpu-2")
    gpus.hold(fleet, "web", "b", NVIDIA, "gpu-0")
    gpus.hold(fleet, "stray", "mig", LARGE, "MIG-large")
    fleet.run(pod("counted", namespace="ml", limits={NVIDIA: 3}), "c")
    dra.give(fleet, "job", dra.result("dra", "gpu-1"), namespace="web", node="dra")
    fleet.reports["b"]["devices"][3]["healthy"] = False
    fleet.publish("b")


def shades(api, **filters):
    return {g["value"]: g["shades"] for g in api.get("map/", filters).json()["groups"]}


def test_it_groups_by_rack_and_keeps_each_device_in_its_place(api):
    shown = api.get("map/").json()

    assert (shown["by"], [g["value"] for g in shown["groups"]]) == (
        "example.com/rack",
        ["r2", "r10", None],
    )
    (tile,) = shown["groups"][1]["tiles"]
    assert [cell["shade"] for cell in tile["cells"]] == ["free", "held", "held", "free"]
    assert shades(api, colour="team")["r2"] == {
        "team:ml": 3,
        "team:web": 1,
        "free": 3,
        "unhealthy": 1,
    }
    assert shades(api, by="cluster", model=H100, selector="!example.com/rack") == {
        "lab": {"held": 1, "free": 1}
    }


@pytest.mark.parametrize("colour", ["state", "team", "use", "health"])
@pytest.mark.parametrize("trouble", ["none", "silent agent", "out of reach"])
def test_a_summed_map_says_what_its_tiles_would(fleet, api, monkeypatch, colour, trouble):
    if trouble != "none":
        fleet.silence("a") if trouble == "silent agent" else fleet.disconnect()
    tiled = shades(api, colour=colour)
    monkeypatch.setattr(fleet_map, "MAX_TILES", 2)

    assert api.get("map/").json()["summed"]
    assert shades(api, colour=colour) == {k: pytest.approx(v, abs=0.005) for k, v in tiled.items()}
    assert trouble != "out of reach" or not any("free" in each for each in tiled.values())


@pytest.mark.parametrize("most_tiles", [2, 100])
def test_other_teams_have_no_name(api_as, monkeypatch, most_tiles):
    monkeypatch.setattr(fleet_map, "MAX_TILES", most_tiles)
    member = member_of(add_team("own"), Role.VIEWER, api_as)

    assert shades(member, colour="team")["r10"] == {"other_team": 2, "free": 2}


@pytest.mark.parametrize(
    "filters", [{"by": 'a"b'}, {"by": "a=b"}, {"colour": "red"}, {"selector": "=x"}]
)
def test_bad_choices_are_named(api, filters):
    assert list(api.get("map/", filters).json()["fields"]) == list(filters)


def test_a_summed_group_with_no_gpus_counts_its_devices(fleet, api, monkeypatch):
    monkeypatch.setattr(fleet_map, "MAX_TILES", 2)
    for name in ("nic-1", "nic-2"):
        fleet.add_node(
            name, {"example.com/vf": {"a": 0, "b": 1}}, labels={"example.com/rack": "net"}
        )
    gpus.hold(fleet, "ml", "nic-1", "example.com/vf", "a")

    assert shades(api)["net"] == {"held": 1, "free": 3}


def test_the_overview_of_a_large_fleet_has_its_gpus_by_pool(fleet, monkeypatch):
    monkeypatch.setattr(fleet_map, "MAX_TILES", 2)
    gpus.add_whole(fleet, "d", labels={"karpenter.sh/nodepool": "spot", "zone": "a"})
    fleet.add_node("plain", {}, labels={"zone": "a"})

    shown = fleet_map.fleet_map(SYSTEM, {}, brief=True)

    assert [(g.value, g.nodes) for g in shown.groups] == [
        ("", 5),
        ("karpenter.sh/nodepool=spot", 1),
    ]
    assert shown.groups[1].shades == {"free": 2}
