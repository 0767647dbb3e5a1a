"""A first start makes its tables from the models, not by replaying migrations."""

import subprocess
import sys

import pytest
from django.core.management import call_command
from django.db import migrations
from django.db.migrations.loader import MigrationLoader

from controlplane import datadir
from tests.support import ROOT
from tests.support.slotboard import clean_environment
from tests.support.snapshots import of_postgresql, of_sqlite

FIRST_START = "startup.migrate()"
# Without the command's signal, after which Django adds permissions that Slotboard does not use.
EVERY_MIGRATION = (
    "executor = startup.MigrationExecutor(startup.connections['default']);"
    "executor.migrate(executor.loader.graph.leaf_nodes())"
)
# Django's models give these ids 32 bits, and its migrations 64. Slotboard leaves the tables empty.
DJANGOS_OWN_DIFFERENCE = {
    (table, "column", "id")
    for table in ("auth_group_permissions", "auth_user_groups", "auth_user_user_permissions")
}


def prepare(folder, step, url=""):
    script = (
        "import pathlib, sys; from controlplane.runtime import startup;"
        f"startup.start_django(pathlib.Path(sys.argv[1])); {step};"
        "sys.exit(startup.unapplied_migrations())"
    )
    environment = clean_environment(folder.parent, SLOTBOARD_DATABASE_URL=url)
    subprocess.run([sys.executable, "-c", script, folder], cwd=ROOT, env=environment, check=True)
    return of_postgresql(url) if url else of_sqlite(folder / datadir.DATABASE_FILE)


def assert_same(fresh, upgraded):
    assert ("devices_finding", "index", "one_open_finding") in {each[:3] for each in fresh.schema}
    assert {each[:3] for each in fresh.schema ^ upgraded.schema} <= DJANGOS_OWN_DIFFERENCE
    assert fresh.rows["django_migrations"]
    assert fresh.rows == upgraded.rows, "a first start skips rows that a migration writes"


def test_the_migrations_describe_the_models_and_do_nothing_else(db, settings):
    settings.MIGRATION_MODULES = {}
    call_command("makemigrations", check=True, dry_run=True, verbosity=0)
    ours = [m for m in MigrationLoader(None).graph.nodes.values() if (ROOT / m.app_label).is_dir()]
    steps = [step for migration in ours for step in migration.operations]
    assert steps
    assert not [step for step in steps if isinstance(step, migrations.RunSQL)]


@pytest.mark.slow
def test_it_makes_the_schema_and_rows_that_the_migrations_would_on_sqlite(tmp_path):
    fresh = prepare(tmp_path / "fresh", FIRST_START)

    assert_same(fresh, prepare(tmp_path / "upgraded", EVERY_MIGRATION))


def test_it_makes_the_schema_and_rows_that_the_migrations_would_on_postgresql(postgres, tmp_path):
    fresh = prepare(tmp_path / "fresh", FIRST_START, postgres.create_database())

    assert_same(fresh, prepare(tmp_path / "upgraded", EVERY_MIGRATION, postgres.create_database()))
