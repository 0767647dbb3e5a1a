"""How bad a finding is. The database stores the number."""

from enum import IntEnum


class Severity(IntEnum):
    INFO = 1
    WARNING = 2
    CRITICAL = 3
