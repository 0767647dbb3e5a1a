"""Keeping the observed rows current: list, then watch, in leased turns."""

from controlplane.sync.turn import run_turn

__all__ = ["run_turn"]
