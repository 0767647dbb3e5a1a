"""The limits of the webhook and the extender."""

import asyncio
import http.client
import json
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import pytest
from django.db import connection

from controlplane.hooks.application import Hooks
from tests.controlplane.hooks.test_listener import listening
from tests.support import dra
from tests.support.certificates import Certificate
from tests.support.claims import candidates
from tests.support.fleet import GPU, Fleet, node, pod
from tests.support.teams import add_team, review_of

from .limits import MIB, Limit, allow_many_files, capped, each_of, names, refusal_in, resources

PAIR = pod("pair", gpus=2)


@pytest.fixture(autouse=True)
def cluster(transactional_db, monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "CONN_MAX_AGE", 0)
    Fleet().add_node("n0")
    add_team("ml", {GPU: 2})


def post(hook, content):
    async def call():
        transport = httpx.ASGITransport(Hooks(certified=True))
        async with httpx.AsyncClient(transport=transport, base_url="https://hooks") as client:
            return await client.post(f"/hooks/lab/{hook}", content=content)

    return asyncio.run(call())


async def padded(content, size):
    """In parts, as a socket gives it."""
    yield content
    for sent in range(len(content), size, MIB):
        yield b" " * min(MIB, size - sent)


def review(manifest, size=0, **request):
    answer = post("validate", padded(json.dumps(review_of(manifest, **request)).encode(), size))
    return refusal_in(answer) or answer.json()["response"].get("status", {}).get("message")


def large_review(size):
    manifest = pod("train", namespace="ml", gpus=1)
    variables = [{"name": name, "value": "x" * 50} for name in names(90_000)]
    manifest["spec"]["containers"][0]["env"] = variables
    return review(manifest, size)


def many_resources(count):
    return review(pod("train", namespace="ml", limits=resources(count)))


def many_classes(count):
    requests = [{"name": name, "exactly": {"deviceClassName": name}} for name in names(count)]
    return review(dra.claim("c", namespace="ml", requests=requests), kind={"kind": "ResourceClaim"})


def filtered(content, expected):
    answer = post("scheduler/filter", content).json()
    assert answer["Error"] or len(answer["NodeNames"] or answer["Nodes"]["items"]) == expected
    return answer["Error"]


def whole_nodes(size):
    """As a scheduler without nodeCacheCapable sends them."""
    whole = json.dumps(node("NAME", labels=dict.fromkeys(names(150), "x" * 18)))
    items = ",".join(whole.replace("NAME", name) for name in names(20_000))
    content = f'{{"Pod": {json.dumps(PAIR)}, "Nodes": {{"items": [{items}]}}}}'.encode()
    assert 90 * MIB < len(content) < size
    del items
    answer = post("scheduler/filter", padded(content, size))
    return "" if answer.content.count(b'"kind": "Node"') == 20_000 else answer.text


def prioritized(count=1, size=0):
    answer = post("scheduler/prioritize", padded(candidates(PAIR, *names(count)), size))
    assert refusal_in(answer) or len(answer.json()) == count
    return refusal_in(answer)


def preempted(count=1, size=0):
    victims = {name: {"Pods": [{"UID": name}]} for name in names(count)}
    content = json.dumps({"Pod": PAIR, "NodeNameToMetaVictims": victims}).encode()
    return refusal_in(post("scheduler/preempt", padded(content, size)))


def containers(count):
    listed = [{"name": name, "resources": {"limits": {"cpu": "1m"}}} for name in names(count)]
    return filtered(candidates(pod("many", containers=listed), "n0"), 1)


def large_pod(size):
    text = json.dumps(PAIR)[:-1].ljust(size - 1)
    return filtered(f'{{"Pod": {text}}}, "NodeNames": ["n0"]}}'.encode(), 1)


def bound(size):
    """No API server stands behind the cluster, so a request that was read fails on its name."""
    content = json.dumps({"PodName": "A", "PodNamespace": "ml", "Node": "n0"}).encode()
    error = post("scheduler/bind", padded(content, size)).json()["Error"]
    return "" if "names that Kubernetes allows" in error else error


@each_of(
    Limit("AdmissionReview", 8 * MIB, large_review, "8 MiB", far=4096 * MIB),
    Limit("Resources per pod", 200, many_resources, "200 different", far=20_000),
    Limit("Resources per ResourceClaim", 200, many_classes, "200 different", far=20_000),
    Limit("Filter request", 96 * MIB, whole_nodes, "96 MiB", mib=640),
    Limit("Prioritize request", 96 * MIB, lambda n: prioritized(size=n), "96 MiB", far=4096 * MIB),
    Limit("Preempt request", 96 * MIB, lambda n: preempted(size=n), "96 MiB", far=4096 * MIB),
    Limit("Nodes to filter", 20_000, lambda n: filtered(candidates(PAIR, *names(n)), n), "20000"),
    Limit("Nodes to prioritize", 20_000, prioritized, "20000", far=1_000_000),
    Limit("Nodes to preempt on", 20_000, preempted, "20000", far=100_000),
    Limit("Containers to filter", 200, containers, "200 containers", far=50_000),
    Limit("Its pod", 8 * MIB, large_pod, "8 MiB", far=32 * MIB),
    Limit("Bind request", MIB, bound, "1 MiB", far=4096 * MIB),
)
def test_one_request(figures, limit):
    limit.check(figures)


@pytest.mark.parametrize("verb", ["filter", "prioritize", "preempt"])
@pytest.mark.parametrize(("count", "refusal"), [(600_000, "200 containers"), (7_000_000, "8 MiB")])
def test_containers_are_counted_before_they_are_decoded(figures, verb, count, refusal):
    listed = b'{"name":"ab"}' + b',{"name":"a"}' * count
    content = b'{"Pod": {"metadata": {"name": "a"}, "spec": {"containers": [%s]}}}' % listed
    with capped(figures, f"{count:,} containers to {verb}", seconds=2):
        assert refusal in post(f"scheduler/{verb}", content).text


def test_time_to_receive_a_review():
    async def stalling(seconds):
        yield b" "
        await asyncio.sleep(seconds)
        yield json.dumps(review_of(PAIR)).encode()

    assert post("validate", stalling(9)).json()["response"]["allowed"]
    began = time.monotonic()
    assert "more than 10 seconds" in post("validate", stalling(600)).text
    assert time.monotonic() - began < 15


def test_connections(figures, tmp_path):
    certificate, file = Certificate("localhost"), tmp_path / "server.pem"
    file.write_bytes(certificate.pem + certificate.key)
    trust = ssl.create_default_context(cafile=file)
    allow_many_files()

    with listening(file) as listener, ExitStack() as held:

        def connected():
            port = listener.listener.getsockname()[1]
            caller = http.client.HTTPSConnection("localhost", port, context=trust, timeout=60)
            held.enter_context(closing(caller)).connect()
            return caller

        def status(caller):
            caller.request("POST", "/hooks/lab/validate", json.dumps(review_of(PAIR)))
            return caller.getresponse().status

        with capped(figures, "Hooks' connections: at 2,000, and refused", seconds=60, mib=900):
            with ThreadPoolExecutor(8) as threads:
                callers = list(threads.map(lambda _: connected(), range(2000)))
            assert status(callers[-1]) == 200
            assert status(connected()) == 503
