"""Interleaved timing, and results that are judged against their goals."""

from __future__ import annotations

import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

UNITS = {"ns": 1.0, "µs": 1e3, "ms": 1e6, "s": 1e9, "MB": 1e6, "": 1.0}


@dataclass(frozen=True)
class Result:
    """Times are in ns and sizes in bytes. `limit` bounds ours over the peer's, or ours alone."""

    what: str
    ours: float
    unit: str
    limit: float | None = None
    peer: str = ""
    theirs: float | None = None

    @property
    def figure(self) -> float:
        return self.ours / (UNITS[self.unit] if self.theirs is None else self.theirs)

    @property
    def missed(self) -> bool:
        return self.limit is not None and self.figure > self.limit

    def _amount(self, value: float) -> str:
        scaled = value / UNITS[self.unit]
        return f"{scaled:,.0f} {self.unit}" if scaled >= 1000 else f"{scaled:.3g} {self.unit}"

    def row(self) -> str:
        """A line of a Markdown table."""
        compared = self.theirs is not None
        beside = "" if self.theirs is None else f"{self.peer}: {self._amount(self.theirs)}"
        goal = "" if self.limit is None else f"≤ {self.limit:.3g}{'×' if compared else ''}"
        ratio = f"{self.figure:#.3g}×" if compared else ""
        cells = [self.what, self._amount(self.ours).strip(), beside, ratio, goal]
        return "| " + " | ".join(cells) + (" **missed** |" if self.missed else " |")


def interleave(trials: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Runs the trials in turn, so that a machine's drift touches all alike. Returns medians."""
    samples: dict[str, list[float]] = {name: [] for name in trials}
    for round_ in range(rounds + 1):
        for name in list(trials)[:: 1 if round_ % 2 else -1]:
            samples[name].append(trials[name]())
    return {name: statistics.median(values[1:]) for name, values in samples.items()}


def run_python(code: str, folder: Path) -> list[float]:
    """Runs code in a new interpreter, and returns the numbers that it prints."""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, stdout=subprocess.PIPE, check=True
    )
    return [float(word) for word in done.stdout.split()]
