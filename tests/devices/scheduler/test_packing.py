"""Whole jobs: each placed pod counts for the next, and "does not fit" is proven."""

from random import Random

import pytest

from devices.scheduler import packing
from devices.simulations.rules.jobs import Trial, job_in
from tests.support import dra
from tests.support.clusters import HOST, apart, cluster, deployment, fit, near, spread, thing
from tests.support.fleet import GPU, instance, node


def machines(*cpus, zones="xy"):
    return [
        node(f"n{i}", cpus=n, labels={"zone": zones[i % len(zones)]}) for i, n in enumerate(cpus)
    ]


def sized(replicas, cpus, name="web", **rules):
    return deployment(replicas, name, limits={"cpu": cpus}, **rules)


@pytest.mark.parametrize(
    ("rules", "replicas"),
    [
        ({}, 14),
        (apart("web"), 3),
        (apart("web", "zone"), 2),
        (spread("web", "zone"), 5),
        (spread("web", HOST), 8),
    ],
)
def test_the_count_is_of_replicas_that_have_a_place_together(rules, replicas):
    objects = machines(8, 2, 4)

    exactly, more = (fit(objects, sized(n, 1, **rules)) for n in (replicas, replicas + 1))

    assert (exactly.replicas, exactly.fits, more.fits) == (replicas, True, False)
    assert len(exactly.placements) == replicas


def test_a_placement_is_found_where_first_fit_fails():
    job = [sized(2, 3, "large"), sized(4, 2, "small")]

    assert fit(machines(7, 7), job).fits is True
    assert fit(machines(7, 6), job).fits is False


def test_a_search_that_gives_up_does_not_say_no(monkeypatch):
    monkeypatch.setattr(packing, "MAX_JUDGED", 1)

    result = fit(machines(7, 7), [sized(2, 3, "large"), sized(4, 2, "small")])

    assert result.fits is None
    assert result.summary.startswith("No placement was found for the 6 pods")


def test_within_keeps_a_job_in_one_value_of_a_label_as_kueue_asks():
    objects, job = machines(2, 4, 2, 4), sized(7, 1)
    job["spec"]["template"]["metadata"]["annotations"] = {
        "kueue.x-k8s.io/podset-required-topology": "zone"
    }

    assert {each.node for each in fit(objects, job).placements} == {"n1", "n3"}
    assert fit(objects, job).summary.startswith(
        "There is room for the 7 pods of Deployment/web in zone=y."
    )
    assert (fit(objects, sized(9, 1)).fits, fit(objects, sized(9, 1), within="zone").fits) == (
        True,
        False,
    )
    assert fit(objects, sized(1, 1), within="rack").summary.startswith(
        "No node has the label rack."
    )


def test_nodes_share_an_akri_devices_slots():
    camera = "akri.sh/cam-1"
    nodes = [node(name, resources={camera: 3}) for name in "ab"]
    objects = [*nodes, instance("cam-1", ["a", "b"], {"cam-1-0": "b"}, capacity=3)]

    assert [fit(objects, deployment(n, limits={camera: 1})).fits for n in (2, 3)] == [None, False]


def test_without_a_report_only_a_pod_that_a_kubelet_aligns_is_in_doubt():
    objects = [node("a", resources={GPU: 4})]

    assert fit(objects, sized(2, 1)).fits is True
    assert fit(objects, deployment(2, limits={"cpu": 1, "memory": "1Gi"})).fits is None
    assert [fit(objects, deployment(n, gpus=1)).fits for n in (4, 5)] == [None, False]


def some_order_fits(roles, nodes):
    """Every order of pods, on every node."""
    if not any(role.count for role in roles):
        return True
    for index, role in enumerate(roles):
        for judgement in map(role.candidate.judge, nodes if role.count else ()):
            if judgement.verdict == "admitted":
                with role.candidate.fleet.trial():
                    role.candidate.place(judgement)
                    rest = [
                        *roles[:index],
                        role._replace(count=role.count - 1),
                        *roles[index + 1 :],
                    ]
                    if some_order_fits(rest, nodes):
                        return True
    return False


def random_case(rng):
    objects = [
        *machines(*(rng.randint(2, 6) for _ in range(3)), zones=rng.choice(["xy", "xxy"])),
        dra.device_class(),
    ]
    reach = {
        "nodeSelectorTerms": [
            {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["x"]}]}
        ]
    }
    objects += [
        dra.resource_slice("n1", dra.gpus("n1", 1)),
        dra.resource_slice("shared", dra.gpus("s", 2), nodeSelector=reach),
    ]
    job = [thing("ResourceClaimTemplate", "t", spec={"spec": dra.claim("c")["spec"]})]
    for name in "ab"[: rng.randint(1, 2)]:
        rules = {}
        for _ in range(rng.randint(0, 2)):
            app, key = rng.choice("ab"), rng.choice([HOST, "zone"])
            claims = {"resourceClaims": [{"name": "g", "resourceClaimTemplateName": "t"}]}
            rules |= rng.choice(
                [
                    apart(app, key),
                    near(app, key),
                    spread(app, key),
                    spread(app, HOST, "zone"),
                    claims,
                ]
            )
        job.append(sized(rng.randint(1, 3), rng.randint(1, 3), name, **rules))
    return objects, job


def test_every_answer_agrees_with_trying_everything():
    answers = []
    for seed in range(400):
        objects, job = random_case(Random(seed))
        trial = Trial(job_in(job), cluster(objects))
        answers.append(fit(objects, job).fits)

        assert answers[-1] == some_order_fits(trial.roles, list(trial.fleet.nodes)), seed
    assert min(answers.count(True), answers.count(False)) > 50
