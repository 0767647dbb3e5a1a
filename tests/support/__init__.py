"""Real parts for tests to run against. `docs/contributing.md` lists the fixtures."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / os.environ.get("SLOTBOARD_TOOLS_DIR", ".tools")
DATA = ROOT / "tests" / "data"
MACHINES = ROOT / "tests" / "lab" / "machines"
