"""A manifest may name any namespace, but its reasons quote only those that its author sees."""

import pytest

from devices.models import Role
from tests.support import dra
from tests.support.clusters import REQUIRED, deployment, fit, near, resident, thing
from tests.support.fleet import node
from tests.support.simulations import finish, simulate

RULES = {
    "ResourceQuota": {"hard": {"pods": "1"}},
    "LimitRange": {"limits": [{"type": "Container", "min": {"cpu": "2"}}]},
}


@pytest.mark.parametrize("kind", RULES)
def test_a_namespaces_limits_apply_but_are_not_quoted_to_outsiders(api, api_as, fleet, kind):
    fleet.add_node("a")
    fleet.put(thing(kind, "merger-project", "vision", spec=RULES[kind]))
    manifest = deployment(2, namespace="vision", limits={"cpu": 1})

    outsider = simulate(api_as(Role.VIEWER, fleet.cluster, "shop"), "fit", pod=manifest)

    assert f"{kind} merger-project" in str(simulate(api, "fit", pod=manifest))
    assert outsider["fits"] is False
    assert f"{kind} of a namespace that you cannot see" in str(outsider)
    assert "merger-project" not in str(outsider)


def test_a_namespace_whose_labels_are_missing_is_not_named():
    rule = near("db")
    rule["affinity"]["podAffinity"][REQUIRED][0]["namespaceSelector"] = {"matchLabels": {"a": "b"}}
    objects = [node("a"), resident("db", "a", {"app": "db"}, namespace="vision")]

    result = fit(objects, deployment(1, **rule))

    assert result.nodes[0].verdict == "unknown"
    assert "a namespace's labels" in result.nodes[0].summary
    assert "vision" not in str(result)


@pytest.mark.parametrize("kind", RULES)
def test_nor_are_they_quoted_to_an_outsider_who_has_the_address(api, api_as, fleet, kind):
    fleet.add_node("a")
    fleet.put(thing(kind, "merger-project", "vision", spec=RULES[kind]))
    manifest = deployment(2, namespace="vision", limits={"cpu": 1})
    started = api.post("simulations/", {"kind": "fit", "pod": manifest})
    finish(started.json()["id"])

    shown = api_as(Role.VIEWER, fleet.cluster, "shop").get(started.headers["Location"]).json()

    assert shown["result"]["fits"] is False
    assert "merger-project" not in str(shown)


def test_an_outsider_cannot_tell_whether_a_claim_exists(api, api_as, fleet):
    fleet.put(node("a"), dra.device_class(), dra.claim("real", namespace="vision"))
    outsider = api_as(Role.VIEWER, fleet.cluster, "shop")

    def answers(asker):
        manifests = (dra.user("p", name, namespace="vision") for name in ("real", "made-up"))
        return [simulate(asker, "fit", pod=each)["nodes"][0] for each in manifests]

    real, made_up = answers(outsider)
    assert (real, real["verdict"]) == (made_up, "unknown")
    assert [each["verdict"] for each in answers(api)] == ["refused", "refused"]
