"""Times whole commands, and takes their peak memory."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

# From a small parent, since a child's peak starts at its parent's.
MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter_ns()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter_ns() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


class Command:
    """Each run gives its time, and leaves its peak memory in `peak`. Ours start no process."""

    def __init__(self, *words: str | Path | int) -> None:
        self.words = list(map(str, words))
        self.peak = 0.0

    def measure(self) -> float:
        printed = subprocess.check_output([sys.executable, "-S", "-c", MEASURE, *self.words])
        took, self.peak = map(float, printed.split())
        return took


def ge_prof(*words: str | Path | int) -> Command:
    return Command(sys.executable, "-m", "ge_prof", *words)


def json_of(*words: str | Path) -> Any:
    return json.loads(subprocess.check_output(ge_prof(*words, "--json").words))
