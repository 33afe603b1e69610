"""The time and the peak memory of a command, on Linux."""

import subprocess
import sys
import time

# A child's peak starts at its parent's size, so a small process stands between them.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def seconds_and_megabytes(*arguments):
    start = time.perf_counter()
    command = [sys.executable, "-c", LAUNCHER, *arguments]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - start, int(printed.split()[-1]) / 1024
