"""Pages and lists that follow the feed over websockets."""

from frontend.live.page import LivePage

__all__ = ["LivePage"]
