"""What the API server does to a manifest's pods before the scheduler sees them."""

import pytest

from tests.support.clusters import deployment, fit, passing, resident, thing
from tests.support.fleet import node, pod

NODES = [node("a", cpus=8), node("b", cpus=8, labels={"sandbox": "kata"})]


def limit_range(**item):
    return thing("LimitRange", "limits", spec={"limits": [{"type": "Container"} | item]})


def quota(hard, used=None, **spec):
    return thing("ResourceQuota", "q", spec={"hard": hard} | spec, status={"used": used or {}})


def test_a_limit_range_gives_its_defaults_only_where_the_pod_has_none():
    objects = [*NODES, limit_range(default={"cpu": 4}, defaultRequest={"cpu": 2})]

    assert fit(objects, deployment(1)).replicas == 8
    assert fit(objects, deployment(1, limits={"cpu": 8})).replicas == 2
    assert fit(objects, deployment(1, namespace="other")).replicas == 220


@pytest.mark.parametrize(
    ("objects", "options", "why"),
    [
        ([limit_range(max={"cpu": 1})], {"limits": {"cpu": 2}}, "a limit of at most 1 of cpu"),
        ([limit_range(min={"cpu": 1})], {"limits": {"cpu": "10m"}}, "at least 1 of cpu"),
        ([], {"runtimeClassName": "kata"}, "There is no RuntimeClass kata"),
        ([], {"priorityClassName": "urgent"}, "There is no PriorityClass urgent"),
    ],
)
def test_a_pod_that_the_api_server_would_refuse_fits_nowhere(objects, options, why):
    result = fit([*NODES, *objects], deployment(1, **options))

    assert (result.fits, result.funnel) == (False, {"creation": 2})
    assert why in result.nodes[0].summary


def test_a_runtime_class_adds_its_overhead_and_its_selector():
    fields = {
        "overhead": {"podFixed": {"cpu": 3}},
        "scheduling": {"nodeSelector": {"sandbox": "kata"}},
    }

    result = fit(
        [*NODES, thing("RuntimeClass", "kata", **fields)],
        deployment(1, limits={"cpu": 1}, runtimeClassName="kata"),
    )

    assert (passing(result), result.replicas) == ({"a": False, "b": True}, 2)


def test_replicas_stay_within_the_resource_quota():
    objects = [*NODES, quota({"requests.cpu": 10}, {"requests.cpu": "3500m"})]

    within, beyond = (fit(objects, deployment(n, limits={"cpu": 2})) for n in (3, 4))

    assert (within.fits, within.replicas, beyond.fits) == (True, 3, False)
    assert beyond.summary.startswith(
        "ResourceQuota q has 6.5 of requests.cpu left, and this needs 8."
    )
    assert "makes every container state requests.cpu" in fit(objects, deployment(1)).summary
    assert set(passing(beyond).values()) == {True}


def test_a_quota_covers_only_its_scope_and_may_come_with_the_manifest():
    best_effort = quota({"pods": 1}, scopes=["BestEffort"])

    assert fit(NODES, [deployment(2), best_effort]).fits is False
    assert fit(NODES, [deployment(2, limits={"cpu": 1}), best_effort]).fits is True


def test_a_nominated_pod_holds_its_room_against_equal_and_lower_priorities():
    nominee = pod("preemptor", limits={"cpu": 6}, priority=10)
    nominee["status"]["nominatedNodeName"] = "a"
    classes = [
        thing("PriorityClass", name, value=n) for name, n in {"same": 10, "higher": 11}.items()
    ]
    objects = [*NODES, nominee, *classes, resident("small", "a", limits={"cpu": 1})]

    def on_a(**options):
        return passing(fit(objects, deployment(1, limits={"cpu": 2}, **options)))["a"]

    assert [on_a(), on_a(priorityClassName="same"), on_a(priorityClassName="higher")] == [
        False,
        False,
        True,
    ]


def test_a_quota_on_the_default_priority_class_covers_a_pod_that_names_none():
    usual = thing("PriorityClass", "usual", value=5, globalDefault=True)
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": ["usual"]}
    one_pod = quota({"pods": 1}, scopeSelector={"matchExpressions": [scope]})

    assert fit([*NODES, one_pod], deployment(2)).fits is True
    assert fit([*NODES, one_pod, usual], deployment(2)).fits is False
