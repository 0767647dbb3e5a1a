"""GPUs and SR-IOV functions of device plugins."""

import pytest

GPU = "nvidia.com/gpu"
MIG = "nvidia.com/mig-1g.5gb"
GKE = "cloud.google.com/gke-"


@pytest.mark.parametrize(
    ("resource", "ids", "labels", "slots", "model"),
    [
        (
            f"{GPU}.shared",
            ["GPU-a::0", "GPU-a::1", "GPU-b::0"],
            {
                f"{GPU}.product": "NVIDIA-L4-SHARED",
                f"{GPU}.memory": "23034",
                f"{GPU}.sharing-strategy": "mps",
            },
            {"GPU-a": 2, "GPU-b": 1},
            "NVIDIA-L4 · 23034Mi · mps",
        ),
        (
            MIG,
            ["MIG-a", "MIG-b"],
            {
                f"{MIG}.product": "A100-MIG-1g.5gb",
                f"{MIG}.memory": "4864",
                f"{GPU}.memory": "40960",
            },
            {"MIG-a": 1, "MIG-b": 1},
            "A100 · MIG 1g.5gb · 4864Mi",
        ),
        (
            GPU,
            ["MIG-a"],
            {f"{GPU}.product": "A100-MIG-3g.20gb", f"{GPU}.sharing-strategy": "none"},
            {"MIG-a": 1},
            "A100 · MIG 3g.20gb · 20G",
        ),
        (
            GPU,
            ["nvidia0/gi7/vgpu0", "nvidia0/gi7/vgpu1", "nvidia0/gi8/vgpu0"],
            {
                f"{GKE}accelerator": "nvidia-tesla-a100",
                f"{GKE}gpu-partition-size": "1g.5gb",
                f"{GKE}gpu-sharing-strategy": "time-sharing",
            },
            {"nvidia0/gi7": 2, "nvidia0/gi8": 1},
            "nvidia-tesla-a100 · MIG 1g.5gb · 5G · time-sharing",
        ),
        (GPU, ["nvidia0"], {f"{GPU}.memory": "plenty"}, {"nvidia0": 1}, ""),
        ("nvidia.com/rdma", ["a"], {f"{GPU}.product": "A100"}, {"a": 1}, ""),
    ],
    ids=["mps", "mixed-mig", "single-mig", "gke", "bad-label", "no-gpu"],
)
def test_labels_and_ids_say_what_a_gpu_is(fleet, api, resource, ids, labels, slots, model):
    fleet.add_node("n1", {resource: dict.fromkeys(ids, 0)}, labels=labels)
    fleet.add_node("bare", {resource: dict.fromkeys(ids, 0)}, labels=labels, agent=False)
    devices = api.results("devices/")
    assert {each["name"]: len(each["slots"]) for each in devices} == slots
    assert {each["model"] for each in devices} == {model}
    assert [each["resources"][resource]["model"] for each in api.results("nodes/")] == [model] * 2


def test_addresses_sort_as_hexadecimal_and_names_by_number(fleet, api):
    names = [f"0000:{bus}.2" for bus in ("3b:09", "3b:0a", "3b:10", "41:00", "af:00")]
    names += ["vf-2", "vf-10"]
    fleet.add_node("n1", {"example.com/vf": dict.fromkeys(reversed(names), 0)})
    assert [each["name"] for each in api.results("devices/")] == names
