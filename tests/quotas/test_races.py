"""64 clients in 4 processes, on each database."""

import json
import subprocess
import sys

import pytest

from tests.support import ROOT
from tests.support.slotboard import clean_environment

pytestmark = pytest.mark.slow(lane="second")


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def races(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("races")
    url = request.getfixturevalue("postgres").create_database() if request.param != "sqlite" else ""
    environment = clean_environment(
        folder,
        DJANGO_SETTINGS_MODULE="controlplane.settings",
        SLOTBOARD_DATA_DIR=folder,
        SLOTBOARD_DATABASE_URL=url,
        SLOTBOARD_BOOTSTRAP_TOKEN="t" * 32,
    )
    command = [sys.executable, "-m", "tests.quotas.racers"]
    done = subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


@pytest.mark.parametrize("limit_of", ["team", "parent"])
def test_exactly_the_limit_is_granted(races, limit_of):
    assert races[limit_of]["answers"] == {"201": 50, "quota_exceeded": 78}
    assert races[limit_of]["usage"] == 50


def test_separate_teams_cause_no_retries(races):
    assert races["team"]["retries"] > 0
    assert races["apart"] == {"answers": {"201": 64}, "retries": 0, "usage": 32}


def test_one_key_is_reserved_once_and_never_refused_for_its_own_sake(races):
    assert races["key"]["answers"] == {"201": 1, "200": 63}
    assert races["key"]["usage"] == 1
