"""Forms keep what was typed, and what colleagues saved meanwhile."""

import pytest
from django import forms
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from devices.models import Binding, DeviceLabel, Prometheus, Role, RoleGrant, Team
from frontend.merging import merge
from frontend.templatetags.unsent import SECRET
from frontend.views.bindings.pages import MOST_KEPT
from frontend.views.clusters.admin import SecretArea
from tests.support.bindings import BACK, LEFT, PAIR, RIGHT, body
from tests.support.site import make_user
from tests.support.teams import add_team

from .forms import id_of, read, values_of


def kept(response):
    return [each.text for each in read(response).select("#unsent code")]


def sent_again(client, url, response):
    hidden = read(response).select("#unsent input")
    return client.post(url, {each["name"]: each["value"] for each in hidden})


def test_lines_are_merged_by_name_and_a_clash_is_named():
    opened, mine, theirs = (
        {"limits": text}
        for text in ("a: 1\nb: 1\nc: 1", "a: 2\r\nc: 1\r\nd: 1", "a: 3\nb: 1\nc: 3")
    )

    assert merge(opened, mine, theirs, ["limits"]) == ({"limits": "a: 2\nc: 3\nd: 1"}, ["a"])


def test_a_conflict_keeps_a_colleagues_note(robot, admin, api):
    url = f"/devices/{id_of(LEFT)}/label/"
    mine = values_of(admin.get(url)) | {"alias": "mine"}
    api.patch(f"devices/{id_of(LEFT)}/", {"alias": "theirs", "note": "their note"})

    conflict = admin.post(url, mine)
    admin.post(url, values_of(conflict))

    assert "You both changed alias." in conflict.text
    assert DeviceLabel.objects.values_list("alias", "note").get() == ("mine", "their note")


def test_a_conflict_keeps_a_colleagues_limits_and_mode(robot, admin, api):
    add_team("robots", {"a.io/x": 1, "a.io/y": 1}, "default")
    url = "/teams/robots/edit/"
    mine = values_of(admin.get(url)) | {"limits": "a.io/x: 2\r\na.io/y: 1"}
    api.patch("teams/robots/", {"limits": {"a.io/x": 1, "a.io/y": 5}, "mode": "warn"})

    admin.post(url, values_of(admin.post(url, mine)))

    team = Team.objects.get()
    assert (team.limits, team.mode) == ({"a.io/x": 2, "a.io/y": 5}, "warn")


def test_a_conflict_keeps_the_roles_that_a_colleague_added_and_removed(robot, admin, api):
    binding = api.post("bindings/", body()).json()
    url = f"/bindings/{binding['id']}/edit/"
    mine = values_of(admin.get(url)) | {"node_selector": "!spot", "action": "export"}
    theirs = {"right": PAIR["right"], "rear": {"device": BACK}}
    api.patch(f"bindings/{binding['id']}/", {"roles": theirs})

    admin.post(url, values_of(admin.post(url, mine)) | {"action": "export"})

    saved = Binding.objects.get().intent.mark
    assert (saved.roles, saved.node_selector) == ({"right": RIGHT, "rear": BACK}, "!spot")


def test_a_conflict_keeps_a_colleagues_prometheus(fleet, admin):
    Prometheus.objects.create(cluster=fleet.cluster, url="http://old.invalid", labels={})
    url = "/clusters/lab/prometheus/"
    mine = values_of(admin.get(url)) | {"labels": "site=a"}
    Prometheus.objects.update(url="http://new.invalid")

    merged = values_of(admin.post(url, mine))

    assert (merged["url"], merged["labels"]) == ("http://new.invalid", "site=a")


def test_what_was_typed_outlasts_its_record(robot, admin, api):
    url = f"/bindings/{api.post('bindings/', body()).json()['id']}/edit/"
    mine = values_of(admin.get(url)) | {"reason": "<b>why</b>", "action": "export"}
    Binding.objects.all().delete()

    gone = admin.post(url, mine)

    assert gone.status_code == 404
    assert {"<b>why</b>", "left", LEFT} <= set(kept(gone))


def test_what_was_forbidden_can_be_sent_again_with_the_role(robot, client_as):
    client, url = client_as(Role.VIEWER), f"/devices/{id_of(LEFT)}/label/"

    refused = client.post(url, values_of(client.get(url)) | {"note": "one\r\ntwo"})
    RoleGrant.objects.update(role=Role.OPERATOR)
    sent_again(client, url, refused)

    assert refused.status_code == 403
    assert DeviceLabel.objects.get().note == "one\ntwo"


@pytest.mark.parametrize(
    ("origin", "shown"), [("http://testserver", ["mine"]), ("http://other.invalid", []), ("", [])]
)
def test_an_expired_form_is_kept_only_if_it_came_from_our_page(robot, origin, shown):
    client, url = Client(enforce_csrf_checks=True), f"/devices/{id_of(LEFT)}/label/"
    client.force_login(make_user("ada", Role.OPERATOR))

    sent = {"alias": "mine", "version": "0"}
    expired = client.post(url, sent, headers={"Origin": origin} if origin else {})

    assert (expired.status_code, kept(expired)) == (403, shown)
    if shown:
        assert sent_again(client, url, expired).status_code == 302


def test_an_error_page_repeats_no_secret(fleet, client_as):
    refused = client_as(Role.VIEWER).post("/clusters/add/", {"name": "a", "kubeconfig": "hunter2"})

    def secrets(form):
        fields = getattr(form, "base_fields", {}).items()
        own = {n for n, f in fields if isinstance(f.widget, forms.PasswordInput | SecretArea)}
        ours = own if form.__module__.startswith("frontend") else set()
        return ours.union(*map(secrets, form.__subclasses__()))

    assert (kept(refused), "hunter2" in refused.text) == (["a"], False)
    assert secrets(forms.Form) == SECRET


def test_a_file_that_was_only_checked_can_then_be_imported(robot, admin):
    text = f"kind: DeviceAlias\ncluster: lab\ndevice: {LEFT}\nalias: Größe\n"
    file = SimpleUploadedFile("a.yaml", text.encode("utf-16"))

    checked = admin.post("/bindings/import/", {"file": file, "check": ""})
    assert not DeviceLabel.objects.exists()
    admin.post("/bindings/import/", values_of(checked))

    assert DeviceLabel.objects.get().alias == "Größe"


def test_a_file_too_large_to_keep_does_not_leave_the_last_one_to_be_imported(robot, admin):
    text = f"kind: DeviceAlias\ncluster: lab\ndevice: {LEFT}\nalias: first\n"
    first = SimpleUploadedFile("a.yaml", text.encode())
    padded = text.replace("first", "second") + "#" * MOST_KEPT
    second = SimpleUploadedFile("b.yaml", padded.encode())

    page = admin.post("/bindings/import/", {"file": first, "check": ""})
    page = admin.post("/bindings/import/", values_of(page) | {"file": second, "check": ""})
    refused = admin.post("/bindings/import/", values_of(page))

    assert not DeviceLabel.objects.exists()
    assert "Choose a file" in refused.text


def test_the_form_warns_of_a_duplicate_alias(robot, admin, api):
    api.patch(f"devices/{id_of(RIGHT)}/", {"alias": "Front"})
    url = f"/devices/{id_of(LEFT)}/label/"

    saved = admin.post(url, values_of(admin.get(url)) | {"alias": "front"}, follow=True)

    assert RIGHT in read(saved).select_one("[role=status] .warn").text


def test_the_editor_offers_the_container_that_replaced_the_bound_one(robot, admin, api):
    url = f"/bindings/{api.post('bindings/', body()).json()['id']}/edit/"
    Binding.objects.update(container="old")

    page = admin.get(url)
    admin.post(url, values_of(page) | {"action": "export"})

    assert "The container old is gone" in page.text
    assert Binding.objects.get().container == "app"


def test_the_editor_of_a_deleted_workload_leads_to_deleting_the_binding(
    robot, admin, api, monkeypatch
):
    url = f"/bindings/{api.post('bindings/', body()).json()['id']}/"
    monkeypatch.setattr("devices.bindings.services.validation.read_controller", lambda *_: None)

    page = read(admin.get(f"{url}edit/", follow=True))

    assert "Deployment drive is gone" in page.select_one("main [role=status]").text
    assert page.select(f"form[action='{url}delete/']")
