"""Every route and form that can write is used here for real, and must leave an audit entry.

A new one fails the test until `Tour` uses it, or NOT_AUDITED says why it needs no entry.
"""

import inspect
import json
from datetime import timedelta

import pytest
from bs4 import BeautifulSoup
from django.test import Client, override_settings
from django.urls import get_resolver, resolve
from django.urls import path as route
from django.utils import timezone
from django.views import View
from django.views.decorators.http import require_safe
from playwright.sync_api import expect

from devices.access import SYSTEM
from devices.health.services import checks as health
from devices.models import (
    AuditEntry,
    Binding,
    Device,
    Finding,
    Job,
    Loan,
    Rate,
    Repair,
    Role,
    RoleGrant,
    Token,
)
from devices.people.services import grants, tokens
from devices.repairs.services import rounds as reconciler
from tests.support import akri
from tests.support.api import Api
from tests.support.bindings import BACK, DOOR, LEFT, RIGHT, VIDEO, body, camera, connect, workload
from tests.support.browser import screenshot
from tests.support.fleet import configuration, fresh
from tests.support.site import make_user
from tests.support.stand_in import kubeconfig

WRITING = ("post", "put", "patch", "delete")
PASSWORD = "correct horse battery"
GPU = "example.com/gpu"
NOT_AUDITED = {
    "AdmissionRoutes.create": "gives a verdict, and stores nothing",
    "SimulationRoutes.create": "asks a question",
    "simulations.simulate": "asks a question",
    "ClusterRoutes.test": "only reads the cluster",
    "bindings.editor.pick_workload": "lists workloads",
    "bindings.pages.export": "a download",
    "bindings.pages.patch": "a download",
    "chargeback.device_hours": "a report",
}


def handler(view, method):
    """The name of the code that would answer, or None if the view refuses the method."""
    if hasattr(view, "actions"):
        return method in view.actions and f"{view.cls.__name__}.{view.actions[method]}"
    if hasattr(view, "view_class"):
        # Django's form views answer PUT by calling `post`.
        takes = method != "put" and hasattr(view.view_class, method)
        return takes and f"{view.view_class.__name__}.{method}"
    name, layer = f"{view.__module__.removeprefix('frontend.views.')}.{view.__name__}", view
    while layer:
        allowed = inspect.getclosurevars(layer).nonlocals.get("request_method_list", ["POST"])
        if method != "post" or "POST" not in allowed:
            return None
        layer = getattr(layer, "__wrapped__", None)
    return name


def writers(patterns):
    for pattern in patterns:
        if hasattr(pattern, "url_patterns"):
            yield from writers(pattern.url_patterns)
        else:
            yield from filter(None, (handler(pattern.callback, method) for method in WRITING))


def fields_of(response):
    """What a browser would send for the page's form, and the value of its confirming button."""
    page = BeautifulSoup(response.content, "html.parser")
    ticked = "[type=radio], [type=checkbox], [type=file]"
    typed = page.select(f"main input[name]:not({ticked}), main input[checked], main textarea")
    typed += page.select("main button[name=confirm]")
    values = {each["name"]: each.get("value", each.text.removeprefix("\n")) for each in typed}
    return values | {each.parent["name"]: each["value"] for each in page.select("main [selected]")}


class Tour:
    def __init__(self, api, fleet, control_plane):
        self.client, self.fleet, self.namespace = api, fleet, control_plane.namespace()
        self.control_plane, self.used, self.browser = control_plane, set(), Client()
        make_user("boss", Role.ADMINISTRATOR, password=PASSWORD)

    def audited(self, client, method, path, data, actor, token, **options):
        earlier = list(AuditEntry.objects.values_list("pk", flat=True))
        response = getattr(client, method)(path, data, **options)
        assert response.status_code < 400, f"{method} {path}: {response.text[-3000:]}"
        entries = AuditEntry.objects.exclude(pk__in=earlier).values_list("actor", "token")
        assert (actor, token) in entries, f"{method} {path} is not audited"
        self.used.add(handler(resolve(path.partition("?")[0]).func, method))
        return response

    def api(self, method, path, data="", **options):
        user = self.client.user
        token = f"test ({user.tokens.get(name='test').pk})"
        who = user.username, token
        response = self.audited(self.client, method, f"/api/v1/{path}", data, *who, **options)
        return response.json() if response.content else None

    def press(self, path, **fields):
        return self.audited(self.browser, "post", path, fields, "boss", "")

    def fill(self, path, **fields):
        return self.press(path, **fields_of(self.browser.get(path)) | fields)

    def confirm(self, path, **fields):
        preview = self.browser.post(
            path, fields_of(self.browser.get(path)) | fields | {"confirm": ""}
        )
        return self.press(path, **fields_of(preview))

    def people(self):
        self.api("post", "users/", {"name": "ada"})
        self.api("post", "users/ada/sign-in-link/")
        grant = self.api("post", "grants/", {"user": "ada", "role": "viewer"})
        self.api("delete", f"grants/{grant['id']}/")
        token = self.api("post", "tokens/", {"user": "ada", "name": "nightly"})
        self.api("delete", f"tokens/{token['id']}/")
        self.api("patch", "users/ada/", {"active": False})
        self.api("delete", "users/ada/")

        self.fill("/users/-/new/", name="bob")
        self.press("/users/bob/link/", **fields_of(self.browser.get("/users/bob/")))
        self.fill("/users/bob/grants/new/", role="viewer")
        self.press(f"/users/-/grants/{RoleGrant.objects.get(user__username='bob').pk}/revoke/")
        self.fill("/users/bob/tokens/new/", name="nightly", role="viewer")
        self.press(f"/users/-/tokens/{Token.objects.get(name='nightly').pk}/revoke/")
        for action in ("deactivate", "activate", "delete"):
            self.press(f"/users/bob/{action}/")
        new = "another long one"
        self.fill("/account/password/", current=PASSWORD, password=new, again=new)

    def teams(self):
        def reserve(key):
            asked = {"team": "ml", "key": key, "resources": {GPU: 1}}
            return self.api("post", "reservations/", asked)["id"]

        self.api("post", "teams/", {"name": "ml"})
        self.api("put", "teams/ml/", {"name": "ml", "limits": {GPU: 4}})
        self.api("patch", "teams/ml/", {"limits": {GPU: 8}})
        self.api("delete", f"reservations/{reserve('a')}/")
        self.press(f"/teams/-/reservations/{reserve('b')}/release/")
        loan = {"resource": GPU, "amount": 1, "until": f"{timezone.now() + timedelta(days=2):%F}"}
        self.api("delete", f"loans/{self.api('post', 'loans/', loan | {'team': 'ml'})['id']}/")
        self.fill("/teams/ml/lend/", **loan)
        self.press(f"/teams/-/loans/{Loan.objects.latest('until').pk}/end/")
        self.api("delete", "teams/ml/")

        rate = {"model": "NVIDIA-L4", "per_hour": "1"}
        self.api("delete", f"rates/{self.api('post', 'rates/', rate)['id']}/")
        self.press("/rates/", **rate)
        self.press(f"/rates/{Rate.objects.get(model='NVIDIA-L4').pk}/delete/")
        for verb in ("close", "reopen"):
            self.api("post", f"statements/2026-01/{verb}/")
        for verb in ("close", "reopen"):
            self.press(f"/statements/2026-01/{verb}/")

        self.fill("/teams/-/new/", name="vision")
        self.fill("/teams/vision/edit/", limits=f"{GPU}: 2")
        self.press("/teams/vision/delete/")

    def bindings(self):
        self.control_plane.apply(workload(name="audited"))
        left, right = (Device.objects.get(name=name).pk for name in (LEFT, RIGHT))
        self.api("patch", f"devices/{left}/", {"alias": "port"})
        self.fill(f"/devices/{right}/label/", alias="starboard")

        path = f"bindings/{self.api('post', 'bindings/', body(workload='audited'))['id']}/"
        self.api("put", path, body({"left": {"device": BACK}}, workload="audited"))
        self.api("patch", path, {"node_selector": "model=rover"})
        exported = self.client.get("bindings/export/").text
        job = self.api("post", f"{path}apply/", {})
        self.api("post", f"jobs/{job['id']}/cancel/")
        self.api("delete", f"{path}?orphan=true")
        Binding.objects.all().delete()
        self.api("post", "bindings/import/", exported, content_type="application/yaml")
        Binding.objects.all().delete()
        self.fill("/bindings/import/", text=exported)

        path = f"/bindings/{Binding.objects.get().pk}/"
        self.fill(f"{path}edit/", action="export", **{"choice-0": left})
        self.press(f"{path}apply/")
        self.press(f"{path}delete/", orphan="")
        self.fleets()
        self.control_plane.delete(workload(name="audited"))
        self.api("post", "files/apply/", {"files": [{"name": "a", "text": "kind: Team\nname: a"}]})

    def fleets(self):
        self.fleet.put(configuration("cam", details=VIDEO, namespace=self.namespace))
        self.fleet.delete(configuration("cam"))
        self.api("post", "bindings/fleet/", body(workload="audited", node_selector="model=rover"))
        chosen = f"selector=model&role.left={LEFT}"
        path = f"/bindings/fleet/lab/default/Deployment/audited/?{chosen}"
        self.fill(path, action="create", prefix="second")
        for name in ("audited-left", "audited-right", "second-left"):
            self.control_plane.delete(configuration(name, namespace=self.namespace))

    def simulations(self):
        def start():
            asked = {"kind": "drain", "cluster": "lab", "node": "rover"}
            return self.client.post("simulations/", asked).json()["id"]

        Job.objects.all().delete()
        self.api("post", f"simulations/{start()}/cancel/")
        self.press(f"/simulate/{start()}/cancel/")

    def configurations(self):
        def synced(name):
            path = f"/apis/akri.sh/v0/namespaces/{self.namespace}/configurations/{name}"
            self.fleet.put(self.control_plane.get(path))
            return f"configurations/{self.client.results('configurations/', name=name)[0]['id']}/"

        new = {"cluster": "lab", "namespace": self.namespace, "handler": "udev"}
        new["discovery_details"] = 'udevRules:\n- KERNEL=="video[0-9]*"\n'
        self.api("post", "configurations/", new | {"name": "one"})
        self.api("patch", synced("one"), {"capacity": 2})
        self.api("delete", synced("one"))

        self.confirm("/configurations/new/", **new, name="two")
        self.confirm(f"/{synced('two')}edit/", capacity=2)
        self.confirm(f"/{synced('two')}delete/")

    def findings(self):
        self.fleet.put(camera(BACK, 2, usage={f"{BACK}-0": ""}))
        reconciler.reconcile_due(self.fleet.cluster.pk)
        path = f"findings/{Finding.objects.get(kind='blocked').pk}/"
        self.api("post", f"{path}acknowledge/", {})
        self.api("delete", f"{path}acknowledge/")
        self.api("post", f"{path}repair/", {})
        Repair.objects.all().delete()
        for action in ("acknowledge", "unacknowledge", "repair"):
            self.press(f"/{path}", action=action)

    def health(self):
        node = self.fleet.add_node("audited")
        created = self.control_plane.create(fresh(node))
        record = self.api("post", "service-records/", {"device": "gpu-0", "state": "suspect"})
        self.api("post", f"service-records/{record['id']}/keep-off/")
        self.api("delete", f"service-records/{record['id']}/keep-off/")
        self.fill(f"/devices/{record['device_id']}/service/")
        self.press(f"/findings/service/{record['id']}/keep-off/")
        self.control_plane.delete(created)

        with override_settings(LEAK_GRACE=0):
            for count in ("4", "3"):
                node["status"]["capacity"][GPU] = node["status"]["allocatable"][GPU] = count
                self.fleet.put(node)
                health.check_due(self.fleet.cluster.pk)
        self.api("post", f"findings/{Finding.objects.get(kind='missing_devices').pk}/accept-count/")

    def clusters(self, url):
        def upload(token):
            return {"kubeconfig": json.dumps(kubeconfig(url, {"token": token}))}

        self.api("post", "clusters/", upload("first") | {"name": "edge"})
        self.api("patch", "clusters/edge/", {"paused": True})
        self.api("put", "prometheus/edge/", {"url": url})
        self.api("delete", "prometheus/edge/")
        self.api("delete", "clusters/edge/")

        self.fill("/clusters/add/", **upload("first"), name="site")
        self.fill("/clusters/site/credential/", **upload("second"))
        self.fill("/clusters/site/prometheus/", url=url)
        self.press("/clusters/site/prometheus/", action="disconnect")
        for action in ("pause", "resume", "allow-writes", "forbid-writes", "remove"):
            self.press("/clusters/site/manage/", action=action)


def test_every_writing_route_and_form_is_audited(api, robot, control_plane, remote):
    control_plane.apply(akri.crds())
    connect(robot, control_plane)
    tour = Tour(api, robot, control_plane)

    tour.press("/sign-in/", username="boss", password=PASSWORD)
    tour.people()
    tour.teams()
    tour.bindings()
    tour.simulations()
    tour.findings()
    tour.health()
    tour.configurations()
    tour.clusters(remote.url)
    tour.press("/sign-out/")

    left = set(writers(get_resolver().url_patterns)) - tour.used
    assert left == NOT_AUDITED.keys(), "Use each new one in Tour."


def test_a_new_view_counts_as_writing_unless_it_refuses_to_be_posted_to():
    def plain(request): ...

    @require_safe
    def reading(request): ...

    class Form(View):
        def post(self, request): ...

    added = [route("", view) for view in (plain, reading, Form.as_view())]
    assert [name.rpartition(".")[2] for name in writers(added)] == ["plain", "post"]


@pytest.mark.parametrize("limits", [{}, {"role": "operator"}, {"cluster": "lab"}])
def test_an_entry_names_the_token_however_it_is_narrowed(robot, api, limits):
    make_user("ada", Role.ADMINISTRATOR)
    token, secret = tokens.issue(SYSTEM, user="ada", name="nightly", **limits)
    script = Api(headers={"Authorization": f"Bearer {secret}"})

    script.patch(f"devices/{Device.objects.get(name=DOOR).pk}/", {"alias": "door"})

    [entry] = api.results("audit/", token="nightly")
    assert (entry["action"], entry["token"]) == ("device.label", f"nightly ({token.pk})")


def test_the_page_shows_the_token_and_a_grants_namespace(site, page, fleet, api):
    boss = make_user("boss", Role.ADMINISTRATOR)
    grants.create(SYSTEM, user="boss", role="viewer", cluster="lab")
    asked = {"user": "boss", "role": "operator", "cluster": "lab", "namespace": "vision"}
    assert api.post("grants/", asked).status_code == 201
    site.sign_in(page, boss)

    page.goto(f"{site.url}/audit/")

    narrow, whole = page.locator("[data-action='grant.create']").all()
    expect(narrow).to_contain_text("boss in namespace vision of lab")
    expect(narrow).to_contain_text("with token test")
    expect(whole).to_contain_text("boss in lab")
    screenshot(page, "audit-token")
