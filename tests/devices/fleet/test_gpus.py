"""One GPU is one GPU, whoever offers it and however it is divided."""

import pytest

from devices.sources.gpus import of_resource
from tests.support import dra, gpus
from tests.support.fleet import node
from tests.support.gpus import A100, H100, L4, LARGE, NVIDIA, SHARED, SMALL
from tests.support.teams import add_team

PRODUCT, GKE = f"{NVIDIA}.product", "cloud.google.com/gke-"


@pytest.mark.parametrize(
    ("resource", "labels", "expected"),
    [
        (NVIDIA, {}, ("unknown", 1)),
        (NVIDIA, {PRODUCT: f"{A100}-MIG-2g.10gb"}, (A100, 2 / 7)),
        (NVIDIA, {PRODUCT: f"{L4}-SHARED", f"{NVIDIA}.replicas": "10"}, (L4, 0.1)),
        (NVIDIA, {PRODUCT: L4, f"{NVIDIA}.replicas": "0"}, (L4, 1)),
        ("nvidia.com/mig-2g.12gb", {PRODUCT: "NVIDIA-A30"}, ("NVIDIA-A30", 0.5)),
        ("nvidia.com/mig-1c.3g.20gb", {PRODUCT: A100}, (A100, 1 / 7)),
        (f"{SMALL}.shared", {PRODUCT: A100, f"{SMALL}.replicas": "2"}, (A100, 1 / 14)),
        (
            NVIDIA,
            {f"{GKE}accelerator": "nvidia-l4", f"{GKE}max-shared-clients-per-gpu": "4"},
            ("nvidia-l4", 0.25),
        ),
        ("amd.com/gpu", {"amd.com/gpu.product-name": "MI300X", PRODUCT: L4}, ("MI300X", 1)),
        ("nvidia.com/rdma", {PRODUCT: L4}, None),
        ("nvidia.com/gpumem", {PRODUCT: L4}, None),
    ],
)
def test_one_unit_of_a_resource(resource, labels, expected):
    assert of_resource(resource, labels) == expected


def totals(api):
    rows = api.get("overview/").json()["gpus"]
    return {row["model"]: (row["total"], row["held"], row["free"]) for row in rows}


@pytest.fixture
def mixed(fleet):
    for add in (gpus.add_whole, gpus.add_mig, gpus.add_shared, gpus.add_dra):
        add(fleet)
    add_team("ml")
    gpus.hold(fleet, "ml", "h100", NVIDIA, "gpu-0")
    gpus.hold(fleet, "ml", "mig", LARGE, "MIG-large")
    gpus.hold(fleet, "other", "shared", SHARED, "GPU-a::0")
    dra.give(fleet, "job", dra.result("dra", "gpu-1"), namespace="ml", node="dra")
    return fleet


def test_plugins_and_drivers_add_up_by_model(mixed, api):
    assert totals(api) == {H100: (4, 2, 2), A100: (1, 0.429, 0.571), L4: (1, 0.25, 0.75)}
    assert api.results("teams/ml/gpus/") == [
        {"model": A100, "gpus": 0.429},
        {"model": H100, "gpus": 2},
    ]

    mixed.disconnect()

    assert totals(api)[H100] == (4, 2, None)


def test_lists_take_a_model_as_people_write_it(mixed, api):
    def names(route):
        return [row["name"] for row in api.results(route, model=" nvidia h100 80GB hbm3 ")]

    assert names("nodes/") == ["dra", "h100"]
    assert len(names("devices/")) == 4
    assert names("workloads/") == names("pods/") == ["job", "train-h100"]
    assert [row["gpus"] for row in api.results("workloads/", model=L4)] == [{L4: 0.25}]


def test_metrics_have_the_model_and_the_team(mixed, client):
    lines = client.get("/metrics", headers={"Host": "localhost"}).content.decode().splitlines()

    assert f'slotboard_gpu_capacity{{cluster="lab",model="{H100}"}} 4.0' in lines
    assert f'slotboard_team_gpus{{cluster="lab",model="{H100}",team="ml"}} 2.0' in lines
    assert f'slotboard_team_gpus{{cluster="lab",model="{L4}",team=""}} 0.25' in lines


def test_a_gpu_that_is_offered_whole_and_in_parts_counts_once(fleet, api):
    named = {"productName": "NVIDIA A100-SXM4-40GB"}
    parts = [
        dra.device(f"mig-{n}", named | {"parentUUID": "GPU-a", "profile": "3g.20gb"})
        for n in (0, 1)
    ]
    offers = [dra.device("gpu-0", named | {"uuid": "GPU-a"}), *parts]
    fleet.put(node("n1"), dra.resource_slice("n1", offers))

    dra.give(fleet, "job", dra.result("n1", "mig-0"))

    assert totals(api) == {A100: (1, 0.429, 0.571)}


def test_a_share_of_a_dra_gpu_is_its_part_of_the_capacity(fleet, api):
    offer = dra.device("gpu-0", capacity={"memory": "80Gi"}, allowMultipleAllocations=True)
    fleet.put(node("n1"), dra.resource_slice("n1", [offer]))

    dra.give(
        fleet, "job", dra.result("n1", "gpu-0", shareID="a", consumedCapacity={"memory": "20Gi"})
    )

    assert totals(api) == {"unknown": (1, 0.25, 0.75)}
    assert api.results("pods/")[0]["gpus"] == {"unknown": 0.25}


def test_devices_take_their_nodes_labels(fleet, api):
    for name, rack in (("a", "1"), ("b", "2")):
        gpus.add_whole(fleet, name, count=1, labels={"rack": rack})

    assert [row["nodes"] for row in api.results("devices/", selector="rack!=1")] == [["b"]]
    assert api.get("devices/", {"selector": "rack in 1"}).status_code == 400
