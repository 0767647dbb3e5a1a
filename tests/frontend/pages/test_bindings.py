"""The forms of bindings and aliases, without a browser."""

from django.core.files.uploadedfile import SimpleUploadedFile

from devices.models import Binding, Cluster, Role
from tests.support.bindings import BACK, DOOR, LEFT, RIGHT, body, checked
from tests.support.teams import add_team

from .forms import id_of, read, values_of

NEW = "/bindings/new/lab/default/Deployment/drive/"


def test_the_form_offers_the_declared_roles_and_saves_for_export(robot, admin):
    assert read(admin.get("/bindings/new/")).select_one("tbody a")["href"] == NEW
    blank = admin.get(NEW)
    values = values_of(blank)
    assert (values["role-0"], values["role-1"]) == ("left", "right")
    assert read(blank).select_one("#editor .primary").text == "Save and export"

    saved = admin.post(NEW, values | {"choice-0": id_of(LEFT), "action": "export"}, follow=True)

    assert f"akri.sh/{LEFT}" in read(saved).select_one("main .code").text
    assert (
        "unbound"
        in read(admin.get(f"/bindings/{Binding.objects.get().pk}/")).select_one("#role-right").text
    )
    assert (
        "default/drive"
        in read(admin.get(f"/devices/{id_of(LEFT)}/")).select_one("#live-bindings").text
    )


def test_it_defaults_to_applying_where_writes_are_on(robot, admin):
    Cluster.objects.update(allow_writes=True)

    assert read(admin.get(NEW)).select_one("#editor .primary").text == "Save and apply"


def test_each_error_is_beside_its_field_and_all_that_was_typed_is_kept(robot, admin):
    typed = values_of(admin.get(NEW)) | {
        "choice-0": id_of(LEFT),
        "choice-1": id_of(LEFT),
        "search-1": "<b>none such",
        "container": "nope",
        "node_selector": "a in b",
        "reason": "because",
    }

    response = admin.post(NEW, typed | {"action": "export"})

    page = read(response)
    assert response.status_code == 400
    assert "only one slot" in page.select("fieldset.role")[1].select_one(".errorlist").text
    assert "no container nope" in page.select_one("#id_container_error").text
    assert "Not a label selector" in page.select_one("#id_node_selector_error").text
    kept = values_of(response)
    assert {name: kept[name] for name in typed if "csrf" not in name}.items() <= typed.items()
    assert values_of(admin.post(NEW, typed | {"action": "add"})).keys() - kept.keys() == {
        *("role-2", "search-2", "choice-2")
    }


def test_devices_and_nodes_follow_the_typing(robot, admin, api):
    api.patch(f"devices/{id_of(BACK)}/", {"alias": "rear view"})
    typed = {"role-0": "left", "choice-0": id_of(DOOR), "row": "0", "search-0": "REAR"}

    options = read(admin.post(NEW, typed | {"action": "devices"})).select("label b")
    nodes = read(admin.post(NEW, typed | {"action": "nodes", "node_selector": "site!=dock"}))
    unfinished = admin.post(NEW, typed | {"action": "nodes", "node_selector": "site in ("})

    assert [option.text for option in options] == [DOOR, "rear view"]
    assert [node.text for node in nodes.select(".badge")] == ["gate-b"]
    assert b"Not a selector yet" in unfinished.content


def test_a_concurrent_edit_shows_the_difference_and_loses_neither_side(robot, admin, api):
    binding = api.post("bindings/", body()).json()
    url = f"/bindings/{binding['id']}/edit/"
    mine = values_of(admin.get(url)) | {"choice-1": id_of(BACK), "action": "export"}
    api.patch(f"bindings/{binding['id']}/", {"node_selector": "model=rover"})

    conflict = admin.post(url, mine)

    removed = [line.text.strip("-\n ") for line in read(conflict).select("del")]
    assert (conflict.status_code, removed) == (409, [f"device: {RIGHT}"])
    assert Binding.objects.get().node_selector == "model=rover"
    admin.post(url, values_of(conflict) | {"action": "export"})
    assert checked(api, binding)["roles"]["right"]["device"] == BACK
    assert Binding.objects.get().node_selector == "model=rover"


def test_a_viewer_sees_bindings_but_no_way_to_change_them(robot, api, client_as):
    page = f"/bindings/{api.post('bindings/', body()).json()['id']}/"
    viewer, stranger = (
        client_as(Role.VIEWER),
        client_as(name="b", cluster=robot.cluster, namespace="x"),
    )

    assert not read(viewer.get(page)).select("main form")
    assert LEFT in read(viewer.get("/bindings/")).select_one("tbody").text
    for url in (NEW, f"{page}edit/", f"{page}apply/", f"{page}delete/"):
        assert viewer.post(url, {"action": "nodes"}).status_code == 403
    assert stranger.get(page).status_code == stranger.get(f"{page}patch/").status_code == 404


def test_an_alias_is_edited_and_a_concurrent_one_shown(robot, admin, api):
    url = f"/devices/{id_of(LEFT)}/label/"
    mine = values_of(admin.get(url)) | {"alias": "mine"}
    api.patch(f"devices/{id_of(LEFT)}/", {"alias": "theirs"})

    conflict = admin.post(url, mine)
    saved = admin.post(url, values_of(conflict), follow=True)

    assert "theirs" in read(conflict).select_one("del").text
    assert "mine" in read(saved).select_one("h1").text


def test_what_is_downloaded_can_be_uploaded(robot, admin, api):
    api.post("bindings/", body())
    text = admin.get("/bindings.yaml").content.decode()
    Binding.objects.all().delete()

    refused = admin.post("/bindings/import/", {"text": text.replace(LEFT, "cam-absent")})
    admin.post("/bindings/import/", {"file": SimpleUploadedFile("b.yaml", text.encode("utf-16"))})

    assert "document 1: roles.left" in read(refused).select_one("[role=alert]").text
    assert "cam-absent" in values_of(refused)["text"]
    assert admin.get("/bindings.yaml").content.decode() == text


def test_the_preview_shows_the_effect_on_quota(robot, admin):
    add_team("robots", {"akri.sh/*": 1}, "default")
    chosen = {"choice-0": id_of(LEFT), "choice-1": id_of(RIGHT), "action": "preview"}

    page = read(admin.post(NEW, values_of(admin.get(NEW)) | chosen))

    assert "team robots has a limit of 1 akri.sh/*, is using 0 and requested 2 more" in page.text
