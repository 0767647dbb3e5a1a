"""Keeping the observed rows current: list, then watch, in leased turns."""
