"""A team's member sees the others' slots as held, and learns no name on any surface.

Each test first shows that an administrator does see the names there.
"""

import json
import re
from urllib.parse import urlsplit

import pytest
from bs4 import BeautifulSoup
from django.test import Client
from django.utils import timezone
from websockets.exceptions import ConnectionClosed

from controlplane.api.urls import ROUTES
from controlplane.celery import job_handlers
from devices.access import SYSTEM
from devices.core.jobs import services as jobs
from devices.models import Role
from devices.teams.services import edits as teams
from devices.teams.services import reservations, survey
from tests.support.api import Api
from tests.support.fleet import GPU, Fleet, instance, pod
from tests.support.site import make_token, make_user, session_of
from tests.support.teams import add_team, admit

pytestmark = pytest.mark.slow

SECRET = "rival"  # in the other team's name, namespace, pods, owners and keys
CAMERA = "akri.sh/cam-3fa2c1"


class Person:
    def __init__(self, name, role, **where):
        self.user = make_user(name, role, **where)
        self.token = make_token(self.user)
        self.api = Api(headers={"Authorization": f"Bearer {self.token}"})
        self.pages = Client()
        self.pages.force_login(self.user)


@pytest.fixture
def lab(db):
    fleet = Fleet()
    fleet.add_node("gpu-a")
    add_team("org", {GPU: 9}, "unused")
    fleet.ours = add_team("vision", {GPU: 0}, parent="org")
    add_team("rivals", {GPU: 9}, "rival-ns", parent="org")
    fleet.put(instance("cam-3fa2c1", ["gpu-a"], {"cam-3fa2c1-0": "gpu-a"}))

    def theirs(name, **more):
        return pod(f"rival-{name}", namespace="rival-ns", owner=("Job", "rival-job"), **more)

    fleet.end(fleet.run(theirs("past", gpus=1), "gpu-a", devices={GPU: ["gpu-3"]}))
    fleet.run(theirs("now", gpus=1), "gpu-a", devices={GPU: ["gpu-0"]}, cpus=[1])
    fleet.run(theirs("cam", limits={CAMERA: 1}), "gpu-a", devices={CAMERA: ["cam-3fa2c1-0"]})
    fleet.run(pod("ours", namespace="vision", gpus=1), "gpu-a", devices={GPU: ["gpu-2"]})
    refused = {"phase": "Failed", "reason": "TopologyAffinityError"}
    for each in (theirs("big", gpus=2), pod("big", namespace="vision", gpus=2)):
        each["spec"]["nodeName"] = "gpu-a"
        fleet.put(each | {"status": refused})
    reservations.reserve(SYSTEM, "rivals", "rival-key", {GPU: 1})
    teams.update(SYSTEM, "rivals", limits={GPU: 0})
    for _ in range(survey.REPEATED):
        admit(fleet, theirs("denied", gpus=1))
    survey.judge_denials(timezone.now())
    return fleet


@pytest.fixture
def member(lab):
    return Person("ada", Role.OPERATOR, team=lab.ours)


@pytest.fixture
def admin(lab):
    return Person("root", Role.ADMINISTRATOR)


def content_of(response):
    return response.getvalue().decode()


def crawl(client):
    """Every page and download that links lead to, by address."""
    found, waiting = {}, ["/"]
    while waiting:
        url = waiting.pop()
        if url in found or re.search(r"sort=|^/(api|users|account|static)/", url):
            continue
        response = client.get(url)
        assert response.status_code in (200, 302), url
        found[url] = content_of(response)
        if "html" in response["Content-Type"] and url.count("=") < 2:
            links = BeautifulSoup(found[url], "html.parser").select('a[href^="/"]')
            waiting += [link["href"].partition("#")[0] for link in links]
    return found


def test_pages_and_their_exports(member, admin):
    seen = crawl(member.pages)

    assert [url for url, content in seen.items() if SECRET in content] == []
    assert "another team" in seen["/nodes/lab/gpu-a/"]
    assert "/teams/vision/" in seen
    for path in ("/nodes/lab/gpu-a/", "/teams/", "/findings/", "/history/", "/devices.csv"):
        assert path in {urlsplit(url).path for url in seen}
        assert SECRET in content_of(admin.pages.get(path)), path


@pytest.mark.parametrize(
    "path",
    [
        "/workloads.csv?view=pods",
        "/teams/-/hours.csv",
        "/api/v1/device-hours/csv/",
        "/search/?q=ival",
        "/search/suggestions/?q=ival",
        "/api/v1/search/?q=ival",
        "/api/v1/teams/org/",
        "/teams/org/",
    ],
)
def test_search_and_exports(member, admin, path):
    assert SECRET in content_of(admin.pages.get(path))
    assert SECRET not in content_of(member.pages.get(path))


def test_every_list_of_the_api_and_each_item_in_it(member, admin):
    telling = set()
    for route in ROUTES:
        everything = admin.api.get(f"{route}/")
        telling |= {route} if SECRET in content_of(everything) else set()
        items = everything.json().get("results", [])
        keys = [item.get("id") or item.get("name") for item in items]
        for path in (f"{route}/", *(f"{route}/{key}/" for key in keys if key)):
            answer = content_of(member.api.get(path)).replace(path, "")
            assert SECRET not in answer, path

    assert telling >= {"audit", "charges", "findings", "holdings", "pods", "rejections"}
    assert telling >= {"reservations", "slots", "teams", "workloads"}
    states = {slot["name"]: slot["state"] for slot in member.api.results("slots/", resource=GPU)}
    assert states == {"gpu-0": "held", "gpu-1": "free", "gpu-2": "held", "gpu-3": "free"}
    assert [each["subject"] for each in member.api.results("findings/", kind="over_quota")] == [
        "vision"
    ]


@pytest.mark.parametrize("route", ["slots", "devices", "holdings", "pods", "charges", "teams"])
def test_a_filter_confirms_no_guess(member, admin, route):
    assert admin.api.results(f"{route}/", namespace="rival-ns")
    assert not member.api.results(f"{route}/", namespace="rival-ns")


def test_explanations_and_simulations(member, admin):
    question = {"cluster": "lab", "node": "gpu-a", "pod": pod("big", namespace="vision", gpus=2)}

    def explained(person):
        return content_of(person.api.post("admissions/", question))

    def refusal(person):
        return json.dumps(person.api.results("rejections/", namespace="vision"))

    def simulated(person, **asked):
        job = person.api.post("simulations/", {"cluster": "lab"} | asked).json()
        jobs.run(job["id"], job_handlers)
        page = content_of(person.pages.get(f"/simulate/{job['id']}/"))
        return page + content_of(person.api.get(job["url"]))

    def drained(person):
        return simulated(person, kind="drain", node="gpu-a")

    for ask in (explained, refusal, drained):
        assert SECRET in ask(admin), ask
        assert SECRET not in ask(member), ask
    fit = simulated(member, kind="fit", pod=question["pod"])
    assert "Effect on quota" in fit
    assert f"team vision has a limit of 0 {GPU}, is using 1 and requested 2 more" in fit
    assert SECRET not in fit


def test_sockets_and_a_namespace_that_changes_hands(site, lab, member, admin):
    def first_frames(person):
        session = session_of(person.user)
        for path in ("/api/v1/watch/slots/", "/live/nodes/lab/gpu-a/", "/live/teams/"):
            with site.socket(path, session=session) as socket:
                yield socket.recv(30)

    assert all(SECRET in frame for frame in first_frames(admin))
    assert not any(SECRET in frame for frame in first_frames(member))

    with site.socket("/api/v1/watch/slots/?resource=" + GPU, token=member.token) as socket:
        assert '"ours"' in socket.recv(30)
        lab.run(pod("rival-new", namespace="rival-ns", gpus=1), "gpu-a", devices={GPU: ["gpu-1"]})
        while '"held"' not in (frame := socket.recv(30)):
            assert SECRET not in frame
        assert SECRET not in frame
        teams.update(SYSTEM, "vision", namespaces=[("lab", "elsewhere")])
        with pytest.raises(ConnectionClosed, match="roles have changed"):
            list(socket)
    with site.socket("/api/v1/watch/slots/", token=member.token) as socket:
        assert '"ours"' not in socket.recv(30)
