"""Trying a row of docs/limits.md at its real value, under caps on CPU time and memory."""

import resource
import time
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass

import psutil
import pytest

MIB = 2**20
LONGEST_REFUSAL = 10_000  # characters


@contextmanager
def capped(figures, name, *, seconds=5, mib=256):
    """Work that takes `mib` more than the process has now gets a MemoryError."""
    usual = resource.getrlimit(resource.RLIMIT_DATA)
    most = psutil.Process().memory_info().data + mib * MIB
    resource.setrlimit(resource.RLIMIT_DATA, (most, usual[1]))
    began = time.process_time()
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, usual)
    figures.value(
        f"{name}, CPU seconds", time.process_time() - began, f"in {mib} MiB", at_most=seconds
    )


@dataclass(frozen=True)
class Limit:
    """`attempt(*fixtures, amount)` gives the refusal's text, or nothing if the work was done."""

    row: str
    most: int
    attempt: Callable
    refusal: str
    far: int = 0  # a far larger amount, which must be refused as quickly
    seconds: int = 5  # at the limit
    mib: int = 256

    def check(self, figures, *fixtures):
        with capped(figures, f"{self.row}: refused", seconds=5, mib=self.mib):
            for amount in filter(None, (self.most + 1, self.far)):
                said = self.attempt(*fixtures, amount) or "It was accepted."
                assert len(said) < LONGEST_REFUSAL, f"{amount}: {len(said)} characters"
                assert self.refusal in said, f"{amount}: {said}"
        with capped(figures, f"{self.row}: at {self.most:,}", seconds=self.seconds, mib=self.mib):
            said = self.attempt(*fixtures, self.most)
            assert not said, said


def allow_many_files():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return most


def each_of(*limits):
    return pytest.mark.parametrize("limit", limits, ids=lambda limit: limit.row)


def refusal_in(response):
    assert response.status_code < 500, response.text
    return response.text if response.status_code >= 400 else ""


def names(count, prefix="n"):
    return [f"{prefix}{number}" for number in range(count)]


def resources(count):
    return dict.fromkeys(names(count, "example.com/r"), 1)


def commented(text, size):
    """YAML of exactly this size."""
    return f"{text}\n#".ljust(size, "x")


def copies(row, count, **changes):
    """Store that many more of a row. A change may be a function of the copy's number."""
    fields = {f.attname: getattr(row, f.attname) for f in row._meta.fields if not f.primary_key}
    type(row).objects.bulk_create(
        type(row)(
            **fields | {name: new(n) if callable(new) else new for name, new in changes.items()}
        )
        for n in range(count)
    )
