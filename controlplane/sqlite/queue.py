"""A lock that is given out in order of arrival."""

import threading
from collections import deque


class Queue:
    """With an ordinary lock, a busy thread takes it again before a waiting one has woken."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._line: deque[threading.Event] = deque()  # the first holds the lock

    def enter(self, timeout: float) -> bool:
        """False if the turn did not come in time."""
        turn = threading.Event()
        with self._guard:
            self._line.append(turn)
            if len(self._line) == 1:
                return True
        try:
            return turn.wait(timeout) or self._give_up(turn)
        except BaseException:  # Ctrl-C
            if self._give_up(turn):
                self.leave()
            raise

    def leave(self) -> None:
        with self._guard:
            self._line.popleft()
            if self._line:
                self._line[0].set()

    def _give_up(self, turn: threading.Event) -> bool:
        """True if the turn has come after all."""
        with self._guard:
            if not turn.is_set():
                self._line.remove(turn)
            return turn.is_set()
