"""Each confirmation lists what goes, and the hours are still there afterwards."""

from datetime import timedelta

from django.utils import timezone
from playwright.sync_api import expect

from devices.access import SYSTEM
from devices.models import Role, SyncSource
from devices.teams.services import reservations
from tests.support.fleet import GPU, Fleet, pod
from tests.support.site import make_token, make_user
from tests.support.teams import add_team, held_for


def test_confirmations_list_what_goes_and_the_hours_stay(site, page):
    lab = Fleet()
    lab.add_node("gpu-a")
    team = add_team("ml", {GPU: 4})
    lab.run(pod("train", namespace="ml", gpus=1), "gpu-a", devices={GPU: ["gpu-0"]})
    reservations.reserve(SYSTEM, "ml", "night", {GPU: 1})
    held_for(hours=10)
    SyncSource.objects.update(heard_at=timezone.now() - timedelta(hours=2))
    make_user("max", Role.VIEWER, team=team)
    make_token(make_user("olga", Role.OPERATOR, cluster=lab.cluster), cluster=lab.cluster)
    site.sign_in(page, make_user("ada", Role.ADMINISTRATOR))
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))

    page.goto(f"{site.url}/clusters/lab/manage/")
    expect(page.locator("#live-status")).to_have_attribute("data-state", "live")
    page.get_by_role("button", name="Remove cluster").click()
    expect(page.get_by_text("Removed lab.")).to_be_visible()
    page.goto(f"{site.url}/teams/ml/edit/")
    page.get_by_role("button", name="Delete team").click()
    expect(page.get_by_text("Deleted ml.")).to_be_visible()

    assert all(part in asked[0] for part in ("ml (team ml)", "Roles: olga (operator)", "Tokens: "))
    assert all(part in asked[1] for part in (f"4 {GPU}", "max (viewer)", "reservations: night"))
    page.goto(f"{site.url}/history/")
    expect(page.locator("tbody tr")).to_contain_text("ml/train")
    page.goto(f"{site.url}/teams/-/hours/")
    expect(page.locator("tbody th")).to_contain_text("deleted")
    expect(page.locator("tbody .number")).to_have_text(["10.00", "2.00", "10.00", "no rate"])
