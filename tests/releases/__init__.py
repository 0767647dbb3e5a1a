"""What each release stored and promised, in a folder named after it."""

from pathlib import Path

FOLDER = Path(__file__).parent
RELEASES = sorted(path.parent for path in FOLDER.glob("*/backup.tar.gz"))
