"""Requests generated from the OpenAPI schema: none may be a 5xx, and none may work unsigned."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.slotboard import Server

# These would have the server call the addresses that are made up for them.
REACHING_OUT = "clusters_(create|update|partial_update|test)|prometheus_(create|update|partial)"
HOOKS = {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("schema_hooks.py"))}


def test_generated_requests(tmp_path):
    with Server(demo=True) as server:
        server.wait_synced()
        command = [Path(sys.executable).with_name("schemathesis"), "run"]
        command += [f"{server.url}/api/v1/schema/", "--seed=1", "--max-examples=20"]
        command += ["--header", f"Authorization: Bearer {server.token}"]
        command += ["--checks=not_a_server_error,ignored_auth", "--phases=coverage,fuzzing"]
        command += ["--suppress-health-check=all", "--exclude-operation-id-regex", REACHING_OUT]
        # Without the demo's clusters, the routes after this one would have nothing to work on.
        command += ["--exclude-operation-id", "clusters_destroy"]
        ended = subprocess.run(
            command, cwd=tmp_path, env=os.environ | HOOKS, capture_output=True, text=True
        )
        print(ended.stdout[-20_000:], ended.stderr[-5_000:])
        assert ended.returncode == 0
        # It also exits with 0 when its worker dies part-way, or when every answer is a 401.
        selected, tested = re.search(r"Selected: (\d+)/\d+\s+Tested: (\d+)", ended.stdout).groups()
        assert tested == selected
        assert server.api.get("users/").status_code == 200
        assert "Traceback" not in server.log
