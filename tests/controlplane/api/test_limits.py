"""Limits whose edges are cheap to try. tests/benchmarks/test_limits_*.py have the rest."""

import json

import pytest
from django.utils import timezone

from devices.configurations.rules.edits import Edit, edited
from devices.errors import Invalid
from devices.files.rules.documents import documents_in
from devices.models import Rate
from devices.text import documents
from tests.support.cases import pod, read_manifest


@pytest.mark.parametrize(
    ("path", "field", "entries", "said"),
    [
        ("teams/", "namespaces", [{}] * 5001, "more than 5,000"),
        ("teams/", "limits", dict.fromkeys(range(5001)), "more than 5,000"),
        ("files/apply/", "files", [{}] * 5001, "more than 5,000"),
        ("files/apply/", "files", [{}] * 250_001, "250,000 values"),
    ],
    ids=["list", "map", "files", "values"],
)
def test_entries_are_counted_before_any_is_checked(api, path, field, entries, said):
    refused = api.post(path, {field: entries})

    assert refused.status_code == 400
    assert said in refused.json()["detail"] and len(refused.content) < 300


def test_json_is_counted_before_it_is_decoded():
    with pytest.raises(Invalid, match="limit of 10 values"):
        documents.load_documents("[" + "{}," * 11 + "} broken", max_values=10)


def test_a_collections_first_value_is_counted_too():
    text = '[["a"], {"b": {}}, [ ]]'
    documents.check_json_values(text, 5)
    with pytest.raises(Invalid, match="limit of 4 values"):
        documents.check_json_values(text, 4)


@pytest.mark.parametrize("text", [",[{" * 20, '",' * 20, "\\", '\\",' * 20])
def test_punctuation_in_json_text_is_no_value(monkeypatch, text):
    monkeypatch.setattr(documents, "_COUNTED_AT_ONCE", 7)
    whole = [text, "," * 20, text]

    assert documents.load_documents(json.dumps(whole), max_values=4) == [whole]


def test_a_rate_can_be_corrected_when_there_is_room_for_no_other(api):
    now = timezone.now()
    Rate.objects.bulk_create(Rate(model=f"m{n}", per_hour="1", since=now) for n in range(2000))
    rate = {"per_hour": "2", "since": now.isoformat()}

    assert api.post("rates/", rate | {"model": "m0"}).json()["per_hour"] == "2"
    assert api.post("rates/", rate | {"model": "new"}).json()["code"] == "too_many"


def test_the_largest_quantity():
    assert read_manifest(pod({"memory": "8Pi"})).pod.spec.requests()["memory"] == 2**53
    with pytest.raises(Invalid, match=r"the limit is 2\^53"):
        read_manifest(pod({"memory": 2**53 + 1}))


def test_a_discovery_rules_last_line_counts_without_its_line_break():
    live, lines = {"spec": {"discoveryHandler": {"name": "custom"}}}, "- a\n" * 1000

    assert edited(live, Edit(discovery_details=lines)) != live
    with pytest.raises(Invalid, match="1,000 lines"):
        edited(live, Edit(discovery_details=lines + "- a"))


def test_documents_before_a_large_one_do_not_count_towards_its_limits():
    large = "---\nkind: Team\n#".ljust(documents.MAX_BYTES, "x")

    assert list(documents_in(f"kind: Rate\n{large}")) == [{"kind": "Rate"}, {"kind": "Team"}]
