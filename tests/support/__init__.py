"""Real parts for tests to run against. `docs/contributing.md` lists the fixtures."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
MACHINES = ROOT / "tests" / "lab" / "machines"
