"""Waiting for a condition without guessing how long it takes."""

import time


def eventually(probe, *, timeout=60, what=None, retry_on=()):
    """Call `probe` until it returns something true, and return that.

    An AssertionError (or any of `retry_on`) means "not yet", so a probe may use `assert` for a
    better failure message. It must still end by returning something true.
    """
    deadline, pause = time.monotonic() + timeout, 0.02
    while True:
        result = cause = None
        try:
            if result := probe():
                return result
        except (AssertionError, *retry_on) as error:
            cause = error
        if time.monotonic() > deadline:
            last = f"raised {cause!r}" if cause else f"returned {result!r}"
            raise AssertionError(
                f"waited {timeout} s for {what or probe}; it last {last}"
            ) from cause
        time.sleep(pause)
        pause = min(pause * 1.5, 0.3)
