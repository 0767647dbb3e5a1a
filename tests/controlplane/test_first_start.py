"""A first start makes its tables from the models, not by replaying migrations."""

import sqlite3
import subprocess
import sys
from contextlib import closing

from django.core.management import call_command
from django.db import migrations
from django.db.migrations.loader import MigrationLoader

from tests.support import ROOT
from tests.support.slotboard import clean_environment


def test_the_migrations_describe_the_models_and_do_nothing_else(db):
    call_command("makemigrations", check=True, dry_run=True, verbosity=0)
    ours = [m for m in MigrationLoader(None).graph.nodes.values() if (ROOT / m.app_label).is_dir()]
    steps = [step for migration in ours for step in migration.operations]
    assert steps
    assert not [step for step in steps if isinstance(step, migrations.RunSQL)]


def test_it_leaves_nothing_to_migrate(tmp_path):
    script = (
        "import pathlib, sys; from controlplane.runtime import startup;"
        "startup.start_django(pathlib.Path(sys.argv[1])); startup.migrate();"
        "sys.exit(startup.unapplied_migrations())"
    )
    command = [sys.executable, "-c", script, tmp_path]
    subprocess.run(command, cwd=ROOT, env=clean_environment(tmp_path), check=True)
    with closing(sqlite3.connect(tmp_path / "slotboard.sqlite3")) as database:
        names = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    assert {"devices_slot", "auth_user_groups", "one_open_finding"} <= names
