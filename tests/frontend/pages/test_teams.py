from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from devices.access import SYSTEM
from devices.core.times import Period
from devices.models import AuditEntry, NamespaceOwner, Role, Team
from devices.teams.queries.usage_history import UsagePoint, UsageSeries
from devices.teams.services import edits as teams
from devices.teams.services import reservations
from frontend import charts
from tests.support.fleet import GPU, Fleet, pod
from tests.support.teams import add_team

from .reading import read, row_names, words

FORM = {"name": "ml", "namespaces": "research", "limits": f"{GPU}: 2", "mode": "enforce"}
MARKUP = "<script>x</script>"


def rows(page, label):
    found = page.select(f'table[aria-label="{label}"] tbody tr')
    return [" ".join(row.get_text(" ").split()) for row in found]


def post(client, url, fields, status):
    response = client.post(url, fields)
    assert response.status_code == status, response.content
    return response


def test_a_team_leads_from_its_limits_to_its_pods(busy, admin):
    add_team("org", {GPU: 9}, "unused")
    add_team("ml", {GPU: 8}, "research", "shop", parent="org")
    busy.put(pod("next", namespace="research", gpus=2))
    reservations.reserve(SYSTEM, "ml", MARKUP, {GPU: 1})

    page = read(admin, "/teams/ml/")

    assert rows(page, "Limits") == [f"{GPU} 8 of 8 5 2 1", f"{GPU} all of org 8 of 9 5 2 1"]
    assert rows(page, "Usage by namespace") == [f"research lab {GPU} 1 2", f"shop lab {GPU} 4 0"]
    pods = read(admin, page.find("a", string="research")["href"])
    assert row_names(pods) == ["next", "train-0"]
    for tab in ("pods", "reservations"):
        assert MARKUP in words(read(admin, f"/teams/ml/?tab={tab}").main)
    assert row_names(read(admin, "/teams/org/"))[0] == "ml"
    assert rows(read(admin, "/teams/-/hours/?team=org"), "Device-hours")[0].startswith("ml org")


def test_a_quota_shows_as_enforced_only_while_the_probe_is_fresh(fleet, admin):
    add_team("ml", {GPU: 1})
    for age, shown in ((5, "enforced"), (120, "not enforced")):
        NamespaceOwner.objects.update(reached_at=timezone.now() - timedelta(seconds=age))
        assert words(read(admin, "/teams/ml/").select_one("#live-heading .badge")) == shown


def test_the_list_takes_no_more_queries_for_more_teams(fleet, admin):
    def queries():
        with CaptureQueriesContext(connection) as made:
            read(admin, "/teams/")
        return len(made)

    add_team("org", {GPU: 1})
    before = queries()
    for number in range(10):
        add_team(f"t{number}", {GPU: 1}, parent="org" if number % 2 else None)

    assert queries() == before


def test_the_form_takes_text_as_people_paste_it(fleet, admin):
    pasted = {
        "namespaces": "\ufeff lab/a \r\n\r\nb\r\n",
        "limits": f'"{GPU}": "2"\r\nakri.sh/* = 1',
    }

    post(admin, "/teams/-/new/", FORM | pasted, 302)

    team = Team.objects.get()
    assert team.limits == {GPU: 2, "akri.sh/*": 1}
    assert list(map(str, team.namespaces.all())) == ["lab/a", "lab/b"]
    assert AuditEntry.objects.get(action="team.create").actor == "root"


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"limits": f"{GPU}: -1"}, "whole number"),
        ({"limits": f"{GPU}: 1\n{GPU}: 2"}, "twice"),
        ({"limits": f"{GPU}: {10**15}"}, "from 0 to"),
        ({"namespaces": "research"}, "which cluster"),
        ({"namespaces": "lab/web"}, "already belongs to team web"),
    ],
)
def test_a_mistake_is_named_and_the_input_kept(fleet, admin, fields, said):
    add_team("web")
    Fleet("edge")

    response = post(admin, "/teams/-/new/", FORM | {"namespaces": ""} | fields, 400)

    assert said in response.text
    assert all(text in response.text for text in fields.values())
    assert Team.objects.count() == 1


def test_an_edit_based_on_an_old_version_is_refused(fleet, admin):
    add_team("ml", {GPU: 1})
    opened = {"version": read(admin, "/teams/ml/edit/").select_one("[name=version]")["value"]}
    teams.update(SYSTEM, "ml", limits={GPU: 5})

    refused = post(admin, "/teams/ml/edit/", FORM | opened, 400)
    assert "since you opened it" in refused.text and f"{GPU}: 5" in refused.text
    assert 'name="version" value="2"' in refused.text
    post(admin, "/teams/ml/delete/", opened, 302)
    assert Team.objects.get().limits == {GPU: 5}
    post(admin, "/teams/ml/edit/", FORM | {"version": 2}, 302)
    assert Team.objects.get().limits == {GPU: 2}
    post(admin, "/teams/ml/delete/", {"version": 3}, 302)
    assert not Team.objects.exists()


def test_an_organisation_may_have_any_name(fleet, admin):
    add_team("items", {GPU: 9})
    add_team("ml", {GPU: 1}, parent="items")

    assert "all of items" in words(read(admin, "/teams/ml/").main)


def test_an_operator_releases_reservations_but_edits_no_team(fleet, client_as):
    operator = client_as(Role.OPERATOR, team=add_team("ml", {GPU: 1}))
    reservations.reserve(SYSTEM, "ml", "nightly", {GPU: 1})
    page = read(operator, "/teams/ml/?tab=reservations")

    post(operator, page.select_one("tbody form")["action"], {}, 302)

    assert rows(read(operator, "/teams/ml/"), "Limits") == [f"{GPU} 0 of 1 0 0 0"]
    for url in ("/teams/-/new/", "/teams/ml/edit/", "/teams/ml/delete/"):
        post(operator, url, FORM, 403)


def test_the_chart_keeps_a_short_peak_and_marks_what_was_not_recorded():
    end = timezone.now()
    period = Period(end - timedelta(hours=200), end)
    steps = [(100, 2, 2), (49.8, 8, 4), (49.5, 1, 1)]
    points = [UsagePoint(end - timedelta(hours=ago), *values) for ago, *values in steps]

    chart = charts.of_usage(UsageSeries(GPU, points), 10, period)

    assert (chart.peak, chart.known_from, chart.limit_y) == (8, "50", "0")
    assert chart.used == "M0 100V100H50V80H75V20H75.5V90H100V100Z"
