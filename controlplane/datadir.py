"""The data folder, which holds the embedded database and the secret key."""

import os
import secrets
from pathlib import Path

from platformdirs import user_data_path

KEY_FILE = "secret-key"
DATABASE_FILE = "slotboard.sqlite3"
DEMO_FOLDER = "demo"


def location() -> Path:
    return Path(os.environ.get("SLOTBOARD_DATA_DIR") or user_data_path("slotboard"))


def prepare(folder: Path) -> None:
    """Create the folder and its key, readable by their owner alone. Raises OSError."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    key = folder / KEY_FILE
    key.touch(mode=0o600)
    if not key.read_text().strip():
        key.write_text(secrets.token_urlsafe(64))


def secret_key(folder: Path) -> str:
    """The installation's key or, before there is an installation, one for this process."""
    return existing_key(folder) or secrets.token_urlsafe(64)


def existing_key(folder: Path) -> str:
    return os.environ.get("SLOTBOARD_SECRET_KEY", "").strip() or stored_key(folder)


def stored_key(folder: Path) -> str:
    """Empty if the folder has none that we may read."""
    key = folder / KEY_FILE
    return key.read_text().strip() if os.access(key, os.R_OK) else ""
