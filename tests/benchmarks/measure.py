"""Measuring costs, and judging them as ratios within one run."""

import gc
import re
import signal
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import mean

import psutil

RULES = ("devices.topology", "devices.scheduler", "devices.sources")
# A page that reads no device, for sizes that are timed minutes apart, on a machine that drifts.
YARDSTICK = "/bindings/"


def cost(work, *, runs=5, clock=time.process_time):
    """The least CPU time of several runs, in seconds: a busy machine only ever adds to it."""
    times = []
    for _ in range(runs):
        gc.collect()
        began = clock()
        work()
        times.append(clock() - began)
    return min(times)


def steady(work):
    """This thread's CPU time for one run, had the machine kept its speed.

    Every 20 ms a fixed loop interrupts the work, and shows how fast the machine is just then.
    """
    gc.collect()
    usual, laps = _usual_lap(), [_lap()]
    signal.signal(signal.SIGPROF, lambda *_: laps.append(_lap()))
    signal.setitimer(signal.ITIMER_PROF, 0.02, 0.02)
    began = time.thread_time()  # With that timer set, the process's clock moves in ticks.
    try:
        work()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return (time.thread_time() - began - sum(laps[1:])) * mean(usual / lap for lap in laps)


def _lap():
    began = time.thread_time()
    sum(len(str(number)) for number in range(4000))
    return time.thread_time() - began


@cache
def _usual_lap():
    return mean(_lap() for _ in range(1000))


def cold(work):
    """`work`, with nothing remembered from an earlier run."""
    modules = [m for name, m in sys.modules.items() if name.startswith(RULES)]
    caches = [each for m in modules for each in vars(m).values() if hasattr(each, "cache_clear")]

    def afresh():
        for each in caches:
            each.cache_clear()
        work()

    return afresh


def spent_by(program):
    """CPU seconds and peak MB of all that a process has done, its start too."""
    peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{program.pid}/status").read_text())
    return sum(psutil.Process(program.pid).cpu_times()[:2]), int(peak[1]) / 1024


def wait_until_quiet(program, share=0.15):
    """Until it has used less than this share of a core for three seconds."""
    while psutil.Process(program.pid).cpu_percent(interval=3) > 100 * share:
        pass


@dataclass(frozen=True)
class Figure:
    """A target that docs/benchmarks.md gives as missed has a `guard`, which is judged instead."""

    name: str
    value: float
    detail: str = ""
    at_most: float | None = None
    at_least: float | None = None
    guard: float | None = None

    @property
    def failed(self):
        return self._past(self.guard)

    def _past(self, bound=None):
        over = self.at_most is not None and self.value > (bound or self.at_most)
        return over or (self.at_least is not None and self.value < (bound or self.at_least))

    def __str__(self):
        bounds = {"target at most": self.at_most, "target at least": self.at_least}
        bounds["guard"] = self.guard
        notes = [f"{words} {bound:.4g}" for words, bound in bounds.items() if bound is not None]
        notes = "; ".join(filter(None, [self.detail, *notes]))
        mark = "FAILED " if self.failed else "MISSED " * self._past()
        return f"{mark}{self.name}: {self.value:.4g} ({notes})"


class Figures(list):
    """A benchmark's results. It fails if one does, after all have been taken."""

    def value(self, name, value, detail="", **target):
        self.append(Figure(name, value, detail, **target))

    def ratio(self, name, measured, baseline, unit="s", **target):
        detail = f"{measured:.4g} {unit} against {baseline:.4g} {unit}"
        self.value(name, measured / baseline, detail, **target)
