import pytest

from devices.models import Finding, Role, Team
from devices.teams.services import loans, survey
from quotas.family import Extra, Family, Member
from tests.support.fleet import GPU, pod
from tests.support.teams import add_team, admit, member_of

WEEKEND = {"resource": GPU, "since": "2026-03-07", "until": "2026-03-09"}


@pytest.fixture(autouse=True)
def teams(fleet, go_to):
    go_to("2026-03-05")
    add_team("ml", {GPU: 4})
    add_team("web", {GPU: 6})


def lend(api, **terms):
    return api.post("loans/", {"team": "ml", "lender": "web", "amount": 4} | WEEKEND | terms)


def limits(api):
    return [team["tallies"][0]["limit"] for team in api.results("teams/")]


def test_it_starts_and_ends_by_the_clock_and_evicts_nothing(fleet, api, go_to):
    def allowed(namespace, gpus):
        return admit(fleet, pod("p", namespace=namespace, gpus=gpus), dryRun=True)["allowed"]

    assert lend(api).json()["state"] == "scheduled"
    assert (allowed("ml", 5), allowed("web", 6)) == (False, True)

    go_to("2026-03-07")
    assert (allowed("ml", 8), allowed("ml", 9), allowed("web", 3)) == (True, False, False)
    assert (limits(api), api.get("teams/ml/").json()["limits"]) == ([8, 2], {GPU: 4})
    fleet.run(pod("train", namespace="ml", gpus=8), "gpu-a")
    loans.announce_due()
    survey.run()
    assert not Finding.objects.exists()

    go_to("2026-03-09")
    assert (allowed("ml", 1), allowed("web", 6)) == (False, True)
    loans.announce_due()
    survey.run()
    assert api.get("teams/ml/").json()["usage"] == {GPU: 8}
    assert [each["kind"] for each in api.results("findings/")] == ["over_quota"]
    assert [team.extras for team in Team.objects.all()] == [[], []]


def test_a_team_cannot_lend_the_same_gpus_twice(api):
    assert lend(api).status_code == 201

    overlapping = lend(api, amount=3, since="2026-03-06", until="2026-03-08")

    assert "web has only 2 to lend" in overlapping.json()["detail"]
    assert lend(api, amount=6, since="2026-03-09", until="2026-03-10").status_code == 201


@pytest.mark.parametrize("route", ["loans/{id}/", "teams/web/"])
def test_ending_it_or_deleting_its_lender_restores_the_limit(api, route):
    made = lend(api, since=None).json()
    assert limits(api) == [8, 2]

    assert api.delete(route.format(**made)).status_code == 204

    assert limits(api)[0] == 4


@pytest.mark.parametrize(
    ("terms", "field"),
    [
        ({"amount": 0}, "amount"),
        ({"until": "2026-03-01"}, "until"),
        ({"until": "monday"}, "until"),
        ({"resource": "nvidia.com/gpu"}, "team"),
        ({"lender": "ml"}, "lender"),
        ({"lender": "nobody"}, "lender"),
    ],
)
def test_bad_terms_are_named(api, terms, field):
    assert list(lend(api, **terms).json()["fields"]) == [field]


def test_only_administrators_lend_and_each_side_sees_its_own_part(api, api_as):
    made = lend(api, note="From web, for ml's paper").json()
    lender = member_of(Team.objects.get(name="web"), Role.OPERATOR, api_as)
    outsider = member_of(add_team("other"), Role.OPERATOR, api_as)

    assert (lend(lender).status_code, lender.delete(f"loans/{made['id']}/").status_code) == (
        403,
        403,
    )
    theirs = made | {"team": "another team", "note": ""}
    assert (lender.results("loans/"), outsider.results("loans/")) == ([theirs], [])
    assert (lender.results("loans/", team="web"), lender.results("loans/", team="ml")) == (
        [theirs],
        [],
    )
    borrower = member_of(Team.objects.get(name="ml"), Role.VIEWER, api_as)
    assert borrower.results("loans/") == [made | {"lender": "another team", "note": ""}]


@pytest.mark.parametrize("now", [5, 15, 25])
def test_siblings_race_on_their_organisation_while_a_loan_moves_their_limits(now):
    """One may be checked before the loan's end, and the other after it."""
    parent = Member(1, "org", None, {GPU: 10}, 0)
    children = [
        Member(pk, "team", 1, {GPU: 5}, 0).at(now, [Extra(GPU, amount, 10, 20)])
        for pk, amount in ((2, 3), (3, -3))
    ]

    assert Family([parent, *children]).oversubscribed(parent, GPU, {})
