"""The channel layer of the embedded mode."""

import asyncio
from typing import Any

from channels.layers import InMemoryChannelLayer


class ThreadSafeLayer(InMemoryChannelLayer):
    """Lets any thread send to a group. The stock layer's queues belong to one event loop, which
    a message from another thread would neither wake nor be safe in."""

    _loop: asyncio.AbstractEventLoop | None = None

    async def group_add(self, group: str, channel: str) -> None:
        self._loop = asyncio.get_running_loop()
        await super().group_add(group, channel)

    async def group_send(self, group: str, message: dict[str, Any]) -> None:
        # Not awaited: a writer must not wait for a busy loop, or one that is stopping.
        if self._loop is not None and self._loop.is_running():
            asyncio.run_coroutine_threadsafe(super().group_send(group, message), self._loop)
