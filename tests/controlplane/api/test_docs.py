"""The manual's examples, run by a shell against a server; and the reference, in a browser."""

import json
import os
import re
import subprocess
from pathlib import Path

from playwright.sync_api import expect

from devices.models import Role
from tests.support.fleet import GPU, Fleet, instance, pod
from tests.support.site import make_token, make_user

MANUAL = (Path(__file__).parents[3] / "docs" / "api.md").read_text()


def shortened(answer, like):
    """`answer`, with only the keys that the example shows."""
    if isinstance(like, dict):
        return {key: shortened(answer[key], part) for key, part in like.items()}
    if isinstance(like, list):
        return [shortened(*pair) for pair in zip(answer, like, strict=True)]
    return answer


def test_the_examples_answer_as_printed(site):
    fleet = Fleet()
    fleet.add_node("gpu-a")
    fleet.run(pod("train", namespace="vision", gpus=1), "gpu-a", devices={GPU: ["gpu-2"]})
    fleet.put(instance("ipcam-8120fe", ["edge-a", "edge-b"], properties={"IP": "10.0.0.7"}))
    token = make_token(make_user("reader", Role.VIEWER))
    environment = {"PATH": os.environ["PATH"], "TOKEN": token, "SLOTBOARD": site.url}
    (function,) = re.findall(r"```sh\n(.*?)```", MANUAL, re.S)
    examples = re.findall(r"```console\n\$ (.*?)\n(.*?)```", MANUAL, re.S)

    assert len(examples) == MANUAL.count("$ api") > 0
    for command, printed in examples:
        answer = subprocess.check_output(["sh", "-c", function + command], env=environment)
        assert shortened(json.loads(answer), json.loads(printed)) == json.loads(printed)


def test_the_reference_works_offline_under_the_content_security_policy(page, site):
    Fleet("robots")
    site.sign_in(page, make_user("reader", Role.VIEWER))
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))

    response = page.goto(f"{site.url}/api/v1/docs/")
    clusters = page.locator("#operations-clusters-clusters_list")
    clusters.click()
    clusters.get_by_role("button", name="Try it out").click()
    clusters.get_by_role("button", name="Execute").click()

    expect(clusters.locator(".live-responses-table")).to_contain_text('"robots"')
    assert "unsafe" not in response.headers["content-security-policy"]
    assert all(url.startswith((site.url, "data:")) for url in fetched)
