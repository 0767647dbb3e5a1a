"""The manual's links lead somewhere, and it leaves out nothing that users can type."""

import re

import pytest

from controlplane.api.urls import ROUTES
from controlplane.cli import COMMANDS
from controlplane.commands.manifests import SETS
from tests.support import ROOT

DOCS = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", *DOCS, *sorted(ROOT.glob("tests/**/README.md"))]
MANUAL = "\n".join(page.read_text() for page in DOCS)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def targets(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def found(pattern, *globs):
    files = (file for glob in globs for file in ROOT.glob(glob))
    names = {name for file in files for name in re.findall(pattern, file.read_text(), re.M)}
    assert names
    return names


def undocumented(names):
    return {name for name in names if not re.search(rf"{re.escape(name)}(?![\w-])", MANUAL)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors_resolve(page):
    for target, anchor in targets(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    assert set(DOCS) <= {target for target, _ in targets(ROOT / "README.md")}


def test_the_variables_are_those_of_the_code():
    packages = ("controlplane", "frontend", "devices", "tests")
    used = found(r"SLOTBOARD_([A-Z_]+)", *(f"{package}/**/*.py" for package in packages))
    used |= found(r'_(?:text|number|variables\.\w+)\("([A-Z_]+)"', "controlplane/settings.py")

    assert found(r"SLOTBOARD_([A-Z_]*[A-Z])\b", "docs/*.md") == used


def test_every_command_flag_and_route_is_documented():
    assert not undocumented(f"slotboard {name}" for name in COMMANDS)
    assert not undocumented(f"slotboard manifests {name}" for name in SETS)
    assert not undocumented(found(r'"(--[a-z-]+)"', "controlplane/**/*.py"))
    assert not undocumented(f"make {name}" for name in found(r"^([a-z-]+):", "Makefile"))
    assert not {name for name in ROUTES if f"`{name}/" not in MANUAL}


def test_the_pages_that_code_and_charts_name_exist():
    globs = ("controlplane/**/*.py", "devices/**/*.py", "frontend/**/*.py", "deploy/**/*.yaml")
    named = found(r"docs/[a-z-]+\.md", *globs, "frontend/**/*.html", "frontend/static/css/*.css")

    assert not {page for page in named if not (ROOT / page).exists()}


def test_the_architecture_shows_every_folder_of_devices_and_names_real_paths():
    page = (ROOT / "docs" / "architecture.md").read_text()
    folders = {file.parent.name for file in ROOT.glob("devices/*/__init__.py")} - {"migrations"}
    paths = found(r"`((?:controlplane|frontend|devices|quotas)/[a-z_/.]*)`", "docs/architecture.md")

    assert not {folder for folder in folders if f" {folder}/" not in page}
    assert not {path for path in paths if not (ROOT / path).exists()}
