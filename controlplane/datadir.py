"""The data folder, which holds the embedded database and the secret key."""

import os
import secrets
from pathlib import Path

from platformdirs import user_data_path

KEY_FILE = "secret-key"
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
    key = folder / KEY_FILE
    return key.read_text().strip() if key.exists() else secrets.token_urlsafe(64)
