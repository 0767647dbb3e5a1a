#!/usr/bin/env python
"""Django's management commands, for the installation in SLOTBOARD_DATA_DIR."""

import os
import sys

from django.core.management import execute_from_command_line

if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "controlplane.settings")
    execute_from_command_line(sys.argv)
