"""This process and the machine that it runs on."""

import os
import signal
import sys


def exit_on_terminate() -> None:
    """Unwinding, where the default would kill, lets half-written outputs be cleared away."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def usable_cores() -> int:
    """On a cluster or in a container, a process may be held to a few of the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
