"""Counting replicas node by node gives what placing them one by one does."""

from collections import Counter

from devices.scheduler.packing import fill, is_local
from devices.simulations.rules.jobs import Trial, job_in
from devices.topology import ADMITTED
from tests.support import dra
from tests.support.clusters import RECORDED, cluster, thing, worlds


def from_templates(case):
    """The case's pod with claims of its own, and no request that a kubelet could align."""
    templates = [
        thing("ResourceClaimTemplate", each["metadata"]["name"], spec={"spec": each["spec"]})
        | {"apiVersion": dra.API}
        for each in case["claims"]
    ]
    claims = [
        {"name": f"c{index}", "resourceClaimTemplateName": each["metadata"]["name"]}
        for index, each in enumerate(templates)
    ]
    spec = {"containers": [{"name": "app", "image": "app"}], "resourceClaims": claims}
    return [*templates, thing("Pod", "p", spec=spec)]


def test_on_the_recorded_claims():
    compared = 0
    for world in (each for file in RECORDED[:2] for each in worlds(file)):
        known = cluster(world["objects"])
        for case in (each for each in world["cases"] if each["claims"]):
            candidate = Trial(job_in(from_templates(case)), known).roles[0].candidate
            if not is_local(candidate):
                continue
            admitting = [j for j in map(candidate.judge, known.nodes) if j.verdict == ADMITTED]
            counted = Counter({each.node: candidate.local_room(each) for each in admitting})
            placed = fill(candidate, list(counted), 10_000)
            assert counted == Counter(each.node for each in placed), case["id"]
            compared += counted.total() > len(counted)

    assert compared > 20
