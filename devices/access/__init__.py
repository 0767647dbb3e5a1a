"""Who may see and do what."""

from devices.access.roles import require, viewer_for
from devices.access.tokens import bearer_secret, viewer_for_token
from devices.access.viewer import SYSTEM, Scope, Viewer

__all__ = [
    "SYSTEM",
    "Scope",
    "Viewer",
    "bearer_secret",
    "require",
    "viewer_for",
    "viewer_for_token",
]
