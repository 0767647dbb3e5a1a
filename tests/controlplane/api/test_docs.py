"""The manual's examples, run by a shell against a server; and the reference, in a browser."""

import json
import os
import re
import subprocess

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from devices.models import Holding, Job, Role
from devices.simulations.queries.results import JOB_KIND
from tests.devices.repairs.rig import Clock, live_on
from tests.support import ROOT
from tests.support.bindings import BACK, DOOR, LEFT, RIGHT, body, camera, plugins_for, pod_of
from tests.support.fleet import GPU, Fleet, instance, pod
from tests.support.simulations import finish
from tests.support.site import make_token, make_user
from tests.support.teams import add_team

DOCS = ROOT / "docs"
EXAMPLE = re.compile(r"^\$ (.*?)\n(\{.*?)(?=^\$ |^```)", re.S | re.M)


def add_gpus(fleet):
    add_team("vision", {GPU: 8})
    fleet.add_node("gpu-a")
    train = pod("train", namespace="vision", gpus=1, owner=("Job", "train"))
    fleet.run(train, "gpu-a", devices={GPU: ["gpu-2"]})
    Holding.objects.update(since="2026-01-30T09:00Z")

    fleet.add_node("gpu-b", topologyManagerPolicy="best-effort")
    render = pod("render", gpus=3, limits={"cpu": 2, "memory": "1Gi"})
    fleet.run(render, "gpu-b", devices={GPU: ["gpu-0", "gpu-1", "gpu-2"]}, cpus=[1, 2])

    fleet.add_node("gpu-c")
    for n in (0, 2):
        fleet.run(pod(f"serve-{n}", gpus=1), "gpu-c", devices={GPU: [f"gpu-{n}"]})

    now = timezone.now().isoformat()
    refusal = {"phase": "Failed", "reason": "TopologyAffinityError", "startTime": now}
    fleet.put(pod("tune", namespace="vision", gpus=3, node="gpu-a") | {"status": refusal})


def add_cameras(fleet):
    fleet.add_node("rover", plugins_for(LEFT, RIGHT, BACK))
    fleet.put(*(camera(name, port) for port, name in enumerate((LEFT, RIGHT, BACK))))
    fleet.run(pod_of(), "rover")

    booked, resource = {f"{DOOR}-0": "edge-a", f"{DOOR}-1": "edge-b"}, f"akri.sh/{DOOR}"
    for name in booked.values():
        fleet.add_node(name, plugins_for(DOOR, capacity=2))
    fleet.put(instance(DOOR, [*booked.values()], booked, capacity=2, properties={"IP": "10.0.0.7"}))
    fleet.run(pod("recorder", limits={resource: 1}), "edge-a", devices={resource: [f"{DOOR}-0"]})


def shortened(answer, like, variables):
    """`answer`, with only the keys that the example shows. What it shows as $ID is remembered."""
    if isinstance(like, dict):
        return {key: shortened(answer[key], part, variables) for key, part in like.items()}
    if isinstance(like, list):
        return [shortened(*pair, variables) for pair in zip(answer, like, strict=True)]
    if like == "$ID":
        variables["ID"] = answer
        return like
    return answer


@pytest.mark.parametrize("name", ["api.md", "jobs.md"])
@pytest.mark.slow
def test_the_examples_answer_as_printed(site, api, monkeypatch, name):
    fleet = Fleet()
    add_gpus(fleet)
    add_cameras(fleet)
    assert api.post("bindings/", body()).status_code == 201
    live_on(fleet, Clock(monkeypatch), seconds=100)  # past the grace of the unused booking
    token = make_token(make_user("operator", Role.OPERATOR))
    variables = {"PATH": os.environ["PATH"], "TOKEN": token, "SLOTBOARD": site.url}
    (function,) = re.findall(r"```sh\n(.*?)```", (DOCS / "api.md").read_text(), re.S)
    text = (DOCS / name).read_text()
    examples = EXAMPLE.findall(text)

    assert len(examples) == text.count("$ api") > 0
    for command, printed in examples:
        answer = subprocess.check_output(["sh", "-c", function + command], env=variables)
        assert shortened(json.loads(answer), json.loads(printed), variables) == json.loads(printed)
        for job in Job.objects.filter(kind=JOB_KIND, finished_at=None):
            finish(job.pk)


def test_the_reference_works_offline_under_the_content_security_policy(page, site, console):
    console.allow("Deprecated: escaping deep link")  # It says so of any `_` in an id.
    Fleet("robots")
    site.sign_in(page, make_user("reader", Role.VIEWER))
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))

    # The list is so long that only the part in view is drawn. This link opens one route.
    response = page.goto(f"{site.url}/api/v1/docs/#/clusters/clusters_list")
    clusters = page.locator("#operations-clusters-clusters_list")
    clusters.get_by_role("button", name="Try it out").click()
    clusters.get_by_role("button", name="Execute").click()

    expect(clusters.locator(".live-responses-table")).to_contain_text('"robots"')
    assert "unsafe" not in response.headers["content-security-policy"]
    assert all(url.startswith((site.url, "data:")) for url in fetched)
