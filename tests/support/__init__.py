"""Real parts for tests to run against. `docs/contributing.md` lists the fixtures."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / os.environ.get("SLOTBOARD_TOOLS_DIR", ".tools")
os.environ["PATH"] = f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}"  # `make tools`
DATA = ROOT / "tests" / "data"
MACHINES = ROOT / "tests" / "lab" / "machines"
