"""`slotboard export`, `diff` and `apply`."""

import json
import sys

import jsonschema
import pytest
import yaml
from django.contrib.auth.models import User
from django.test import Client

from devices import models
from devices.access import SYSTEM, viewer_for
from devices.core.jobs import services as jobs
from devices.errors import Conflict, Invalid
from devices.files.services import transfer
from devices.files.services.people import Teams
from devices.models import AuditEntry, Role
from devices.teams.services import edits
from tests.frontend.pages.reading import read
from tests.support import ROOT
from tests.support.bindings import LEFT, body
from tests.support.fleet import GPU, pod
from tests.support.site import make_token, make_user

SCHEMA = ROOT / "frontend/static/files.schema.json"
EVERYTHING = f"""\
kind: Grant
role: operator
user: Ada
team: vision
---
kind: Team
name: vision
parent: lab-org
mode: off
namespaces: [{{cluster: lab, name: vision}}, {{cluster: lab, name: default}}]
limits: {{example.com/gpu: 4}}
---
kind: Team
name: lab-org
---
kind: Grant
role: viewer
group: ops
---
kind: Rate
model: H100
per_hour: 2.40
since: 2026-03-01
---
kind: ClusterSettings
name: lab
prometheus: {{url: "https://metrics.example.com/", labels: {{site: lab}}}}
---
kind: DeviceAlias
cluster: lab
device: {LEFT}
alias: front left
---
kind: DeviceAlias
cluster: lab
source: akri
key: "odd\\x85key\\u2028"
note: gone
---
{yaml.safe_dump({"kind": "DeviceBinding"} | body())}"""


def team(name, *namespaces, **fields):
    places = [{"cluster": "lab", "name": each} for each in namespaces]
    return yaml.safe_dump({"kind": "Team", "name": name, "namespaces": places} | fields)


def teams():
    return sorted(models.Team.objects.values_list("name", flat=True))


@pytest.fixture
def run(client_cli, robot, tmp_path, monkeypatch):
    """`run("apply", document, document, "--prune")`"""
    monkeypatch.chdir(tmp_path)

    def run(command, *words):
        documents, flags = ([w for w in words if w.startswith("-") == f] for f in (False, True))
        (tmp_path / "site.yaml").write_text("\n---\n".join(documents))
        return client_cli(command, "-f", "site.yaml", *flags)

    return run


def test_an_export_applied_to_an_empty_installation_leaves_no_diff(run, client_cli, api):
    api.put("prometheus/lab/", {"url": "https://metrics.example.com", "token": "hunter2"})
    assert run("diff", EVERYTHING).code == 1 and not teams()
    assert "9 changed, 0 unchanged" in run("apply", EVERYTHING).out
    assert models.Prometheus.objects.get().credential
    exported = client_cli("export").out
    assert "hunter2" not in exported and "credential" not in exported and "writes" not in exported
    for document in yaml.safe_load_all(exported):
        jsonschema.validate(document, json.loads(SCHEMA.read_text()))

    User.objects.exclude(username="root").delete()
    models.RoleGrant.objects.filter(user=None).delete()
    models.Team.objects.update(parent=None)
    for name in ("Team", "Rate", "Prometheus", "DeviceLabel", "Binding", "AppliedObject"):
        getattr(models, name).objects.all().delete()
    assert run("apply", exported).code == 0

    assert run("diff", exported)[:2] == run("diff", EVERYTHING)[:2] == (0, "")
    assert client_cli("export").out == exported
    assert models.DeviceLabel.objects.get(note="gone").key == "odd\x85key\u2028"


def test_a_file_as_people_write_it_means_the_same(run):
    run("apply", team("ml", mode="warn", limits={"example.com/gpu": 8}), team("empty"))
    typed = 'kind: team\nname: ml\nmode: Warn\nlimits: {example.com/gpu: "8"}'

    assert run("diff", typed, "kind: Team\nname: empty\nnamespaces:\nlimits:")[:2] == (0, "")
    for document, advice in {
        "{kind: Team, name: a, limit: {}}": "Did you mean `limits`?",
        "{kind: Team, name: a, apiVersion: v1}": "It takes name, parent, mode,",
        "{kind: Team, name: a, namespaces: [vision]}": "[{cluster: lab, name: vision}]",
        "{kind: Team, name: a, limits: {a/b: 1.5}}": "whole numbers",
        "{kind: Team, name: 2024}": "in quotes",
        "{kind: Grant, user: a, role: admin}": "Use viewer, operator or administrator.",
    }.items():
        assert advice in run("diff", document).failure


def test_the_second_apply_changes_nothing_and_the_first_is_audited(run):
    first = run("apply", EVERYTHING)
    assert "New users, who cannot sign in" in first.err
    actions = set(AuditEntry.objects.filter(actor="root").values_list("action", flat=True))
    assert actions >= {"files.apply", "team.create", "grant.create", "rate.set", "device.label"}
    before = AuditEntry.objects.count(), list(models.AppliedObject.objects.values())

    windows = "\ufeff" + EVERYTHING.replace("\n", "\r\n")
    assert run("apply", windows, "--prune")[:2] == (0, "0 changed, 9 unchanged.\n")
    assert before == (AuditEntry.objects.count(), list(models.AppliedObject.objects.values()))
    assert (
        "\n-  example.com/gpu: 4\n+  example.com/gpu: 6\n"
        in run("diff", EVERYTHING.replace("gpu: 4", "gpu: 6")).out
    )


@pytest.mark.races  # PostgreSQL must undo it too.
def test_an_apply_is_all_or_nothing(run, api):
    api.post("teams/", {"name": "other", "namespaces": [{"cluster": "lab", "name": "vision"}]})
    entries = AuditEntry.objects.count()

    for command in ("diff", "apply"):
        line = run(command, EVERYTHING).failure
        assert "site.yaml, document 2: lab/vision already belongs to team other" in line

    assert teams() == ["other"] and AuditEntry.objects.count() == entries
    assert not any(m.objects.exists() for m in (models.Binding, models.DeviceLabel, models.Rate))


def test_an_apply_does_not_take_a_namespace_that_changed_hands_meanwhile(run, monkeypatch):
    run("apply", team("a", "one"), team("b"), team("c"))
    write = Teams.write

    def after_a_colleague(*arguments):
        edits.update(SYSTEM, "a", namespaces=[])
        edits.update(SYSTEM, "c", namespaces=[("lab", "one")])
        write(*arguments)

    monkeypatch.setattr(Teams, "write", after_a_colleague)
    assert "lab/one already belongs to team c" in run("apply", team("a"), team("b", "one")).failure


@pytest.mark.parametrize("order", [1, -1])
def test_a_namespace_that_two_documents_state_is_refused(run, api, order):
    run("apply", team("a", "one"))
    both = [team("a", "one", mode="warn"), team("b", "one")][::order]
    assert "lab/one already belongs to team a" in run("apply", *both).failure
    assert [(t["name"], len(t["namespaces"])) for t in api.results("teams/")] == [("a", 1)]


def test_a_diff_shows_that_leaving_out_the_mode_enforces(run):
    run("apply", team("a", mode="warn"), team("b"))
    shown = run("diff", team("a"), team("b", mode="enforce", limits={"example.com/gpu": 1})).out
    assert "\n-mode: warn\n+mode: enforce\n" in shown
    assert "\n mode: enforce\n+limits:" in shown


def test_namespaces_and_parents_can_change_places(run, api):
    run("apply", team("a", "one"), team("b", "two", parent="a"))
    assert run("apply", team("a", "two", parent="b"), team("b", "one")).code == 0
    assert [(t["parent"], t["namespaces"][0]["name"]) for t in api.results("teams/")] == [
        ("b", "two"),
        (None, "one"),
    ]
    assert "cycle" in run("apply", team("a", parent="b"), team("b", parent="a")).failure


def test_pruning_takes_only_what_an_apply_made(run, api):
    for name in ("by-hand", "adopted"):
        api.post("teams/", {"name": name})
    run("apply", team("elsewhere"), "--set=another")
    run("apply", EVERYTHING, team("adopted", "x"), team("remade"), team("stays"))
    api.delete("teams/remade/")
    api.post("teams/", {"name": "remade"})

    assert run("apply", team("stays")).code == 0 and "vision" in teams()
    assert run("diff", team("stays"), "--prune").out.count("--- server") == 8
    assert "no documents in site.yaml" in run("apply", "# nothing", "--prune").failure
    ran = run("apply", team("stays"), "--prune")

    assert ran.out.index("Will prune team vision") < ran.out.index("team vision pruned")
    assert "kept, as no apply made it" in ran.err
    assert teams() == ["adopted", "by-hand", "elsewhere", "remade", "stays"]
    assert not any(m.objects.exists() for m in (models.Binding, models.Rate))
    assert set(models.DeviceLabel.objects.values_list("alias", "note")) == {("", "")}
    assert not models.RoleGrant.objects.filter(user=None) and models.Prometheus.objects.exists()


def test_forgetting_the_set_once_does_not_let_another_set_prune(run):
    run("apply", team("theirs"), "--set=another")

    assert (
        "into set default, which never prunes them: team theirs (from "
        in run("apply", team("theirs")).err
    )
    assert "kept" in run("apply", team("ours"), "--prune").err
    assert teams() == ["ours", "theirs"]


def test_apply_takes_kubectls_flags_and_a_shells_pattern(client_cli, fleet, tmp_path):
    paths = [tmp_path / f"{name}.yaml" for name in "ab"]
    for path in paths:
        path.write_text(team(path.stem))

    for flag in ("--dry-run", "--dry-run=client", "--dry-run=server"):
        assert "2 changed" in client_cli("apply", flag, "-R", "-f", *paths).out
    assert not teams()


def test_pruning_stops_at_what_it_was_not_asked_to_take(run, api, monkeypatch):
    run("apply", team("a"), team("b"))
    with pytest.raises(Conflict, match="more to prune than was listed"):
        transfer.apply(SYSTEM, [transfer.File("f", team("b"))], prune=True, listed=[])
    with monkeypatch.context() as terminal:
        terminal.setattr(sys.stdin, "isatty", lambda: True)
        terminal.setattr(sys.stdin, "readline", lambda: "\n")
        assert run("apply", team("b"), "--prune").code == 2
    api.post("grants/", {"group": "ops", "role": "viewer", "team": "a"})
    assert "team a: It has grants" in run("apply", team("b"), "--prune").failure
    assert teams() == ["a", "b"]


def test_a_file_turns_writes_off_and_never_on(run):
    def settings(**switches):
        return yaml.safe_dump({"kind": "ClusterSettings", "name": "lab"} | switches)

    assert "cannot turn writes on" in run("apply", settings(allow_writes=True)).failure
    models.Cluster.objects.update(allow_writes=True, paused=True)
    assert run("diff", settings(allow_writes=True)).code == 0
    for switch in ({"auto_repair": True}, {"paused": False}):
        assert "cannot turn writes on" in run("apply", settings(**switch)).failure
    assert run("apply", settings(allow_writes=False, paused=False)).code == 0
    assert models.Cluster.objects.values_list("allow_writes", "paused").get() == (False, False)


def test_a_file_gives_nobody_more_than_their_role(run, client_cli, robot, monkeypatch):
    run("apply", EVERYTHING)
    user = make_user("bob", Role.OPERATOR, cluster=robot.cluster, namespace="default")
    monkeypatch.setenv("SLOTBOARD_TOKEN", make_token(user))
    own = client_cli("export").out
    assert {each["kind"] for each in yaml.safe_load_all(own)} == {"DeviceBinding", "DeviceAlias"}
    assert run("apply", own, "--set=bobs").code == 0
    assert models.AppliedObject.objects.filter(set="bobs").get().kind == "DeviceBinding"
    for documents in (
        ["kind: Grant\nrole: administrator\nuser: bob"],
        [team("vision")],
        [own, "--prune"],
    ):
        assert "needs the administrator role" in run("diff", *documents).failure
    assert client_cli("get", "files", "-o", "json").json == []


def test_bad_files_get_one_line(run, client_cli):
    cases = {
        "site.yaml, document 2: Object contains unknown field `limts`": team("b", limts={}),
        "site.yaml, document 2: There is no kind Teem. Use": "kind: Teem",
        "site.yaml, document 2: The team a is in site.yaml, document 1 too": team("a"),
        "document 2: team: There is no team b": "kind: Grant\nrole: viewer\ngroup: g\nteam: b",
        "document 2: since: Give a date": "kind: Rate\nmodel: a\nper_hour: 1\nsince: March",
        "site.yaml: Line 6": "a: b: c",
    }
    for words, document in cases.items():
        assert words in run("apply", team("a"), document).failure
    many = run("apply", *[team("a", **{"x" * 1000: 1})] * 500).failure
    assert many.endswith("And 480 more.\n") and len(many) < 10_000
    assert "missing.yaml: No such file" in client_cli("diff", "-f", "missing.yaml").failure
    assert not teams()


def applied(*documents, **options):
    return transfer.apply(SYSTEM, [transfer.File("f", "---\n".join(documents))], **options)


@pytest.mark.parametrize("former", [[team("a")], []], ids=["edited", "pruned"])
def test_a_namespace_takes_its_charges_and_hours_to_its_new_team(fleet, former):
    applied(team("a", "default"))
    fleet.add_node("gpu-a")
    fleet.run(pod("train", gpus=1), "gpu-a", devices={GPU: ["gpu-0"]})

    applied(team("b", "default"), *former, prune=True)

    charged = models.Charge.objects.filter(closed_at=None).values_list("team__name", "amount")
    assert list(charged) == [("b", 1)]
    records = models.UsageRecord.objects.order_by("pk").values_list("account__team", "until")
    assert [(name, until is None) for name, until in records] == [("a", False), ("b", True)]
    taken = AuditEntry.objects.get(action="team.update", subject="a")
    assert (taken.before["namespaces"], taken.after["namespaces"]) == (["lab/default"], [])


def test_the_import_page_counts_the_faults_that_it_does_not_list(db):
    client = Client()
    client.force_login(make_user("ada", Role.ADMINISTRATOR))

    page = client.post("/bindings/import/", {"text": "---\n".join(["kind: Teem\n"] * 23)}).text

    assert page.count("There is no kind Teem") == 20 and "And 3 more." in page


def test_a_refused_team_does_not_confuse_the_checks_of_later_ones(fleet):
    with pytest.raises(Invalid) as refused:
        applied(team("a", "x"), team("b", "x"), team("c"), team("d", parent="b"))

    assert list(refused.value.fields) == ["f, document 2", "f, document 4: parent"]
    assert not teams()


def test_only_changes_count_against_a_kinds_limit(fleet, monkeypatch):
    monkeypatch.setattr(Teams, "max_changes", 2)
    with pytest.raises(Invalid, match="At most 2 teams can change at once"):
        applied(*map(team, "abc"))
    applied(*map(team, "ab"))
    applied(*map(team, "abcd"))
    with pytest.raises(Invalid, match="At most 2 teams"):
        applied(team("a"), prune=True)
    assert teams() == list("abcd")


def test_pruning_unwritten_bindings_takes_no_jobs(robot, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_UNFINISHED", 0)
    applied(yaml.safe_dump({"kind": "DeviceBinding"} | body()))

    applied(team("a"), prune=True)

    assert not models.Binding.objects.exists()
    assert AuditEntry.objects.filter(action="binding.delete").count() == 1


def test_pruning_cannot_lock_its_author_out(db):
    applied("kind: Grant\nrole: administrator\nuser: ada\n")
    ada = viewer_for(User.objects.get(username="ada"))

    with pytest.raises(Conflict, match="your own administrator role"):
        transfer.apply(ada, [transfer.File("f", team("a"))], prune=True)

    assert models.RoleGrant.objects.exists() and not teams()


def test_an_apply_tells_pages_of_its_audit_entries_once(db, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        applied(team("a"), "kind: Grant\nrole: viewer\nuser: ada\n")

    assert list(models.Change.objects.values_list("topics", flat=True)).count(["audit"]) == 1


def test_pages_say_which_file_an_object_comes_from(run):
    run("apply", EVERYTHING)
    browser = Client()
    browser.force_login(User.objects.get(username="root"))
    binding, device = models.Binding.objects.get().pk, models.Device.objects.get(name=LEFT).pk
    pages = [f"/bindings/{binding}/", f"/bindings/{binding}/edit/", f"/devices/{device}/label/"]
    pages += ["/teams/vision/", "/teams/vision/edit/", "/clusters/lab/manage/", "/rates/"]
    pages += ["/users/ada/", "/users/"]
    assert [url for url in pages if "site.yaml" not in read(browser, url).text] == []

    run("apply", team("other"), "--prune")
    assert "site.yaml" not in read(browser, "/clusters/lab/manage/").text


def test_the_published_schema_is_current_and_catches_a_misspelling(cli):
    assert cli("export", "--schema").out == SCHEMA.read_text(), (
        f"slotboard export --schema > {SCHEMA}"
    )
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(team("a", limts={})), json.loads(SCHEMA.read_text()))
