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

COLUMNS_AND_INDEXES = """
    SELECT t.name, c.name || ' ' || c.type || ' ' || c."notnull"
    FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'
    UNION SELECT tbl_name, name FROM sqlite_schema WHERE type = 'index' AND sql IS NOT NULL
"""


def test_the_migrations_describe_the_models_and_do_nothing_else(db, settings):
    settings.MIGRATION_MODULES = {}
    call_command("makemigrations", check=True, dry_run=True, verbosity=0)
    ours = [m for m in MigrationLoader(None).graph.nodes.values() if (ROOT / m.app_label).is_dir()]
    steps = [step for migration in ours for step in migration.operations]
    assert steps
    assert not [step for step in steps if isinstance(step, migrations.RunSQL)]


def test_it_makes_what_the_migrations_would(tmp_path):
    def shape(name, step):
        script = (
            "import pathlib, sys; from controlplane.runtime import startup;"
            f"startup.start_django(pathlib.Path(sys.argv[1])); {step};"
            "sys.exit(startup.unapplied_migrations())"
        )
        command = [sys.executable, "-c", script, tmp_path / name]
        subprocess.run(command, cwd=ROOT, env=clean_environment(tmp_path), check=True)
        with closing(sqlite3.connect(tmp_path / name / "slotboard.sqlite3")) as database:
            return set(database.execute(COLUMNS_AND_INDEXES))

    made = shape("made", "startup.migrate()")

    assert ("devices_finding", "one_open_finding") in made
    assert made == shape("replayed", "startup.call_command('migrate', verbosity=0)")
