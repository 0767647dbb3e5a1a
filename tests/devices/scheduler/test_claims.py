"""DRA allocation, in what the recorded cases leave out."""

import pytest

from devices.scheduler import allocator
from tests.support import dra
from tests.support.clusters import deployment, fit, passing, thing
from tests.support.fleet import GPU, node, pod
from tests.support.simulations import simulate

BIG = f"device.capacity['{dra.DRIVER}'].memory.compareTo(quantity('40Gi')) >= 0"


def gpus(on, count=4, **options):
    sizes = ("80Gi", "80Gi", *["24Gi"] * (count - 2))
    devices = [
        dra.device(f"gpu-{n}", {"board": n // 2}, capacity={"memory": s})
        for n, s in enumerate(sizes)
    ]
    return dra.resource_slice(on, devices, **options)


def world(*more):
    return [node("a"), node("b"), dra.device_class(extendedResourceName=GPU), gpus("a"), *more]


def claiming(replicas=1, constraints=(), **request):
    spec = dra.claim("c", **request)["spec"]
    spec["devices"]["constraints"] = list(constraints)
    claims = [{"name": "gpu", "resourceClaimTemplateName": "t"}]
    return [
        thing("ResourceClaimTemplate", "t", spec={"spec": spec}),
        deployment(replicas, resourceClaims=claims),
    ]


def selecting(expression):
    return {"selectors": [{"cel": {"expression": expression}}]}


def holding(name, *devices):
    holder = dra.user(name, name, namespace="vision", node="a")
    results = (dra.result("a", each) for each in devices)
    return holder, dra.allocated(dra.claim(name, namespace="vision"), *results, to=[holder])


def on_a(result):
    return next(each for each in result.nodes if each.node == "a")


def test_a_refusal_names_the_request_the_selector_and_the_holders():
    result = fit(world(*holding("train", "gpu-0", "gpu-1")), claiming(**selecting(BIG)))

    assert on_a(result).summary == (
        f"Request gpu of the pod's claim gpu needs 1 of class {dra.DRIVER}: "
        "2 of 4 match `memory >= 40Gi`; both are held by vision/train."
    )
    assert {each.node: each.outlook for each in result.nodes} == {"a": "not_now", "b": "never"}


def test_each_replica_gets_its_own_claim_from_a_template():
    two, three = (fit(world(), claiming(n, count=2)) for n in (2, 3))

    assert (two.fits, three.fits, three.replicas) == (True, False, 2)
    assert [each.placed.devices[dra.DRIVER] for each in two.placements] == [
        ("gpu-0", "gpu-1"),
        ("gpu-2", "gpu-3"),
    ]


def test_replicas_share_a_named_claim_on_the_node_that_has_it():
    manifest = deployment(
        9, limits={"cpu": 2}, resourceClaims=[{"name": "it", "resourceClaimName": "c"}]
    )

    result = fit(world(gpus("b")), [dra.claim("c"), manifest])

    assert (passing(result), result.replicas, result.fits) == ({"a": True, "b": True}, 8, False)


def test_a_claim_that_is_allocated_keeps_its_pods_to_its_node():
    holder, held = holding("train", "gpu-0")
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}
    held["status"]["allocation"]["nodeSelector"] = {"nodeSelectorTerms": [term]}

    result = fit(world(gpus("b"), holder, held), dra.user("second", "train", namespace="vision"))

    assert passing(result) == {"a": True, "b": False}


@pytest.mark.parametrize("resource", [GPU, f"deviceclass.resource.kubernetes.io/{dra.DRIVER}"])
def test_a_class_serves_an_extended_resource(resource):
    result = fit(world(), pod("p", limits={resource: 2}))

    assert (passing(result), result.replicas, result.fits) == ({"a": True, "b": False}, 2, True)


def test_distinct_attributes():
    different = [{"distinctAttribute": f"{dra.DRIVER}/board"}]

    assert fit(world(), claiming(1, different, count=2)).placements[0].placed.devices == {
        dra.DRIVER: ("gpu-0", "gpu-2")
    }
    assert (
        "no 3 are free together with different"
        in on_a(fit(world(), claiming(1, different, count=3))).summary
    )


def test_a_taint_rule_bars_a_device_unless_it_is_tolerated():
    taint = {"key": "xid", "effect": "NoSchedule"}
    rule = thing("DeviceTaintRule", "r", spec={"deviceSelector": {"pool": "a"}, "taint": taint})

    assert "all are tainted with xid" in on_a(fit(world(rule), claiming())).summary
    assert fit(world(rule), claiming(tolerations=[{"key": "xid", "operator": "Exists"}])).fits


@pytest.mark.parametrize(("version", "schedulable"), [("v1.34.3", None), ("v1.35.0", False)])
def test_an_incomplete_pool_is_skipped_from_1_35(version, schedulable):
    machine = node("a")
    machine["status"]["nodeInfo"]["kubeletVersion"] = version

    result = fit([machine, dra.device_class(), gpus("a", of=2)], claiming())

    assert passing(result) == {"a": schedulable}


def test_a_shortage_counts_the_devices_of_an_incomplete_pool():
    result = fit([node("a"), dra.device_class(), gpus("a", of=2)], claiming(count=9))

    assert "the node has none" not in on_a(result).summary
    assert passing(result) == {"a": False}


@pytest.mark.parametrize(
    ("request_", "why"),
    [
        (selecting(f"device.attributes['{dra.DRIVER}'].typo == 1"), "typo"),
        (selecting("device.driver.frobnicate()"), "undeclared reference"),
    ],
)
def test_a_selector_that_fails_gives_unknown_with_its_reason(request_, why):
    result = fit(world(), claiming(**request_))

    assert (on_a(result).schedulable, result.fits) == (None, None)
    assert why in on_a(result).summary


def test_a_search_past_its_limit_gives_unknown(monkeypatch):
    monkeypatch.setattr(allocator, "MAX_STEPS", 2)

    assert "passed its limit" in on_a(fit(world(), claiming(count=3))).summary


@pytest.mark.parametrize(
    ("manifest", "why"),
    [
        (claiming(of="absent"), "The DeviceClass absent does not exist."),
        (claiming()[1], "The ResourceClaimTemplate t does not exist."),
        (dra.user("p", "absent"), "The claim absent does not exist."),
    ],
)
def test_what_a_claim_names_must_exist(manifest, why):
    assert (on_a(fit(world(), manifest)).summary, fit(world(), manifest).fits) == (why, False)


def test_a_pool_is_used_again_only_while_its_slices_and_claims_are_the_same(api, fleet):
    def replicas():
        return simulate(api, "fit", pod=claiming(**selecting(BIG)))["replicas"]

    offered = gpus("a")
    fleet.put(node("a"), dra.device_class(), offered)
    assert replicas() == 2
    fleet.put(*holding("train", "gpu-0"))
    assert replicas() == 1
    offered["spec"]["devices"][1]["capacity"]["memory"]["value"] = "8Gi"
    fleet.put(offered)
    assert replicas() == 0
