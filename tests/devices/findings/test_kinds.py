"""One table declares every kind of finding. The code, pages and manual agree with it."""

import re

import pytest

from devices.findings import services as findings
from devices.findings.rules import TITLES, FindingKind, Found
from devices.models import Finding
from tests.support import ROOT

SOURCE = "\n".join(file.read_text() for file in ROOT.glob("devices/**/*.py"))


def test_the_checks_raise_exactly_the_kinds_in_the_table():
    assert set(re.findall(r"FindingKind\.([A-Z_]+)", SOURCE)) == set(FindingKind.__members__)


def test_a_kind_outside_the_table_cannot_be_stored(db):
    with pytest.raises(AttributeError):
        findings.settle(None, "test", None, [Found(kind="new_kind", subject="x", message="m")])


def test_the_manual_names_every_kind():
    manual = (ROOT / "docs" / "findings.md").read_text()

    assert [kind for kind in TITLES if f"`{kind}`" not in manual] == []


def test_each_evidence_template_is_for_a_kind():
    templates = {file.stem for file in ROOT.glob("frontend/templates/findings/kinds/*.html")}

    assert templates and templates <= TITLES.keys()


def test_the_case_decides_severity_and_next_step_and_names_stay_text(db):
    found = Found(
        kind=FindingKind.NO_EVIDENCE, case="no_agent", subject="x", message="m", node="{a}"
    )

    findings.settle(None, "test", None, [found])

    stored = Finding.objects.values_list("kind", "severity", "next_step").get()
    assert stored == ("no_evidence", 1, "Install Slotboard's agent on {a}.")


@pytest.mark.parametrize(
    "typed", ["double_use", "Double use", " DOUBLE  USE ", "Slot used by two pods"]
)
def test_a_kind_is_found_by_its_name_or_title(api, typed):
    kinds = (FindingKind.DOUBLE_USE, FindingKind.BLOCKED)
    findings.settle(None, "test", None, [Found(kind=k, subject="x", message="m") for k in kinds])

    assert [each["kind"] for each in api.results("findings/", kind=typed)] == ["double_use"]
    assert [each["kind"] for each in api.results("findings/", q=typed)] == ["double_use"]


def test_an_unknown_kind_is_refused_with_the_list_of_kinds(api):
    response = api.get("findings/?kind=nope")

    assert response.status_code == 400
    assert set(re.findall(r"\w+", *response.json()["fields"]["kind"])) >= TITLES.keys()
