"""The product's settings, kept away from the developer's own installation."""

import atexit
import os
import shutil
import tempfile

_folder = tempfile.mkdtemp(prefix="slotboard-test-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
os.environ["SLOTBOARD_DATA_DIR"] = _folder

from controlplane.settings import *  # noqa: E402, F403
from controlplane.settings import DATABASES  # noqa: E402

del os.environ["SLOTBOARD_DATA_DIR"]
if "sqlite" in DATABASES["default"]["ENGINE"]:
    # Threads need a file: an in-memory database locks whole tables, and does not wait.
    DATABASES["default"]["TEST"] = {"NAME": f"{_folder}/test.sqlite3"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Or each test's client would first list every static file.
WHITENOISE_AUTOREFRESH = True
