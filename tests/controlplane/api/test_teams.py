import csv
import io

import pytest

from devices.models import AuditEntry, Change, Charge, NamespaceOwner, Reservation, Role, Team
from tests.support.fleet import GPU, pod
from tests.support.teams import add_team, held_for, member_of

ML = {
    "name": "ml",
    "namespaces": [{"cluster": "lab", "name": "ml"}, {"cluster": "lab", "name": "ml-dev"}],
    "limits": {GPU: 2},
    "mode": "warn",
}
HOLD = {"team": "ml", "key": "nightly", "resources": {GPU: 2}, "ttl_seconds": 60}


@pytest.fixture(autouse=True)
def ml(fleet, api):
    assert api.post("teams/", ML).status_code == 201
    return Team.objects.get()


def everything():
    tables = (Team, NamespaceOwner, Charge, Reservation, AuditEntry)
    return [list(table.objects.order_by("pk").values()) for table in tables]


def test_a_team_shows_its_usage_down_to_the_pods(fleet, api):
    fleet.run(pod("train", namespace="ml", gpus=1), "gpu-a")
    fleet.put(pod("next", namespace="ml-dev", gpus=1))

    team = api.get("teams/ml/").json()

    assert team.items() >= (ML | {"parent": None, "usage": {GPU: 2}, "enforced": False}).items()
    by_namespace = api.results("teams/ml/namespaces/")
    assert [(n["namespace"], n["held"], n["pending"]) for n in by_namespace] == [
        ("ml", 1, 0),
        ("ml-dev", 0, 1),
    ]
    assert [charge["name"] for charge in api.results("charges/", namespace="ml-dev")] == ["next"]
    assert [series["resource"] for series in api.results("teams/ml/history/")] == [GPU]
    assert [each["name"] for each in api.results("teams/", namespace="ml-dev")] == ["ml"]
    fleet.disconnect()
    assert (team["stale"], api.get("teams/ml/").json()["stale"]) == (False, True)


def test_edits_need_the_current_etag_which_claims_leave_alone(api):
    seen = api.get("teams/ml/")
    current = {"If-Match": seen["ETag"]}
    api.post("reservations/", HOLD)

    edited = api.patch("teams/ml/", {"limits": {f" {GPU} ": 1}}, headers=current).json()

    assert (edited["limits"], edited["namespaces"]) == ({GPU: 1}, ML["namespaces"])
    assert edited["generation"] > seen.json()["generation"]
    assert api.put("teams/ml/", seen.json(), headers=current).status_code == 412
    assert api.delete("teams/ml/", headers=current).status_code == 412
    assert api.put("teams/ml/", seen.json()).json()["limits"] == {GPU: 2}
    assert api.delete("teams/ml/").status_code == 204
    log = AuditEntry.objects.filter(action__startswith="team.").order_by("pk")
    assert [entry.action[5:] for entry in log] == ["create", "update", "update", "delete"]
    assert (log[1].before["limits"], log[1].after["limits"]) == ({GPU: 2}, {GPU: 1})


@pytest.mark.parametrize(
    ("fields", "status", "said"),
    [
        *(({"limits": {GPU: n}}, 400, GPU) for n in (-1, 1.5, 10**12, 1e300, True, None, "many")),
        ({"limits": {"gpu": 1}}, 400, "not a device resource"),
        ({"limits": {f"requests.{GPU}": 1}}, 400, f"Write {GPU}"),
        ({"limits": {"a/[b]": 1}}, 400, "not a resource name"),
        ({"limits": [GPU]}, 400, "limits"),
        ({"name": "a/b"}, 400, "letters"),
        ({"name": "ml"}, 409, "already a team"),
        ({"mode": "strict"}, 400, "mode"),
        ({"parent": "nobody"}, 400, "no team named"),
        ({"parent": "web"}, 400, "cycle"),
        ({"namespaces": ML["namespaces"]}, 409, "already belongs to team ml"),
        ({"namespaces": [{"cluster": "lab", "name": "web"}] * 2}, 400, "twice"),
        ({"namespaces": [{"cluster": "moon", "name": "web"}]}, 400, "no cluster named"),
        ({"namespaces": [{"cluster": "lab", "name": "Web!"}]}, 400, "not a namespace"),
        ({"namespaces": [None]}, 400, "namespaces"),
    ],
)
def test_a_bad_team_is_refused_and_nothing_changes(api, fields, status, said):
    before = everything()

    response = api.post("teams/", {"name": "web"} | fields)

    assert (response.status_code, everything()) == (status, before)
    assert said in response.json()["detail"]


def test_the_hierarchy_stays_a_tree(api):
    add_team("vision", parent="ml")
    before = everything()

    assert "ml → vision → ml" in api.patch("teams/ml/", {"parent": "vision"}).json()["detail"]
    assert api.delete("teams/ml/").json()["code"] == "has_children"
    assert api.patch("teams/ml/", {"name": "other"}).status_code == 400
    assert everything() == before


def test_a_reservation_is_held_once_whatever_the_mode_and_released_at_will(api):
    feed = Change.objects.count()
    first, again = api.post("reservations/", HOLD), api.post("reservations/", HOLD)
    refused = api.post("reservations/", HOLD | {"key": "b", "resources": {GPU: 1, "a.io/b": 1}})

    assert (first.status_code, again.status_code, refused.status_code) == (201, 200, 409)
    assert again.json() == first.json()
    assert refused.json()["code"] == "quota_exceeded"
    assert api.get("teams/ml/").json()["usage"] == {GPU: 2}
    assert Change.objects.count() == feed, "claims must not queue on the feed"
    path = f"reservations/{first.json()['id']}/"
    assert [api.delete(each).status_code for each in (path, path, "reservations/x/")] == [204] * 3
    assert api.post("reservations/", HOLD).json()["state"] == "released"
    assert api.get("teams/ml/").json()["usage"] == {GPU: 0}
    assert not api.results("reservations/", state="active")


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        *(({"key": "b", "resources": {GPU: n}}, 400) for n in (0, -1, 0.5, 2**63, False)),
        *(({"key": "b", "ttl_seconds": n}, 400) for n in (0, -5, 1.5, 10**30, None)),
        *(({"key": key}, 400) for key in ("", " ", "k" * 254, "a\nb", [])),
        ({"key": "b", "resources": {}}, 400),
        ({"key": "b", "resources": {"example.com/*": 1}}, 400),
        ({"team": "nobody"}, 400),
        ({"resources": {GPU: 1}}, 409),
        ({"resources": {"example.com/nic": 1}}, 409),
        ({"ttl_seconds": 61}, 409),
    ],
)
def test_a_bad_reservation_is_refused_and_nothing_changes(api, fields, status):
    api.post("reservations/", HOLD)
    before = everything()

    response = api.post("reservations/", HOLD | fields)

    assert (response.status_code, everything()) == (status, before)
    assert response.json()["code"] == {400: "invalid", 409: "key_reused"}[status]


def test_only_its_operators_reserve_and_only_administrators_edit(api_as, ml):
    viewer, operator = (member_of(ml, role, api_as) for role in (Role.VIEWER, Role.OPERATOR))
    stranger = member_of(add_team("web"), Role.ADMINISTRATOR, api_as)

    held = [each.post("reservations/", HOLD) for each in (stranger, viewer, operator)]

    assert [response.status_code for response in held] == [400, 403, 201]
    path = f"reservations/{held[2].json()['id']}/"
    assert (stranger.delete(path).status_code, viewer.delete(path).status_code) == (204, 403)
    assert viewer.get(path).json()["state"] == "active"
    assert stranger.patch("teams/web/", {"limits": {}}).status_code == 403
    assert stranger.post("teams/", {"name": "mine"}).status_code == 403
    assert stranger.delete("teams/ml/").status_code == 404


def test_device_hours_come_as_csv(fleet, api):
    add_team("vision", parent="ml")
    add_team("web")
    for namespace in ("vision", "web"):
        fleet.run(pod("train", namespace=namespace, gpus=2), "gpu-a")
    held_for(hours=1.5)

    content = api.get("device-hours/csv/", {"team": "ml"}).getvalue().decode()

    (row,) = csv.DictReader(io.StringIO(content))
    for column in ("hours", "gpu_hours", "unpriced_gpu_hours"):
        assert float(row.pop(column)) == pytest.approx(3, abs=0.05)
    assert list(row.values()) == [
        "vision",
        "ml",
        "lab",
        "vision",
        GPU,
        "0.0",
        "false",
        "unknown",
        "",
    ]
    for since in ("yesterday", "0001-01-01", "9999-12-31T23:59-12:00"):
        assert api.get("device-hours/", {"since": since}).status_code == 400


def test_an_edit_of_a_deleted_team_does_not_overwrite_its_namesake(api, fleet):
    etag = api.post("teams/", {"name": "re"}).headers["ETag"]
    api.delete("teams/re/")
    api.post("teams/", {"name": "re", "limits": {"a.b/c": 9}})

    assert api.put("teams/re/", {"name": "re"}, headers={"If-Match": etag}).status_code == 412
