"""Runs a command with SLOTBOARD_DATABASE_URL set to a new PostgreSQL: `make test-postgres`."""

import os
import subprocess
import sys

from .databases import run_postgres

if __name__ == "__main__":
    with run_postgres() as server:
        environment = os.environ | {"SLOTBOARD_DATABASE_URL": server.create_database()}
        sys.exit(subprocess.run(sys.argv[1:], env=environment).returncode)
